//! The totals of each name, kept so that a call without children changes only its distribution.

use crate::{Distribution, Measures, NameId, Totals, Usage};

/// A name's busy and wall time, in which recursion counts once.
#[derive(Clone, Copy, Default)]
pub(super) struct CountedTime {
    pub(super) total_ns: u64,
    pub(super) wall_ns: u64,
}

/// The totals of one name. The times wrap, and are relative to the sum of `times`.
#[derive(Clone, Default)]
pub(super) struct Running {
    pub(super) times: Distribution,
    beyond_sum: CountedTime,
    children_ns: u64,
    pub(super) panics: u64,
    pub(super) cancelled: u64,
    pub(super) cut_short: u64,
}

impl Running {
    /// The total and wall time so far.
    #[inline(always)]
    pub(super) fn counted(&self) -> CountedTime {
        let (CountedTime { total_ns, wall_ns }, sum) = (self.beyond_sum, self.times.sum());
        CountedTime { total_ns: total_ns.wrapping_add(sum), wall_ns: wall_ns.wrapping_add(sum) }
    }

    #[inline(always)]
    pub(super) fn set_counted(&mut self, CountedTime { total_ns, wall_ns }: CountedTime) {
        let sum = self.times.sum();
        self.beyond_sum = CountedTime {
            total_ns: total_ns.wrapping_sub(sum),
            wall_ns: wall_ns.wrapping_sub(sum),
        };
    }

    /// Adds a call. `before` is [`Self::counted`] without the calls that ended inside this one.
    #[inline(always)]
    pub(super) fn add(&mut self, before: CountedTime, busy_ns: u64, wall_ns: u64, self_ns: u64) {
        // In this order, the sum cancels out and is not read again.
        self.set_counted(before);
        self.beyond_sum.wall_ns =
            self.beyond_sum.wall_ns.wrapping_add(wall_ns.wrapping_sub(busy_ns));
        self.children_ns = self.children_ns.wrapping_add(busy_ns - self_ns);
        self.times.add(busy_ns);
    }
}

/// By name, over all threads. It has an entry for every name of the replay's catalog.
#[derive(Default)]
pub(super) struct Statistics {
    by_name: Vec<Running>,
    pub(super) resets: u64,
}

impl Statistics {
    /// A name's totals, if a call of it has ended.
    pub(super) fn get(&self, name: NameId) -> Option<Totals> {
        let running = self.by_name.get(name.index()).filter(|it| it.times.count() > 0)?;
        let CountedTime { total_ns, wall_ns } = running.counted();
        let Running { times, children_ns, panics, cancelled, cut_short, .. } = running.clone();
        let self_ns = times.sum().wrapping_sub(children_ns);
        // Usage is only in the log, so that counting a call stays cheap.
        let usage = Usage::default().measured_by(Measures::default());
        Some(Totals {
            times,
            folded: 0,
            panics,
            cancelled,
            cut_short,
            total_ns,
            wall_ns,
            self_ns,
            usage,
        })
    }

    pub(super) fn reset(&mut self) {
        self.by_name.fill(Running::default());
        self.resets += 1;
    }

    /// Makes room for `name`.
    pub(super) fn admit(&mut self, name: NameId) {
        self.by_name.resize_with(self.by_name.len().max(name.index() + 1), Running::default);
    }

    #[inline(always)]
    pub(super) fn of(&mut self, name: NameId) -> &mut Running {
        &mut self.by_name[name.index()]
    }

    /// A log gives the percentiles of folded calls from a histogram. So do these statistics then,
    /// so that the program and `perfinfo` show the same figures.
    pub(super) fn note_folded(&mut self, name: NameId) {
        self.of(name).times.switch_to_buckets();
    }
}
