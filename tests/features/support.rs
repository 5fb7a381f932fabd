//! The programs in each build, and short ways to say what a log holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use profiler_log::{Frame, Kind};
pub(crate) use profiler_tests::perfinfo;
use profiler_tests::{Log, Run, Scenario};
use serde_json::Value;

pub(crate) const DEBUG: &str = env!("CARGO_BIN_EXE_features");

/// One of `programs/features`, as a debug build.
pub(crate) fn program(name: &str) -> Scenario {
    Scenario::new(DEBUG).arg(name)
}

/// One of `programs/features/plain.rs`, as a debug and as a release build.
pub(crate) fn in_both_builds(name: &str) -> [Scenario; 2] {
    [program(name), Scenario::new(release("optimised")).arg(name)]
}

/// `optimised`, `lidar_pipeline`, `stalls` or `unmarked`, from a crate of a user's with the feature
/// `stacks`, Cargo's plain release profile and line tables.
pub(crate) fn release(binary: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| build("release", "--bins")).join(binary)
}

/// `optimised`, with the whole program in one unit.
pub(crate) fn with_lto() -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| build("lto", "--bin=optimised")).join("optimised")
}

fn build(profile: &str, targets: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("features-{profile}"));
    let [library, optimised, lidar, stalls, unmarked] = [
        "profiler",
        "tests/programs/features/optimised.rs",
        "examples/lidar_pipeline/main.rs",
        "examples/stalls.rs",
        "tests/programs/unmarked.rs",
    ]
    .map(|path| root.join(path));
    let manifest = format!(
        r#"
        package = {{ name = "app", edition = "2024" }}
        workspace = {{}}
        bin = [
            {{ name = "optimised", path = {optimised:?} }},
            {{ name = "lidar_pipeline", path = {lidar:?} }},
            {{ name = "stalls", path = {stalls:?} }},
            {{ name = "unmarked", path = {unmarked:?} }},
        ]
        features.profiler = ["profiler/stacks"]
        dependencies.libc = "0.2"
        profile.release = {{ debug = "line-tables-only", package."*".debug = false }}
        dependencies.profiler.path = {library:?}
        profile.lto = {{ inherits = "release", lto = true, codegen-units = 1 }}
        "#
    );
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let arguments = ["build", "--offline", "--features=profiler", "--target-dir=target", targets];
    output(
        Command::new(env!("CARGO"))
            .args(arguments)
            .args(["--profile", profile])
            .current_dir(&folder),
    );
    folder.join("target").join(profile)
}

/// What `command` prints. It must succeed.
#[track_caller]
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Whether `tool` is installed; if not, the test is skipped.
#[track_caller]
pub(crate) fn has(tool: &str) -> bool {
    let found = Command::new(tool).arg("--version").output().is_ok();
    if !found {
        profiler_tests::skip(tool);
    }
    found
}

/// The path of each node, such as `a/b`.
pub(crate) fn node_paths(log: &Log, frame: &Frame) -> Vec<String> {
    let mut above = Vec::new();
    let path = |node: &profiler_log::Node| {
        above.truncate(node.depth as usize - 1);
        above.push(log.name(node.site));
        above.join("/")
    };
    let mut paths: Vec<_> = frame.nodes.iter().rev().map(path).collect();
    paths.reverse();
    paths
}

/// The path of every ended call, folded or not; within a thread, in the order written.
pub(crate) fn paths(log: &Log) -> Vec<String> {
    let nodes = log.frames.iter().flat_map(|frame| frame.nodes.iter().zip(node_paths(log, frame)));
    nodes.flat_map(|(node, path)| std::iter::repeat_n(path, node.calls() as usize)).collect()
}

/// How often each item occurs.
pub(crate) fn tally(items: impl IntoIterator<Item: Into<String>>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item.into()).or_default() += 1);
    counts
}

/// Asserts how many calls ended on each path.
#[track_caller]
pub(crate) fn assert_paths(log: &Log, expected: &[(&str, usize)]) {
    let expected = expected.iter().map(|&(path, count)| (path.to_owned(), count));
    assert_eq!(tally(paths(log)), expected.collect());
}

/// The one call of `name`.
#[track_caller]
pub(crate) fn only_call<'a>(log: &'a Log, name: &str) -> &'a profiler_log::Node {
    let calls: Vec<_> = log.named(name).filter(|node| node.kind == Kind::Call).collect();
    assert_eq!(calls.len(), 1, "calls of {name}");
    calls[0]
}

/// The rest of the line that the program began with `label`.
#[track_caller]
pub(crate) fn printed<T: std::str::FromStr<Err: std::fmt::Debug>>(run: &Run, label: &str) -> T {
    let rest = run.stdout.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
    rest.expect(label).parse().unwrap()
}

/// The lines that the program printed, each as `N` numbers.
pub(crate) fn rows<const N: usize>(run: &Run) -> Vec<[u64; N]> {
    let row =
        |line: &str| line.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<_>>();
    run.stdout.lines().map(|line| row(line).try_into().unwrap()).collect()
}

/// A summary's scopes by name.
pub(crate) fn by_name(summary: &Value) -> BTreeMap<&str, &Value> {
    let scopes = summary["scopes"].as_array().unwrap().iter();
    scopes.map(|scope| (scope["name"].as_str().unwrap(), scope)).collect()
}

/// Asserts that the snapshot printed after `label` is what `perfinfo summary` makes of the log.
#[track_caller]
pub(crate) fn assert_perfinfo_agrees(run: &Run, label: &str, options: &[&str]) {
    let Some(summary) = perfinfo(run, &[&["summary", "--json"], options].concat()) else { return };
    let summary: Value = summary.parse().unwrap();
    let snapshot: Value = printed(run, label);
    assert_eq!(snapshot["dropped"], summary["dropped"]);
    let (ours, theirs) = (by_name(&snapshot), by_name(&summary));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (name, scope) in ours {
        for (key, value) in scope.as_object().unwrap() {
            assert_eq!(*value, theirs[name][key], "{key} of {name:?}");
        }
    }
}

/// Held by the tests that keep every CPU busy for long, and by those that need a writer that is on time.
pub(crate) fn reserve_cpus() -> MutexGuard<'static, ()> {
    static CPUS: Mutex<()> = Mutex::new(());
    CPUS.lock().unwrap_or_else(PoisonError::into_inner)
}
