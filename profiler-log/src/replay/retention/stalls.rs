//! Finds the calls that show what a thread was in while another one stalled.
//!
//! It works because the streams are read in the order of time. When a call ends, it is known which
//! other threads are in a scope that has already become slow.

use std::collections::BTreeSet;

/// A scope that is slow, or will be from `slow_from_ns` on if it has not ended by then. Stalls are
/// ordered by that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::replay) struct Stall {
    pub(in crate::replay) slow_from_ns: u64,
    pub(in crate::replay) start_ns: u64,
    /// `u64::MAX` while the scope is open.
    pub(in crate::replay) end_ns: u64,
    /// The key of its thread.
    pub(in crate::replay) thread: u64,
}

/// The stalls of all threads.
#[derive(Default)]
pub(super) struct Stalls {
    /// For each thread that is not being read, the open scope that becomes slow first.
    pub(super) open: BTreeSet<Stall>,
    /// The latest slow call that was written.
    pub(super) ended: Option<Stall>,
}

/// The events of one thread that are about to be read.
#[derive(Clone, Copy)]
pub(in crate::replay) struct Upcoming {
    /// The start of the outermost open scope that may still be folded, or `u64::MAX`.
    pub(in crate::replay) open_since_ns: u64,
    /// The time of the event before them.
    pub(in crate::replay) last_ns: u64,
    /// The time of the last of them.
    pub(in crate::replay) until_ns: u64,
}

/// What one thread knows of the others' stalls while it is read.
#[derive(Default)]
pub(in crate::replay) struct StallWatcher {
    /// This thread's entry in [`Stalls::open`].
    pub(super) own: Option<Stall>,
    /// The stalls of other threads that matter now: one that is still open, and one that has ended.
    stalls: [Option<Stall>; 2],
    /// The start of the open stall for which a call was last kept, and when the next call is due.
    last_kept: (u64, u64),
    /// [`Self::wants`] is `None` for a call that takes at most `above_ns` and ends before
    /// `from_ns`.
    pub(in crate::replay) above_ns: u64,
    pub(in crate::replay) from_ns: u64,
}

impl StallWatcher {
    /// Picks the stalls that matter for the events that `thread` is about to have read.
    pub(super) fn prepare(&mut self, all: &Stalls, thread: u64, upcoming: Upcoming) {
        let Upcoming { open_since_ns, last_ns, until_ns } = upcoming;
        let bound = Stall { slow_from_ns: until_ns, start_ns: 0, end_ns: 0, thread: 0 };
        let open = all.open.range(..bound).next_back().copied();
        let ended = all.ended.filter(|it| it.thread != thread && open_since_ns < it.end_ns);
        self.stalls = [open, ended];
        let age =
            |it: &Stall| last_ns.max(it.slow_from_ns).min(it.end_ns).saturating_sub(it.start_ns);
        self.above_ns =
            self.stalls.iter().flatten().map(|it| age(it) / 4).min().unwrap_or(u64::MAX);
        self.from_ns = open.map_or(u64::MAX, |open| match self.last_kept {
            (start_ns, due_ns) if start_ns == open.start_ns => due_ns,
            _ => open.slow_from_ns,
        });
    }

    /// If a call should be kept to show a stall, returns by how much that stall exceeds its limit.
    ///
    /// A call is kept if it covers a quarter of the stall so far. A thread with only shorter calls
    /// has one kept each time that the stall has become four times as long.
    pub(super) fn wants(&mut self, start_ns: u64, end_ns: u64) -> Option<u64> {
        let is_due = end_ns >= self.from_ns;
        if let (true, Some(open)) = (is_due, self.stalls[0]) {
            self.from_ns = end_ns.saturating_add(3 * end_ns.saturating_sub(open.start_ns));
            self.last_kept = (open.start_ns, self.from_ns);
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
