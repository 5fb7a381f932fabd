//! Runs aperf, Apollo's own reader, to check that our logs are compatible with it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use profiler_log::read::is_compact;

use crate::{Log, skip};

/// What `aperf_costs.py` exits with if it cannot import aperf.
const NOT_INSTALLED: i32 = 77;

/// Has aperf read each of `files` by itself. Returns, for each file, the costs in ms of the frames
/// of each name. A compact file is converted to text first.
///
/// `APERF_PYTHON` names the Python to use, which is `python3` by default. If that lacks aperf, this
/// calls [`skip`] and returns `None`.
#[track_caller]
pub fn aperf(files: &[impl AsRef<Path>]) -> Option<Vec<BTreeMap<String, Vec<f64>>>> {
    let folder = tempfile::tempdir().unwrap();
    let as_text = |(index, file): (usize, &Path)| {
        if !is_compact(&std::fs::read(file).unwrap()) {
            return file.to_owned();
        }
        let text = folder.path().join(index.to_string());
        std::fs::write(&text, Log::read(&[file.to_owned()]).to_text_log()).unwrap();
        text
    };
    let python = std::env::var_os("APERF_PYTHON").unwrap_or_else(|| "python3".into());
    let output = Command::new(python)
        .args(["-c", include_str!("aperf_costs.py")])
        .args(files.iter().map(AsRef::as_ref).enumerate().map(as_text))
        .envs([("MPLBACKEND", "Agg"), ("PYTHONUTF8", "1")])
        .output();
    let Some(output) = output.ok().filter(|o| o.status.code() != Some(NOT_INSTALLED)) else {
        skip("aperf (pip install aperf; APERF_PYTHON names the Python that has it)");
        return None;
    };
    assert!(output.status.success(), "aperf failed: {}", String::from_utf8_lossy(&output.stderr));
    let mut frames = vec![BTreeMap::new(); files.len()];
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let [file, name, costs] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("unexpected line from aperf: {line}");
        };
        let costs = costs.split(' ').map(|cost| cost.parse().unwrap()).collect();
        frames[file.parse::<usize>().unwrap()].insert(name.to_owned(), costs);
    }
    Some(frames)
}
