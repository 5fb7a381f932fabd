//! A writer that cannot keep up, is stalled or is dead.

use profiler_log::Kind;
use profiler_tests::{Log, Scenario};

use super::{both_ways, complete_log, life, numbers, only_warning, with_logger};

/// Checks the counts of the scenario `flood`, in which all threads together had this many `frames`.
#[track_caller]
pub(super) fn assert_flood_is_counted(log: &Log, frames: u64) {
    let counts =
        ["frame", "lock", "plan", "act", "step", "part", "tick"].map(|it| log.counts(it).ended());
    assert_eq!(counts, [1, 1, 1, 1, 1000, 1000, 1000].map(|count| count * frames));
    assert_eq!(log.dropped(), 0);
}

/// Thread states take room too, and the more the busier the machine is.
fn stalled(arguments: &str) -> Scenario {
    with_logger(life(arguments), "stall").env("PROFILER_THREAD_STATES", "0")
}

#[test]
fn drop_never_waits_and_counts_what_it_has_no_room_to_time() {
    for run in both_ways(|| stalled("stalled 200000"), &["BUFFER=65536", "OVERFLOW=drop"]) {
        let log = complete_log(&run.run());
        let ticks = log.counts("tick");
        assert!(
            ticks.ended() == 200_000 && (190_000..199_000).contains(&ticks.untimed),
            "{ticks:?}"
        );
        assert_eq!(log.counts("root").written, 1, "a scope that was admitted has room for its end");
    }
}

#[test]
fn only_the_hottest_short_sites_go_untimed() {
    for settings in ["FORMAT=text", "FORMAT=compact", "DEPTH=9"] {
        let run = stalled(&format!("flood 2 250 print BUFFER=4194304 {settings}")).run();
        let log = complete_log(&run);
        assert_flood_is_counted(&log, 500);
        assert!(["step", "part", "tick"].iter().all(|it| log.counts(it).untimed > 250_000));
        for name in ["frame", "lock", "plan", "act"] {
            assert_eq!(log.counts(name).untimed, 0, "{name}");
            // If `perf_block_end!` ended the wrong block, these would be at other depths.
            let depth = if name == "frame" { 1 } else { 2 };
            assert!(log.named(name).all(|node| node.depth == depth), "{name}");
        }
        let values =
            log.frames.iter().flat_map(|it| it.values.iter().map(move |value| (it, value)));
        let owners = values.map(|(frame, value)| &frame.nodes[value.node.unwrap() as usize]);
        assert_eq!(owners.filter(|it| log.name(it.site) == "frame").count(), 500);
        let untimed =
            log.frames.iter().filter(|it| it.nodes.iter().any(|it| it.untimed_calls() > 0));
        assert!(untimed.clone().count() >= 2 && untimed.clone().all(|it| it.thread.id != 0));
        for line in run.stdout.lines() {
            let (name, figures) = line.split_once(' ').unwrap();
            assert_eq!(numbers(figures), [log.counts(name).ended(), log.counts(name).untimed]);
        }
    }
}

#[test]
fn a_limit_on_depth_holds_below_untimed_scopes() {
    let log = complete_log(&stalled("flood 1 100 print BUFFER=262144 DEPTH=2").run());
    assert!(log.counts("step").untimed > 0);
    assert_eq!(["step", "part", "tick"].map(|it| log.counts(it).ended()), [100_000, 0, 0]);
}

#[test]
fn a_name_with_a_limit_stays_timed_while_there_is_room() {
    let run = stalled("flood 1 70 print BUFFER=4194304").env("PROFILER_KEEP", "part>1s").run();
    let log = complete_log(&run);
    assert!(log.counts("tick").untimed > 0 && log.counts("part").untimed == 0);
}

#[test]
fn sites_are_timed_again_once_the_writer_has_caught_up() {
    let run = stalled("calm-down BUFFER=4194304").run();
    let log = complete_log(&run);
    assert!(log.counts("tick").untimed > 0 && numbers(&run.stdout) == [log.counts("tick").untimed]);
    assert!(log.named("tick").any(|node| node.depth == 1 && node.kind == Kind::Call));
}

#[test]
fn no_count_is_lost_when_threads_outrun_the_writer() {
    for format in ["text", "compact"] {
        let run = life(&format!("flood 40 50 print BUFFER=262144 FORMAT={format}")).run();
        let log = run.succeeded_quietly().log();
        assert_flood_is_counted(&log, 40 * 50);
        assert_eq!(log.gaps.unfinished, 0);
    }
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
