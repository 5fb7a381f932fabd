//! A future is one call, however often and wherever it is polled.

use std::collections::{HashMap, HashSet};

use profiler_log::{Kind, Number};
use profiler_tests::{Log, Run};

use crate::support::*;

const MS: u64 = 1_000_000;

#[test]
fn futures_on_tokio_are_calls_with_busy_and_wall_time() {
    let run = program("service").run();
    let log = run.succeeded_quietly().log();
    let recursion: Vec<_> = (1..=5).map(|levels| vec!["recursive"; levels].join("/")).collect();
    let once = ["request", "join", "join/left", "join/right", "timed out", "aborted"].into_iter();
    let once = once.chain(["awaits panic", "awaits panic/panics"]);
    let once = once.chain(recursion.iter().map(String::as_str)).map(|path| (path, 1));
    let work = ["request/work", "join/left/work", "join/right/work"].map(|path| (path, 3));
    assert_paths(&log, &Vec::from_iter(once.chain(work)));

    let request = only_call(&log, "request");
    let polls: Vec<_> = log.named("request").filter(|node| node.kind != Kind::Open).collect();
    assert_eq!(request.future().unwrap().polls, polls.len() as u64);
    assert_eq!(request.busy_ns(), polls.iter().map(|poll| poll.local_ns()).sum::<u64>());
    assert_eq!(Some(request.start_ns), polls.iter().map(|poll| poll.start_ns).min());
    assert!(request.busy_ns() - request.self_ns >= 3 * MS, "its work is busy time");
    assert!(request.wall_ns() >= 33 * MS && request.wall_ns() <= printed(&run, "request"));
    assert!(request.busy_ns() < request.wall_ns());

    let [join, left, right] = ["join", "left", "right"].map(|name| only_call(&log, name));
    assert_eq!(join.busy_ns(), join.self_ns + left.busy_ns() + right.busy_ns());

    let marked = |is_marked: fn(&profiler_log::Node) -> bool| {
        tally(log.nodes().filter(|node| is_marked(node)).map(|node| log.name(node.site)))
    };
    assert_eq!(marked(|node| node.cancelled), tally(["aborted", "timed out"]));
    assert_eq!(marked(|node| node.panicked), tally(["awaits panic", "panics"]));
    assert_eq!(marked(|node| node.kind == Kind::Unfinished), tally(["leaked"]));

    let outermost = log.named("recursive").find(|n| n.depth == 1 && n.kind == Kind::Call).unwrap();
    let totals = log.totals("recursive");
    let busy_ns = outermost.busy_ns();
    assert_eq!((totals.total_ns, totals.self_ns), (busy_ns, busy_ns));
    assert_eq!(totals.wall_ns, outermost.wall_ns());
    assert_perfinfo_agrees(&run, "end", &[]);
}

/// Asserts that `parent`'s busy time is exactly its own and its `children`'s.
#[track_caller]
fn assert_time_adds_up(log: &Log, parent: &str, children: &[&str]) {
    let children: u64 = children.iter().map(|child| log.totals(child).total_ns).sum();
    assert_eq!(log.totals(parent).total_ns, log.totals(parent).self_ns + children);
}

#[test]
fn thousands_of_tasks_on_tokio_are_all_counted() {
    for max_children in ["0", "1"] {
        let run = program("swarm").env("PROFILER_MAX_CHILDREN", max_children).run();
        let log = run.succeeded_quietly().log();
        assert!(log.gaps.is_complete(), "{:?}", log.gaps);
        assert_paths(&log, &[("task", 5000), ("task/step", 15_000), ("task/leaf", 15_000)]);
        assert_time_adds_up(&log, "task", &["step", "leaf"]);
        assert_perfinfo_agrees(&run, "end", &[]);
    }
}

#[test]
fn under_drops_every_future_is_a_call_or_a_loss() {
    let run = program("swarm").arg("lossy").env("PROFILER_BUFFER", "64K").run();
    let log = run.succeeded_quietly().log();
    let (spawned, counts): (u64, _) = (printed(&run, "spawned"), log.all_counts());
    assert!(log.dropped() > 0);
    assert_eq!((counts.ended() + log.dropped(), counts.unfinished), (7 * spawned, 0));
    assert_perfinfo_agrees(&run, "end", &[]);
}

#[test]
fn futures_that_change_threads_at_every_poll_are_joined() {
    for max_children in ["0", "20"] {
        let run = program("relay").env("PROFILER_MAX_CHILDREN", max_children).run();
        let log = run.succeeded_quietly().log();
        assert!(log.gaps.is_complete(), "{:?}", log.gaps);
        assert_paths(&log, &[("station", 4), ("station/job", 3000), ("station/job/leg", 9000)]);
        assert_time_adds_up(&log, "job", &["leg"]);
        assert_time_adds_up(&log, "station", &["job"]);
        let numbers = crate::values::numbers(&log, "number");
        assert_eq!(numbers, Vec::from_iter((0..3000).map(Number::Int)));
        assert_perfinfo_agrees(&run, "end", &[]);
        if max_children != "0" {
            assert!(log.counts("leg").folded > 0);
            continue;
        }
        let mut threads: HashMap<u64, HashSet<u64>> = HashMap::new();
        for frame in &log.frames {
            for future in frame.nodes.iter().filter_map(|node| node.future()) {
                threads.entry(future.id).or_default().insert(frame.thread.key);
            }
        }
        assert!(threads.len() == 3000 && threads.values().all(|threads| threads.len() == 4));
    }
}

fn with_a_small_buffer(name: &str) -> Run {
    program(name).env("PROFILER_BUFFER", "1M").env("PROFILER_OVERFLOW", "block").run()
}

#[test]
fn futures_whose_earlier_polls_are_gone_hold_nothing_back() {
    let run = with_a_small_buffer("crowd");
    let log = run.succeeded_quietly().log();
    assert!(log.dropped() > 0);
    assert_eq!(log.counts("member").ended() + log.dropped(), 3700);
    assert_eq!(log.counts("after").ended(), 1);
    assert_perfinfo_agrees(&run, "end", &[]);
}

#[test]
fn futures_beyond_the_limit_that_are_suspended_at_exit_are_lost() {
    let log = with_a_small_buffer("crowd_at_exit").succeeded_quietly().log();
    assert_eq!((log.counts("member").unfinished, log.dropped()), (3584, 3700 - 3584));
}

#[test]
fn futures_are_joined_again_after_there_were_too_many() {
    let run = with_a_small_buffer("moves_after_crowd");
    let log = run.succeeded_quietly().log();
    assert_eq!((log.counts("job").ended(), log.all_counts().unfinished), (3000, 0));
    assert_eq!(log.dropped(), printed::<u64>(&run, "lost"));
}

#[test]
fn the_first_poll_decides_whether_a_future_is_recorded() {
    let log = program("switched_futures").run().succeeded_quietly().log();
    assert!(log.gaps.is_complete());
    assert_eq!(paths(&log), ["began on"]);
    assert_eq!(only_call(&log, "began on").future().unwrap().polls, 2);
}
