//! Completes a thread's readings with what only the writer can find out.
//!
//! A thread that has slept knows how long it was off the CPU, but not how much of that it spent
//! waiting for a CPU. It reports all of it as unknown. The kernel's total of such waits is in a
//! file, of which the writer takes a [`Sample`] now and then. What the total has grown by, less the
//! waits that the thread knew of, lies in the *sleeps* since the previous sample. Here a sleep is
//! the time off the CPU of one reading in which the thread slept.
//!
//! A recovery has no samples, so the writer puts what it has found back into the events.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Usage;
use crate::events::Word;
use crate::model::scaled;

/// An event's stamp is taken just before its reading, and the next reading comes much later than
/// this. It covers the error of turning a stamp into a time.
const STAMP_ERROR_NS: u64 = 100_000;
/// While the sleeps of a tally hide no longer a wait than this, the thread is *calm*.
const CALM_NS: u64 = Usage::STATE_ERROR_NS / 2;
/// A long sleep's states may be out by one part in this many of it.
const ERROR_DIVISOR: u64 = 10;

/// A thread's own sum of its readings since the writer last took one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The time of the latest reading.
    pub until_ns: u64,
    /// The thread's CPU time then.
    pub cpu_ns: u64,
    /// How often it had been given a CPU by then, or 0 if that is not known.
    pub turns: u64,
    /// The time off the CPU of the readings in which it was preempted and did not sleep.
    pub preempted_ns: u64,
    /// The sum of the sleeps.
    pub slept_ns: u64,
    /// The part of that which was inside a scope, and so is in an event.
    pub reported_ns: u64,
    longest_ns: u64,
    second_longest_ns: u64,
}

impl Tally {
    /// Adds one sleep.
    pub fn add_sleep(&mut self, ns: u64, is_reported: bool) {
        self.slept_ns += ns;
        self.reported_ns += if is_reported { ns } else { 0 };
        self.second_longest_ns = self.second_longest_ns.max(self.longest_ns.min(ns));
        self.longest_ns = self.longest_ns.max(ns);
    }
}

/// The kernel's totals for a thread, read some time after the latest reading of a [`Tally`].
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// A time just after they were read.
    pub at_ns: u64,
    /// The thread's CPU time. It lags while the thread runs.
    pub cpu_ns: u64,
    /// Its waits for a CPU. Each is added when it ends.
    pub waited_ns: u64,
    /// How often it has been given a CPU.
    pub turns: u64,
}

/// The sleeps of one tally, and how much waiting they hide.
#[derive(Debug)]
struct Window {
    /// The times of its events.
    times_ns: Range<u64>,
    slept_ns: u64,
    least_ns: u64,
    likely_ns: u64,
    most_ns: u64,
    split: Split,
}

/// How a window's waiting is divided among its sleeps.
#[derive(Debug)]
enum Split {
    /// In proportion. No call can be out by more than [`Usage::STATE_ERROR_NS`] that way.
    Even,
    /// All is in the one sleep of this length.
    Only(u64),
    /// Each sleep gets what is certain. The rest stays unknown, unless it is a small part.
    Certain,
}

impl Window {
    /// The runnable and the unknown part of one of the sleeps.
    fn divide(&self, sleep_ns: u64) -> (u64, u64) {
        match self.split {
            Split::Even => (scaled(self.likely_ns, sleep_ns, self.slept_ns), 0),
            Split::Only(ns) => (if ns == sleep_ns { self.least_ns } else { 0 }, 0),
            Split::Certain => {
                let least_ns = self.least_ns.saturating_sub(self.slept_ns - sleep_ns);
                let doubt_ns = self.most_ns.min(sleep_ns) - least_ns;
                (least_ns, if doubt_ns <= sleep_ns / ERROR_DIVISOR { 0 } else { doubt_ns })
            }
        }
    }
}

/// What the writer knows of one thread's states.
#[derive(Debug, Default)]
pub struct Readings {
    /// Oldest first. Each but the first has an event that is still to be read.
    windows: VecDeque<Window>,
    /// The end of the latest tally.
    until_ns: u64,
    /// Bounds on the kernel's total of waits at that time.
    least_waited_ns: u64,
    most_waited_ns: Option<u64>,
    latest: Option<Sample>,
    /// The longest sleep of the latest tally that had any, if the thread was calm then.
    calm_sleep_ns: Option<u64>,
    /// Some kernels do not count every turn. This is the most that a sample has lacked.
    missed_turns: u64,
    /// How many readings have come by since [`Self::write_back`].
    count: usize,
    /// Those of them that were wholly divided, each with its number from 1.
    divided: Vec<(usize, Usage)>,
}

impl Readings {
    /// Takes the thread's next tally, before any of its events is read. Returns true if scopes have
    /// waited so long that samples should follow each other more closely.
    ///
    /// `exact_turns` is costly. It tells how many turns the thread has had or is waiting for by now.
    pub fn add(
        &mut self,
        tally: &Tally,
        sample: Option<Sample>,
        exact_turns: impl FnOnce() -> Option<u64>,
    ) -> bool {
        let from_ns = std::mem::replace(&mut self.until_ns, tally.until_ns);
        // What the total of waits would be now if the sleeps hid none.
        let least_before_ns = self.least_waited_ns.saturating_add(tally.preempted_ns);
        let most_before_ns = self.most_waited_ns.map(|ns| ns.saturating_add(tally.preempted_ns));
        let ceiling_ns = most_before_ns.map(|ns| ns.saturating_add(tally.slept_ns));
        let Some((least_ns, most_ns)) = sample.and_then(|it| self.bounds(tally, it, exact_turns))
        else {
            (self.most_waited_ns, self.calm_sleep_ns) = (ceiling_ns, None);
            return false;
        };
        let most_ns = most_ns.min(ceiling_ns.unwrap_or(u64::MAX)).max(least_ns);
        (self.least_waited_ns, self.most_waited_ns) =
            (least_ns.max(least_before_ns).min(most_ns), Some(most_ns));
        if tally.slept_ns == 0 {
            return false;
        }

        let hidden = |now_ns: u64, before_ns: Option<u64>| {
            before_ns.map_or(0, |ns| now_ns.saturating_sub(ns).min(tally.slept_ns))
        };
        let mut window = Window {
            times_ns: from_ns + STAMP_ERROR_NS..tally.until_ns + STAMP_ERROR_NS,
            slept_ns: tally.slept_ns,
            least_ns: hidden(least_ns, most_before_ns),
            // These differences add up to the right sum over many windows.
            likely_ns: hidden(most_ns, most_before_ns),
            most_ns: hidden(most_ns, Some(least_before_ns)),
            split: Split::Certain,
        };
        window.split = self.split_of(&window, tally);
        let is_calm = window.most_ns <= CALM_NS;
        self.calm_sleep_ns = is_calm.then_some(tally.longest_ns);
        if tally.reported_ns > 0 {
            self.windows.push_back(window);
        }
        tally.reported_ns > 0 && !is_calm
    }

    /// The least and the most that the thread had waited at the end of `tally`. `None` if the
    /// sample is of another thread, as it can be once the thread's id has been reused.
    fn bounds(
        &mut self,
        tally: &Tally,
        sample: Sample,
        exact_turns: impl FnOnce() -> Option<u64>,
    ) -> Option<(u64, u64)> {
        let ran_ns = sample.cpu_ns.checked_sub(tally.cpu_ns)?;
        let elapsed_ns = sample.at_ns.saturating_sub(tally.until_ns);
        // The scheduler's clock runs at a slightly different rate than the monotonic one.
        if ran_ns > elapsed_ns + elapsed_ns / 64 + Usage::STATE_ERROR_NS {
            return None;
        }
        let earlier = self.latest.replace(sample).filter(|it| it.at_ns < tally.until_ns);
        self.missed_turns = self.missed_turns.max(tally.turns.saturating_sub(sample.turns));
        // If the thread has had another turn since its reading, the wait for that is in the sample.
        // So is a wait that goes on, once the thread has been moved to another CPU. The sample's
        // own count does not show that, so it is trusted only where little is at stake.
        let later_ns = elapsed_ns.saturating_sub(ran_ns);
        let at_stake_ns = later_ns.min(sample.waited_ns.saturating_sub(self.least_waited_ns));
        let has_later_waits = sample.turns + self.missed_turns > tally.turns
            || at_stake_ns > CALM_NS && exact_turns() != Some(tally.turns);
        let least_ns = sample.waited_ns.saturating_sub(if has_later_waits { later_ns } else { 0 });
        let least_ns = least_ns.max(earlier.map_or(0, |it| it.waited_ns));
        Some((least_ns.min(sample.waited_ns), sample.waited_ns))
    }

    fn split_of(&self, window: &Window, tally: &Tally) -> Split {
        let Window { slept_ns, least_ns, likely_ns, most_ns, .. } = *window;
        let Tally { longest_ns, second_longest_ns, .. } = *tally;
        let doubt_ns = (likely_ns - least_ns).max(most_ns.saturating_sub(likely_ns));
        // An even split is furthest out if some sleeps were nothing but waiting.
        let spread_ns =
            scaled(likely_ns, slept_ns - likely_ns, slept_ns).min(slept_ns - longest_ns);
        if doubt_ns + spread_ns <= Usage::STATE_ERROR_NS {
            return Split::Even;
        }
        // A calm thread's sleeps are all alike but for one, and the wait is what made that longer.
        let error_ns = Usage::STATE_ERROR_NS.max(longest_ns / ERROR_DIVISOR);
        let explains_longest = self.calm_sleep_ns.is_some_and(|usual_ns| {
            let is_usual = |ns: u64| ns.abs_diff(usual_ns) <= CALM_NS;
            is_usual(second_longest_ns)
                && !is_usual(longest_ns)
                && longest_ns.checked_sub(least_ns).is_some_and(is_usual)
        });
        match explains_longest && most_ns - least_ns <= error_ns {
            true => Split::Only(longest_ns),
            false => Split::Certain,
        }
    }

    /// The whole usage of the reading that covers the `interval_ns` up to `now_ns`.
    pub(super) fn complete(&mut self, mut usage: Usage, interval_ns: u64, now_ns: u64) -> Usage {
        self.count = self.count.wrapping_add(1);
        let sleep_ns = usage.unknown_ns;
        if sleep_ns == 0 {
            return usage;
        }
        while self.windows.front().is_some_and(|window| window.times_ns.end <= now_ns) {
            self.windows.pop_front();
        }
        let holds_it = |it: &&Window| it.times_ns.contains(&now_ns) && sleep_ns <= it.slept_ns;
        if let Some(window) = self.windows.front().filter(holds_it) {
            let (runnable_ns, unknown_ns) = window.divide(sleep_ns);
            usage.divide_sleep(runnable_ns, unknown_ns, interval_ns);
            self.divided.extend((unknown_ns == 0).then_some((self.count, usage)));
        }
        usage
    }

    /// Amends the readings in `words`, which must be all that were read since the previous call.
    /// Each takes one store, so a flight recorder is valid whenever the process dies.
    pub fn write_back(&mut self, words: &[AtomicU64]) {
        let mut readings = (1..).zip(words.iter().filter(|it| Word::ends_usage(it.load(Relaxed))));
        for (number, usage) in self.divided.drain(..) {
            if let Some((_, word)) = readings.find(|&(it, _)| it == number) {
                let divided =
                    Word::divided(word.load(Relaxed), usage.runnable_ns, usage.blocked_ns);
                word.store(divided, Relaxed);
            }
        }
        self.count = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: u64 = 1000;

    /// A thread that only sleeps, and its writer. All times are in microseconds.
    #[derive(Default)]
    struct Sleeper {
        readings: Readings,
        now_ns: u64,
        waited_ns: u64,
        turns: u64,
    }

    impl Sleeper {
        /// A thread that has waited before its first scope, and has been sampled since.
        fn new() -> Self {
            let mut sleeper = Self { waited_ns: 70_000 * US, turns: 9, ..Self::default() };
            sleeper.window(&[], None);
            sleeper
        }

        /// Takes sleeps as their blocked and runnable parts, and gives each one's blocked, runnable
        /// and unknown parts. With `later`, the thread has waited that long when it is sampled.
        fn window(&mut self, sleeps: &[(u64, u64)], later: Option<u64>) -> Vec<[u64; 3]> {
            let (mut tally, mut events) = (Tally::default(), Vec::new());
            for (blocked, runnable) in sleeps {
                let sleep_ns = (blocked + runnable) * US;
                self.now_ns += sleep_ns;
                self.waited_ns += runnable * US;
                self.turns += 1;
                tally.add_sleep(sleep_ns, true);
                events.push((sleep_ns, self.now_ns));
            }
            (tally.until_ns, tally.turns) = (self.now_ns, self.turns);
            let later_ns = later.unwrap_or(0) * US;
            let sample = Sample {
                at_ns: self.now_ns + later_ns,
                cpu_ns: 0,
                waited_ns: self.waited_ns + later_ns,
                turns: self.turns,
            };
            self.readings
                .add(&tally, Some(sample), || Some(self.turns + u64::from(later.is_some())));
            let complete = |(unknown_ns, now_ns)| {
                let usage = Usage { unknown_ns, ..Usage::default() };
                let usage = self.readings.complete(usage, unknown_ns, now_ns);
                [usage.blocked_ns, usage.runnable_ns, usage.unknown_ns].map(|ns| ns / US)
            };
            events.into_iter().map(complete).collect()
        }
    }

    #[test]
    fn a_sleep_with_a_sample_of_its_own_is_exact() {
        let mut sleeper = Sleeper::new();
        assert_eq!(sleeper.window(&[(3000, 5000)], None), [[3000, 5000, 0]]);
        assert_eq!(sleeper.window(&[(8000, 0)], None), [[8000, 0, 0]]);
    }

    #[test]
    fn a_wait_that_could_be_in_either_of_two_sleeps_is_unknown() {
        let found = Sleeper::new().window(&[(3000, 5000), (8000, 0)], None);
        assert_eq!(found, [[3000, 0, 5000]; 2]);
    }

    #[test]
    fn waits_before_the_first_scope_or_after_the_reading_are_not_the_sleeps() {
        let mut unsampled = Sleeper { waited_ns: 4000 * US, ..Sleeper::default() };
        assert_eq!(unsampled.window(&[(8000, 0)], None), [[4000, 0, 4000]]);
        assert_eq!(Sleeper::new().window(&[(8000, 0)], Some(4000)), [[4000, 0, 4000]]);
    }

    #[test]
    fn a_late_wake_up_of_a_calm_thread_lands_on_the_sleep_that_it_made_long() {
        let (mut sleeper, mut sleeps) = (Sleeper::new(), [(1000, 0); 30]);
        assert_eq!(sleeper.window(&sleeps, None), [[1000, 0, 0]; 30]);
        sleeps[7] = (1000, 9000);
        let found = sleeper.window(&sleeps, None);
        assert_eq!(found[6..9], [[1000, 0, 0], [1000, 9000, 0], [1000, 0, 0]]);
    }

    #[test]
    fn many_short_waits_are_not_put_on_a_long_sleep_beside_them() {
        let (mut sleeper, mut sleeps) = (Sleeper::new(), [(1000, 0); 30]);
        sleeper.window(&sleeps, None);
        sleeps = [(1000, 300); 30];
        sleeps[7] = (20_000, 0);
        assert_eq!(sleeper.window(&sleeps, None)[7], [11_300, 0, 8700]);
    }

    #[test]
    fn a_reading_without_a_sample_stays_as_it_is() {
        let mut readings = Sleeper::new().readings;
        let mut tally = Tally { until_ns: 9000 * US, cpu_ns: 500, ..Tally::default() };
        tally.add_sleep(8000 * US, true);
        let of_another = Sample { at_ns: tally.until_ns, cpu_ns: 0, waited_ns: 0, turns: 1 };
        readings.add(&tally, Some(of_another), || None);
        let whole = Usage { runnable_ns: 5, blocked_ns: 7, ..Usage::default() };
        for usage in [whole, Usage { unknown_ns: 8000 * US, ..Usage::default() }] {
            assert_eq!(readings.complete(usage, 9000 * US, 9000 * US), usage);
        }
    }
}
