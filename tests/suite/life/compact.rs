//! The tests of exit, fork, full disks and rotation once more, with `PROFILER_FORMAT=compact`.
#![allow(clippy::duplicate_mod, reason = "the same tests are what this module is for")]

#[path = "disk.rs"]
mod disk;
#[path = "endings.rs"]
mod endings;
#[path = "forks.rs"]
mod forks;
#[path = "rotation.rs"]
mod rotation;

use profiler_log::Format;
use profiler_tests::Scenario;

use super::{both_ways, complete_log, is_windows, life_program, numbers, only_warning};

const FORMAT: Format = Format::Compact;

fn in_format(scenario: Scenario) -> Scenario {
    scenario.env("PROFILER_FORMAT", "compact")
}

fn life(arguments: &str) -> Scenario {
    in_format(super::life(arguments))
}
