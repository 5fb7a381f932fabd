//! Counts and times per name.

use crate::{Catalog, Counted, Distribution, Frame, NameId, Nesting, Node, Usage};

/// The sums over a group of ended calls. If some were not timed, the times include estimates.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// Each call's busy time, and so the number of calls.
    pub times: Distribution,
    /// Calls that were folded.
    pub folded: u64,
    /// Calls that a panic unwound.
    pub panics: u64,
    /// Futures dropped before they completed.
    pub cancelled: u64,
    /// Calls that were [cut short](Node::cut_short).
    pub cut_short: u64,
    /// Busy time; recursion counts once.
    pub total_ns: u64,
    /// Wall time; recursion counts once.
    pub wall_ns: u64,
    /// Busy time less that of children on the same thread.
    pub self_ns: u64,
    /// What the calls used during `total_ns`; recursion counts once.
    pub usage: Usage,
}

impl Totals {
    /// Adds the calls of another group.
    pub fn merge(&mut self, other: &Self) {
        let Self { times, folded, panics, cancelled, cut_short, total_ns, wall_ns, self_ns, usage } =
            other;
        self.usage += *usage;
        self.times.merge(times);
        for (sum, more) in [
            (&mut self.folded, folded),
            (&mut self.panics, panics),
            (&mut self.cancelled, cancelled),
            (&mut self.cut_short, cut_short),
            (&mut self.total_ns, total_ns),
            (&mut self.wall_ns, wall_ns),
            (&mut self.self_ns, self_ns),
        ] {
            *sum = sum.saturating_add(*more);
        }
    }

    /// Adds a node, with the part of it that [`Nesting::visit`] has said to count.
    #[inline(always)]
    pub fn add(&mut self, node: &Node, counted: Counted) {
        self.total_ns = self.total_ns.saturating_add(counted.total_ns);
        self.wall_ns = self.wall_ns.saturating_add(counted.wall_ns);
        self.self_ns = self.self_ns.saturating_add(node.self_ns);
        self.usage += counted.usage;
        if let Some(fold) = node.fold() {
            self.times.add_fold(fold);
            self.folded = self.folded.saturating_add(fold.count - node.untimed_calls());
            self.panics = self.panics.saturating_add(fold.panics);
            self.cancelled = self.cancelled.saturating_add(fold.cancelled);
            self.cut_short = self.cut_short.saturating_add(fold.cut_short);
        } else {
            self.times.add(node.busy_ns());
            self.panics = self.panics.saturating_add(node.panicked.into());
            self.cancelled = self.cancelled.saturating_add(node.cancelled.into());
            self.cut_short = self.cut_short.saturating_add(node.cut_short.into());
        }
    }
}

/// [`Totals`] for every name in a stream of frames. Tests check the replay's own counts against it.
#[derive(Debug, Default)]
pub struct Statistics {
    by_name: Vec<Totals>,
    nesting: Nesting,
}

impl Statistics {
    /// Counts a frame. Each thread's frames must come in order.
    pub fn add(&mut self, frame: &Frame, catalog: &Catalog) {
        let by_name = &mut self.by_name;
        let name_of = |node: &Node| catalog.name_of(node.site).index();
        self.nesting.visit(
            frame,
            name_of,
            #[inline(always)]
            |name, node, counted| {
                if name >= by_name.len() {
                    by_name.resize_with(name + 1, Totals::default);
                }
                by_name[name].add(node, counted);
            },
        );
    }

    /// A name's totals, if a call of it has ended.
    pub fn get(&self, name: NameId) -> Option<&Totals> {
        self.by_name.get(name.index()).filter(|totals| totals.times.calls() > 0)
    }
}
