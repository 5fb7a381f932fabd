//! The times of one scope's calls on one side of a comparison.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use profiler_log::{Distribution, Fold, Node};

/// The greatest length of [`Calls::sample`]. It must be even.
const MAX_SAMPLE: usize = 4096;

/// The logarithm of a duration. A call too short for the clock counts as 1 ns.
pub(super) fn log_of(ns: u64) -> f64 {
    (ns.max(1) as f64).ln()
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    pub(super) times: Distribution,
    /// The times of each run, with the run's number. Empty unless a side has several runs.
    by_run: Vec<(usize, Distribution)>,
    /// A sample of the calls in their order, each as [`log_of`] gives it. It has one out of every
    /// `1 << thinning` consecutive calls. The choice depends only on the position, so two runs with
    /// equally many calls have matching samples.
    sample: Vec<f32>,
    thinning: u32,
    /// The position among all calls of the next one to sample. Never below the number of calls.
    next_kept: u64,
}

impl Calls {
    pub(super) fn add(&mut self, node: &Node, run: Option<usize>) {
        match node.fold() {
            None => self.add_call(node.busy_ns(), run),
            // Only the calls that were timed are compared.
            Some(fold) if fold.is_untimed => self.times.add_fold(fold),
            Some(fold) => {
                self.times.add_fold(fold);
                run.inspect(|run| self.times_of(*run).add_fold(fold));
                self.keep_latest(|place| drawn_from(fold, scrambled(place)));
            }
        }
    }

    pub(super) fn add_call(&mut self, ns: u64, run: Option<usize>) {
        self.times.add(ns);
        run.inspect(|run| self.times_of(*run).add(ns));
        self.keep_latest(|_| ns);
    }

    fn times_of(&mut self, run: usize) -> &mut Distribution {
        let at = self.by_run.iter().rposition(|(known, _)| *known == run).unwrap_or_else(|| {
            self.by_run.push((run, Distribution::default()));
            self.by_run.len() - 1
        });
        &mut self.by_run[at].1
    }

    /// Samples the calls that were just added. `ns_at` gives the time of the call at a position.
    fn keep_latest(&mut self, ns_at: impl Fn(u64) -> u64) {
        while self.next_kept < self.times.count() {
            self.sample.push(log_of(ns_at(self.next_kept)) as f32);
            if self.sample.len() == MAX_SAMPLE {
                let pairs = self.sample.chunks(2).zip(0..);
                self.sample = pairs.map(|(pair, at)| pair[scrambled(at) as usize % 2]).collect();
                self.thinning += 1;
            }
            // The position within each stretch is random. A fixed one would always meet the same
            // phase of work that repeats.
            let (stretch, length) = (self.sample.len() as u64, 1u64 << self.thinning);
            self.next_kept = (stretch * length).saturating_add(scrambled(stretch) % length);
        }
    }

    pub(super) fn sample(&self) -> Vec<f64> {
        debug_assert!(self.sample.len() < MAX_SAMPLE && self.next_kept >= self.times.count());
        self.sample.iter().copied().map(f64::from).collect()
    }

    /// The number of each run that has calls, and the logarithm of their median.
    pub(super) fn run_medians(&self) -> Vec<(usize, f64)> {
        self.by_run.iter().map(|(run, times)| (*run, log_of(times.percentile(50.0)))).collect()
    }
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
    drawn.map_or(fold.max_ns, |(ns, _)| ns)
}
