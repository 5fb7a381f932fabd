//! What has changed between the two sides, for every scope.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::allocations::AllocationChange;
use super::calls::{ScopeCalls, Stat};
use super::sides::Sides;
use super::verdict::{Case, Doubt, Gate, Judgement, Risk, Ruling};
use crate::index::call::Clock;
use crate::input::NO_WALL_TIMES;

/// The first scope that is surely slower need not be the one that has changed most. So others that look
/// slower get this many runs a side to show it.
const RUNS_TO_FIND_CAUSE: usize = 20;

/// One scope of one test, on both sides.
#[derive(Default)]
pub struct ScopeChange<'a> {
    /// Empty outside a test run.
    pub test: &'a str,
    pub name: &'a str,
    pub ruling: Ruling,
    /// `None` if the times cannot be compared.
    pub judgement: Option<Judgement>,
    /// The judgement of its running time, if that is sure and that of its elapsed time is not.
    pub by_cpu: Option<Judgement>,
    /// With [`Ruling::Unknown`], why.
    pub why_unknown: Option<&'static str>,
    /// The calls of all runs. 0 on a side that lacks the scope.
    pub counts: [u64; 2],
    /// Each side's nanoseconds by [`Stat`], if they are known.
    pub figures: [Option<[u64; 4]>; 2],
    pub allocations_per_call: [Option<f64>; 2],
    /// `None` unless both sides have the scope and counted its allocations.
    pub allocations: Option<AllocationChange>,
}

impl ScopeChange<'_> {
    pub fn doubt(&self) -> Option<Doubt> {
        self.judgement?.doubt
    }

    /// About the total time of the side that has more.
    pub fn weight_ns(&self) -> u64 {
        let of = |side: usize| self.figures[side].map_or(0, |ns| ns[Stat::Mean as usize]);
        of(0).saturating_mul(self.counts[0]).max(of(1).saturating_mul(self.counts[1]))
    }
}

/// All that a comparison has found.
pub struct Difference<'a> {
    pub sides: &'a Sides,
    pub gate: Gate,
    /// By ruling, and then the one with most time first.
    pub scopes: Vec<ScopeChange<'a>>,
    /// A sentence for each process that ended worse on the new side than on the old.
    pub deaths: Vec<String>,
}

impl<'a> Difference<'a> {
    pub fn of(sides: &'a Sides, gate: Gate, risk: Risk) -> Self {
        let [old, new] = &sides.both;
        let shared = old.scopes.keys().filter(|key| new.scopes.contains_key(key)).count();
        let keys = BTreeSet::from_iter(old.scopes.keys().chain(new.scopes.keys()));
        let error = risk.0 / shared.max(1) as f64;
        let mut scopes =
            Vec::from_iter(keys.into_iter().map(|key| change_of(key, sides, gate, error)));
        if sides.facts().iter().any(|facts| !facts.changes().is_empty()) {
            for scope in &mut scopes {
                let Some(judgement) = &mut scope.judgement else { continue };
                (judgement.ruling, judgement.doubt) = (Ruling::Unsure, Some(Doubt::Settings));
                (scope.ruling, scope.by_cpu, judgement.tail) = (Ruling::Unsure, None, None);
            }
        }
        scopes.sort_by_key(|scope| (scope.ruling, Reverse(scope.weight_ns())));
        Self { sides, gate, scopes, deaths: new.endings.deaths_since(&old.endings) }
    }

    pub fn count(&self, is_counted: impl Fn(&ScopeChange) -> bool) -> u64 {
        self.scopes.iter().filter(|scope| is_counted(scope)).count() as u64
    }

    pub fn ruled(&self, ruling: Ruling) -> u64 {
        self.count(|scope| scope.ruling == ruling)
    }

    pub fn allocating_more(&self) -> u64 {
        self.count(|scope| scope.allocations == Some(AllocationChange::More))
    }

    /// How many scopes more runs could still settle.
    pub fn unsettled(&self) -> u64 {
        self.count(|scope| scope.doubt() == Some(Doubt::RunsDiffer))
    }

    /// Whether more runs are needless.
    pub fn is_sure(&self) -> bool {
        let looks_slower = |scope: &ScopeChange| {
            let is_beyond = scope.judgement.is_some_and(|it| it.factor > 1.0 + self.gate.threshold);
            is_beyond && scope.doubt() == Some(Doubt::RunsDiffer)
        };
        match self.ruled(Ruling::Slower) {
            0 => self.unsettled() == 0,
            _ => self.sides.runs()[0] >= RUNS_TO_FIND_CAUSE || self.count(looks_slower) == 0,
        }
    }

    /// Why no time could be judged, if so.
    pub fn obstacle(&self) -> Option<String> {
        if self.count(|scope| scope.judgement.is_some()) == 0 {
            let cause = self.scopes.iter().find_map(|scope| scope.why_unknown);
            return Some(format!(
                "nothing to compare: {}",
                cause.unwrap_or("no scope ended in both runs")
            ));
        }
        let mut facts = self.sides.facts().into_iter();
        facts.find_map(|run| Some(format!("{}: no verdict: {}", run.label, run.changes_caveat()?)))
    }
}

fn change_of<'a>(
    key: &'a (String, String),
    sides: &Sides,
    gate: Gate,
    error: f64,
) -> ScopeChange<'a> {
    let calls = sides.both.each_ref().map(|side| side.scopes.get(key));
    let why_unknown = |side: usize, clock| {
        let lacks_spread = sides.both[side].without_spread.contains(&key.1);
        lacks_spread.then_some(NO_WALL_TIMES).or(why_untimed(calls[side]?, clock))
    };
    let judge = |clock| {
        let is_known = why_unknown(0, clock).or(why_unknown(1, clock)).is_none();
        let both = [calls[0]?, calls[1]?];
        is_known.then(|| Case::new(both, Gate { clock, ..gate }, sides.in_turns).judge(error))
    };
    let judgement = judge(gate.clock);
    let ruling = match (judgement, calls) {
        (Some(judgement), _) => judgement.ruling,
        (None, [None, _]) => Ruling::Appeared,
        (None, [_, None]) => Ruling::Vanished,
        (None, _) => Ruling::Unknown,
    };
    let may_ask_cpu = gate.clock == Clock::Busy;
    let by_cpu = (ruling == Ruling::Unsure && may_ask_cpu).then(|| judge(Clock::Running)).flatten();
    let times = calls.map(|calls| calls.map(|calls| calls.times(gate.clock)));
    let figures = |side: usize| {
        let times = times[side].as_ref().filter(|_| why_unknown(side, gate.clock).is_none())?;
        Some(Stat::ALL.map(|stat| stat.percent().map_or(times.mean(), |it| times.percentile(it))))
    };
    ScopeChange {
        test: &key.0,
        name: &key.1,
        ruling,
        judgement,
        by_cpu: by_cpu.filter(|judgement| judgement.doubt.is_none()),
        why_unknown: (0..2)
            .find_map(|side| why_unknown(side, gate.clock))
            .filter(|_| ruling == Ruling::Unknown),
        figures: [0, 1].map(figures),
        counts: times.each_ref().map(|times| times.as_ref().map_or(0, |times| times.calls())),
        allocations_per_call: calls.map(|calls| calls?.allocations.per_call()),
        allocations: calls[0]
            .zip(calls[1])
            .and_then(|(old, new)| old.allocations.change_to(&new.allocations)),
    }
}

/// Why `clock` has no times for these calls, if so.
fn why_untimed(calls: &ScopeCalls, clock: Clock) -> Option<&'static str> {
    if calls.count == 0 {
        return Some("its calls were counted, but none was timed");
    }
    // Time in an unknown state counts as off the CPU. It lies in a few long calls, unless it is much.
    let is_known = || calls.off_cpu.unknown_ns <= calls.times(Clock::Running).sum();
    match clock {
        Clock::Running if calls.off_cpu.lacks.states => {
            Some("--cpu needs thread states; record on Linux, with PROFILER_THREAD_STATES=1")
        }
        Clock::Running if !is_known() => Some("too much of its time is in an unknown thread state"),
        _ => None,
    }
}
