//! Notices when much of what was measured is the profiler itself, and says how to leave that out.

use std::collections::BTreeMap;

use profiler_log::names::Selection;
use profiler_log::{Catalog, NameId, printable};

use super::Row;
use crate::input::selects;
use crate::names::ShortNames;
use crate::output::counted;

/// About what recording a scope costs, part of it inside the scope and part in its caller.
const SCOPE_COST_NS: f64 = 30.0;
/// A scope is too short to time if its median self time is under this.
const SHORT_SELF_NS: u64 = 100;
/// Its median total time must also be under this, because a thin wrapper round long work is harmless.
const SHORT_TOTAL_NS: u64 = 1000;
/// Scopes with fewer calls are not worth leaving out.
const FEWEST_CALLS: u64 = 1000;
/// The advice names at most this many scopes, and prefers those with the most calls.
const MOST_ITEMS: usize = 200;
/// The share of all time that short scopes must cost before they are mentioned.
const NOTABLE_SHARE: f64 = 0.05;

/// One name's calls, by whether the row that they are in is too short to time.
#[derive(Default)]
struct Calls {
    short: u64,
    long: u64,
}

/// The note, if one is called for. A name may have several `rows`, one for each path.
pub(super) fn note<'a>(
    rows: impl Iterator<Item = (NameId, &'a Row)>,
    all_ns: u64,
    catalog: &Catalog,
    short: &ShortNames,
) -> Option<String> {
    let mut calls: BTreeMap<NameId, Calls> = BTreeMap::new();
    for (name, row) in rows {
        let is_short = row.self_times().percentile(50.0) < SHORT_SELF_NS
            && row.totals.times.percentile(50.0) < SHORT_TOTAL_NS;
        let of_name = calls.entry(name).or_default();
        let count = if is_short { &mut of_name.short } else { &mut of_name.long };
        *count = count.saturating_add(row.count());
    }
    let all_calls: f64 = calls.values().map(|it| it.short as f64 + it.long as f64).sum();
    let is_short = |name| calls.get(&name).map(|it| it.short > it.long);
    let mut names: Vec<(u64, NameId)> = calls.iter().map(|(name, it)| (it.short, *name)).collect();
    names.retain(|(count, name)| *count >= FEWEST_CALLS && is_short(*name) == Some(true));
    names.sort_by_key(|&(count, name)| (std::cmp::Reverse(count), name));

    // An item of the list must not also exclude longer scopes. That would happen, for example, if a
    // short block had the name of its crate.
    let long_sites: Vec<_> =
        catalog.sites().filter(|site| is_short(catalog.name_of(*site)) == Some(false)).collect();
    let spares_long_scopes = |item: &String| {
        let selection = Selection::new(item);
        long_sites.iter().all(|site| selects(&selection, *site, catalog))
    };
    let (mut items, mut short_calls) = (Vec::new(), 0.0);
    for (count, name) in names.into_iter().take(MOST_ITEMS) {
        let spellings =
            [short.get(name), &printable(catalog.name(name))].map(Selection::exclusion_of);
        if let Some(item) = spellings.into_iter().find(spares_long_scopes) {
            items.push(item);
            short_calls += count as f64;
        }
    }
    if items.is_empty() || short_calls * SCOPE_COST_NS <= NOTABLE_SHARE * all_ns as f64 {
        return None;
    }
    let (scopes, percent) = (counted(items.len() as u64, "scope"), 100.0 * short_calls / all_calls);
    let list = items.join(",").replace('\'', r"'\''");
    Some(format!(
        "{scopes} with {percent:.0}% of all calls: under {SHORT_SELF_NS} ns of self time, so much \
         of it is the profiler's own overhead,\nwhich also slows the callers. To leave them out, \
         record with\n  PROFILER_ONLY='{list}'"
    ))
}
