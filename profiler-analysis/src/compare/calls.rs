//! The calls of one scope on one side of a comparison.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use profiler_log::{Distribution, Fold, Measures, Node, Usage, nearest_rank};

use super::allocations::Allocations;
use crate::index::call::Clock;

/// The greatest length of [`ScopeCalls::sample`]. It must be even.
const MAX_SAMPLE: usize = 2048;

/// Arrays by clock hold the elapsed time and then the running time. Whether the former is busy time or
/// wall time is settled as the input is read.
pub(super) fn index_of(clock: Clock) -> usize {
    usize::from(clock == Clock::Running)
}

/// A figure that stands for the times of many calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stat {
    Median,
    Mean,
    P90,
    P99,
}

impl Stat {
    pub const ALL: [Self; 4] = [Self::Median, Self::Mean, Self::P90, Self::P99];

    pub fn name(self) -> &'static str {
        ["median", "mean", "p90", "p99"][self as usize]
    }

    /// `None` for the mean.
    pub(super) fn percent(self) -> Option<f64> {
        [Some(50.0), None, Some(90.0), Some(99.0)][self as usize]
    }

    pub(super) fn of(self, times: &Distribution) -> f64 {
        match self.percent() {
            Some(percent) => at_rank(times, nearest_rank(percent, times.count())),
            None => times.sum() as f64 / times.count() as f64,
        }
    }
}

/// The time of the call with this rank, from 1. A histogram's calls are spread evenly over their
/// bucket, because steps of 1.6% would be too coarse for a gate.
pub(super) fn at_rank(times: &Distribution, rank: u64) -> f64 {
    let mut rest = rank.max(1);
    for (ns, count) in times.sorted() {
        if rest <= count {
            let width = if times.is_exact() { 0 } else { 1u64 << ns.max(1).ilog2() >> 6 };
            let ns = ns as f64 + width as f64 * ((rest as f64 - 0.5) / count as f64 - 0.5);
            return ns.min(times.max() as f64).max(times.min() as f64);
        }
        rest -= count;
    }
    times.max() as f64
}

/// The logarithm of a duration. A call too short for the clock counts as 1 ns.
pub(super) fn log_of(ns: f64) -> f64 {
    ns.max(1.0).ln()
}

#[derive(Debug, Default)]
pub(super) struct ScopeCalls {
    /// The calls that never left their CPU, as nearly all do. Both clocks agree on them.
    undisturbed: Distribution,
    /// The others, by each clock.
    disturbed: Option<Box<[Distribution; 2]>>,
    /// The sum of their time off the CPU.
    pub(super) off_cpu: Usage,
    /// The blocked time in calls so short that their neighbours may have had it.
    pub(super) roughly_blocked_ns: u64,
    pub(super) allocations: Allocations,
    /// How many calls were timed.
    pub(super) count: u64,
    /// One of every `1 << thinning` consecutive calls, by each clock. The choice depends only on the
    /// position, so two runs with equally many calls have matching samples. Only a single run needs it.
    pub(super) sample: Vec<[f32; 2]>,
    thinning: u32,
    /// The position among all calls of the next one to sample.
    next_sampled: u64,
    /// The number of each run that was [merged](Self::add_run), with its figures by clock and stat.
    runs: Vec<(usize, [[f64; 4]; 2])>,
}

impl ScopeCalls {
    pub(super) fn new(takes_sample: bool) -> Self {
        Self { next_sampled: if takes_sample { 0 } else { u64::MAX }, ..Self::default() }
    }

    /// Adds a node that stands for at least one call. `measures` are those of its thread.
    #[inline]
    pub(super) fn add(&mut self, node: &Node, measures: Measures) {
        let usage = node.usage(measures);
        self.allocations.add(node.calls(), usage.allocated());
        if node.detail.is_some() {
            return self.add_detailed(node, usage);
        }
        self.off_cpu.lacks.states |= !measures.states;
        self.add_undisturbed(node.wall_ns());
    }

    #[inline]
    pub(super) fn add_undisturbed(&mut self, ns: u64) {
        self.undisturbed.add(ns);
        self.count = self.count.saturating_add(1);
        if self.next_sampled < self.count {
            self.sample_latest(&|_| [ns; 2]);
        }
    }

    fn add_detailed(&mut self, node: &Node, usage: Usage) {
        // Only the calls that were timed are compared.
        if let Some(fold) = node.fold().filter(|fold| fold.is_untimed) {
            return self.undisturbed.add_fold(fold);
        }
        self.off_cpu += usage;
        let busy_ns = node.busy_ns();
        let off_ns = [usage.runnable_ns, usage.blocked_ns, usage.unknown_ns];
        let off_ns = off_ns.into_iter().fold(0, u64::saturating_add).min(busy_ns);
        if node.fold().map_or(busy_ns, |fold| fold.max_ns) < Usage::STATE_ERROR_NS {
            self.roughly_blocked_ns = self.roughly_blocked_ns.saturating_add(usage.blocked_ns);
        }
        if off_ns == 0 && node.fold().is_none() {
            return self.add_undisturbed(busy_ns);
        }
        let [elapsed, running] = &mut **self.disturbed.get_or_insert_default();
        self.count = self.count.saturating_add(node.calls());
        if let Some(fold) = node.fold() {
            let on_cpu = without_waits(fold, off_ns);
            elapsed.add_fold(fold);
            running.add_fold(&on_cpu);
            self.sample_latest(&|at| [fold, &on_cpu].map(|fold| drawn_from(fold, scrambled(at))));
        } else {
            elapsed.add(busy_ns);
            running.add(busy_ns - off_ns);
            self.sample_latest(&|_| [busy_ns, busy_ns - off_ns]);
        }
    }

    /// Samples the calls that were just added. `ns_at` gives the times of the call at a position.
    fn sample_latest(&mut self, ns_at: &dyn Fn(u64) -> [u64; 2]) {
        while self.next_sampled < self.count {
            self.sample.push(ns_at(self.next_sampled).map(|ns| ns as f32));
            if self.sample.len() == MAX_SAMPLE {
                let pairs = self.sample.chunks(2).zip(0..);
                self.sample = pairs.map(|(pair, at)| pair[scrambled(at) as usize % 2]).collect();
                self.thinning += 1;
            }
            // The position within each stretch is random. A fixed one would always meet the same
            // phase of work that repeats.
            let (stretch, length) = (self.sample.len() as u64, 1u64 << self.thinning);
            self.next_sampled = (stretch * length).saturating_add(scrambled(stretch) % length);
        }
    }

    /// Adds all calls of the run with this `number`.
    pub(super) fn add_run(&mut self, number: usize, run: Self) {
        if run.count > 0 {
            let times = [Clock::Busy, Clock::Running].map(|clock| run.times(clock));
            self.runs.push((number, times.map(|times| Stat::ALL.map(|stat| stat.of(&times)))));
        }
        self.undisturbed.merge(&run.undisturbed);
        for (clock, times) in run.disturbed.iter().flat_map(|both| both.iter().enumerate()) {
            self.disturbed.get_or_insert_default()[clock].merge(times);
        }
        self.off_cpu += run.off_cpu;
        self.roughly_blocked_ns = self.roughly_blocked_ns.saturating_add(run.roughly_blocked_ns);
        self.allocations.merge(run.allocations);
        self.count = self.count.saturating_add(run.count);
        if self.sample.is_empty() {
            self.sample = run.sample;
        }
    }

    pub(super) fn times(&self, clock: Clock) -> Distribution {
        let mut times = self.undisturbed.clone();
        if let Some(disturbed) = &self.disturbed {
            times.merge(&disturbed[index_of(clock)]);
        }
        times
    }

    /// The number of each run that has timed calls, and the logarithm of its figure.
    pub(super) fn by_run(
        &self,
        clock: Clock,
        stat: Stat,
    ) -> impl ExactSizeIterator<Item = (usize, f64)> {
        self.runs.iter().map(move |(run, ns)| (*run, log_of(ns[index_of(clock)][stat as usize])))
    }
}

/// The running times of a fold's calls. Only the sum of their waits is known. Waiting makes a call
/// long, so the longest calls are cut down to a common length until `off_ns` are gone.
fn without_waits(fold: &Fold, off_ns: u64) -> Fold {
    let buckets = || fold.histogram.buckets().map(|(ns, count)| (ns as f64, count as f64));
    let mut left_ns = buckets().map(|(ns, count)| ns * count).sum::<f64>() - off_ns as f64;
    let (mut left_calls, mut cap_ns) = (fold.count as f64, fold.max_ns);
    for (ns, count) in buckets().filter(|_| off_ns > 0) {
        if ns * left_calls > left_ns {
            cap_ns = (left_ns / left_calls) as u64;
            break;
        }
        (left_ns, left_calls) = (left_ns - ns * count, left_calls - count);
    }
    let mut running = Fold::default();
    (running.count, running.total_ns) = (fold.count, fold.total_ns - off_ns);
    // If all calls are cut, the exact sum says to what.
    if left_calls == fold.count as f64 && off_ns > 0 {
        cap_ns = running.total_ns / fold.count;
    }
    (running.min_ns, running.max_ns) = (fold.min_ns.min(cap_ns), fold.max_ns.min(cap_ns));
    fold.histogram.buckets().for_each(|(ns, count)| running.histogram.add(ns.min(cap_ns), count));
    running
}

/// A number that looks random, but is the same in every run of `perfinfo`.
fn scrambled(number: u64) -> u64 {
    FixedState::default().hash_one(number)
}

/// The time of a random call of a fold. The order of its calls is not known.
fn drawn_from(fold: &Fold, random: u64) -> u64 {
    let mut rest = random % fold.count.max(1);
    let mut buckets = fold.histogram.buckets();
    let drawn =
        buckets.find(|(_, count)| rest.checked_sub(*count).map(|left| rest = left).is_none());
    drawn.map_or(fold.max_ns, |(ns, _)| ns.min(fold.max_ns).max(fold.min_ns))
}
