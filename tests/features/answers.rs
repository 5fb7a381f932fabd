//! Time is charged to the right scope, or the answer says that it may not be.

use profiler_log::{Kind, Node, TOO_MANY_PATHS};
use profiler_tests::Log;

use crate::support::{perfinfo, program};

fn path_of(log: &Log, node: &Node) -> Vec<String> {
    let names = log.catalog.path(node.link().unwrap().path).into_iter();
    names.map(|name| log.catalog.name(name).to_owned()).collect()
}

#[test]
fn a_slow_call_among_folded_ones_has_all_its_children() {
    let run = program("slow-among-folded").env("PROFILER_MAX_CHILDREN", "100").run();
    let log = run.succeeded_quietly().log();
    assert!(log.counts("round").folded > 0);
    let (frame, value) = (log.frames.iter())
        .find_map(|frame| {
            let is_slow_round = |it: &&profiler_log::Value| format!("{it:?}").contains("Int(1200)");
            Some((frame, frame.values.iter().find(is_slow_round)?))
        })
        .unwrap();
    let at = value.node.unwrap() as usize;
    let children = frame.nodes[..at].iter().rev().take_while(|node| node.depth > 2);
    assert!(frame.nodes[at].resumed || children.map(Node::calls).sum::<u64>() == 40);
    assert_ne!(frame.nodes[at].kind, Kind::Fold);
}

#[test]
fn a_cancelled_future_stays_under_the_scope_that_polled_it() {
    let run = program("cancelled").run();
    let Some(folded) = perfinfo(run.succeeded_quietly(), &["export", "--format", "folded"]) else {
        return;
    };
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let slow = lines.filter(|(path, _)| path.ends_with("query"));
    let mut slow: Vec<_> =
        slow.map(|(path, ns)| (path, ns.parse::<u64>().unwrap() >= 3_000_000)).collect();
    slow.sort();
    assert_eq!(slow, [("first try;query", true), ("timeout;request;query", true)]);
}

#[test]
fn a_block_held_across_an_await_is_marked_as_cut_short() {
    let run = program("block-across-await").run();
    let log = run.succeeded_quietly().log();
    assert!(log.named("held").all(|node| node.cut_short) && log.gaps.cut_short == 1);
    assert!(!log.gaps.is_complete() && run.stdout == "false\n");
    assert!(
        perfinfo(&run, &["summary"]).is_none_or(|it| it.contains("1 scope cut short by an await"))
    );
}

#[test]
fn waiting_for_the_writer_is_nobodys_self_time() {
    let blocking = program("tiny-scopes").env("PROFILER_OVERFLOW", "block");
    let run = blocking.env("PROFILER_BUFFER", "64K").run();
    let log = run.succeeded_quietly().log();
    let (frame, empty) = (log.totals("frame"), log.totals("empty"));
    assert!(log.gaps.waited_ns > 0 && log.gaps.is_complete());
    assert_eq!(frame.self_ns + empty.self_ns + log.gaps.waited_ns, frame.total_ns);
    assert!(perfinfo(&run, &["summary"]).is_none_or(|it| it.contains("for the writer")));
}

#[test]
fn a_chain_of_parents_does_not_lengthen_every_line() {
    let log = program("chain").run().succeeded_quietly().log();
    let paths: Vec<_> = log.named("hop").skip(1).map(|hop| path_of(&log, hop)).collect();
    assert_eq!(paths[30], ["hop"; 31]);
    assert_eq!(paths[1998], [&["hop"; 31][..], &["(levels left out)", "hop"]].concat());
    assert!(log.gaps.is_complete());
}

#[test]
fn a_parent_whose_path_has_no_room_is_reported() {
    let run = program("many-paths").run();
    let log = run.succeeded_quietly().log();
    for name in ["tile", "pixel"] {
        assert_eq!(path_of(&log, log.named(name).next().unwrap()), [TOO_MANY_PATHS]);
    }
    assert!(log.gaps.without_path == 2 && !log.gaps.is_complete());
}
