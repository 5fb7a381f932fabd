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
/// A scope is too short to time if it typically has less self time than this…
const SHORT_SELF_NS: u64 = 100;
/// …and less time in all than this. A thin wrapper round long work is harmless.
const SHORT_TOTAL_NS: u64 = 1000;
/// Scopes with fewer calls are not worth leaving out.
const FEWEST_CALLS: u64 = 1000;
/// The most scopes in the advice. Those with the most calls come first.
const MOST_ITEMS: usize = 200;
/// The share of all time that short scopes must cost before they are mentioned.
const NOTABLE_SHARE: f64 = 0.05;

/// The lines of the note, if one is called for. A name may have several `rows`, one for each path.
pub(super) fn note<'a>(
    rows: impl Iterator<Item = (NameId, &'a Row)>,
    all_ns: u64,
    catalog: &Catalog,
    short: &ShortNames,
) -> Option<[String; 2]> {
    // For each name, its calls in rows that are short, and in those that are not.
    let mut calls: BTreeMap<NameId, [u64; 2]> = BTreeMap::new();
    for (name, row) in rows {
        let is_short = row.self_times().percentile(50.0) < SHORT_SELF_NS
            && row.totals.times.percentile(50.0) < SHORT_TOTAL_NS;
        let count = &mut calls.entry(name).or_default()[usize::from(!is_short)];
        *count = count.saturating_add(row.count());
    }
    let all_calls: f64 = calls.values().flatten().map(|count| *count as f64).sum();
    let is_short = |name| calls.get(&name).map(|[short, long]| short > long);
    let mut names: Vec<(u64, NameId)> =
        calls.iter().map(|(name, [short, _])| (*short, *name)).collect();
    names.retain(|(count, name)| *count >= FEWEST_CALLS && is_short(*name) == Some(true));
    names.sort_by_key(|&(count, name)| (std::cmp::Reverse(count), name));

    // An item must not take longer scopes with it, as a block named like its crate would.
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
    (short_calls * SCOPE_COST_NS > NOTABLE_SHARE * all_ns as f64 && !items.is_empty()).then(|| {
        let (scopes, percent) = (counted(items.len() as u64, "scope"), 100.0 * short_calls / all_calls);
        [
            format!(
                "{scopes} with {percent:.0}% of all calls: under {SHORT_SELF_NS} ns of self time, so much of it \
                 is the profiler's own overhead,\nwhich also slows the callers. To leave them out, record with"
            ),
            format!("  PROFILER_ONLY='{}'", items.join(",").replace('\'', r"'\''")),
        ]
    })
}
