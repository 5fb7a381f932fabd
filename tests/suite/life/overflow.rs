//! A writer that cannot keep up, is stalled or is dead.

use profiler_tests::Scenario;

use super::{both_ways, complete_log, life, only_warning, with_logger};

#[test]
fn drop_never_waits_and_the_log_counts_what_it_lacks() {
    let stalled = || with_logger(life("stalled 200000"), "stall");
    for run in both_ways(stalled, &["BUFFER=65536", "OVERFLOW=drop"]).map(Scenario::run) {
        let log = run.succeeded_quietly().log();
        assert!(log.dropped() > 190_000 && !log.gaps.end_missing, "{:?}", log.gaps);
        assert_eq!(log.counts("tick").ended() + log.dropped(), 200_000);
        assert_eq!(log.counts("root").written, 1, "a scope that was admitted has room for its end");
    }
}

#[test]
fn deep_scopes_are_dropped_before_outer_ones() {
    // Thread states take room too, and the more the busier the machine is.
    let scenario = life("stalled-frames 500 BUFFER=1048576").env("PROFILER_THREAD_STATES", "0");
    let run = with_logger(scenario, "stall").run();
    let log = run.succeeded_quietly().log();
    assert_eq!(log.counts("frame").ended(), 500);
    assert!(log.counts("step").ended() > log.counts("tick").ended() / 100 + 500);
    assert_eq!(log.all_counts().ended() + log.dropped(), 1 + 500 * 1011);
}

#[test]
fn written_folded_and_dropped_add_up_when_threads_outrun_the_writer() {
    let log = life("threads 8 100000 BUFFER=262144").run().succeeded_quietly().log();
    assert_eq!(log.all_counts().ended() + log.dropped(), 8 * 200_000);
    assert_eq!(log.gaps.unfinished, 0);
}

#[test]
fn block_loses_nothing() {
    for scenario in both_ways(|| life("threads 8 10000"), &["BUFFER=65536", "OVERFLOW=block"]) {
        let log = complete_log(&scenario.run());
        assert_eq!((log.counts("frame").written, log.counts("step").ended()), (80_000, 80_000));
    }
}

#[test]
fn block_loses_nothing_with_a_crowd_of_threads() {
    let run = life("threads 2000 200 BUFFER=65536 OVERFLOW=block").run();
    assert_eq!(complete_log(&run).all_counts().ended(), 2000 * 400);
}

#[test]
fn block_does_not_wait_for_buffers_that_idle_threads_hold() {
    let log = complete_log(&life("deep-threads 200 BUFFER=65536 OVERFLOW=block").run());
    assert_eq!(log.counts("level").ended(), 200 * 127);
}

#[test]
fn block_flush_and_exit_give_up_on_a_writer_that_is_stuck_or_dead() {
    let cases = [("stall", "block"), ("kill", "block"), ("stall", "drop")];
    let running = cases.map(|(manner, overflow)| {
        let scenario = life(&format!("dead-writer 100000 BUFFER=65536 OVERFLOW={overflow}"));
        with_logger(scenario, manner).start()
    });
    for run in running.map(|running| running.wait()) {
        assert_eq!(run.succeeded().stdout, "the writer has stopped or is not answering\n");
        assert!(only_warning(&run.stderr).ends_with("the log lacks its end"));
    }
}
