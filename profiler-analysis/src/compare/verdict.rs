//! Decides what became of one scope's time. `docs/reference/comparing.md` has these rules.

use profiler_log::Distribution;

use super::calls::{ScopeCalls, Stat, log_of};
use super::shift::{self, Shift};
use crate::index::call::Clock;

/// The chance that noise alone gives a false alarm, shared among all scopes.
const FALSE_ALARMS: f64 = 0.01;
/// After these numbers of runs a side, runs in turns may stop early.
const LOOKS: [usize; 16] = [5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640, 900];
/// Fewer calls than this say little about their own noise.
const ENOUGH_CALLS: f64 = 5.0;
/// So few must become slower by this much together, which is more than the scheduler delays a
/// thread now and then.
const FEW_FLOOR_NS: f64 = 10e6;
/// With this many, the quickest tenth is more than a call or two.
const MANY_CALLS: f64 = 20.0;
/// The clock's steps and the profiler's own cost can cause a smaller change per call. With several
/// runs, only the former can.
const CALL_FLOOR_NS: f64 = 50.0;
const CALL_FLOOR_OF_RUNS_NS: f64 = 15.0;
/// The running time of a call that mostly sleeps is that of waking up with cold caches, which differs
/// by this much between two runs.
const SLEEPER_FLOOR_NS: f64 = 50_000.0;
/// A few cache misses can cause a smaller change over all calls of a run.
const RUN_FLOOR_NS: f64 = 20_000.0;

/// What is compared, and how much it may change.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// A fraction, such as 0.1.
    pub threshold: f64,
    pub stat: Stat,
    pub clock: Clock,
}

/// The chance of a false alarm that one look at the runs may take. Every look is one more chance, so
/// all looks at the same runs share the 1%.
#[derive(Clone, Copy, Debug)]
pub struct Risk(pub(super) f64);

impl Risk {
    pub const ONLY_LOOK: Self = Self(FALSE_ALARMS);
    /// The look when the time for runs in turns is up.
    pub const LAST_LOOK: Self = Self(FALSE_ALARMS / 2.0);

    /// That of an early look, if one is due after this many runs a side.
    pub fn of_look_after(runs: usize) -> Option<Self> {
        LOOKS.contains(&runs).then_some(Self(FALSE_ALARMS / 2.0 / LOOKS.len() as f64))
    }
}

/// Why a scope is neither the same nor believed to have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The tail or the mean has clearly changed.
    SomeCalls,
    Machine,
    Noisy,
    RunsDiffer,
    FewCalls,
    /// Its running time is not known well enough.
    Rough,
    Tiny,
    /// A run was not recorded in one way throughout.
    Settings,
}

/// What became of a scope's time, in the order in which scopes are listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Slower,
    Faster,
    Vanished,
    Appeared,
    /// Both sides have the scope, but one lacks the times of its single calls.
    #[default]
    Unknown,
    Unsure,
    Same,
}

#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub ruling: Ruling,
    /// Set if the ruling is [`Ruling::Unsure`].
    pub doubt: Option<Doubt>,
    pub factor: f64,
    /// The lowest and highest likely factor. `None` if there are too few calls, or if the ruling
    /// does not rest on it.
    pub range: Option<[f64; 2]>,
    /// With [`Doubt::SomeCalls`], the figure that has changed, and its factor.
    pub tail: Option<(Stat, f64)>,
}

/// One scope that has timed calls on both sides.
pub(super) struct Case<'a> {
    gate: Gate,
    sides: [&'a ScopeCalls; 2],
    times: [Distribution; 2],
    in_turns: bool,
}

impl<'a> Case<'a> {
    pub(super) fn new(sides: [&'a ScopeCalls; 2], gate: Gate, in_turns: bool) -> Self {
        Self { gate, sides, times: sides.map(|calls| calls.times(gate.clock)), in_turns }
    }

    fn by_run(&self, stat: Stat) -> [Vec<(usize, f64)>; 2] {
        self.sides.map(|calls| calls.by_run(self.gate.clock, stat).collect())
    }

    fn runs(&self) -> [usize; 2] {
        self.sides.map(|calls| calls.by_run(self.gate.clock, self.gate.stat).len())
    }

    /// Whether the run is the unit. Without samples it is so even if only one run has the scope.
    fn has_several_runs(&self) -> bool {
        self.runs() != [1, 1] || self.sides.iter().any(|calls| calls.sample.is_empty())
    }

    /// How many calls a run has, on the side with fewer.
    fn calls(&self) -> f64 {
        let [old, new] =
            [0, 1].map(|side| self.sides[side].count as f64 / self.runs()[side] as f64);
        old.min(new)
    }

    /// The least change that counts, as a logarithm.
    fn limit(&self) -> f64 {
        self.gate.threshold.ln_1p()
    }

    fn shift(&self, stat: Stat, error: f64) -> Shift {
        if self.has_several_runs() {
            return shift::of_runs(self.by_run(stat), self.in_turns, error);
        }
        let typical = shift::of_stretches(self.sides, self.gate.clock, error);
        if stat == Stat::Median {
            typical
        } else {
            shift::of_tails(&self.times, stat, typical, error)
        }
    }

    /// By how much `change` moves `stat`, whichever side is the slower.
    fn gain_ns(&self, stat: Stat, change: f64) -> f64 {
        stat.of(&self.times[usize::from(change < 0.0)]).max(1.0) * change.abs().exp_m1()
    }

    fn is_tiny(&self, gain_ns: f64) -> bool {
        let mostly_sleeps =
            |side: usize| self.sides[side].off_cpu.blocked_ns > self.times[side].sum();
        let floor_ns = match self.gate.clock {
            _ if self.has_several_runs() => CALL_FLOOR_OF_RUNS_NS,
            Clock::Running if (0..2).all(mostly_sleeps) => SLEEPER_FLOOR_NS,
            _ => CALL_FLOOR_NS,
        };
        gain_ns < floor_ns || gain_ns * self.calls() < RUN_FLOOR_NS
    }

    pub(super) fn judge(&self, error: f64) -> Judgement {
        let shift = self.shift(self.gate.stat, error);
        let is_within = -self.limit() <= shift.low && shift.high <= self.limit();
        let mut doubt = if is_within { None } else { self.doubt(shift) };
        let may_hide_change = is_within || doubt.is_some() && shift.change.abs() <= self.limit();
        let tail = may_hide_change.then(|| self.changed_tail()).flatten();
        let is_rough =
            |side: usize| self.sides[side].roughly_blocked_ns > self.times[side].sum() / 20;
        if self.gate.clock == Clock::Running && (0..2).any(is_rough) {
            doubt = Some(Doubt::Rough);
        } else if tail.is_some() {
            doubt = Some(Doubt::SomeCalls);
        }
        let ruling = match doubt {
            Some(_) => Ruling::Unsure,
            None if is_within => Ruling::Same,
            None if shift.change > 0.0 => Ruling::Slower,
            None => Ruling::Faster,
        };
        // Calls that have doubled need no range, and one that is wide would seem to gainsay them.
        let rests_on_range = doubt.is_some() || is_within || self.is_clear(shift);
        let range = Some([shift.low, shift.high].map(f64::exp))
            .filter(|range| rests_on_range && range[1] < 1e6);
        Judgement { ruling, doubt, factor: shift.change.exp(), range, tail }
    }

    /// Whether `shift` exceeds the threshold, and its range half of that. The margin is for what no
    /// number of calls or runs evens out: even two copies of one executable can differ by 2%.
    fn is_clear(&self, shift: Shift) -> bool {
        shift.change.abs() > self.limit() && shift.least() > self.limit() / 2.0
    }

    /// Why a change whose range reaches beyond the threshold is not believed, if it is not.
    fn doubt(&self, shift: Shift) -> Option<Doubt> {
        let is_beyond = shift.change.abs() > self.limit();
        let furthest = if shift.high > -shift.low { shift.high } else { shift.low };
        let gain_ns = self.gain_ns(self.gate.stat, if is_beyond { shift.change } else { furthest });
        let is_large = gain_ns * self.calls() >= FEW_FLOOR_NS;
        let has_doubled = is_beyond && is_large && self.has_doubled(shift.change);
        let is_believed = self.is_clear(shift) || has_doubled;
        if self.is_tiny(gain_ns) {
            Some(Doubt::Tiny)
        } else if self.has_several_runs() {
            (!is_believed).then_some(Doubt::RunsDiffer)
        } else if self.calls() < ENOUGH_CALLS && !(is_believed && is_large) {
            Some(Doubt::FewCalls)
        } else if !is_believed {
            Some(Doubt::Noisy)
        } else {
            self.was_kept_waiting(shift.change, gain_ns).then_some(Doubt::Machine)
        }
    }

    /// Whether the quick calls and the typical one both take twice as long, however noisy the rest are.
    /// With few calls, or runs that may differ, the slower side's quick calls must take twice as long as
    /// the other's slow ones.
    fn has_doubled(&self, change: f64) -> bool {
        let [faster, slower] =
            [change <= 0.0, change > 0.0].map(|side| &self.times[usize::from(side)]);
        let is_double =
            |of_slower, of_faster| slower.percentile(of_slower) / 2 >= faster.percentile(of_faster);
        match self.calls() < MANY_CALLS || self.has_several_runs() {
            true => is_double(10.0, 90.0),
            false => is_double(10.0, 10.0) && is_double(50.0, 50.0),
        }
    }

    /// Whether the slower side's calls are slower only because they waited longer for a CPU.
    fn was_kept_waiting(&self, change: f64, gain_ns: f64) -> bool {
        let [faster, slower] = [change <= 0.0, change > 0.0].map(usize::from).map(|side| {
            let waiting_ns =
                self.sides[side].off_cpu.runnable_ns as f64 / self.sides[side].count as f64;
            [waiting_ns, Stat::Mean.of(&self.times[side]) - waiting_ns]
        });
        let gain_ns = gain_ns.min(slower[0] + slower[1] - faster[0] - faster[1]).max(0.0);
        self.gate.clock == Clock::Busy
            && slower[0] - faster[0] > gain_ns / 2.0
            && log_of(slower[1]) - log_of(faster[1]) < self.limit() / 2.0
    }

    /// A figure that has clearly changed although the one that is compared may not have. It fails
    /// no gate, so the scope need not share the error with the others.
    fn changed_tail(&self) -> Option<(Stat, f64)> {
        let others = [Stat::P99, Stat::P90, Stat::Mean].into_iter();
        others.filter(|stat| *stat != self.gate.stat).find_map(|stat| {
            let shift = self.shift(stat, FALSE_ALARMS);
            // Only a share of the calls has gained what a percentile has.
            let share = stat.percent().map_or(1.0, |percent| 1.0 - percent / 100.0);
            let is_tiny = self.is_tiny(share * self.gain_ns(stat, shift.change));
            (self.is_clear(shift) && !is_tiny).then_some((stat, shift.change.exp()))
        })
    }
}
