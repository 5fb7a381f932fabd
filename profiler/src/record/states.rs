//! Asks the kernel how a thread has spent its time since the previous *reading*.
//!
//! A reading takes a few microseconds, which is far too long for every scope. But a stall always
//! leaves a long gap between two events, so it is enough to take one at the first begin or end
//! after a short while. The replay then puts the stall in the scope around that gap.
//!
//! A reading combines the thread's CPU clock and `getrusage`, which need no file and no privilege.
//! `perf_event_open` needs both, and counts the wait after a wake-up as blocked. A reading cannot tell
//! how much of a sleep was such a wait, and leaves that to the writer: see [`Tallier`].

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::Usage;

use super::thread::PerThread;
use crate::sys::{self, ThreadCounts};
use crate::transport::{Entry, SharedTally, Tallier, Transport};

/// The shortest time between two readings. A call's states can be wrong by this much.
const MIN_INTERVAL_NS: u64 = 300_000;
/// The longest time between two readings, however costly they are. A longer one would let whole
/// stalls pass for running time.
const MAX_INTERVAL_NS: u64 = 2_000_000;
/// Readings may take one part in this many of a thread's time. That allowance is the thread's
/// *credit*. When it is used up, readings are spaced further apart.
const TIME_DIVISOR: u64 = 128;
/// With `PROFILER_OVERHEAD`, they take no more than this share of the budget either.
const SHARE_OF_BUDGET: f64 = 0.2;
/// How much credit a thread can save up, so that a few costly readings delay none.
const MAX_CREDIT_NS: i64 = 200_000;
/// The debt that [`MAX_INTERVAL_NS`] pays back. More is forgiven, so that one reading which the
/// scheduler has interrupted delays only the next.
const MIN_CREDIT_NS: i64 = -((MAX_INTERVAL_NS / TIME_DIVISOR) as i64);
/// A reading that takes longer than this has lost its CPU on the way.
const INTERRUPTED_NS: u64 = 100_000;
/// The scheduler often takes the CPU away when a thread reads its CPU clock. That wait would have
/// come anyway, so this is the most that the rest of a reading is taken to cost.
const MAX_CPU_CLOCK_COST_NS: u64 = 3000;
/// Without a context switch, less time off the CPU than this is only interrupts and jitter.
const NOISE_NS: u64 = 20_000;
/// No counter is faster. It bounds the harm of one that jumps during a reading.
const MAX_TICKS_PER_US: u64 = 8000;

/// The kernel's totals for the thread at one moment.
#[derive(Clone, Copy)]
struct Totals {
    wall_ns: u64,
    cpu_ns: u64,
    counts: ThreadCounts,
    /// The thread lost its CPU while it asked, so `counts` may include a later preemption.
    was_interrupted: bool,
}

/// What a thread has used between two readings.
pub(super) struct Reading {
    pub(super) usage: Usage,
    pub(super) interval_ns: u64,
}

/// Takes the readings of one thread, and schedules the next in the thread's meter.
pub(super) struct StateReader {
    previous: Totals,
    tallier: Tallier,
    transport: &'static Transport,
    /// How much time readings may still take. While it is negative they are spaced out. Between
    /// readings it lies within [`MIN_CREDIT_NS`] and [`MAX_CREDIT_NS`].
    credit_ns: i64,
    /// When the next reading is due, on the monotonic clock.
    due_ns: u64,
    /// The rate of the thread's stamps, as measured during the latest reading.
    ticks_per_us: u64,
}

impl StateReader {
    /// `None` if the system does not tell.
    pub(super) fn start(thread: &PerThread, transport: &'static Transport) -> Option<Self> {
        let (counts, wall_ns) = (sys::thread_counts()?, sys::monotonic_ns());
        let cpu_ns = sys::thread_cpu_ns()?;
        // The first reading is due at once. By then the writer can have heard of the thread.
        thread.meter.schedule_states(0, 0);
        Some(Self {
            previous: Totals { wall_ns, cpu_ns, counts, was_interrupted: false },
            tallier: Tallier::new(transport),
            transport,
            credit_ns: MAX_CREDIT_NS,
            due_ns: 0,
            ticks_per_us: 0,
        })
    }

    pub(super) fn tally(&self) -> Arc<SharedTally> {
        self.tallier.shared()
    }

    /// Call this when the thread is about to end.
    pub(super) fn finish(self) {
        self.tallier.finish();
    }

    /// Takes a reading. The meter counts in ticks, whose rate is only estimated, so this can be
    /// called well before the reading is due. It then only schedules it again.
    pub(super) fn read(&mut self, thread: &PerThread, budget: Option<f64>) -> Option<Reading> {
        let (began_ns, began_ticks) = (sys::monotonic_ns(), thread.stamp());
        const TOLERANCE_NS: u64 = MIN_INTERVAL_NS / 8;
        if began_ns + TOLERANCE_NS < self.due_ns {
            thread.meter.schedule_states(began_ticks, self.ticks_in(self.due_ns - began_ns));
            return None;
        }
        let (previous, credit_before_ns) = (self.previous, self.credit_ns);
        let reading = match self.ask_kernel(began_ns) {
            Some(now) => {
                self.previous = now;
                let usage = usage_between(&previous, &now);
                self.tallier.add(entry_for(&previous, &now, &usage, thread.depth.get() > 0));
                let rest_ns = sys::monotonic_ns().saturating_sub(now.wall_ns);
                self.credit_ns -= rest_ns.min(MAX_CPU_CLOCK_COST_NS) as i64;
                Reading { usage, interval_ns: now.wall_ns.saturating_sub(previous.wall_ns) }
            }
            // The host has forbidden these system calls since the thread began.
            None => {
                self.previous.wall_ns = began_ns;
                let (mut usage, interval_ns) =
                    (Usage::default(), began_ns.saturating_sub(previous.wall_ns));
                usage.unknown_ns = interval_ns;
                Reading { usage, interval_ns }
            }
        };
        if let Some(budget) = self.transport.budget_for_states(budget) {
            // Under a budget their time is charged several times over, so that they take only their
            // share of it.
            let cost_ns = credit_before_ns - self.credit_ns;
            let extra = (1.0 / (budget * SHARE_OF_BUDGET * TIME_DIVISOR as f64) - 1.0).max(0.0);
            self.credit_ns = self.credit_ns.saturating_sub((cost_ns as f64 * extra) as i64);
            self.transport.reading_ns.fetch_add(cost_ns as u64, Relaxed);
        }
        self.credit_ns = credit_after(self.credit_ns, reading.interval_ns);
        self.schedule_next(thread, began_ns, began_ticks);
        Some(reading)
    }

    /// The totals as they were at `began_ns`. It charges the time up to the CPU clock to the credit.
    fn ask_kernel(&mut self, began_ns: u64) -> Option<Totals> {
        let counts = sys::thread_counts()?;
        // The CPU clock comes last, because the thread often loses its CPU right after it.
        let (wall_ns, cpu_ns) = (sys::monotonic_ns(), sys::thread_cpu_ns()?);
        let asking_ns = wall_ns.saturating_sub(began_ns);
        self.credit_ns -= asking_ns.min(INTERRUPTED_NS) as i64;
        // A wait while asking came after the event's stamp, so it belongs to the next reading.
        let was_interrupted = asking_ns > INTERRUPTED_NS;
        let wall_ns = if was_interrupted { began_ns } else { wall_ns };
        Some(Totals { wall_ns, cpu_ns, counts, was_interrupted })
    }

    /// Tells the meter when the next reading is due. Call it at the end of a reading that began at
    /// this time and stamp.
    fn schedule_next(&mut self, thread: &PerThread, began_ns: u64, began_ticks: u64) {
        // Both stamps are taken between the two times, so an interruption can only make the rate of
        // ticks seem too low. The next reading is then tried too early, which does no harm.
        let ticks = thread.stamp().wrapping_sub(began_ticks).saturating_add(1);
        let ns = sys::monotonic_ns().saturating_sub(began_ns).max(1);
        self.ticks_per_us = (ticks.saturating_mul(1000) / ns).clamp(1, MAX_TICKS_PER_US);
        let wait_ns = interval_for(self.credit_ns);
        self.due_ns = began_ns + wait_ns;
        thread.meter.schedule_states(began_ticks, self.ticks_in(wait_ns));
    }

    fn ticks_in(&self, ns: u64) -> u64 {
        ns / 1000 * self.ticks_per_us
    }
}

/// The credit once the thread has earned its share of `interval_ns`.
fn credit_after(credit_ns: i64, interval_ns: u64) -> i64 {
    let earned_ns = (interval_ns / TIME_DIVISOR).min(i32::MAX as u64) as i64;
    (credit_ns + earned_ns).clamp(MIN_CREDIT_NS, MAX_CREDIT_NS)
}

/// The time until the next reading, in which a thread pays back its debt.
fn interval_for(credit_ns: i64) -> u64 {
    debug_assert!((MIN_CREDIT_NS..=MAX_CREDIT_NS).contains(&credit_ns));
    (credit_ns.min(0).unsigned_abs() * TIME_DIVISOR).max(MIN_INTERVAL_NS)
}

fn usage_between(before: &Totals, after: &Totals) -> Usage {
    let cpu_ns = after.cpu_ns.saturating_sub(before.cpu_ns);
    let off_cpu_ns = after.wall_ns.saturating_sub(before.wall_ns).saturating_sub(cpu_ns);
    let mut usage = Usage::default();
    if after.counts.sleeps == before.counts.sleeps {
        // A thread that never slept was ready all the time, also while a hypervisor took its CPU.
        usage.runnable_ns = if off_cpu_ns < NOISE_NS { 0 } else { off_cpu_ns };
    } else {
        usage.unknown_ns = off_cpu_ns;
    }
    let since = |count: fn(&ThreadCounts) -> u64| {
        count(&after.counts).saturating_sub(count(&before.counts))
    };
    let major_faults = since(|it| it.major_faults);
    usage.page_faults = since(|it| it.minor_faults) + major_faults;
    if usage.page_faults > 0 {
        let on_cpu_ns = fault_cpu_ns(
            usage.page_faults,
            since(|it| it.kernel_ns),
            since(|it| it.peak_resident_kib),
        );
        usage.faulting_ns = on_cpu_ns.min(cpu_ns)
            + usage.unknown_ns.min(major_faults.saturating_mul(MAX_DISK_READ_NS));
    }
    usage
}

fn entry_for(before: &Totals, after: &Totals, usage: &Usage, is_in_scope: bool) -> Entry {
    let ThreadCounts { sleeps, preemptions, .. } = after.counts;
    // What a hypervisor takes is no preemption, and the kernel does not count it as a wait.
    let was_preempted = before.was_interrupted || preemptions != before.counts.preemptions;
    Entry {
        at_ns: after.wall_ns,
        cpu_ns: after.cpu_ns,
        turns: if after.was_interrupted { 0 } else { sleeps + preemptions + 1 },
        preempted_ns: if was_preempted { usage.runnable_ns } else { 0 },
        slept_ns: usage.unknown_ns,
        is_in_scope,
    }
}

/// A major fault is taken to explain at most this much blocked time.
const MAX_DISK_READ_NS: u64 = 10_000_000;

/// Estimates the CPU time of `faults`, which the kernel does not measure.
///
/// It is the thread's time in the kernel, within what so many faults can take. The bounds matter
/// because that time is sampled only every few milliseconds, and includes system calls. One fault
/// can bring in a huge page, so the upper bound also grows with the process's memory.
fn fault_cpu_ns(faults: u64, kernel_ns: u64, grown_kib: u64) -> u64 {
    const MIN_FAULT_NS: u64 = 1000;
    const MAX_FAULT_NS: u64 = 10_000;
    const MAX_KIB_NS: u64 = 500;
    const HUGE_PAGE_KIB: u64 = 2048;
    let faults = faults.min(u32::MAX.into());
    let most_ns = faults * MAX_FAULT_NS + grown_kib.min(faults * HUGE_PAGE_KIB) * MAX_KIB_NS;
    kernel_ns.min(most_ns).max(faults * MIN_FAULT_NS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const NONE: ThreadCounts = ThreadCounts {
        sleeps: 0,
        preemptions: 0,
        minor_faults: 0,
        major_faults: 0,
        kernel_ns: 0,
        peak_resident_kib: 0,
    };
    const START: Totals = Totals { wall_ns: 0, cpu_ns: 0, counts: NONE, was_interrupted: false };

    /// The runnable, blocked and unknown milliseconds of 10, of which the thread ran for 2.
    fn split(sleeps: u64) -> [u64; 3] {
        let counts = ThreadCounts { sleeps, ..START.counts };
        let now = Totals { wall_ns: 10 * MS, cpu_ns: 2 * MS, counts, ..START };
        let usage = usage_between(&START, &now);
        [usage.runnable_ns, usage.blocked_ns, usage.unknown_ns].map(|ns| ns / MS)
    }

    #[test]
    fn time_off_the_cpu_is_runnable_without_a_sleep_and_never_guessed_with_one() {
        assert_eq!(split(0), [8, 0, 0]);
        assert_eq!(split(1), [0, 0, 8]);
    }

    #[test]
    fn an_interrupted_reading_delays_only_the_next_and_by_little() {
        let after_interruption = credit_after(-(INTERRUPTED_NS as i64), MIN_INTERVAL_NS);
        assert_eq!(interval_for(after_interruption), 2 * MS);
        let after_cheap_reading = credit_after(after_interruption - 2000, 2 * MS);
        assert_eq!(interval_for(after_cheap_reading), MIN_INTERVAL_NS);
    }

    #[test]
    fn system_calls_beside_a_few_faults_are_not_taken_for_them() {
        assert_eq!(fault_cpu_ns(20_000, 50 * MS, 80_000), 50 * MS);
        assert_eq!(fault_cpu_ns(100, 50 * MS, 400), 1_200_000);
        assert_eq!(fault_cpu_ns(100, 50 * MS, 200_000), 50 * MS);
        assert_eq!(fault_cpu_ns(1000, 0, 0), MS);
    }
}
