//! The figures of one name, path or frame.

use profiler_log::{Counted, Distribution, Fold, Node, Totals};

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub(super) totals: Totals,
    pub(super) self_times: Distribution,
    /// Some self times come from folds with children, which do not keep their spread.
    pub(super) has_estimated_self_times: bool,
    /// Of its total, the time in the category of `--share`.
    pub(super) share_ns: u64,
    /// Sorted keys.
    threads: Vec<u64>,
    last_thread: Option<u64>,
}

impl Row {
    #[inline]
    pub(super) fn add(&mut self, node: &Node, counted: Counted, thread: u64) {
        self.totals.add(node, counted);
        match node.fold() {
            None => self.self_times.add(node.self_ns),
            Some(fold) => self.add_self_times(fold, node.self_ns),
        }
        if self.last_thread.replace(thread) != Some(thread)
            && let Err(at) = self.threads.binary_search(&thread)
        {
            self.threads.insert(at, thread);
        }
    }

    /// Takes each call's self time to be the same part of its busy time.
    fn add_self_times(&mut self, fold: &Fold, self_ns: u64) {
        let mut scaled = Fold::default();
        (scaled.count, scaled.total_ns) = (fold.count, self_ns);
        (scaled.min_ns, scaled.max_ns) = (fold.self_min_ns, fold.self_max_ns);
        let part = self_ns as f64 / fold.total_ns.max(1) as f64;
        for (ns, count) in fold.histogram.buckets() {
            scaled.histogram.add((ns as f64 * part) as u64, count);
        }
        self.self_times.add_fold(&scaled);
        self.has_estimated_self_times |= self_ns != fold.total_ns;
    }

    pub(super) fn count(&self) -> u64 {
        self.totals.times.count()
    }

    pub(super) fn threads(&self) -> u64 {
        self.threads.len() as u64
    }
}
