//! The statistics as a snapshot, and a snapshot as a table.

use std::fmt;

use profiler_log::names::{fit, shorten_all};
use profiler_log::{Totals, readable_ns};

use crate::{ScopeStats, Snapshot};

pub(super) fn snapshot<'a>(
    statistics: impl Iterator<Item = (&'a str, Totals)>,
    dropped: u64,
) -> Snapshot {
    let scope = |(name, totals): (&str, Totals)| ScopeStats {
        name: name.to_owned(),
        panics: totals.panics,
        cancelled: totals.cancelled,
        cut_short: totals.cut_short,
        total_ns: totals.total_ns,
        self_ns: totals.self_ns,
        wall_ns: totals.wall_ns,
        allocations: totals.usage.allocated().map(|it| it.count),
        allocated_bytes: totals.usage.allocated().map(|it| it.bytes),
        times: totals.times,
    };
    let mut scopes: Vec<ScopeStats> = statistics.map(scope).collect();
    scopes.sort_by_key(|scope| std::cmp::Reverse(scope.self_ns));
    Snapshot { scopes, dropped, ..Snapshot::default() }
}

/// The scopes whose names `typed` fits best, by the rules of `perfinfo`.
pub(crate) fn best_fits<'a>(typed: &str, scopes: &'a [ScopeStats]) -> Vec<&'a ScopeStats> {
    let best = scopes.iter().filter_map(|scope| fit(typed, &scope.name)).min();
    scopes.iter().filter(|scope| best.is_some() && fit(typed, &scope.name) == best).collect()
}

/// Writes the first `rows` scopes. The name is the last column, so that a long one does not shift
/// the others.
pub(crate) fn write_table(
    f: &mut impl fmt::Write,
    snapshot: &Snapshot,
    rows: usize,
) -> fmt::Result {
    let all_self_ns: f64 = snapshot.iter().map(|scope| scope.self_ns as f64).sum();
    let mut row = |[share, own, total, count, median, p99, name]: [&str; 7]| {
        writeln!(f, "{share:>6} {own:>8} {total:>8} {count:>9} {median:>8} {p99:>8}  {name}")
    };
    row(["self%", "self", "total", "count", "median", "p99", "scope"])?;
    let names = shorten_all(&snapshot.iter().map(ScopeStats::name).collect::<Vec<_>>());
    for (scope, name) in snapshot.iter().zip(names).take(rows) {
        let share = format!("{:.1}%", 100.0 * scope.self_ns as f64 / all_self_ns.max(1.0));
        let times = [
            scope.self_ns,
            scope.total_ns,
            scope.times.percentile(50.0),
            scope.times.percentile(99.0),
        ];
        let [own, total, median, p99] = &times.map(readable_ns);
        row([&share, own, total, &scope.count().to_string(), median, p99, &label(scope, name)])?;
    }
    if snapshot.scopes.len() > rows {
        writeln!(f, "and {} more: see `perfinfo summary`", snapshot.scopes.len() - rows)?;
    }
    if snapshot.iter().any(|scope| scope.untimed() > 0) {
        writeln!(
            f,
            "the times of untimed calls, and the self times of their callers, are estimates"
        )?;
    }
    if snapshot.dropped > 0 {
        writeln!(f, "{} scopes were dropped and are not in this table", snapshot.dropped)?;
    }
    if snapshot.held_open > 0 {
        writeln!(
            f,
            "{} spans may have ended, but are held open by their children",
            snapshot.held_open
        )?;
    }
    if snapshot.unavailable {
        writeln!(f, "no statistics: {}", crate::Error::WriterUnavailable)?;
    }
    Ok(())
}

fn label(scope: &ScopeStats, name: String) -> String {
    let remarks = [
        (scope.wall_ns != scope.total_ns)
            .then(|| format!(" (wall {})", readable_ns(scope.wall_ns))),
        (scope.untimed() > 0).then(|| format!(" ({} untimed)", scope.untimed())),
        (scope.panics > 0).then(|| format!(" ({} panicked)", scope.panics)),
        (scope.cancelled > 0).then(|| format!(" ({} cancelled)", scope.cancelled)),
        (scope.cut_short > 0).then(|| format!(" ({} cut short by an await)", scope.cut_short)),
    ];
    std::iter::once(name).chain(remarks.into_iter().flatten()).collect()
}
