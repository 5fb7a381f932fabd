//! The figures of one name, one call path or one Apollo frame.

use profiler_analysis::index::measure::UsageSum;
use profiler_analysis::input::as_latency;
use profiler_log::{Counted, Distribution, Fold, Node, Totals};

use crate::output::Cell;

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub(super) totals: Totals,
    /// The busy time that `totals.usage` belongs to. It equals `totals.total_ns`, except for
    /// futures under `--wall`.
    busy_ns: u64,
    /// See [`UsageSum::rough_ns`].
    rough_ns: u64,
    /// Each call's self time. It is `None` while every self time equals its call's time, which
    /// saves memory for the many scopes without children.
    self_times: Option<Distribution>,
    /// Some self times come from folds with children, and a fold does not keep their spread.
    pub(super) has_estimated_self_times: bool,
    /// The part of the total time that was spent in the category of `--share`.
    pub(super) share_ns: u64,
    /// The keys of the threads that ended a call, sorted and without repeats.
    threads: Vec<u64>,
    /// The thread of the latest call. Most calls share it, and need no search in `threads`.
    last_thread: Option<u64>,
}

impl Row {
    #[inline(always)]
    pub(super) fn add(&mut self, node: &Node, counted: Counted, thread: u64) {
        self.add_busy_time(node, counted);
        self.add_times(node, counted, thread);
    }

    /// Like [`Self::add`], but a future's time is its wall time.
    pub(super) fn add_by_wall_time(&mut self, node: &Node, mut counted: Counted, thread: u64) {
        if node.wall_ns() == node.busy_ns() {
            return self.add(node, counted, thread);
        }
        self.add_busy_time(node, counted);
        let mut latency = node.clone();
        as_latency(&mut latency);
        counted.total_ns = counted.wall_ns;
        self.add_times(&latency, counted, thread);
    }

    #[inline(always)]
    fn add_busy_time(&mut self, node: &Node, counted: Counted) {
        let UsageSum { busy_ns, rough_ns, .. } = UsageSum::of_counted(node, counted);
        self.busy_ns = self.busy_ns.saturating_add(busy_ns);
        self.rough_ns = self.rough_ns.saturating_add(rough_ns);
    }

    #[inline(always)]
    fn add_times(&mut self, node: &Node, counted: Counted, thread: u64) {
        if self.self_times.is_some() || node.self_ns != node.busy_ns() {
            let self_times = self.self_times.get_or_insert_with(|| self.totals.times.clone());
            match node.fold() {
                None => self_times.add(node.self_ns),
                Some(fold) => {
                    self_times.add_fold(&self_times_of(fold, node.self_ns));
                    self.has_estimated_self_times |= node.self_ns != fold.total_ns;
                }
            }
        }
        self.totals.add(node, counted);
        if self.last_thread.replace(thread) != Some(thread)
            && let Err(at) = self.threads.binary_search(&thread)
        {
            self.threads.insert(at, thread);
        }
    }

    /// Adds the calls of another row.
    pub(super) fn merge(&mut self, other: &Self) {
        let Self {
            totals,
            busy_ns,
            rough_ns,
            self_times,
            has_estimated_self_times,
            share_ns,
            threads,
            last_thread: _,
        } = other;
        if self.self_times.is_some() || self_times.is_some() {
            self.self_times
                .get_or_insert_with(|| self.totals.times.clone())
                .merge(other.self_times());
        }
        self.totals.merge(totals);
        self.busy_ns = self.busy_ns.saturating_add(*busy_ns);
        self.rough_ns = self.rough_ns.saturating_add(*rough_ns);
        self.has_estimated_self_times |= has_estimated_self_times;
        self.share_ns = self.share_ns.saturating_add(*share_ns);
        self.threads.extend(threads);
        self.threads.sort_unstable();
        self.threads.dedup();
    }

    pub(super) fn self_times(&self) -> &Distribution {
        self.self_times.as_ref().unwrap_or(&self.totals.times)
    }

    pub(super) fn usage(&self) -> UsageSum {
        let Self { busy_ns, rough_ns, .. } = *self;
        UsageSum { usage: self.totals.usage, busy_ns, rough_ns, calls: self.count() }
    }

    pub(super) fn count(&self) -> u64 {
        self.totals.times.calls()
    }

    /// A sum of times, or unknown if there is no timed call to estimate it from.
    pub(super) fn time_cell(&self, ns: u64) -> Cell {
        match (self.totals.times.count(), self.totals.times.untimed()) {
            (0, _) => Cell::unknown(),
            (_, 0) => Cell::Time(ns),
            _ => Cell::estimate(ns),
        }
    }

    pub(super) fn threads(&self) -> u64 {
        self.threads.len() as u64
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
