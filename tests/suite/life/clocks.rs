//! Clocks that jump or drift.

use std::fs;

use profiler_log::Kind;
use profiler_tests::Scenario;

use super::{CLOCKS, PORTABLE, complete_log, numbers};

const MS: u64 = 1_000_000;

fn reads_the_counter() -> bool {
    let source = fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    cfg!(target_arch = "x86_64") && !PORTABLE && source.is_ok_and(|name| name == b"tsc\n")
}

/// Every scope must begin and end when the monotonic clock says it did, give or take `slack_ns`.
fn assert_true_to_the_clock(event: &str, slack_ns: u64) {
    for counter in [true, false] {
        let scenario =
            Scenario::new(CLOCKS).arg(event).env("PROFILER_COUNTER", counter.to_string());
        // Small files, so that some are named after the wall clock has jumped.
        let run = scenario.env("PROFILER_MAX_FILE_SIZE", "2K").env("PROFILER_MAX_FILES", "0").run();
        let log = complete_log(&run);
        assert!(log.files.len() > 1 && log.files.is_sorted());
        let reads = fs::read_to_string(run.folder().join("counter-reads")).unwrap();
        assert_eq!(reads != "0", counter && reads_the_counter());

        let calls: Vec<_> = log.nodes().filter(|node| node.kind == Kind::Call).collect();
        assert_eq!(calls.len(), run.stdout.lines().count());
        for (call, truth) in calls.into_iter().zip(run.stdout.lines().map(numbers)) {
            let is_near =
                |ns, low: u64, high| (low.saturating_sub(slack_ns)..=high + slack_ns).contains(&ns);
            let lasted = is_near(call.wall_ns(), truth[2] - truth[1], truth[3] - truth[0]);
            let placed = is_near(call.start_ns, truth[0], truth[1])
                && is_near(call.end_ns, truth[2], truth[3]);
            // The portable path's clock has a zero of its own.
            assert!(lasted && (placed || PORTABLE), "{event}: {call:?} against {truth:?}");
        }
    }
}

#[test]
fn the_counter_steps_back() {
    assert_true_to_the_clock("counter-back", MS);
    assert_true_to_the_clock("counter-reset", MS);
    // Around a step of 5 ms, one reading can stand for two moments.
    assert_true_to_the_clock("counter-back-a-little", 6 * MS);
}

#[test]
fn the_wall_clock_jumps() {
    for event in ["wall-back", "wall-to-1970", "wall-forward"] {
        assert_true_to_the_clock(event, MS);
    }
}

#[test]
fn the_machine_suspends() {
    assert_true_to_the_clock("suspend", MS);
}

#[test]
fn a_counter_whose_rate_wanders_causes_no_drift() {
    // A rate measured once would be 6 ms out by the end.
    assert_true_to_the_clock("drift", 2 * MS);
}
