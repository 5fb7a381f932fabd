//! The figures of one name, path or frame.

use profiler_log::{Counted, Distribution, Fold, Node, Totals};

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub(super) totals: Totals,
    /// `None` as long as they equal the busy times, as they do in the many calls without children.
    self_times: Option<Distribution>,
    /// Some self times come from folds with children, which do not keep their spread.
    pub(super) has_estimated_self_times: bool,
    /// Of its total, the time in the category of `--share`.
    pub(super) share_ns: u64,
    /// Sorted keys.
    threads: Vec<u64>,
    last_thread: Option<u64>,
}

impl Row {
    #[inline(always)]
    pub(super) fn add(&mut self, node: &Node, counted: Counted, thread: u64) {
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
        self.has_estimated_self_times |= has_estimated_self_times;
        self.share_ns = self.share_ns.saturating_add(*share_ns);
        self.threads.extend(threads);
        self.threads.sort_unstable();
        self.threads.dedup();
    }

    pub(super) fn self_times(&self) -> &Distribution {
        self.self_times.as_ref().unwrap_or(&self.totals.times)
    }

    pub(super) fn count(&self) -> u64 {
        self.totals.times.count()
    }

    pub(super) fn threads(&self) -> u64 {
        self.threads.len() as u64
    }
}

/// Takes each call's self time to be the same part of its busy time.
fn self_times_of(fold: &Fold, self_ns: u64) -> Fold {
    let mut scaled = Fold::default();
    (scaled.count, scaled.total_ns) = (fold.count, self_ns);
    (scaled.min_ns, scaled.max_ns) = (fold.self_min_ns, fold.self_max_ns);
    let part = self_ns as f64 / fold.total_ns.max(1) as f64;
    for (ns, count) in fold.histogram.buckets() {
        scaled.histogram.add((ns as f64 * part) as u64, count);
    }
    scaled
}
