//! The totals of each name.
//!
//! Most calls have no children, and must be cheap to count. So each total is stored as its
//! difference from the sum of the name's distribution, and such a call updates only the
//! distribution.

use crate::{Allocated, Distribution, NameId, Node, Totals, Usage};

/// A name's sums that include its children, and in which recursion must therefore count once.
#[derive(Clone, Copy, Default)]
pub(super) struct Inclusive {
    pub(super) total_ns: u64,
    pub(super) wall_ns: u64,
    allocated: Allocated,
}

impl Inclusive {
    #[inline(always)]
    fn less(self, ns: u64) -> Self {
        self.without(Self { total_ns: ns, wall_ns: ns, allocated: Allocated::default() })
    }

    #[inline(always)]
    pub(super) fn without(self, part: Self) -> Self {
        Self {
            total_ns: self.total_ns.wrapping_sub(part.total_ns),
            wall_ns: self.wall_ns.wrapping_sub(part.wall_ns),
            allocated: Allocated {
                count: self.allocated.count.wrapping_sub(part.allocated.count),
                bytes: self.allocated.bytes.wrapping_sub(part.allocated.bytes),
            },
        }
    }

    #[inline(always)]
    pub(super) fn with_allocations(mut self, Allocated { count, bytes }: Allocated) -> Self {
        self.allocated.count = self.allocated.count.wrapping_add(count);
        self.allocated.bytes = self.allocated.bytes.wrapping_add(bytes);
        self
    }
}

/// The totals of one name. The differences can be negative, so all arithmetic on them wraps.
///
/// What every call needs comes first, so that it lies in two cache lines.
#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct NameTotals {
    /// The total and the wall time, each less the sum of `times`, and the allocations.
    beyond_sum: Inclusive,
    /// The sum of `times` less the self time.
    children_ns: u64,
    /// The busy time of each call.
    pub(super) times: Distribution,
    pub(super) panics: u64,
    pub(super) cancelled: u64,
    pub(super) cut_short: u64,
    /// The allocations of some call are not known.
    pub(super) lacks_allocations: bool,
    /// The estimated total, wall and self time of the calls that were not timed.
    untimed_ns: [u64; 3],
}

impl NameTotals {
    /// The total and wall time, and the allocations, so far.
    #[inline(always)]
    pub(super) fn counted(&self) -> Inclusive {
        self.beyond_sum.less(self.times.sum().wrapping_neg())
    }

    pub(super) fn set_counted(&mut self, counted: Inclusive) {
        self.beyond_sum = counted.less(self.times.sum());
    }

    /// The number of timed calls, the sum of their times, their total and their self time.
    pub(super) fn timed_sums(&self) -> [u64; 4] {
        let (count, sum) = (self.times.count(), self.times.sum());
        [count, sum, self.counted().total_ns, sum.wrapping_sub(self.children_ns)]
    }

    pub(super) fn add_untimed(&mut self, node: &Node) {
        let Some(fold) = node.fold() else { return };
        self.times.add_fold(fold);
        self.lacks_allocations = true;
        for (sum, ns) in self.untimed_ns.iter_mut().zip([fold.total_ns, fold.wall_ns, node.self_ns])
        {
            *sum = sum.saturating_add(ns);
        }
    }

    /// As [`Self::add`] for a call that is no future, if [`Distribution::try_add`] takes it.
    #[inline(always)]
    pub(super) fn try_add(&mut self, before: Inclusive, ns: u64, children_ns: u64) -> bool {
        let sum = self.times.sum();
        let is_added = self.times.try_add(ns);
        if is_added {
            self.beyond_sum = before.less(sum);
            self.children_ns = self.children_ns.wrapping_add(children_ns);
        }
        is_added
    }

    /// Adds a call. `before` is [`Self::counted`] without the calls that ended inside this one, but
    /// with its own allocations.
    pub(super) fn add(&mut self, before: Inclusive, busy_ns: u64, wall_ns: u64, self_ns: u64) {
        // The total becomes `before` plus `busy_ns`, because adding to `times` raises the sum that
        // it is relative to.
        self.set_counted(before);
        self.beyond_sum.wall_ns =
            self.beyond_sum.wall_ns.wrapping_add(wall_ns.wrapping_sub(busy_ns));
        self.children_ns = self.children_ns.wrapping_add(busy_ns - self_ns);
        self.times.add(busy_ns);
    }
}

/// The totals over all threads. Every name of a known site has an entry.
#[derive(Default)]
pub(super) struct Statistics {
    by_name: Vec<NameTotals>,
    /// How often [`Self::reset`] has been called.
    pub(super) resets: u64,
}

impl Statistics {
    /// A name's totals, if a call of it has ended.
    pub(super) fn get(&self, name: NameId) -> Option<Totals> {
        let running = self.by_name.get(name.index()).filter(|it| it.times.calls() > 0)?;
        let Inclusive { total_ns, wall_ns, allocated } = running.counted();
        let NameTotals { times, children_ns, panics, cancelled, cut_short, .. } = running.clone();
        let timed_ns = [total_ns, wall_ns, times.sum().wrapping_sub(children_ns)];
        let [total_ns, wall_ns, self_ns] =
            std::array::from_fn(|at| timed_ns[at].saturating_add(running.untimed_ns[at]));
        let mut usage = Usage::from(allocated);
        usage.lacks.allocations = running.lacks_allocations;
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
        self.by_name.fill(NameTotals::default());
        self.resets += 1;
    }

    /// Makes sure that `name` has an entry.
    pub(super) fn add_name(&mut self, name: NameId) {
        self.by_name.resize_with(self.by_name.len().max(name.index() + 1), NameTotals::default);
    }

    pub(super) fn by_name(&mut self) -> &mut [NameTotals] {
        &mut self.by_name
    }

    pub(super) fn by_id(&self, name: NameId) -> &NameTotals {
        &self.by_name[name.index()]
    }

    pub(super) fn of(&mut self, name: NameId) -> &mut NameTotals {
        &mut self.by_name[name.index()]
    }

    /// Switches a name to approximate percentiles, because some of its calls were folded.
    /// `perfinfo` has only a histogram of those, and the program should show the same figures.
    pub(super) fn note_folded(&mut self, name: NameId) {
        self.of(name).times.switch_to_buckets();
    }
}
