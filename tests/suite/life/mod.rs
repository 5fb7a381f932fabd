//! The guarantees of `docs/reference/guarantees.md`.

mod budget;
mod clocks;
mod compact;
mod disk;
mod endings;
#[cfg(target_os = "linux")]
mod flight;
mod folding;
mod forks;
mod guests;
mod identity;
mod limits;
mod memory;
mod metrics;
mod overflow;
mod places;
mod rotation;
#[cfg(target_os = "linux")]
mod sandbox;
mod scheduling;
mod secrets;
mod settings;
#[cfg(unix)]
mod stretches;

use std::path::PathBuf;

use profiler_log::Format;
use profiler_tests::{Log, Platform, Run, Scenario, foreign_program, skip};

/// The format that the tests expect, which [`in_format`] sets. The module `compact` redefines both.
const FORMAT: Format = Format::Text;

fn in_format(scenario: Scenario) -> Scenario {
    scenario
}

fn life_program() -> PathBuf {
    foreign_program("life").unwrap_or(env!("CARGO_BIN_EXE_life").into())
}

fn clocks() -> Scenario {
    Scenario::new(foreign_program("clocks").unwrap_or(env!("CARGO_BIN_EXE_clocks").into()))
}

fn is_portable() -> bool {
    Platform::current().is_portable()
}

fn is_windows() -> bool {
    Platform::current() == Platform::Windows
}

/// Runs a scenario that needs real-time scheduling or locked memory. Returns `None` if the system
/// refused that.
#[track_caller]
fn run_privileged(scenario: Scenario) -> Option<Run> {
    const REFUSED: i32 = 77;
    let run = Some(scenario.run()).filter(|run| run.status.code() != Some(REFUSED));
    if run.is_none() {
        skip("root's right to raise priorities and to lock memory");
    }
    run
}

fn life(arguments: &str) -> Scenario {
    Scenario::new(life_program()).args(arguments.split(' '))
}

/// Returns the scenario twice: once with `settings`, such as `BUFFER=65536`, in the environment,
/// and once with them passed to `init`.
fn both_ways(scenario: impl Fn() -> Scenario, settings: &[&str]) -> [Scenario; 2] {
    let variables = settings.iter().map(|setting| setting.split_once('=').unwrap());
    let set = |scenario: Scenario, (name, value)| scenario.env(&format!("PROFILER_{name}"), value);
    [variables.fold(scenario(), set), scenario().args(settings)]
}

/// Gives the program a logger that behaves in this `manner`. A bad setting is added, so that the
/// writer calls the logger before it does anything else.
fn with_logger(scenario: Scenario, manner: &str) -> Scenario {
    scenario.env("LOGGER", manner).env("PROFILER_SYNC", "perhaps")
}

/// Checks that the run succeeded without a warning and that its log lacks nothing, and returns the
/// log.
#[track_caller]
fn complete_log(run: &Run) -> Log {
    let log = run.succeeded_quietly().log();
    assert!(log.gaps.is_complete() && log.gaps.skipped_lines == 0, "{:?}", log.gaps);
    log
}

/// The only line of `text`, which must be one of our warnings.
#[track_caller]
fn only_warning(text: &str) -> &str {
    assert_eq!(text.lines().count(), 1, "{text}");
    text.trim_end().strip_prefix("profiler: ").unwrap()
}

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().map(|number| number.parse().unwrap()).collect()
}
