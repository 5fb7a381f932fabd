//! The summary's and the flame graph's part of the page's data. They count every call.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use profiler_analysis::Result;
use profiler_analysis::dense::slot;
use profiler_analysis::index::call_paths::CallPath;
use profiler_analysis::index::call_tree::{Branch, Tree};
use profiler_analysis::index::measure::{Measure, ROUGH_NOTE, UsageSum};
use profiler_analysis::input::{Input, Piece, RunFacts};
use profiler_analysis::words::{counted, grouped};
use profiler_log::{Distribution, NameId, Nesting, Node, Totals};

use super::data::Names;
use super::rows::FlameRow;
use super::shape::{Flame, Flow, Scope, Spread};
use super::verdicts::Verdicts;
use crate::picture::series::Surveyed;
use crate::picture::survey::{Calls, Group, Survey};

/// The most bars in a histogram.
const MOST_BINS: f64 = 40.0;
/// The most rows in the flame graph.
const FLAME_LEVELS: u32 = 200;

/// The sums over the calls of one name.
#[derive(Default)]
struct Sums {
    totals: Totals,
    /// See [`UsageSum::rough_ns`].
    rough_ns: u64,
}

/// A scope that has a row in the summary.
struct ListedScope {
    name: NameId,
    sums: Sums,
    threads: u64,
}

impl ListedScope {
    fn usage(&self) -> UsageSum {
        let Totals { usage, total_ns, ref times, .. } = self.sums.totals;
        UsageSum { usage, busy_ns: total_ns, rough_ns: self.sums.rough_ns, calls: times.count() }
    }
}

/// What the page shows besides the timeline. It is gathered once, and cut to each `Room` that is tried.
#[derive(Default)]
pub(super) struct Tables {
    /// [`Tables::choose_scopes`] empties `sums` and `threads`, and fills this.
    listed: Vec<ListedScope>,
    /// By name.
    sums: Vec<Sums>,
    nesting: Nesting,
    /// Each name with the key of each thread that has called it.
    threads: HashSet<(NameId, u64)>,
    /// A survey that counts futures by their wall time. It is empty if the input has no futures.
    by_wall: Survey,
    pub(super) tree: Tree,
    pub(super) flows: Vec<Flow>,
    pub(super) verdicts: Verdicts,
}

impl Tables {
    pub(super) fn add(&mut self, piece: &Piece) {
        let name_of = |node: &Node| piece.catalog.name_of(node.site).index();
        self.nesting.visit(piece.frame, name_of, |name, node, counted| {
            let Sums { totals, rough_ns } = slot(&mut self.sums, name);
            totals.add(node, counted);
            *rough_ns = rough_ns.saturating_add(UsageSum::of_counted(node, counted).rough_ns);
        });
        self.tree.add(piece);
        let calls = piece.frame.nodes.iter().filter(|node| node.calls() > 0);
        self.threads
            .extend(calls.map(|node| (piece.catalog.name_of(node.site), piece.frame.thread.key)));
    }

    /// Reads the input once more if it has futures, for their wall times.
    pub(super) fn add_latencies(&mut self, input: &Input, surveyed: &Surveyed) -> Result<()> {
        if surveyed.has_futures() {
            input.read_timed(true, |piece| {
                self.by_wall.add(&piece);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn latency(&self, name: NameId, run: &RunFacts) -> Option<Spread> {
        let calls = self.by_wall.get(Group::Scope(name))?;
        (run.is_future(name) && run.has_wall_times(name)).then(|| spread(&calls.times, calls))
    }

    /// Keeps the `most` scopes that took most time. This frees memory for the second pass.
    pub(super) fn choose_scopes(&mut self, survey: &Survey, most: usize) {
        let mut threads: HashMap<NameId, u64> = HashMap::new();
        for (name, _) in std::mem::take(&mut self.threads) {
            *threads.entry(name).or_default() += 1;
        }
        let mut sums = std::mem::take(&mut self.sums);
        let listed = survey.scopes_by_time().into_iter().filter_map(|calls| {
            let name = calls.scope;
            // A name without an ended call has no threads, and gets no row.
            let threads = *threads.get(&name)?;
            Some(ListedScope { name, sums: std::mem::take(sums.get_mut(name.index())?), threads })
        });
        self.listed = listed.take(most).collect();
    }

    /// The rows of the `most` scopes that took most time, and a note if there are more.
    pub(super) fn scopes(
        &self,
        surveyed: &Surveyed,
        names: &mut Names,
        most: usize,
    ) -> (Vec<Scope>, Option<String>) {
        let rows = self.listed.iter().take(most).filter_map(|listed| {
            let ListedScope { name, sums: Sums { totals, .. }, threads } = listed;
            let calls = surveyed.survey.get(Group::Scope(*name))?;
            let (times, usage) = (&totals.times, listed.usage());
            Some(Scope {
                name: names.index(calls.scope),
                count: times.calls(),
                folded: totals.folded,
                untimed: times.untimed(),
                panics: totals.panics,
                threads: *threads,
                total: totals.total_ns,
                self_ns: totals.self_ns,
                wall: totals.wall_ns,
                busy: spread(times, calls),
                future: surveyed.run.is_future(calls.scope),
                latency: self.latency(calls.scope, &surveyed.run),
                running: usage.get(Measure::Running),
                runnable: usage.get(Measure::Runnable),
                blocked: usage.get(Measure::Blocked),
                page_faults: usage.get(Measure::PageFaults),
                allocations: usage.get(Measure::Allocations),
                allocated_bytes: usage.get(Measure::AllocatedBytes),
                rough: usage.is_rough(),
            })
        });
        let all = surveyed.survey.scopes().filter(|calls| calls.count() > 0).count();
        let note = (all > most).then(|| {
            let (most, all) = (grouped(most as u64), grouped(all as u64));
            format!("The summary has the {most} of {all} scopes that took most time; perfinfo summary has all.")
        });
        (rows.collect(), note)
    }

    /// Explains the marks in the columns of usage of the first `most` scopes, as `summary` does.
    pub(super) fn usage_notes(&self, most: usize) -> Vec<String> {
        let rows = || self.listed.iter().take(most).map(ListedScope::usage);
        // The page has no columns for a group that no scope has, so there is no mark to explain.
        let has_columns = |measure: &Measure| rows().any(|row| row.get(*measure).is_some());
        let groups = Measure::ALL.into_iter().filter(has_columns).map(Measure::group);
        let reasons = groups.flat_map(|group| rows().filter_map(move |row| row.why_unknown(group)));
        let unknown = BTreeSet::from_iter(reasons).into_iter();
        let unknown = unknown.map(|reason| format!("? for some calls, {reason}"));
        let rough = rows().any(|row| row.is_rough()).then(|| ROUGH_NOTE.to_owned());
        unknown.chain(rough).collect()
    }

    /// The `most` heaviest paths in pre-order, and a note if there are more.
    pub(super) fn flame(&self, names: &mut Names, most: usize) -> Flame {
        let Tree { paths, branches, trunk, .. } = &self.tree;
        let mut kept =
            Vec::from_iter(paths.all().filter(|path| paths.depth(*path) <= FLAME_LEVELS));
        // A parent weighs at least as much as its child and has a lower number, so a path is never
        // kept without its parent.
        kept.sort_by_key(|path| (Reverse(branches[path.index()].weight_ns), *path));
        let kept: HashSet<CallPath> = kept.into_iter().take(most).collect();
        let (mut waiting, mut rows) = (trunk.children.clone(), Vec::new());
        while let Some(path) = waiting.pop() {
            if kept.contains(&path) {
                let Branch { count, total_ns, self_ns, weight_ns, children, .. } =
                    &branches[path.index()];
                let (name, depth) = (names.index(paths.name(path)), paths.depth(path));
                rows.push(FlameRow {
                    name,
                    depth,
                    count: *count,
                    total: *total_ns,
                    self_ns: *self_ns,
                    weight: *weight_ns,
                });
                waiting.extend(children);
            }
        }
        let note = match (branches.len() - kept.len()) as u64 {
            0 => String::new(),
            rest => format!("Left out as too narrow or too deep: {}.", counted(rest, "path")),
        };
        Flame { weight: trunk.weight_ns, rows, note }
    }
}

fn spread(times: &Distribution, calls: &Calls) -> Spread {
    Spread {
        min: times.min(),
        mean: times.mean(),
        deviation: calls.deviation_ns(),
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
