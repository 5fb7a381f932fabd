//! Which line of a comparison is blamed, and what there is to say about it.

use std::cmp::Reverse;

use profiler_log::{NameId, SiteId};

use super::comparison::{Comparison, Line, Pair, Part};
use super::hold::Hold;
use super::holder::Wait;
use super::reason::{Reason, Reasons, worst_hold, worst_lock};
use super::subtree::{Step, Subtree, Sums};
use crate::symbols::StallSite;

/// Besides the blamed line, at most this many others are named.
const OTHER_LINES: usize = 3;

/// Why a call took longer than the typical one.
#[derive(Debug)]
pub struct Cause {
    /// The main finding, and then those about other large parts of the extra time. Never empty.
    pub findings: Vec<Finding>,
}

/// Where some of the extra time went.
#[derive(Clone, Debug)]
pub(super) enum Place {
    /// Into one line. `steps` lead from below the `call` to the line, or to its parent if the line
    /// is no scope.
    Line { call: Step, steps: Vec<Step>, part: Part },
    /// Into many lines, a little into each.
    Spread,
    /// The thread had no CPU, or was held by another future. That could have happened in any scope, so none is named.
    AnyScope,
    /// The same, for the threads of the call's workers.
    AnyWorker,
}

/// The waits for one lock at one place.
#[derive(Clone, Debug)]
pub(super) struct Contention {
    pub(super) lock: NameId,
    /// How often the lock was taken.
    pub(super) count: u64,
    pub(super) longest: Option<Wait>,
}

/// One part of the extra time, with its place and its reasons. It makes one sentence.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The index in the comparison of the line that has most of this time.
    pub line: usize,
    /// Where the scope that it names is in the source.
    pub site: Option<SiteId>,
    /// It is about all of the time, which the typical call takes too, and not about extra time.
    pub is_usual: bool,
    /// Where its thread was seen, if the run took stacks.
    pub stall_site: Option<Box<StallSite>>,
    /// What a hypervisor took around the call, if that could explain half of the main reason's time.
    pub stolen_ns: Option<u64>,
    pub(super) extra_ns: u64,
    pub(super) place: Place,
    pub(super) shares: Reasons,
    /// The calls, page faults and allocations at that place.
    pub(super) sums: Pair<Sums>,
    /// Set if `shares` has time for a lock.
    pub(super) contention: Option<Contention>,
    /// What held the thread between the polls at that place, if anything did.
    pub(super) hold: Option<Hold>,
    /// The place is in a worker that a future is blamed for awaiting, which the log cannot prove.
    pub(super) may_be_awaited: bool,
    /// A worker that was as much slower, but that the waiting future was not waiting for.
    pub(super) not_awaited: Option<NameId>,
    /// The place is in workers, some of which were folded. The comparison may then be far off.
    pub(super) lacks_workers: bool,
    /// The place is in several workers, whose times are added up.
    pub(super) sums_workers: bool,
}

impl Finding {
    fn of(comparison: &Comparison<'_>, line: usize) -> Self {
        let Line { sums, part, site, .. } = comparison.lines[line];
        let shares = Reasons::of(comparison, line);
        let has_lock = shares.list().iter().any(|share| share.reason == Reason::Lock);
        let contention = worst_lock(comparison, line).filter(|_| has_lock).map(|waits| {
            Contention { lock: waits.lock, count: waits.sums.calls, longest: waits.longest.clone() }
        });
        let (call, steps) = (comparison.call_step(), comparison.steps_to(line));
        let is_preempted = shares.main_reason() == Some(Reason::Preempted);
        // A call without children is all self time, so there is no need to say so.
        let is_whole_call = part == Part::SelfTime && comparison.lines.len() == 2;
        let is_in_worker = steps.iter().any(|step| step.is_worker);
        let lacks_workers = is_in_worker && comparison.has_folded_workers();
        let mut on_path = comparison.path_to(line).into_iter().map(|it| &comparison.lines[it]);
        let sums_workers = on_path.any(|it| it.is_worker() && it.sums.slow.calls > 1);
        let hold = worst_hold(comparison, line).cloned();
        let is_held = shares.main_reason() == Some(Reason::ThreadHeld);
        let may_be_awaited =
            is_in_worker && comparison.lines.iter().any(|it| it.part == Part::Waiting);
        let place = match line {
            0 => Place::Spread,
            _ if is_preempted && is_in_worker => Place::AnyWorker,
            _ if is_held && !is_in_worker => Place::AnyScope,
            _ if is_whole_call => Place::Line { call, steps, part: Part::Scope(call) },
            _ => Place::Line { call, steps, part },
        };
        let extra_ns = sums.map(|sums| sums.ns).extra();
        let hog = hold.as_ref().and_then(|it| it.hog.as_ref()).filter(|_| is_held);
        let site = hog.map(|it| it.site).or(matches!(place, Place::Line { .. }).then_some(site));
        let not_awaited = not_awaited(comparison, line);
        Self {
            line,
            site,
            is_usual: false,
            stall_site: None,
            stolen_ns: None,
            extra_ns,
            place,
            shares,
            sums,
            contention,
            hold,
            may_be_awaited,
            not_awaited,
            lacks_workers,
            sums_workers,
        }
    }

    fn of_preemption(line: usize, extra_ns: u64) -> Self {
        let mut shares = Reasons::default();
        shares.add(Reason::Preempted, extra_ns);
        Self {
            line,
            site: None,
            is_usual: false,
            stall_site: None,
            stolen_ns: None,
            extra_ns,
            place: Place::AnyScope,
            shares,
            sums: Pair::default(),
            contention: None,
            hold: None,
            may_be_awaited: false,
            not_awaited: None,
            lacks_workers: false,
            sums_workers: false,
        }
    }

    /// The main reason for its time.
    pub fn reason(&self) -> Option<Reason> {
        self.shares.main_reason()
    }

    /// Stolen time passes for running on some kernels, and for blocked on the others if the thread
    /// has also slept. A thread that was seen asleep was really blocked.
    pub(super) fn weigh_stolen_time(&mut self, ns: u64) {
        let was_seen_asleep = self.stall_site.as_ref().is_some_and(|it| it.whereabouts.is_blocked);
        let reason = self
            .reason()
            .filter(|it| matches!(it, Reason::Running | Reason::Blocked | Reason::ThreadHeld));
        let could_explain = reason.is_some_and(|it| ns >= self.shares.get(it).div_ceil(2));
        self.stolen_ns = (could_explain && !self.is_usual && !was_seen_asleep).then_some(ns);
    }

    /// The scopes from below the call down to the one that it names. Empty if it names none.
    pub fn steps(&self) -> &[Step] {
        match &self.place {
            Place::Line { steps, .. } => steps,
            _ => &[],
        }
    }

    /// What held the thread, if that is the main reason.
    pub fn hold(&self) -> Option<&Hold> {
        self.hold.as_ref().filter(|_| self.reason() == Some(Reason::ThreadHeld))
    }

    /// The longest of its waits for a lock.
    pub fn wait(&self) -> Option<&Wait> {
        self.contention.as_ref()?.longest.as_ref()
    }

    pub(super) fn is_in_worker(&self) -> bool {
        matches!(self.place, Place::AnyWorker) || self.steps().iter().any(|step| step.is_worker)
    }

    fn is_own_thread_preempted(&self) -> bool {
        self.reason() == Some(Reason::Preempted) && !self.is_in_worker()
    }
}

impl Cause {
    /// `None` if the call was no slower than the typical one.
    pub fn of(comparison: &Comparison<'_>) -> Option<Self> {
        let whole = Finding::of(comparison, 0);
        let largest = largest_part(comparison, 0).filter(|_| whole.extra_ns > 0)?;
        let line = follow_down(comparison, largest);
        let lines = [line].into_iter().chain(other_large_lines(comparison, line));
        let mut findings: Vec<Finding> = lines.map(|line| Finding::of(comparison, line)).collect();
        set_preemption_apart(&mut findings, &whole);
        // If the findings explain less than half of the delay, one more covers the whole call.
        let named_ns = findings.iter().map(|it| it.extra_ns).fold(0, u64::saturating_add);
        if named_ns < whole.extra_ns.div_ceil(2) {
            findings.push(Finding { line, ..whole });
        }
        debug_assert!(!findings.is_empty());
        Some(Self { findings })
    }

    /// Where all the time of a call goes that is like the typical one. `None` if it took none.
    pub(super) fn of_usual(tree: &Subtree, comparison: &Comparison<'_>) -> Option<Self> {
        let nothing = Subtree::nothing_like(tree);
        let whole = Comparison::new(tree, &nothing);
        let mut this = Self::of(&whole)?;
        for finding in &mut this.findings {
            // The findings refer to the lines that are printed, which are those of `comparison`.
            let parts = whole.path_to(finding.line).into_iter().map(|line| whole.lines[line].part);
            finding.line = parts.fold(0, |line, part| {
                let mut children = comparison.lines[line].children.iter().copied();
                children.find(|&child| comparison.lines[child].part == part).unwrap_or(line)
            });
            finding.is_usual = true;
        }
        Some(this)
    }

    pub fn main(&self) -> &Finding {
        &self.findings[0]
    }
}

/// Descends from `line` for as long as one part holds more than half of its parent's extra time.
fn follow_down(comparison: &Comparison<'_>, mut line: usize) -> usize {
    while let Some(part) = largest_part(comparison, line) {
        if 2 * comparison.lines[part].extra_ns() <= comparison.lines[line].extra_ns() {
            break;
        }
        line = part;
    }
    line
}

/// The child of `line` with the most extra time.
///
/// Workers run beside their parent, so they explain only time that it may have spent waiting.
fn largest_part(comparison: &Comparison<'_>, line: usize) -> Option<usize> {
    let lines = &comparison.lines;
    let children = || lines[line].children.iter().copied();
    let own = children().find(|&child| !lines[child].is_worker())?;
    let awaited_ns = |worker: usize| {
        lines[worker].extra_ns() - i128::from(lines[worker].sums.slow.not_awaited_ns)
    };
    let workers = children().filter(|&child| lines[child].is_worker());
    let worker = workers.min_by_key(|&worker| -awaited_ns(worker)).filter(|&worker| {
        2 * awaited_ns(worker) >= lines[own].extra_ns() && may_be_waiting(comparison, own)
    });
    Some(worker.unwrap_or(own))
}

/// Whether the extra time of `line` can be a wait for workers.
fn may_be_waiting(comparison: &Comparison<'_>, line: usize) -> bool {
    matches!(comparison.lines[line].part, Part::SelfTime | Part::Waiting)
        && !matches!(
            Reasons::of(comparison, line).main_reason(),
            Some(Reason::Running | Reason::Preempted | Reason::PageFaults | Reason::ThreadHeld)
        )
}

/// For a future's wait: a worker of that future with as much extra time, which was not blamed.
fn not_awaited(comparison: &Comparison<'_>, line: usize) -> Option<NameId> {
    let own = Some(&comparison.lines[line]).filter(|it| it.part == Part::Waiting)?;
    let siblings = comparison.lines[own.parent?].children.iter().map(|&it| &comparison.lines[it]);
    let mut workers = siblings.filter(|it| it.is_worker() && 2 * it.extra_ns() >= own.extra_ns());
    Some(workers.find(|it| it.sums.slow.not_awaited_ns > it.sums.slow.ns / 2)?.step()?.name)
}

/// The other lines that hold much of the delay: siblings of `blamed` or of its ancestors. Each is
/// [followed down](follow_down).
fn other_large_lines(comparison: &Comparison<'_>, blamed: usize) -> Vec<usize> {
    let lines = &comparison.lines;
    let whole_ns = lines[0].extra_ns();
    // A line is named if it has half the blamed line's extra time. That threshold is kept between a
    // tenth and a fifth of the call's extra time.
    let least_ns = (lines[blamed].extra_ns() / 2).clamp(whole_ns / 10, whole_ns / 5).max(1);
    let mut others = Vec::new();
    for on_way in comparison.path_to(blamed) {
        let Some(parent) = lines[on_way].parent else { continue };
        // If a worker is blamed, the parent's wait for it is the same delay again.
        let is_same_delay = |line: &Line<'_>| {
            lines[on_way].is_worker() && matches!(line.part, Part::SelfTime | Part::Waiting)
        };
        others.extend(lines[parent].children.iter().copied().filter(|&other| {
            let line = &lines[other];
            other != on_way
                && line.extra_ns() >= least_ns
                && !line.is_worker()
                && !is_same_delay(line)
        }));
    }
    others.sort_by_key(|&line| -lines[line].extra_ns());
    others.into_iter().take(OTHER_LINES).map(|line| follow_down(comparison, line)).collect()
}

/// Where the `whole` call or one of the `findings` was mostly preempted, moves the time without a
/// CPU into one finding that names no scope. The code that happened to be running is not at fault.
fn set_preemption_apart(findings: &mut Vec<Finding>, whole: &Finding) {
    let (blamed, sums) = (&findings[0], whole.sums.slow);
    let has_states = sums.usage.states(sums.ns).is_some();
    // The whole call decides the main reason, unless its thread states are only partly known.
    let deciding = if has_states { whole } else { blamed };
    let is_main = !blamed.is_in_worker() && deciding.is_own_thread_preempted();
    if !is_main && !findings.iter().any(Finding::is_own_thread_preempted) {
        return;
    }
    // Takes the time without a CPU out of each finding, and drops those that have little left.
    let (line, mut in_findings_ns) = (blamed.line, 0u64);
    for finding in findings.iter_mut().filter(|finding| !finding.is_in_worker()) {
        let ns = finding.shares.remove(Reason::Preempted);
        finding.extra_ns -= ns;
        in_findings_ns = in_findings_ns.saturating_add(ns);
    }
    let least_ns = whole.extra_ns / 10;
    findings.retain(|finding| finding.extra_ns > least_ns);
    findings.sort_by_key(|finding| Reverse(finding.extra_ns));
    // The typical call may have been preempted in other scopes, so the whole call's figure is best.
    let ns = if has_states { whole.shares.get(Reason::Preempted) } else { in_findings_ns };
    if is_main || (ns > least_ns && !findings.is_empty()) {
        findings.insert(if is_main { 0 } else { 1 }, Finding::of_preemption(line, ns));
    }
}
