//! Passes a thread's [`Tally`] of its readings to the writer, which answers it with a sample.
//!
//! Only the writer may open the file that says how long a thread has waited for a CPU. A sample
//! says most if it covers a single sleep, so a thread wakes the writer for one after an unusual
//! sleep. But where CPUs are scarce, a thread that wakes another often loses its own. So once the
//! writer has found a wait it is *eager* for a while: it samples often, and no thread wakes it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use profiler_log::Thread;
use profiler_log::replay::Tally;

use super::Transport;
use crate::sys;

/// A thread wakes the writer after one sleep of this length, unless the previous one was within
/// [`USUAL_NS`] of it. A late wake-up would have made a regular sleep longer.
const LONG_SLEEP_NS: u64 = 2_000_000;
const USUAL_NS: u64 = 250_000;
/// The time between the samples of an eager writer.
const EAGER_INTERVAL_NS: u64 = 1_000_000;
/// With `PROFILER_OVERHEAD`, they are so far apart that they take this share of one CPU's budget.
const SHARE_OF_BUDGET: f64 = 0.25;
/// It is eager for this long after a thread's first scope, and after it has found a wait.
const EAGER_AT_FIRST_NS: u64 = 200_000_000;
const EAGER_AFTER_WAIT_NS: u64 = 1_000_000_000;
/// About what it costs the writer to wake up, to look at a thread, and to sample one. These are not
/// measured, because the time would include the writer's own waits for a CPU.
const WAKING_NS: u64 = 10_000;
const LOOKING_NS: u64 = 20;
const SAMPLE_NS: u64 = 10_000;
/// An ending thread waits for a sample if its scopes have slept this long without one.
const LAST_SLEEP_NS: u64 = 100_000;
const LONGEST_WAIT: Duration = Duration::from_millis(20);

static EAGER_UNTIL_NS: AtomicU64 = AtomicU64::new(0);
/// The writer's time for samples. Beyond it, no thread wakes the writer for one.
static SAMPLING: Allowance = Allowance::new(16, 50_000_000);
/// The time that ending threads wait, all together.
static WAITING: Allowance = Allowance::new(50, 2_000_000_000);

/// Limits an activity to one part in `divisor` of the time, on average over `span_ns`.
struct Allowance {
    divisor: u64,
    span_ns: u64,
    used_until_ns: AtomicU64,
}

impl Allowance {
    const fn new(divisor: u64, span_ns: u64) -> Self {
        Self { divisor, span_ns, used_until_ns: AtomicU64::new(0) }
    }

    fn has_some(&self, now_ns: u64) -> bool {
        self.used_until_ns.load(Relaxed) <= now_ns
    }

    fn spend(&self, ns: u64) {
        let (now_ns, cost_ns) = (sys::monotonic_ns(), ns.saturating_mul(self.divisor));
        let _ = self.used_until_ns.fetch_update(Relaxed, Relaxed, |until_ns| {
            let from_ns = until_ns.max(now_ns.saturating_sub(self.span_ns));
            Some(from_ns.saturating_add(cost_ns).min(now_ns + self.span_ns))
        });
    }
}

/// The writer calls this once it has looked at the tallies of so many threads.
pub(crate) fn note_sampling(threads: usize) {
    SAMPLING.spend(WAKING_NS + LOOKING_NS * threads as u64);
}

/// How long the writer may sleep before it samples unasked, if it is eager.
pub(super) fn until_next_sample_ns(now_ns: u64, budget: Option<f64>) -> Option<u64> {
    let affordable_ns =
        budget.map_or(0.0, |it| (WAKING_NS + SAMPLE_NS) as f64 / (it * SHARE_OF_BUDGET));
    let debt_ns = SAMPLING.used_until_ns.load(Relaxed).saturating_sub(now_ns);
    (now_ns < EAGER_UNTIL_NS.load(Relaxed))
        .then_some(debt_ns.max(EAGER_INTERVAL_NS).max(affordable_ns as u64))
}

/// The thread that a stream belongs to.
pub(crate) struct Origin {
    pub(crate) thread: Thread,
    /// `None` if the thread does not measure its states.
    pub(crate) tally: Option<Arc<SharedTally>>,
}

/// What a thread and the writer share.
#[derive(Default)]
pub(crate) struct SharedTally {
    /// Until the thread ends, both sides only try this lock.
    tally: Mutex<Tally>,
    /// Whether the tally has a context switch that the writer has not taken.
    has_news: AtomicBool,
    /// The end of the latest tally that has been answered.
    answered_ns: AtomicU64,
    is_awaited: AtomicBool,
    answer: Condvar,
}

impl SharedTally {
    /// Passes the tally to `sample` if it has news, and starts a new one. `sample` returns whether
    /// the writer should be eager.
    pub(crate) fn answer(&self, sample: impl FnOnce(&Tally) -> bool) {
        let is_awaited = || self.is_awaited.load(SeqCst);
        if !self.has_news.load(Acquire) {
            return;
        }
        let locked = if is_awaited() { self.tally.lock().ok() } else { self.tally.try_lock().ok() };
        let Some(mut locked) = locked else { return };
        self.has_news.store(false, Relaxed);
        let tally = std::mem::take(&mut *locked);
        drop(locked);
        SAMPLING.spend(SAMPLE_NS);
        if sample(&tally) {
            EAGER_UNTIL_NS.fetch_max(tally.until_ns + EAGER_AFTER_WAIT_NS, Relaxed);
        }
        // SeqCst: either the ending thread sees the answer, or this one sees that it waits.
        self.answered_ns.store(tally.until_ns, SeqCst);
        if is_awaited() {
            drop(self.tally.lock());
            self.answer.notify_one();
        }
    }
}

/// What one reading adds to a tally.
pub(crate) struct Entry {
    pub(crate) at_ns: u64,
    pub(crate) cpu_ns: u64,
    /// See [`Tally::turns`].
    pub(crate) turns: u64,
    pub(crate) preempted_ns: u64,
    pub(crate) slept_ns: u64,
    pub(crate) is_in_scope: bool,
}

/// The thread's end of a [`SharedTally`].
pub(crate) struct Tallier {
    shared: Arc<SharedTally>,
    transport: &'static Transport,
    /// The waits and sleeps of readings that found the tally locked. The next one adds them.
    missed: (u64, u64),
    is_new: bool,
    /// The latest sleep of at least [`LONG_SLEEP_NS`].
    long_sleep_ns: u64,
    /// The time of the reading whose sample the thread must not end without, or 0.
    needs_answer_ns: u64,
}

impl Tallier {
    pub(crate) fn new(transport: &'static Transport) -> Self {
        Self {
            shared: Arc::default(),
            transport,
            missed: (0, 0),
            is_new: true,
            long_sleep_ns: 0,
            needs_answer_ns: 0,
        }
    }

    pub(crate) fn shared(&self) -> Arc<SharedTally> {
        Arc::clone(&self.shared)
    }

    /// Adds a reading. Call it before the reading's event is published.
    pub(crate) fn add(&mut self, entry: Entry) {
        let Entry { at_ns, cpu_ns, turns, preempted_ns, slept_ns, is_in_scope } = entry;
        let Ok(mut tally) = self.shared.tally.try_lock() else {
            self.missed = (self.missed.0 + preempted_ns, self.missed.1 + slept_ns);
            return;
        };
        let (missed_preempted_ns, missed_slept_ns) = std::mem::take(&mut self.missed);
        (tally.until_ns, tally.cpu_ns, tally.turns) = (at_ns, cpu_ns, turns);
        tally.preempted_ns += missed_preempted_ns + preempted_ns;
        tally.add_sleep(missed_slept_ns, false);
        tally.add_sleep(slept_ns, is_in_scope);
        // The first sample tells the waits before the thread's first scope from later ones.
        let is_new = std::mem::take(&mut self.is_new);
        if is_new {
            EAGER_UNTIL_NS.fetch_max(at_ns + EAGER_AT_FIRST_NS, Relaxed);
        }
        if is_new || tally.preempted_ns + tally.slept_ns > 0 {
            self.shared.has_news.store(true, Release);
        }
        if is_in_scope && slept_ns > 0 && tally.reported_ns >= LAST_SLEEP_NS {
            self.needs_answer_ns = at_ns;
        }
        drop(tally);
        let is_unusual = slept_ns >= LONG_SLEEP_NS
            && std::mem::replace(&mut self.long_sleep_ns, slept_ns).abs_diff(slept_ns) > USUAL_NS;
        let is_due = is_in_scope && is_unusual && at_ns >= EAGER_UNTIL_NS.load(Relaxed);
        match SAMPLING.has_some(at_ns) {
            // The writer hears of new threads only in a turn.
            true if is_new => self.transport.nudge_writer(),
            true if is_due => self.transport.ask_for_sample(),
            _ => {}
        }
    }

    /// The kernel's account of a thread ends with the thread. So this waits a moment for the writer
    /// to sample it, if the thread's last scopes need that.
    pub(crate) fn finish(self) {
        let Self { shared, transport, needs_answer_ns, .. } = self;
        let is_unanswered = || shared.answered_ns.load(SeqCst) < needs_answer_ns;
        let has_writer = !transport.is_awaiting_writer() && !transport.is_stopped();
        let began_ns = sys::monotonic_ns();
        if !is_unanswered() || !has_writer || !WAITING.has_some(began_ns) {
            return;
        }
        shared.is_awaited.store(true, SeqCst);
        transport.wake_writer();
        let locked = shared.tally.lock().unwrap_or_else(PoisonError::into_inner);
        drop(shared.answer.wait_timeout_while(locked, LONGEST_WAIT, |_| is_unanswered()));
        WAITING.spend(sys::monotonic_ns().saturating_sub(began_ns));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_runs_out_and_comes_back() {
        const HOUR_NS: u64 = 3600 * 1_000_000_000;
        let allowance = Allowance::new(HOUR_NS, HOUR_NS);
        let now_ns = sys::monotonic_ns();
        assert!(allowance.has_some(now_ns));
        allowance.spend(1000);
        assert!(!allowance.has_some(now_ns + HOUR_NS / 2));
        assert!(allowance.has_some(now_ns + 2 * HOUR_NS), "the debt is at most one span");
    }
}
