//! `PROFILER_OVERHEAD` and `PROFILER_PRESET`. How near they come to their figures is for the benchmarks.

use profiler_log::Format;
use profiler_tests::{Run, Scenario, log_files};

use crate::support::{perfinfo, program, reserve_cpus};

const HOT: [&str; 5] = ["function", "block", "dynamic", "future", "limited"];

/// No lack of room makes a call untimed here, so only the budget does.
fn with_budget(name: &str) -> Scenario {
    program(name).env("PROFILER_OVERHEAD", "2%").env("PROFILER_OVERFLOW", "block")
}

fn run_hot(scenario: Scenario) -> Run {
    let _cpus = reserve_cpus();
    scenario.run()
}

#[test]
fn hot_scopes_of_every_kind_are_counted_exactly_and_those_that_matter_stay_timed() {
    for format in ["text", "compact"] {
        let scenario =
            with_budget("hot").env("PROFILER_FORMAT", format).env("PROFILER_KEEP", "limited>1s");
        let log = run_hot(scenario).succeeded_quietly().log();
        assert!(log.gaps.is_complete());
        assert_eq!(HOT.map(|name| log.counts(name).ended()), [400_000; 5]);
        for name in ["function", "block", "dynamic", "future"] {
            assert!(
                (300_000..400_000).contains(&log.counts(name).untimed),
                "{name}: {:?}",
                log.counts(name)
            );
        }
        let timed = ["frame", "lock", "valued", "limited"]
            .map(|name| (log.counts(name).ended(), log.counts(name).untimed));
        assert_eq!(timed, [(400, 0), (40_000, 0), (40_000, 0), (400_000, 0)]);
        assert!(log.gaps.overhead.own_ns > log.gaps.overhead.allowed_ns);
    }
}

#[test]
fn futures_that_wait_long_stay_timed_however_short_their_polls_are() {
    let log = run_hot(with_budget("latencies")).succeeded_quietly().log();
    assert_eq!((log.counts("request").ended(), log.counts("request").untimed), (100_000, 0));
    assert!(log.counts("function").untimed > 0);
}

#[test]
fn a_limit_on_depth_holds_under_a_budget() {
    let log = run_hot(with_budget("hot").env("PROFILER_DEPTH", "2")).succeeded_quietly().log();
    assert_eq!(HOT.map(|name| log.counts(name).ended()), [400_000; 5]);
    assert!(log.counts("function").untimed > 300_000);
}

#[test]
fn a_program_that_fits_has_no_untimed_call_and_no_word_of_the_budget() {
    let run = with_budget("modest").run();
    let log = run.succeeded_quietly().log();
    assert_eq!((log.counts("function").written, log.gaps.untimed), (6000, 0));
    assert!(
        perfinfo(&run, &["summary"]).is_none_or(|summary| !summary.contains("PROFILER_OVERHEAD"))
    );
}

#[test]
fn a_scope_that_turns_rare_is_timed_again() {
    assert!(
        with_budget("hot_then_rare").run().succeeded_quietly().log().counts("function").untimed > 0
    );
}

#[test]
fn summary_says_what_was_spent_and_its_line_leaves_the_hot_scopes_out() {
    let run = run_hot(with_budget("hot").env("PROFILER_OVERHEAD", "0.01%"));
    let Some(summary) = perfinfo(run.succeeded_quietly(), &["summary"]) else { return };
    assert!(summary.contains("; PROFILER_OVERHEAD allows 0.01%"), "{summary}");
    let list = summary.split_once("PROFILER_ONLY='").expect(&summary).1.split_once('\'').unwrap().0;
    let log = run_hot(with_budget("hot").env("PROFILER_ONLY", list)).succeeded_quietly().log();
    assert_eq!((log.counts("frame").ended(), log.gaps.untimed), (400, 0), "{list}");
}

#[test]
fn the_preset_is_the_production_settings_and_a_variable_wins_over_it() {
    let preset =
        || program("hot").env("PROFILER_PRESET", "production").env("PROFILER_OVERFLOW", "block");
    let is_compact = |run: &Run| {
        let name =
            log_files(&run.log_folder())[0].file_name().unwrap().to_str().unwrap().to_owned();
        name.starts_with(Format::Compact.file_prefix())
    };
    let run = run_hot(preset());
    let log = run.succeeded_quietly().log();
    assert!(is_compact(&run) && log.gaps.untimed > 0 && log.counts("frame").folded > 0);
    let run = run_hot(preset().env("PROFILER_FORMAT", "text").env("PROFILER_OVERHEAD", "none"));
    let log = run.succeeded_quietly().log();
    assert!(!is_compact(&run) && log.gaps.untimed == 0 && log.counts("frame").folded > 0);
}
