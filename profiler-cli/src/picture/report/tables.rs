//! The summary's and the flame graph's part of the page's data. They count every call.

use std::cmp::Reverse;

use profiler_analysis::index::Index;
use profiler_analysis::index::measure::{Measure, MeasureGroup, usage_notes};
use profiler_analysis::index::plot::deviation_of;
use profiler_analysis::index::tree::last_name;
use profiler_analysis::words::{counted, grouped};
use profiler_log::Distribution;

use super::numbering::Names;
use super::shape::{Flame, PageScope, PageSpread};
use crate::picture::scene::Scene;

/// The most bars in a histogram.
const MOST_BINS: f64 = 40.0;
/// The most rows in the flame graph.
const FLAME_LEVELS: u32 = 200;

/// The rows of the `most` scopes that took most time, the notes on the marks in their columns of
/// usage, and a note if there are more scopes.
pub(super) fn scopes(
    scene: &Scene,
    names: &mut Names,
    most: usize,
) -> (Vec<PageScope>, Vec<String>, Option<String>) {
    let (run, mut all) = (&scene.index.run, scene.index.rows.scopes_by_time());
    all.retain(|it| it.row.count() > 0);
    let listed = &all[..most.min(all.len())];
    let rows = listed.iter().map(|listed| {
        let (row, name) = (listed.row, listed.plot.scope);
        let (totals, usage, latencies) = (&row.totals, row.usage(), row.times(true));
        let has_latencies = run.is_future(name) && run.has_wall_times(name);
        PageScope {
            name: names.index(name),
            count: row.count(),
            folded: totals.folded,
            untimed: totals.times.untimed(),
            panics: totals.panics,
            threads: row.threads.len() as u64,
            total: totals.total_ns,
            self_ns: totals.self_ns,
            wall: totals.wall_ns,
            busy: spread(&totals.times, listed.deviation_ns()),
            future: run.is_future(name),
            latency: has_latencies.then(|| spread(latencies, deviation_of(latencies))),
            running: usage.get(Measure::Running),
            runnable: usage.get(Measure::Runnable),
            blocked: usage.get(Measure::Blocked),
            page_faults: usage.get(Measure::PageFaults),
            allocations: usage.get(Measure::Allocations),
            allocated_bytes: usage.get(Measure::AllocatedBytes),
            rough: usage.is_rough(),
        }
    });
    let note = (all.len() > most).then(|| {
        let (most, all) = (grouped(most as u64), grouped(all.len() as u64));
        format!("The summary has the {most} of {all} scopes that took most time; perfinfo summary has all.")
    });
    // The page has no columns for a group that no scope has, so there is no mark to explain.
    let usages = || listed.iter().map(|it| it.row.usage());
    let has_columns = |group: &MeasureGroup| group.is_known_for_any(usages());
    (rows.collect(), usage_notes(MeasureGroup::ALL.into_iter().filter(has_columns), usages()), note)
}

/// The `most` heaviest paths in pre-order, and a note if there are more.
pub(super) fn flame(Index { tree, run, .. }: &Index, names: &mut Names, most: usize) -> Flame {
    let mut kept = Vec::from_iter(tree.walk(FLAME_LEVELS).enumerate());
    // A parent weighs at least as much as its child and comes before it, so a path is never kept
    // without its parent.
    kept.sort_by_key(|(_, (_, branch))| Reverse(branch.weight_ns));
    kept.truncate(most);
    kept.sort_by_key(|(place, _)| *place);
    let rows = kept.iter().map(|(_, (path, it))| {
        (
            names.index(last_name(*path, &run.catalog)),
            it.depth,
            it.usage.calls,
            it.usage.busy_ns,
            it.self_ns,
            it.weight_ns,
        )
    });
    let note = match (tree.walk(u32::MAX).count() - kept.len()) as u64 {
        0 => String::new(),
        rest => format!("Left out as too narrow or too deep: {}.", counted(rest, "path")),
    };
    Flame { weight: tree.trunk.weight_ns, rows: rows.collect(), note }
}

fn spread(times: &Distribution, deviation: u64) -> PageSpread {
    PageSpread {
        min: times.min(),
        mean: times.mean(),
        deviation,
        median: times.percentile(50.0),
        p90: times.percentile(90.0),
        p99: times.percentile(99.0),
        max: times.max(),
        exact: times.is_exact(),
        histogram: histogram(times),
    }
}

/// Counts in bins of equal ratio from the least to the greatest time.
fn histogram(times: &Distribution) -> Vec<u64> {
    let low = times.min().max(1) as f64;
    let range = (times.max().max(1) as f64 / low).ln();
    // If bins were as narrow as the distribution's buckets, or as one nanosecond, some would stay
    // empty only because of rounding.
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
