//! Memory stays within `PROFILER_BUFFER`, plus a little per live thread.

use profiler_tests::{Run, Scenario};

use super::{both_ways, life, numbers, with_logger};

const MIB: u64 = 1 << 20;
/// These two limits are stated in `docs/reference/guarantees.md`.
const FIXED_BYTES: u64 = MIB;
const BYTES_PER_THREAD: u64 = 8 << 10;

/// Runs `scenario`, and checks that it accounts for `scopes`. Its peak memory may exceed that of
/// the scenario `plain`, with the profiler switched off, by `allowed` plus [`FIXED_BYTES`].
#[track_caller]
fn run_within(scenario: Scenario, plain: &str, scopes: u64, allowed: u64) -> Run {
    let plain = life(plain).env("PROFILER_ENABLE", "0").run();
    let run = scenario.run();
    let [counted, peak] = numbers(&run.succeeded_quietly().stdout)[..] else { panic!() };
    let used = peak.saturating_sub(numbers(&plain.succeeded().stdout)[1]);
    assert_eq!(counted, scopes);
    assert!(used <= allowed + FIXED_BYTES, "{used} bytes, over {allowed}");
    run
}

#[track_caller]
fn assert_accounted_in_log(run: &Run, scopes: u64) {
    let log = run.log();
    assert_eq!(log.all_counts().ended() + log.dropped(), scopes);
}

#[test]
fn twenty_million_roots() {
    // Without rotation, the log would take gigabytes.
    let scenario = life("roots 20000000 MAX_FILE_SIZE=16777216 MAX_FILES=2");
    run_within(scenario, "roots 1", 20_000_000, 64 * MIB);
}

#[test]
fn twenty_million_scopes_under_one_open_root() {
    let run = run_within(life("children 20000000"), "children 1", 20_000_001, 64 * MIB);
    assert_accounted_in_log(&run, 20_000_001);
}

#[test]
fn an_open_root_with_nothing_folded() {
    let settings =
        "BUFFER=8388608 MAX_CHILDREN=0 OVERFLOW=block MAX_FILE_SIZE=16777216 MAX_FILES=2";
    run_within(life(&format!("children 3000000 {settings}")), "children 1", 3_000_001, 8 * MIB);
}

#[test]
fn every_buffer_full() {
    let stalled = || with_logger(life("stalled 4000000"), "stall");
    for scenario in both_ways(stalled, &["BUFFER=16777216", "MAX_CHILDREN=0"]) {
        let run = run_within(scenario, "children 1", 4_000_001, 16 * MIB);
        assert_accounted_in_log(&run, 4_000_001);
    }
    run_within(stalled(), "children 1", 4_000_001, 64 * MIB);
}

#[test]
fn a_hundred_thousand_short_threads() {
    let scenario = life("short-threads 100000 BUFFER=8388608");
    assert_accounted_in_log(&run_within(scenario, "short-threads 500", 100_000, 8 * MIB), 100_000);
}

#[test]
fn ten_thousand_idle_threads() {
    let scenario = life("idle-threads 10000 BUFFER=4194304 OVERFLOW=block");
    let run =
        run_within(scenario, "idle-threads 10000", 40_000, 4 * MIB + 10_000 * BYTES_PER_THREAD);
    let log = run.log();
    assert_eq!((log.counts("idle").written, log.counts("tick").written), (10_000, 30_000));
}

#[test]
fn a_million_levels_of_recursion() {
    let run = run_within(life("recurse 1000000"), "recurse 1000000", 1_000_000, 64 * MIB);
    assert_accounted_in_log(&run, 1_000_000);
    assert_eq!(run.log().counts("level").ended(), 128 + 64 * MIB / 2048);
}
