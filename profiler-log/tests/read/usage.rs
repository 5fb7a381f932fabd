//! Usage and waits for locks, which both formats hold as additions to their first versions.

use profiler_log::{Frame, Node};

use crate::compact::read_compact;
use crate::{FORMAT_1, Read, read};

/// These two logs hold the same frames, and have to read the same for ever.
const TEXT_USAGE: &str = include_str!("format-1-usage.log");
pub(crate) const COMPACT_USAGE: &[u8] = include_bytes!("compact-1-usage.log");

/// A node's running, runnable and blocked time with its page faults, and its allocations with their
/// bytes.
type Figures = (Option<[u64; 4]>, Option<[u64; 2]>);

fn figures_of(node: &Node, frame: &Frame) -> Figures {
    let usage = node.usage(frame.thread.measures);
    let states = usage.states(node.busy_ns());
    (
        states.map(|it| [it.running_ns, it.runnable_ns, it.blocked_ns, it.page_faults]),
        usage.allocated().map(|it| [it.count, it.bytes]),
    )
}

fn figures(log: &Read) -> Vec<Figures> {
    let of_frame =
        |frame: &Frame| Vec::from_iter(frame.nodes.iter().map(|it| figures_of(it, frame)));
    log.frames.iter().flat_map(of_frame).collect()
}

#[test]
fn usage_is_understood_and_what_was_not_measured_is_unknown() {
    let log = read(TEXT_USAGE);
    assert!(log.gaps.is_complete() && log.gaps.skipped_lines == 0);
    let expected = [
        (Some([100, 100, 3800, 0]), Some([0, 0])),
        (Some([100, 0, 0, 0]), Some([0, 0])),
        (Some([100, 0, 0, 0]), None),
        (None, Some([0, 0])),
        (Some([2000, 0, 0, 2]), Some([2, 8192])),
        (None, Some([13, 8500])),
        (None, None),
        (Some([800, 0, 200, 0]), Some([5, 640])),
    ];
    assert_eq!(figures(&log), expected);
    let Frame { nodes, thread, .. } = &log.frames[2];
    let last_poll = nodes[0].local_usage(thread.measures);
    assert_eq!(
        (last_poll.allocations, last_poll.allocated_bytes, last_poll.blocked_ns),
        (1, 128, 0)
    );
}

#[test]
fn a_wait_for_a_lock_is_understood() {
    let Read { frames, catalog, .. } = read(TEXT_USAGE);
    let [wait, other, ..] = &frames[0].nodes[..] else { panic!() };
    assert!(catalog.site(wait.site).is_lock && !catalog.site(other.site).is_lock);
    let holder = wait.holder().unwrap();
    assert_eq!((holder.thread_id, &*holder.thread_name, holder.taken_ns), (814, "map, slow", 900));
    let path = catalog.path(holder.path).into_iter().map(|name| catalog.name(name));
    assert!(path.eq(["mapper", "re;build"]));
}

#[test]
fn the_compact_log_reads_as_the_text_that_it_was_made_from() {
    let (compact, text) = (read_compact(COMPACT_USAGE), read(TEXT_USAGE));
    assert_eq!((compact.spelled_out(), compact.gaps), (text.spelled_out(), text.gaps));
}

#[test]
fn a_log_from_before_usage_was_measured_has_none() {
    assert_eq!(figures(&read(FORMAT_1)), [(None, None); 7]);
}

#[test]
fn a_line_that_is_cut_among_its_fields_gives_no_wrong_usage() {
    let calls = |log: &Read| {
        let nodes = log.frames.iter().flat_map(|frame| &frame.nodes);
        let with_calls = nodes.zip(figures(log)).filter(|(node, _)| node.calls() > 0);
        Vec::from_iter(with_calls.map(|(_, figures)| figures))
    };
    let whole = calls(&read(TEXT_USAGE));
    for cut in 0..TEXT_USAGE.len() {
        for (figures, truth) in calls(&read(&TEXT_USAGE[..cut])).iter().zip(&whole) {
            assert!(figures == truth || *figures == (None, None), "{}", &TEXT_USAGE[..cut]);
        }
    }
}
