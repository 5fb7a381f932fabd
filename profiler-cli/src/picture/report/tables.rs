//! The summary's and the flame graph's part of the page's data. They count every call.

use std::cmp::Reverse;
use std::collections::HashSet;

use profiler_log::{Counted, Distribution, NameId, Statistics};
use serde_json::{Value, json};

use super::data::Names;
use crate::call_paths::{CallPath, CallPaths};
use crate::input::Piece;
use crate::output::{counted, grouped};
use crate::picture::series::Surveyed;

const MOST_BINS: f64 = 40.0;
const FLAME_LEVELS: u32 = 200;

#[derive(Default)]
pub(super) struct Tables {
    statistics: Statistics,
    threads: HashSet<(NameId, u64)>,
    paths: CallPaths,
    by_path: Vec<[u64; 3]>,
}

impl Tables {
    pub(super) fn add(&mut self, piece: &Piece) {
        self.statistics.add(piece.frame, piece.catalog);
        let mut paths = Vec::new();
        self.paths.assign(piece.frame, piece.catalog, &mut paths);
        self.by_path.resize(self.paths.all().len(), [0; 3]);
        for (node, path) in piece.frame.nodes.iter().zip(paths).filter(|(n, _)| n.calls() > 0) {
            self.threads.insert((piece.catalog.name_of(node.site), piece.frame.thread.key));
            let sums = &mut self.by_path[path.index()];
            *sums = [
                sums[0] + node.calls(),
                sums[1] + Counted::whole(node).total_ns,
                sums[2] + node.self_ns,
            ];
        }
    }

    /// The rows of the `most` scopes that took most time, and a note if there are more.
    pub(super) fn scopes(
        &self,
        surveyed: &Surveyed,
        names: &mut Names,
        most: usize,
    ) -> (Value, Option<String>) {
        let mut scopes = surveyed.survey.scopes_by_time();
        scopes.retain(|calls| calls.count() > 0);
        let rows = scopes.iter().take(most).filter_map(|calls| {
            let totals = self.statistics.get(calls.scope)?;
            let times = &totals.times;
            Some(json!({
                "name": names.index(calls.scope),
                "count": times.count(),
                "folded": totals.folded,
                "panics": totals.panics,
                "threads": 1,
                "total": totals.total_ns,
                "self": totals.self_ns,
                "wall": totals.wall_ns,
                "min": times.min(),
                "mean": times.mean(),
                "deviation": calls.deviation_ns(),
                "median": times.percentile(50.0),
                "p90": times.percentile(90.0),
                "p99": times.percentile(99.0),
                "max": times.max(),
                "histogram": histogram(times),
            }))
        });
        let note = (scopes.len() > most).then(|| {
            let (most, all) = (grouped(most as u64), grouped(scopes.len() as u64));
            format!("The summary has the {most} of {all} scopes that took most time; perfinfo summary has all.")
        });
        (rows.collect(), note)
    }

    /// The `most` widest paths in pre-order, and a note if there are more.
    pub(super) fn flame(&self, names: &mut Names, most: usize) -> (Value, String) {
        let paths = &self.paths;
        let mut widths = vec![0u64; paths.all().len()];
        for path in paths.all().rev() {
            let width = widths[path.index()].max(self.by_path[path.index()][1]);
            widths[path.index()] = width;
            if let Some(parent) = paths.parent(path) {
                widths[parent.index()] = widths[parent.index()].saturating_add(width);
            }
        }
        // A parent is at least as wide as its child and has a lower number, so it comes first.
        let mut kept: Vec<CallPath> =
            paths.all().filter(|path| paths.depth(*path) <= FLAME_LEVELS).collect();
        kept.sort_by_key(|path| (Reverse(widths[path.index()]), *path));
        kept.truncate(most);
        let mut below: std::collections::HashMap<Option<CallPath>, Vec<CallPath>> =
            Default::default();
        kept.iter()
            .rev()
            .for_each(|path| below.entry(paths.parent(*path)).or_default().push(*path));
        let (mut waiting, mut rows) = (below.remove(&None).unwrap_or_default(), Vec::new());
        while let Some(path) = waiting.pop() {
            let [count, total, self_ns] = self.by_path[path.index()];
            rows.push(json!([
                names.index(paths.name(path)),
                paths.depth(path),
                count,
                total,
                self_ns
            ]));
            waiting.extend(below.remove(&Some(path)).unwrap_or_default());
        }
        let note = match widths.len() - kept.len() {
            0 => String::new(),
            left_out => {
                format!("Left out as too narrow or too deep: {}.", counted(left_out as u64, "path"))
            }
        };
        (rows.into(), note)
    }
}

/// Counts in bins of equal ratio from the least to the greatest time.
fn histogram(times: &Distribution) -> Vec<u64> {
    let low = times.min().max(1) as f64;
    let range = (times.max().max(1) as f64 / low).ln();
    // Bins as narrow as the distribution's buckets, or as one nanosecond, would show a comb.
    let finest = if times.is_exact() { 1.0 / low } else { (1.0 / low).max(0.04) };
    let bins =
        (range / finest).min(4.0 * (times.count() as f64).sqrt()).clamp(1.0, MOST_BINS) as usize;
    let mut counts = vec![0u64; bins];
    for (ns, count) in times.sorted() {
        let bin = (((ns as f64 / low).ln() / range * bins as f64) as usize).min(bins - 1);
        counts[bin] = counts[bin].saturating_add(count);
    }
    counts
}
