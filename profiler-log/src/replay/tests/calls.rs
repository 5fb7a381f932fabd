//! Quotas, resets, futures and waits.

use super::Program;
use crate::Node;
use crate::events::{Ending, Event};

#[test]
fn a_parent_writes_its_quota_of_children_each_second() {
    let mut program = Program::new(3);
    program.begin(0);
    for _ in 0..20 {
        program.begin(0).end_after(10, Ending::PLAIN).now_ns += 100_000_000 - 10;
    }
    let calls: Vec<u64> = program.end().nodes().iter().map(Node::calls).collect();
    assert_eq!(calls, [1, 1, 1, 1, 1, 1, 14, 1]);
}

#[test]
fn a_scope_that_is_open_at_a_reset_counts_in_full() {
    let mut program = Program::new(0);
    program.begin(0).begin(0).end_after(30, Ending::PLAIN).read();
    program.replay.reset_statistics();
    program.begin(0).end_after(5, Ending::PLAIN).read();
    assert_eq!(program.total_ns("a"), 5);
    program.end_after(100, Ending::PLAIN).read();
    assert_eq!(program.total_ns("a"), 135);
}

#[test]
fn a_future_that_recurses_counts_once() {
    let mut program = Program::new(0);
    program
        .poll(0, 1, 0)
        .poll(0, 2, 0)
        .end_after(10, Ending::LAST_POLL)
        .end_after(1, Ending::PLAIN);
    program.poll(0, 1, 1).end_after(100, Ending::LAST_POLL).read();
    assert_eq!(program.total_ns("a"), 111);
}

#[test]
fn a_future_stands_where_it_spent_its_time() {
    for (inside, last_poll_ns, expected) in
        [(true, 1, Some(1)), (true, 900, None), (false, 1, Some(0))]
    {
        let mut program = Program::new(0);
        if inside {
            program.begin(0);
        }
        program.poll(2, 1, 0).end_after(500, Ending::PLAIN).end();
        program.begin(1).poll(2, 1, 1).end_after(last_poll_ns, Ending::LAST_POLL).end();
        let nodes = program.nodes();
        let call = nodes.iter().rfind(|node| node.future().is_some()).unwrap();
        let path = call.link().map(|link| program.replay.sites.catalog.path(link.path));
        assert_eq!(path.map(|names| names.len()), expected);
    }
}

#[test]
fn waiting_for_the_writer_is_not_self_time() {
    let mut program = Program::new(1);
    program.begin(0);
    for _ in 0..3 {
        program.begin(1).now_ns += 100;
        program.event(Event::Waited(70)).end();
    }
    let nodes = program.end().nodes();
    let times: Vec<_> = nodes.iter().map(|it| [it.busy_ns(), it.self_ns, it.waited_ns()]).collect();
    assert_eq!(times, [[100, 30, 70], [200, 60, 140], [300, 0, 0]]);
}
