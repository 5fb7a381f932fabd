//! Finds out what kept a thread from polling a future.
//!
//! Nothing records when a future is woken. But a thread sleeps only while it has no future to poll.
//! So a future can have been ready only since the thread last slept, and whatever the thread has done
//! since then has held it up.
//!
//! A sleep inside another poll is no such rest: it blocks the thread. Each level of the stack is
//! therefore looked at alone, and only a sleep directly in a poll's caller counts.

use std::collections::VecDeque;
use std::ops::Range;

use super::LONG_NS;
use super::stack::Open;
use crate::{COMPUTING, COMPUTING_OR_IDLE, Catalog, NameId, PathId, Usage, WITHOUT_CPU};

/// How many long occupants each level remembers.
const MAX_OCCUPANTS: usize = 32;
/// A runtime naps for its own locks and timers. So sleeps count as a rest only once they come to
/// one part in this many of the time since the last, within the bounds below.
const NAP_PART: u64 = 50;
const LEAST_REST_NS: u64 = 100_000;
const SURE_REST_NS: u64 = 2_000_000;
/// A thread that ran for less than one part in this many of a gap only woke up, or went to sleep.
const COMPUTING_PART: u64 = 20;

#[derive(Clone, Copy, PartialEq)]
enum Occupant {
    Scope(NameId),
    /// One of the names that stand for time outside any scope.
    NoScope(&'static str),
}

/// What has happened directly in one open scope, or outside all.
#[derive(Default)]
struct Level {
    /// The start of that scope, which tells it from earlier ones at its depth.
    opened_ns: u64,
    /// The end of the latest rest.
    awake_ns: u64,
    /// The sleeps since then.
    napped_ns: u64,
    /// What has taken longer than [`LONG_NS`] since then, the latest last.
    occupants: VecDeque<(Occupant, Range<u64>)>,
}

impl Level {
    /// Notes a sleep that ended by `at_ns`. Returns whether it completes a rest.
    fn sleep(&mut self, ns: u64, at_ns: u64) -> bool {
        self.napped_ns = self.napped_ns.saturating_add(ns);
        let part_ns = at_ns.saturating_sub(self.awake_ns) / NAP_PART;
        let is_rest = self.napped_ns > part_ns.clamp(LEAST_REST_NS, SURE_REST_NS);
        if is_rest {
            (self.awake_ns, self.napped_ns) = (at_ns, 0);
            self.occupants.clear();
        }
        is_rest
    }

    fn occupy(&mut self, occupant: Occupant, during: Range<u64>) {
        self.occupants.drain(..(self.occupants.len() + 1).saturating_sub(MAX_OCCUPANTS));
        self.occupants.push_back((occupant, during));
    }
}

/// What one thread has been doing since it last rested.
#[derive(Default)]
pub(super) struct Occupancy {
    /// Indexed by depth. A level is brought up to date only when it is used.
    levels: Vec<Level>,
    /// Nothing is known of the thread before this time.
    first_ns: Option<u64>,
}

impl Occupancy {
    /// The level of the last of `open`. Unless an earlier time is known, the thread's first event
    /// was at `known_ns`.
    fn level(&mut self, open: &[Open], known_ns: u64) -> &mut Level {
        let (depth, first_ns) = (open.len() - 1, *self.first_ns.get_or_insert(known_ns));
        self.levels.resize_with(open.len(), Level::default);
        let (level, opened_ns) = (&mut self.levels[depth], open[depth].start_ns.max(first_ns));
        if level.opened_ns != opened_ns {
            *level = Level { opened_ns, awake_ns: opened_ns, ..Level::default() };
        }
        level
    }

    /// Notes a `gap` between two events, in which the stack was `open`. Without a `reading` the
    /// thread may have slept throughout, and so is not blamed.
    pub(super) fn pass(&mut self, mut open: &[Open], gap: Range<u64>, reading: Option<Usage>) {
        if gap.start == 0 {
            return self.first_ns = Some(gap.end);
        }
        let gap_ns = gap.end - gap.start;
        let (slept_ns, runnable_ns) = reading.map_or((gap_ns, 0), |it| {
            (it.blocked_ns.saturating_add(it.unknown_ns), it.runnable_ns)
        });
        let awake_ns = gap_ns.saturating_sub(slept_ns);
        let has_computed =
            awake_ns.saturating_sub(runnable_ns) > LONG_NS.max(gap_ns / COMPUTING_PART);
        let level = self.level(open, gap.start);
        let has_rested = level.sleep(slept_ns, gap.end);
        if awake_ns > LONG_NS {
            let name = match (has_computed, has_rested) {
                (true, false) => COMPUTING,
                (true, true) => COMPUTING_OR_IDLE,
                // A wait for a CPU follows the wake-up.
                (false, _) => WITHOUT_CPU,
            };
            level.awake_ns = level.awake_ns.min(gap.end - awake_ns);
            level.occupy(Occupant::NoScope(name), gap.end - awake_ns..gap.end);
        }
        // A reading can cover several gaps. What does not fit in a scope was slept before it began.
        while let [outer @ .., inner] = open {
            let ns = slept_ns.saturating_sub(gap.end - inner.start_ns);
            if ns == 0 || outer.is_empty() {
                break;
            }
            let fits_ns = ns.min(inner.start_ns - outer[outer.len() - 1].start_ns);
            self.level(outer, gap.start).sleep(fits_ns, inner.start_ns);
            open = outer;
        }
    }

    /// Notes that a scope has ended directly in the last of `open`.
    #[inline]
    pub(super) fn end(&mut self, open: &[Open], name: NameId, during: Range<u64>) {
        if during.end - during.start > LONG_NS {
            self.level(open, during.start).occupy(Occupant::Scope(name), during);
        }
    }

    /// For a poll that begins at `now_ns` in the last of `open`: since when the thread has kept its
    /// future waiting, if that is long, and mostly for what. The path is empty if no one thing
    /// stands out. `suspended_ns` gives the time at which the wait began.
    pub(super) fn holder(
        &mut self,
        open: &[Open],
        now_ns: u64,
        suspended_ns: impl FnOnce() -> u64,
        catalog: &mut Catalog,
    ) -> Option<(u64, PathId)> {
        let Level { awake_ns, occupants, .. } = self.level(open, now_ns);
        let if_long = |from_ns: u64| (now_ns.saturating_sub(from_ns) > LONG_NS).then_some(from_ns);
        let from_ns = if_long(if_long(*awake_ns)?.max(suspended_ns()))?;
        let recent = || occupants.iter().rev().take_while(|(_, during)| during.end > from_ns);
        let time_of = |occupant: Occupant| -> u64 {
            let own = recent().filter(|it| it.0 == occupant);
            own.map(|(_, during)| during.end - during.start.max(from_ns)).sum()
        };
        let largest = recent().map(|it| (time_of(it.0), it.0)).max_by_key(|it| it.0);
        let name = largest.filter(|it| it.0 >= (now_ns - from_ns) / 4).map(|it| match it.1 {
            Occupant::Scope(name) => name,
            Occupant::NoScope(name) => catalog.add_name(name),
        });
        Some((from_ns, name.map_or(PathId::EMPTY, |name| catalog.add_path(None, name))))
    }
}
