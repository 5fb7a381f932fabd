//! The longest polls of an input as stalls of their own, and the futures that each one held up.

use std::cmp::Reverse;

use foldhash::HashMap;
use profiler_log::{Kind, NameId, Node};

use super::hold::{LEAST_HOLD_NS, length, overlap};
use super::ranking::Call;
use crate::index::call::{CallKey, Clock};
use crate::input::Piece;
use crate::input::long_polls::long_polls;

/// The delays of this many futures are remembered. Further victims are only counted.
const MAX_DELAYS: usize = 100_000;

/// The futures of one name that a long poll held up.
#[derive(Clone, Copy, Debug)]
pub struct Victims {
    pub name: NameId,
    pub count: u64,
    /// The longest that one of them was held. `None` for futures that had their first poll right
    /// afterwards: the log does not say for how long they had queued, if at all.
    pub held_ns: Option<u64>,
}

#[derive(Debug)]
pub(super) struct StallingPoll {
    /// The poll as a plain call.
    pub(super) call: Call,
    pub(super) victims: Vec<Victims>,
}

impl StallingPoll {
    fn add_victim(&mut self, name: NameId, held_ns: Option<u64>) {
        let is_alike =
            |it: &&mut Victims| it.name == name && it.held_ns.is_some() == held_ns.is_some();
        match self.victims.iter_mut().find(is_alike) {
            Some(known) => {
                (known.count, known.held_ns) = (known.count + 1, known.held_ns.max(held_ns))
            }
            None => self.victims.push(Victims { name, count: 1, held_ns }),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct StallingPolls {
    /// The longest first.
    list: Vec<StallingPoll>,
    /// How much of each future's wall time those polls explain.
    delays: HashMap<CallKey, u64>,
}

impl StallingPolls {
    /// In the first pass: keeps the `top` longest polls.
    pub(super) fn add(&mut self, piece: Piece<'_>, top: usize) {
        for index in long_polls(piece.frame) {
            let (poll, thread) = (&piece.frame.nodes[index], &piece.frame.thread);
            let place = self.list.partition_point(|it| it.call.ns >= poll.local_ns());
            if place < top {
                let mut node = Node::new(
                    Kind::Call,
                    poll.site,
                    poll.depth,
                    poll.local_start_ns(),
                    poll.end_ns,
                );
                node.detail_mut().usage = poll.local_usage(thread.measures);
                let call = Call::as_node(piece, index, &node, Clock::Busy, poll.local_ns());
                self.list.insert(place, StallingPoll { call, victims: Vec::new() });
                self.list.truncate(top);
            }
        }
    }

    /// In the second pass: finds the victims in one frame.
    pub(super) fn find_victims(&mut self, piece: Piece<'_>) {
        let (thread, nodes) = (&piece.frame.thread, &piece.frame.nodes);
        for stall in self.list.iter_mut().filter(|it| it.call.thread.run_key == thread.run_key) {
            let (own, depth) =
                (stall.call.node.start_ns..stall.call.node.end_ns, stall.call.node.depth);
            let is_own_thread = thread.key == stall.call.thread.key;
            let soon_after = own.end..own.end.saturating_add(LEAST_HOLD_NS.max(length(&own) / 200));
            // The depth and the delay of the poll whose descendants are being visited.
            let mut above = None::<(u32, u64)>;
            for (index, node) in nodes.iter().enumerate().rev() {
                above = above.filter(|(depth, _)| *depth < node.depth);
                if node.future().is_none() {
                    continue;
                }
                let (name, start_ns) = (piece.catalog.name_of(node.site), node.local_start_ns());
                let held = node.held_by().filter(|_| is_own_thread);
                let held_ns = held.map_or(0, |it| length(&overlap(&(it.taken_ns..start_ns), &own)));
                if (piece.number, index) == (stall.call.position.frame, stall.call.position.node) {
                    above = Some((node.depth, length(&own)));
                } else if held_ns > LEAST_HOLD_NS && above.is_none() {
                    stall.add_victim(name, Some(held_ns));
                    above = Some((node.depth, held_ns));
                } else if node.kind == Kind::Call
                    && node.depth <= depth
                    && soon_after.contains(&node.start_ns)
                    && (is_own_thread || node.start_ns < start_ns)
                {
                    stall.add_victim(name, None);
                }
                if let Some((_, ns)) = above.filter(|_| self.delays.len() < MAX_DELAYS) {
                    let delay = self.delays.entry(CallKey::of(thread, node)).or_default();
                    // A span has two polls in a row, of which the second drops its future.
                    *delay = ns.max(*delay);
                }
            }
        }
    }

    /// Whether those polls are most of the `extra_ns` of `call`.
    pub(super) fn explain(&self, call: &Call, extra_ns: u64) -> bool {
        let is_inside = |StallingPoll { call: poll, .. }: &StallingPoll| {
            poll.thread.key == call.thread.key
                && poll.node.start_ns <= call.node.start_ns
                && call.node.end_ns <= poll.node.end_ns
        };
        self.delays.get(&CallKey::of(&call.thread, &call.node)).is_some_and(|ns| *ns > extra_ns / 2)
            || self.list.iter().any(is_inside)
    }

    pub(super) fn finish(mut self) -> Vec<StallingPoll> {
        for stall in &mut self.list {
            stall.victims.sort_by_key(|it| Reverse((it.held_ns, it.count)));
        }
        self.list
    }
}
