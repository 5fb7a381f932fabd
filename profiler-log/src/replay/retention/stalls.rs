//! Finds the calls that show what a thread was in while another one stalled.
//!
//! It works because the streams are read in the order of time. When a call ends, it is known which
//! other threads are in a scope that has already become slow.

use std::collections::BTreeSet;

/// A scope that is, or will be, slow unless it ends in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::replay) struct Stall {
    pub(in crate::replay) slow_from_ns: u64,
    pub(in crate::replay) start_ns: u64,
    /// `u64::MAX` while it goes on.
    pub(in crate::replay) end_ns: u64,
    /// The key of its thread.
    pub(in crate::replay) thread: u64,
}

#[derive(Default)]
pub(super) struct Stalls {
    /// For each thread that is not being read, the open scope that becomes slow first.
    pub(super) open: BTreeSet<Stall>,
    /// The latest slow call that was written.
    pub(super) ended: Option<Stall>,
}

/// What one thread knows of the others' stalls while it is read.
#[derive(Default)]
pub(in crate::replay) struct Witness {
    /// Its own entry in [`Stalls::open`].
    pub(super) own: Option<Stall>,
    stalls: [Option<Stall>; 2],
    /// The start of the stall that it last gave a call for, and when the next is due.
    given: (u64, u64),
    /// A call may be wanted if it is longer than this, or ends after that.
    pub(in crate::replay) above_ns: u64,
    pub(in crate::replay) from_ns: u64,
}

impl Witness {
    /// Gets ready for events from `last_ns` to `until_ns`. `open_since_ns` is the start of the
    /// outermost scope that may still be folded.
    pub(super) fn look(
        &mut self,
        all: &Stalls,
        thread: u64,
        [open_since_ns, last_ns, until_ns]: [u64; 3],
    ) {
        let bound = Stall { slow_from_ns: until_ns, start_ns: 0, end_ns: 0, thread: 0 };
        let open = all.open.range(..bound).next_back().copied();
        let ended = all.ended.filter(|it| it.thread != thread && open_since_ns < it.end_ns);
        self.stalls = [open, ended];
        let age =
            |it: &Stall| last_ns.max(it.slow_from_ns).min(it.end_ns).saturating_sub(it.start_ns);
        self.above_ns =
            self.stalls.iter().flatten().map(|it| age(it) / 4).min().unwrap_or(u64::MAX);
        self.from_ns = open.map_or(u64::MAX, |open| match self.given {
            (start_ns, due_ns) if start_ns == open.start_ns => due_ns,
            _ => open.slow_from_ns,
        });
    }

    /// If a call is wanted, by how much the stall that it belongs to is over its limit.
    ///
    /// It is wanted if it covers a quarter of the stall so far. Of shorter calls one is wanted
    /// each time that the stall has become four times as long.
    pub(super) fn wants(&mut self, start_ns: u64, end_ns: u64) -> Option<u64> {
        let is_due = end_ns >= self.from_ns;
        if let (true, Some(open)) = (is_due, self.stalls[0]) {
            self.from_ns = end_ns.saturating_add(3 * end_ns.saturating_sub(open.start_ns));
            self.given = (open.start_ns, self.from_ns);
            return Some(end_ns.saturating_sub(open.slow_from_ns));
        }
        self.stalls.iter().flatten().find_map(|stall| {
            let until_ns = end_ns.min(stall.end_ns);
            let overlap_ns = until_ns.checked_sub(start_ns.max(stall.start_ns))?;
            until_ns
                .checked_sub(stall.slow_from_ns)
                .filter(|_| overlap_ns >= (until_ns - stall.start_ns) / 4)
        })
    }
}
