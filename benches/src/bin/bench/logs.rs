//! Reads our logs back, to see what became of each scope.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use profiler_log::read::{Problem, Reader, Sink};
use profiler_log::{Format, Kind};

#[derive(Default)]
pub(crate) struct Calls {
    /// One by one.
    pub(crate) written: u64,
    pub(crate) folded: u64,
}

/// The ended calls in all our logs in `dir`.
pub(crate) fn count_calls(dir: &Path) -> io::Result<Calls> {
    let is_log = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Format::ALL.iter().any(|format| name.starts_with(format.file_prefix()))
    };
    let mut logs: Vec<PathBuf> =
        dir.read_dir()?.flatten().map(|it| it.path()).filter(is_log).collect();
    logs.sort();

    let mut calls = Calls::default();
    let count: Sink = &mut |frame, _, _| {
        for node in &frame.nodes {
            match node.kind {
                Kind::Call => calls.written += 1,
                _ => calls.folded += node.calls() - node.untimed_calls(),
            }
        }
    };
    let unreadable = |problem: Problem| io::Error::other(format!("our log is bad: {problem}"));
    let (mut reader, mut buffer) = (Reader::default(), vec![0; 64 << 10]);
    for log in logs {
        let mut file = File::open(log)?;
        while let length @ 1.. = file.read(&mut buffer)? {
            reader.feed(&buffer[..length], count).map_err(unreadable)?;
        }
        reader.end_file(count).map_err(unreadable)?;
    }
    reader.finish(count).map_err(unreadable)?;
    Ok(calls)
}
