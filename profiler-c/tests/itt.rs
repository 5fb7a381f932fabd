//! The library as a collector, under Intel's own code for the program's side.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use profiler_tests::Scenario;

use crate::support::{COLLECTOR, built, compile, outline, rust_host, values};

/// `itt.c` with a copy of ITT that is its own.
fn with_itt(options: &str) -> Option<PathBuf> {
    static SOURCES: OnceLock<String> = OnceLock::new();
    let sources = SOURCES.get_or_init(|| {
        let arguments = ["--format-version=1", "--features=itt", "--filter-platform=host-tuple"];
        let output = Command::new(env!("CARGO")).arg("metadata").args(arguments).output().unwrap();
        let metadata = String::from_utf8(output.stdout).unwrap();
        let mut folders = metadata.split('"').filter_map(|it| it.strip_suffix("/Cargo.toml"));
        format!("'{}'/c-library", folders.find(|it| it.contains("/ittapi-sys-")).unwrap())
    });
    let command = format!("gcc -fvisibility=hidden -I{sources}/include");
    compile(&command, "itt.c", &format!("{sources}/src/ittnotify/ittnotify_static.c {options}"))
}

fn collected(scenario: Scenario) -> Scenario {
    scenario.env(COLLECTOR, built("libprofiler_c.so"))
}

fn program(scenario: &str) -> Option<Scenario> {
    Some(collected(Scenario::new(with_itt("")?).arg(scenario)))
}

fn library() -> Option<PathBuf> {
    with_itt("-shared -fPIC")
}

#[test]
fn two_copies_of_itt_share_one_log() {
    let Some((scenario, library)) = program("copies").zip(library()) else { return };
    let log = scenario.arg(library).run().succeeded_quietly().log();
    assert_eq!((log.files.len(), &*outline(&log)), (1, "load load outer(decode(inner))"));
    let category = |name| &log.catalog.site(log.named(name).next().unwrap().site).category;
    assert_eq!([category("outer"), category("decode")], ["engine", "codec"]);
    assert!(log.gaps.is_complete() && values(&log).is_empty());
}

#[test]
fn a_task_that_is_left_out_still_pairs_with_its_end() {
    let Some((scenario, library)) = program("copies").zip(library()) else { return };
    let run = scenario.arg(library).env("PROFILER_ONLY", "-codec,-load").run();
    assert_eq!(outline(&run.succeeded_quietly().log()), "outer(inner)");
}

#[test]
fn counters_become_values() {
    let Some(scenario) = program("counters") else { return };
    let expected = "queue=1 queue=11 queue=10 queue=7 heat=-5 load=0.5 frames=2 frames=3";
    assert_eq!(values(&scenario.run().succeeded_quietly().log()).join(" "), expected);
}

#[test]
fn unbalanced_and_unsupported_calls_are_counted() {
    let Some(scenario) = program("misuse") else { return };
    let run = scenario.run();
    let log = run.succeeded().log();
    assert_eq!(outline(&log), "load outer((unnamed task) caf\u{fffd} crossing!)");
    let counts = ["unbalanced=2", "overlapped tasks=2", "tasks with their own clock=1", "other=2"];
    assert_eq!(values(&log), counts.map(|it| format!("ignored ITT calls: {it}")));
    assert_eq!(run.stderr.lines().count(), 3, "{}", run.stderr);
    assert!(run.stderr.contains("2 ignored ITT calls: unbalanced"));
}

#[test]
fn endless_names_and_tasks_take_bounded_memory() {
    let Some(scenario) = program("flood") else { return };
    let settings = [("BUFFER", "1M"), ("OVERFLOW", "block"), ("FORMAT", "compact")];
    let set = |it: Scenario, (name, value)| it.env(&format!("PROFILER_{name}"), value);
    let run = settings.into_iter().fold(scenario, set).run();
    let log = run.succeeded().log();
    assert_eq!((log.all_counts().ended(), log.gaps.cut_short), (300_001, 100_000));
    // The names alone come to 50 MB.
    assert!(run.peak_rss < 48 << 20, "{}", run.peak_rss);
}

/// With the feature `itt`, the host loads the collector too, and must not forward to it.
#[test]
fn tasks_nest_in_the_scopes_of_a_rust_program() {
    let Some(library) = library() else { return };
    let log = collected(rust_host()).arg(library).run().succeeded_quietly().log();
    assert_eq!((log.files.len(), &*outline(&log)), (1, "load rust(decode(called_back))"));
}

#[test]
fn a_task_before_main_leaves_the_settings_to_the_rust_program() {
    let Some(library) = library() else { return };
    let run = collected(rust_host()).env("LD_PRELOAD", &library).arg(library).run();
    let log = run.succeeded_quietly().log();
    assert_eq!(outline(&log), "rust(decode(called_back))");
    assert_eq!(values(&log), ["ignored ITT calls: before main=1"]);
}
