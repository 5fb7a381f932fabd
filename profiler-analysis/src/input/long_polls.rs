//! Finds the polls that kept their thread from all other futures for a long time.

use profiler_log::names::last_parts;
use profiler_log::{Catalog, Frame, Kind, LONG_POLL_NS, NameId, Node, printable, readable_ns};

use crate::words::counted;

/// The indices of a frame's long polls, a future's last one included. None lies in another.
pub(crate) fn long_polls(frame: &Frame) -> impl Iterator<Item = usize> {
    let (nodes, mut end) = (&frame.nodes, frame.nodes.len());
    std::iter::from_fn(move || {
        loop {
            end = nodes[..end].iter().rposition(is_long_poll)?;
            let (index, poll) = (end, &nodes[end]);
            let inside = &nodes[end
                - nodes[..end].iter().rev().take_while(|it| it.depth > poll.depth).count()
                ..end];
            // A span around `block_on` has whole waits in it. It runs futures, and holds none up.
            let has_waited = |it: &Node| {
                it.kind == Kind::Call
                    && it.start_ns >= poll.local_start_ns()
                    && is_future_that_waited(it)
            };
            if !inside.iter().any(has_waited) {
                end -= inside.len();
                return Some(index);
            }
        }
    })
}

#[inline]
fn is_long_poll(node: &Node) -> bool {
    node.future().is_some()
        && matches!(node.kind, Kind::Call | Kind::Poll)
        && node.local_ns() > LONG_POLL_NS
}

/// The moment between a span's last poll and its drop is no wait.
fn is_future_that_waited(call: &Node) -> bool {
    call.wall_ns().saturating_sub(call.busy_ns()) > call.wall_ns() / 2
        && call.wall_ns() > LONG_POLL_NS / 10
}

/// The long polls of an input, summed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LongPolls {
    count: u64,
    total_ns: u64,
    /// The time, the start and the name of the longest.
    longest: Option<(u64, u64, NameId)>,
}

impl LongPolls {
    pub(super) fn add(&mut self, frame: &Frame, catalog: &Catalog) {
        for poll in long_polls(frame).map(|index| &frame.nodes[index]) {
            self.count += 1;
            self.total_ns = self.total_ns.saturating_add(poll.local_ns());
            let own = (poll.local_ns(), poll.local_start_ns(), catalog.name_of(poll.site));
            self.longest = self.longest.max(Some(own));
        }
    }

    pub(super) fn note(&self, catalog: &Catalog, origin_ns: u64) -> Option<String> {
        let (longest_ns, start_ns, name) = self.longest?;
        let [total, longest, start] =
            [self.total_ns, longest_ns, start_ns.saturating_sub(origin_ns)].map(readable_ns);
        let (polls, name) =
            (counted(self.count, "long poll"), printable(last_parts(catalog.name(name), 2)));
        Some(format!(
            "threads were held for {total} by {polls}, the longest {longest} in {name}, {start} into the log; \
             wall times leave out a wait before the first poll, and `perfinfo slowest --wall` shows who was held up"
        ))
    }
}
