//! Finds the scopes that last most of the run, such as `main`.
//!
//! In the cost chart such a scope would be one point far above all others, and would press every
//! line flat. So it gives way: the scopes that it calls are plotted in its place.

use foldhash::{HashMap, HashSet};
use profiler_log::NameId;

use super::ending::RunEnd;
use crate::index::Index;
use crate::index::plotted::{PlottedRow, is_stand_in};
use crate::index::point::Group;
use crate::index::row::Rows;
use crate::input::RunFacts;

/// A scope repeats if it is called this many times as often as the run-long scope.
const REPEATS: u64 = 3;

/// The groups that a picture shows when the user has named none, by their role in the cost chart.
#[derive(Default)]
pub(super) struct Roles<'a> {
    /// The frame names, and the scopes that run-long scopes call.
    pub(super) plotted: Vec<PlottedRow<'a>>,
    /// Run-long scopes that gave way to the scopes that they call.
    pub(super) callers: Vec<PlottedRow<'a>>,
    /// Run-long scopes that call nothing, and gave way to the work of other threads.
    pub(super) waiters: Vec<PlottedRow<'a>>,
}

/// Starts from the frame names, and replaces each run-long scope with the scopes that it calls.
pub(super) fn roles<'a>(Index { rows, run, .. }: &'a Index, ending: &RunEnd) -> Roles<'a> {
    let mut callees: HashMap<NameId, Vec<PlottedRow>> = HashMap::default();
    for calls in rows.scope_plots() {
        if let Some(caller) = calls.plot.caller {
            callees.entry(caller).or_default().push(calls);
        }
    }
    let mut roles = Roles::default();
    let (stand_ins, mut undecided): (Vec<_>, Vec<_>) =
        rows.frame_plots().partition(|it| is_stand_in(run.catalog.name(it.plot.scope)));
    // What has no known caller, as in a frame that was cut, gets a line only if its thread has no other.
    let called = undecided.iter().filter_map(|it| callees.get(&it.plot.scope)).flatten();
    let threads = undecided.iter().chain(called).flat_map(|it| it.row.threads.iter().copied());
    let threads = HashSet::from_iter(threads);
    let orphans = stand_ins.iter().filter_map(|it| callees.remove(&it.plot.scope)).flatten();
    undecided.extend(orphans.filter(|it| !it.row.threads.iter().any(|key| threads.contains(key))));
    while let Some(calls) = undecided.pop() {
        let is_once_per_thread = calls.count() <= rows.thread_count();
        let waits = is_once_per_thread && waits_for_other_threads(calls, rows, run);
        let holds_the_loop = is_once_per_thread
            && is_long(calls, rows)
            && (calls.count() == 0 && ending.points_of(calls.plot.group).is_empty()
                || has_repeats_inside(calls, &callees, rows));
        // Taking the callees out of the table ends the search if names call each other in a ring.
        match callees.remove(&calls.plot.scope) {
            Some(called) if holds_the_loop || waits => {
                undecided.extend(called);
                roles.callers.push(calls);
            }
            None if waits => roles.waiters.push(calls),
            _ => roles.plotted.push(calls),
        }
    }
    // A name that is both a root and called by a run-long scope gets one series.
    let groups: HashSet<Group> = roles.plotted.iter().map(|calls| calls.plot.group).collect();
    roles.plotted.retain(|calls| {
        calls.plot.group != Group::Frame(calls.plot.scope)
            || !groups.contains(&Group::Scope(calls.plot.scope))
    });
    roles
}

/// Whether a scope of the group never ends, or covers most of the picture.
fn is_long(calls: PlottedRow, rows: &Rows) -> bool {
    let (first_ns, last_ns) = rows.extent();
    calls.count() == 0 || calls.plot.longest_ns > (last_ns - first_ns) / 2
}

/// Whether something is called again and again in `calls`, or in a long scope below it.
fn has_repeats_inside(
    calls: PlottedRow,
    callees: &HashMap<NameId, Vec<PlottedRow>>,
    rows: &Rows,
) -> bool {
    /// Bounds the search, because names may call each other in a ring.
    const MOST_CALLERS: usize = 100;
    let mut callers = vec![calls];
    for _ in 0..MOST_CALLERS {
        let Some(caller) = callers.pop() else { break };
        let called = callees.get(&caller.plot.scope).into_iter().flatten().copied();
        if called.clone().any(|callee| callee.count() / REPEATS >= calls.count().max(1)) {
            return true;
        }
        callers.extend(called.filter(|callee| is_long(*callee, rows)));
    }
    false
}

/// Whether every call of the group lasts most of the run, while the work is on other threads.
fn waits_for_other_threads(calls: PlottedRow, rows: &Rows, run: &RunFacts) -> bool {
    // The whole run counts here, whatever the filters. Otherwise a spike would give way as soon as
    // `--from` and `--to` narrow the picture down to it.
    let half_run_ns = run.end_ns.saturating_sub(run.origin_ns) / 2;
    let is_run_long = |calls: PlottedRow| calls.count() > 0 && calls.times().min() > half_run_ns;
    if !run.has_start_times || !is_run_long(calls) {
        return false;
    }
    let runs_meanwhile = |other: &PlottedRow| {
        other.plot.scope != calls.plot.scope
            && (other.row.threads.len() > 1 || other.row.threads != calls.row.threads)
            && other.count() > 0
            && other.plot.first_ns < calls.plot.last_ns
            && calls.plot.first_ns < other.plot.last_ns
    };
    let others_repeat = rows
        .scope_plots()
        .filter(runs_meanwhile)
        .any(|other| other.count() / REPEATS >= calls.count() && !is_run_long(other));
    // Where each thread does one long job, the scope that joins the threads is the last to end.
    let others_end_ns = rows.frame_plots().filter(runs_meanwhile).map(|other| other.plot.last_ns);
    let joins = calls.count() == 1 && others_end_ns.max().is_some_and(|ns| ns < calls.plot.last_ns);
    others_repeat || joins
}
