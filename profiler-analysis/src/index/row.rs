//! The totals of each name, call path or frame name.

use std::sync::LazyLock;

use foldhash::HashMap;
use profiler_log::{Counted, Distribution, Extent, Fold, Measures, Node, Thread, Totals};

use super::call::Clock;
use super::measure::{ROUGH_BELOW_NS, UsageSum};
use super::plot::Plot;
use super::point::{Group, Origin};
use crate::dense::slot;
use crate::input::as_latency;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// By the index of a name, or of a path if the rows are [by path](super::Wanted::rows_by_path).
    pub scopes: Vec<Option<Box<Row>>>,
    /// By the index of a name.
    pub frames: Vec<Option<Box<Row>>>,
    /// All time in the category of `--share`; nested scopes count once.
    pub share_ns: u64,
    pub(super) plotted: Plotted,
}

impl Rows {
    pub fn get(&self, group: Group) -> Option<&Row> {
        let rows = if matches!(group, Group::Scope(_)) { &self.scopes } else { &self.frames };
        rows.get(group.name().index())?.as_deref()
    }

    #[inline(always)]
    pub(super) fn scope_mut(&mut self, index: usize) -> &mut Row {
        slot(&mut self.scopes, index).get_or_insert_default()
    }

    pub(super) fn add_frame(&mut self, root: &Node, thread: &Thread, source: Origin, plots: bool) {
        let group = Group::Frame(source.spot.frame_name.unwrap_or(source.scope));
        let row = slot(&mut self.frames, group.name().index()).get_or_insert_default();
        if root.calls() > 0 {
            row.add(root, Counted::whole(root, thread.measures), thread, false);
        }
        if plots {
            let plot = row.plot.get_or_insert_with(|| Plot::new(group, source.scope).into());
            plot.add(root, thread, || source);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (own, others) in [(&mut self.scopes, &other.scopes), (&mut self.frames, &other.frames)]
        {
            for (index, row) in
                others.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)))
            {
                slot(own, index).get_or_insert_default().merge(row);
            }
        }
        self.share_ns = self.share_ns.saturating_add(other.share_ns);
    }
}

/// What the plots have in common.
#[derive(Clone, Debug, Default)]
pub(super) struct Plotted {
    pub(super) nodes_since_limit_check: usize,
    pub(super) extent: Extent,
    pub(super) values: u64,
    pub(super) nodes_by_thread: HashMap<u64, u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub totals: Totals,
    /// See [`UsageSum::rough_ns`].
    rough_ns: u64,
    /// The part of the total time that is estimated, for calls that were not timed.
    pub(crate) estimated_ns: u64,
    self_times: Option<Box<Distribution>>,
    /// Some self times come from folds with children, and a fold does not keep their spread.
    pub has_estimated_self_times: bool,
    /// Each call's wall time. `None` while each equals its busy time, as for all but futures.
    latencies: Option<Box<Distribution>>,
    /// The part of the total time that was spent in the category of `--share`.
    pub share_ns: u64,
    /// The keys of the threads that ended a call, sorted and without repeats.
    pub threads: Vec<u64>,
    /// The thread of the latest call, and what it measures. Most calls share it.
    last_thread: Option<(u64, Measures)>,
    pub(super) plot: Option<Box<Plot>>,
}

impl Row {
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        node: &Node,
        counted: Counted,
        thread: &Thread,
        has_self_times: bool,
    ) {
        let is_usual =
            self.last_thread == Some((thread.key, thread.measures)) && self.latencies.is_none();
        if !is_usual || !node.is_plain() {
            return self.add_any(node, counted, thread, has_self_times);
        }
        // This does the same as `add_any`, for a call that has nothing but times.
        let (totals, ns) = (&mut self.totals, node.end_ns - node.start_ns);
        totals.total_ns = totals.total_ns.saturating_add(counted.total_ns);
        totals.wall_ns = totals.wall_ns.saturating_add(counted.wall_ns);
        totals.self_ns = totals.self_ns.saturating_add(node.self_ns);
        if ns < ROUGH_BELOW_NS {
            self.rough_ns = self.rough_ns.saturating_add(counted.total_ns);
        }
        totals.times.add(ns);
        if has_self_times {
            self.self_times.get_or_insert_default().add(node.self_ns);
        }
    }

    #[inline(never)]
    fn add_any(&mut self, node: &Node, counted: Counted, thread: &Thread, has_self_times: bool) {
        if self.latencies.is_some() || node.wall_ns() != node.busy_ns() {
            let latencies = self.latencies.get_or_insert_with(|| self.totals.times.clone().into());
            let mut latency = node.clone();
            as_latency(&mut latency);
            Clock::Busy.add_to(latencies, &latency, thread);
        }
        self.totals.add(node, counted);
        self.rough_ns = self.rough_ns.saturating_add(UsageSum::of_counted(node, counted).rough_ns);
        if node.untimed_calls() > 0 {
            self.estimated_ns = self.estimated_ns.saturating_add(counted.total_ns);
        }
        match node.fold() {
            _ if !has_self_times => {}
            None => self.self_times.get_or_insert_default().add(node.self_ns),
            Some(fold) => {
                self.self_times
                    .get_or_insert_default()
                    .add_fold(&self_times_of(fold, node.self_ns));
                self.has_estimated_self_times |= node.self_ns != fold.total_ns;
            }
        }
        self.last_thread = Some((thread.key, thread.measures));
        self.add_thread(thread.key);
    }

    fn add_thread(&mut self, key: u64) {
        if let Err(at) = self.threads.binary_search(&key) {
            self.threads.insert(at, key);
        }
    }

    fn merge(&mut self, other: &Self) {
        if self.latencies.is_some() || other.latencies.is_some() {
            self.latencies
                .get_or_insert_with(|| self.totals.times.clone().into())
                .merge(other.times(true));
        }
        self.totals.merge(&other.totals);
        if let Some(others) = &other.self_times {
            self.self_times.get_or_insert_default().merge(others);
        }
        self.has_estimated_self_times |= other.has_estimated_self_times;
        self.rough_ns = self.rough_ns.saturating_add(other.rough_ns);
        self.estimated_ns = self.estimated_ns.saturating_add(other.estimated_ns);
        self.share_ns = self.share_ns.saturating_add(other.share_ns);
        other.threads.iter().for_each(|key| self.add_thread(*key));
    }

    /// Each call's time. With `by_wall`, that of a future is its wall time.
    pub fn times(&self, by_wall: bool) -> &Distribution {
        self.latencies.as_deref().filter(|_| by_wall).unwrap_or(&self.totals.times)
    }

    /// Each call's self time, if that is [wanted](super::Wanted::self_times).
    pub fn self_times(&self) -> &Distribution {
        static NONE: LazyLock<Distribution> = LazyLock::new(Distribution::default);
        self.self_times.as_deref().unwrap_or(&NONE)
    }

    pub fn total_ns(&self, by_wall: bool) -> u64 {
        if by_wall { self.totals.wall_ns } else { self.totals.total_ns }
    }

    pub fn usage(&self) -> UsageSum {
        let Totals { usage, total_ns: busy_ns, .. } = self.totals;
        UsageSum { usage, busy_ns, rough_ns: self.rough_ns, calls: self.count() }
    }

    /// How many calls there were, timed or not.
    pub fn count(&self) -> u64 {
        self.totals.times.calls()
    }
}

/// Estimates a fold's self times, by assuming that each call spent the same fraction of its busy
/// time outside its children.
fn self_times_of(fold: &Fold, self_ns: u64) -> Fold {
    let mut scaled = Fold::default();
    (scaled.count, scaled.total_ns, scaled.is_untimed) = (fold.count, self_ns, fold.is_untimed);
    (scaled.min_ns, scaled.max_ns) = (fold.self_min_ns, fold.self_max_ns);
    let part = self_ns as f64 / fold.total_ns.max(1) as f64;
    for (ns, count) in fold.histogram.buckets() {
        scaled.histogram.add((ns as f64 * part) as u64, count);
    }
    scaled
}
