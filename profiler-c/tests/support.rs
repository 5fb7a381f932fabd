//! Builds the programs, and says in short what a log holds.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use profiler_log::Kind;
use profiler_log::names::without_signature;
use profiler_tests::{Log, Scenario, skip};

pub(crate) const COLLECTOR: &str = "INTEL_LIBITTNOTIFY64";
pub(crate) const STRICT: &str = "-Wall -Wextra -Werror -Wpedantic -Wshadow -Wconversion -Wundef";

/// A file that cargo has built beside this test.
pub(crate) fn built(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

pub(crate) fn rust_host() -> Scenario {
    Scenario::new(built("../examples/rust_host"))
}

/// Runs `command` with `source`, and then the options in `last`, in which `$LIB` is the folder of our
/// libraries. Each program is built once. `None`, after a skip, if the compiler is missing.
#[track_caller]
pub(crate) fn compile(command: &str, source: &str, last: &str) -> Option<PathBuf> {
    static PROGRAMS: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let compiler = command.split(' ').next().unwrap();
    if Command::new(compiler).arg("--version").output().is_err() {
        skip(compiler);
        return None;
    }
    // The move lets tests in several processes build the same program.
    let line = format!(
        "{command} -pthread -Iinclude tests/programs/{source} {last} -o \"$0.$$\" && mv \"$0.$$\" \"$0\""
    );
    let name = format!("c-{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(&line));
    let program = PROGRAMS.lock().unwrap().entry(line.clone()).or_default().clone();
    let build = || {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let mut shell = Command::new("sh");
        let output = shell.arg("-c").arg(&line).arg(&path).env("LIB", built("")).output().unwrap();
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        path
    };
    Some(program.get_or_init(build).clone())
}

pub(crate) const SHARED: &str = "-DENABLE_PROFILER=1 \"$LIB\"/libprofiler_c.so";
pub(crate) const STATIC: &str = "-DENABLE_PROFILER=1 \"$LIB\"/libprofiler_c.a";

/// The roots in the order in which they ended, as `root(child sibling)`. Threads are sorted, with `|`
/// between. A scope that was cut short ends in `!`, and one that is unfinished in `?`.
pub(crate) fn outline(log: &Log) -> String {
    let mut threads: BTreeMap<u64, HashMap<u32, Vec<String>>> = BTreeMap::new();
    for frame in &log.frames {
        for node in frame.nodes.iter().filter(|node| node.kind != Kind::Open) {
            let levels = threads.entry(frame.thread.key).or_default();
            let mut text = without_signature(log.name(node.site)).into_owned();
            text.extend(node.cut_short.then_some('!'));
            text.extend((node.kind == Kind::Unfinished).then_some('?'));
            text.extend(levels.remove(&(node.depth + 1)).map(|it| format!("({})", it.join(" "))));
            levels.entry(node.depth).or_default().push(text);
        }
    }
    let mut outlines: Vec<_> = threads.values().map(|levels| levels[&1].join(" ")).collect();
    outlines.sort();
    outlines.join(" | ")
}

/// The values, as `name=value`.
pub(crate) fn values(log: &Log) -> Vec<String> {
    let values = log.frames.iter().flat_map(|frame| &frame.values);
    values.map(|value| format!("{}={}", log.name(value.site), value.datum)).collect()
}
