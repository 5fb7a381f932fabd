//! Notices when much of what was measured is the profiler itself, and says how to leave that out.

use std::collections::BTreeMap;

use profiler_log::names::Selection;
use profiler_log::{Catalog, NameId, Overhead, printable};

use crate::index::row::Row;
use crate::input::{RunFacts, selects};
use crate::names::ShortNames;
use crate::words::counted;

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
struct CallsByLength {
    short: u64,
    long: u64,
    untimed: u64,
}

/// The note, if one is called for. A name may have several `rows`, one for each path.
pub fn overhead_note<'a>(
    rows: impl Iterator<Item = (NameId, &'a Row)>,
    all_ns: u64,
    run: &RunFacts,
    short: &ShortNames,
) -> Option<String> {
    let mut calls: BTreeMap<NameId, CallsByLength> = BTreeMap::new();
    for (name, row) in rows {
        let is_short = row.self_times().percentile(50.0) < SHORT_SELF_NS
            && row.totals.times.percentile(50.0) < SHORT_TOTAL_NS;
        let of_name = calls.entry(name).or_default();
        let count = if is_short { &mut of_name.short } else { &mut of_name.long };
        *count = count.saturating_add(row.count());
        of_name.untimed = of_name.untimed.saturating_add(row.totals.times.untimed());
    }
    let advisor = Advisor { catalog: &run.catalog, short, calls };
    match run.gaps.overhead {
        spent if spent.own_ns > 0 => Some(advisor.on_budget(spent)),
        _ => advisor.on_short_scopes(all_ns),
    }
}

struct Advisor<'a> {
    catalog: &'a Catalog,
    short: &'a ShortNames,
    calls: BTreeMap<NameId, CallsByLength>,
}

impl Advisor<'_> {
    /// Says what was spent of `PROFILER_OVERHEAD`, and how to stay within it if counting alone does not.
    fn on_budget(&self, spent: Overhead) -> String {
        let percent = |ns: u64| {
            let percent = 100.0 * ns as f64 / spent.program_ns.max(1) as f64;
            format!("{percent:.0$}%", usize::from(percent < 10.0) + usize::from(percent < 1.0))
        };
        let [own, allowed, counting] =
            [spent.own_ns, spent.allowed_ns, spent.counting_ns].map(percent);
        // The program's time is what the profiler's leaves over. Where that is little, a share of it
        // is mostly error.
        let (mut account, counting) = if spent.own_ns < spent.program_ns {
            let account = format!("the profiler spent about {own} of the program's CPU time");
            (account, format!("took {counting}"))
        } else {
            let account = "the profiler spent more CPU time than the program itself";
            (account.to_owned(), "exceeded the budget".to_owned())
        };
        if spent.allowed_ns > 0 {
            account += &format!("; PROFILER_OVERHEAD allows {allowed}");
        }
        // What is left is to take half of the budget, because samples and the writer need the rest.
        let all_calls: f64 = self.calls.values().map(|it| it.untimed as f64).sum();
        let mut excess =
            all_calls * (1.0 - spent.allowed_ns as f64 / 2.0 / spent.counting_ns.max(1) as f64);
        let is_needed = |&(count, _): &(u64, NameId)| {
            excess -= count as f64;
            count > 0 && excess + count as f64 > 0.0
        };
        let names =
            Vec::from_iter(self.by_count(|it| it.untimed).into_iter().take_while(is_needed));
        match self.exclusions(&names).filter(|_| spent.counting_ns > spent.allowed_ns) {
            Some(Exclusions { scopes, line, .. }) => format!(
                "{account}.\nCounting alone {counting}. To leave out the {scopes} with the most calls, \
                 record with\n  {line}"
            ),
            None if spent.own_ns / 2 > spent.allowed_ns => format!(
                "{account}.\nNo budget limits the writer's wake-ups, values, locks, or names with a limit in PROFILER_KEEP"
            ),
            None => account,
        }
    }

    fn on_short_scopes(&self, all_ns: u64) -> Option<String> {
        let mut names = self.by_count(|it| if it.short > it.long { it.short } else { 0 });
        names.retain(|(count, _)| *count >= FEWEST_CALLS);
        let Exclusions { scopes, calls, line } = self.exclusions(&names)?;
        let all_calls: f64 = self.calls.values().map(|it| it.short as f64 + it.long as f64).sum();
        let percent = 100.0 * calls / all_calls;
        (calls * SCOPE_COST_NS > NOTABLE_SHARE * all_ns as f64).then(|| {
            format!(
                "{scopes} with {percent:.0}% of all calls: under {SHORT_SELF_NS} ns of self time, so much \
                 of it is the profiler's own overhead,\nwhich also slows the callers. To leave them out, \
                 record with\n  {line}"
            )
        })
    }

    /// Each name with its `count`, the highest first.
    fn by_count(&self, count: fn(&CallsByLength) -> u64) -> Vec<(u64, NameId)> {
        let mut names =
            Vec::from_iter(self.calls.iter().map(|(name, calls)| (count(calls), *name)));
        names.sort_by_key(|&(count, name)| (std::cmp::Reverse(count), name));
        names
    }

    /// The setting that leaves out these names, as far as that can be done.
    fn exclusions(&self, names: &[(u64, NameId)]) -> Option<Exclusions> {
        // An item of the list must not also exclude longer scopes. That would happen, for example, if a
        // short block had the name of its crate.
        let stays = |name| {
            self.calls.get(&name).is_some_and(|it| it.short <= it.long)
                && names.iter().all(|it| it.1 != name)
        };
        let staying =
            Vec::from_iter(self.catalog.sites().filter(|site| stays(self.catalog.name_of(*site))));
        let spares_the_others = |item: &String| {
            let selection = Selection::new(item);
            staying.iter().all(|site| selects(&selection, *site, self.catalog))
        };
        let (mut items, mut calls) = (Vec::new(), 0.0);
        for &(count, name) in names.iter().take(MOST_ITEMS) {
            let spellings = [self.short.get(name), &printable(self.catalog.name(name))];
            if let Some(item) =
                spellings.map(Selection::exclusion_of).into_iter().find(spares_the_others)
            {
                items.push(item);
                calls += count as f64;
            }
        }
        let line = format!("PROFILER_ONLY='{}'", items.join(",").replace('\'', r"'\''"));
        (!items.is_empty()).then(|| Exclusions {
            scopes: counted(items.len() as u64, "scope"),
            calls,
            line,
        })
    }
}

struct Exclusions {
    /// How many are left out, in words, and their calls.
    scopes: String,
    calls: f64,
    line: String,
}
