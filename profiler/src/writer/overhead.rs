//! `PROFILER_OVERHEAD`: keeps the account of what the profiler costs, and says how many calls the rest
//! of the budget pays for.

use std::sync::atomic::Ordering::Relaxed;

use profiler_log::Overhead;
use profiler_log::replay::Costs;

use crate::sys;
use crate::transport::{Counts, Transport};

/// Timing gets this share of the budget even if other costs take all of it, because there would be
/// no estimates otherwise.
const LEAST_SHARE: f64 = 0.25;
/// It also gets this share of one CPU in a program that is nearly idle. The writer's wake-ups cost
/// several times as much, so there is nothing to gain below it.
const LEAST_OF_A_CPU: f64 = 0.0005;
/// Only this share of the income is planned for. The rest is saved as *credit*, which pays for bursts.
const PLANNED_SHARE: f64 = 0.75;
/// The credit stops growing at the budget of this much time.
const MAX_CREDIT_SPAN_NS: f64 = 1e9;
/// About this share of a CPU goes to the writer's wake-ups, however few calls are timed. So does what
/// it takes beyond this much for each timed call.
const WAKING_SHARE: f64 = 0.004;
const MAX_WRITER_NS_PER_CALL: f64 = if cfg!(debug_assertions) { 4000.0 } else { 1500.0 };
/// Besides its two stamps, a timed call costs its thread about as much as this many counts.
const COUNTS_PER_TIMED_CALL: f64 = 30.0;
/// Averages forget half of their past in this time.
const HALF_LIFE_NS: f64 = 50e6;

/// The CPU clocks and the threads' readings, at one moment.
#[derive(Clone, Copy)]
struct Clocks {
    process_ns: u64,
    writer_ns: u64,
    reading_ns: u64,
}

impl Clocks {
    fn now(transport: &Transport) -> Self {
        Self {
            process_ns: sys::process_cpu_ns().unwrap_or_else(sys::monotonic_ns),
            writer_ns: sys::thread_cpu_ns().unwrap_or(0),
            reading_ns: transport.reading_ns.load(Relaxed),
        }
    }
}

/// What has happened in one period.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub(super) ns: f64,
    /// What is left of a peak after so long.
    pub(super) fading: f64,
    pub(super) timed_calls: f64,
    pub(super) untimed_calls: f64,
}

/// What the budget allows from now on.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    /// How many calls may be timed in a nanosecond.
    pub(super) rate: f64,
    /// How many more the credit pays for.
    pub(super) credit_calls: f64,
}

pub(super) struct Account {
    transport: &'static Transport,
    clocks: Clocks,
    /// Fading sums of the calls that were timed, and of the writer's time for them.
    writer_ns: f64,
    timed_calls: f64,
    /// The highest recent income in a nanosecond. It fades as fast as the sites' rates do.
    income: f64,
    credit_ns: f64,
    /// How much of the first allowance has been used. It is kept in calls, because what a call costs is
    /// not known until there have been many.
    borrowed_calls: f64,
    /// What has been spent since [`Self::take_note`].
    unnoted: Overhead,
    /// Whether scopes have ever cost too much. Until then the log has no use for the account.
    is_notable: bool,
}

impl Account {
    pub(super) fn new(transport: &'static Transport) -> Self {
        Self {
            transport,
            clocks: Clocks::now(transport),
            writer_ns: 0.0,
            timed_calls: 0.0,
            income: 0.0,
            credit_ns: 0.0,
            borrowed_calls: 0.0,
            unnoted: Overhead::default(),
            is_notable: false,
        }
    }

    /// Enters a `period`, of which the profiler was to take the share `budget`.
    pub(super) fn settle(&mut self, period: Period, budget: f64, costs: Costs) -> Allowed {
        let before = std::mem::replace(&mut self.clocks, Clocks::now(self.transport));
        let since =
            |clock: fn(&Clocks) -> u64| clock(&self.clocks).saturating_sub(clock(&before)) as f64;
        // The last turn may be taken by another thread, whose clock is another one.
        let writer_ns = since(|it| it.writer_ns).min(period.ns);
        let kept = 0.5f64.powf(period.ns / HALF_LIFE_NS);
        self.writer_ns = self.writer_ns * kept + (writer_ns - WAKING_SHARE * period.ns).max(0.0);
        self.timed_calls = self.timed_calls * kept + period.timed_calls;
        let thread_ns_per_call = 2.0 * costs.event_ns + COUNTS_PER_TIMED_CALL * costs.count_ns;
        let writer_ns_per_call =
            (self.writer_ns / self.timed_calls.max(1.0)).min(MAX_WRITER_NS_PER_CALL);
        let call_ns = (thread_ns_per_call + writer_ns_per_call).max(1.0);

        let (counting_ns, timing_ns) =
            (period.untimed_calls * costs.count_ns, period.timed_calls * call_ns);
        let threads_ns =
            period.timed_calls * thread_ns_per_call + counting_ns + since(|it| it.reading_ns);
        let own_ns = threads_ns + writer_ns;
        let program_ns = (since(|it| it.process_ns) - own_ns).max(0.0);
        let allowed_ns = budget * program_ns;
        let spent = [program_ns, allowed_ns, own_ns, counting_ns];
        self.unnoted += Overhead::from_numbers(spent.map(|ns| ns as u64));

        let least_ns = (LEAST_SHARE * allowed_ns).max(LEAST_OF_A_CPU.min(budget) * period.ns);
        let income_ns = (allowed_ns - (own_ns - timing_ns).max(0.0)).max(least_ns);
        self.income = (self.income * period.fading).max(income_ns / period.ns);
        let most_ns = budget * MAX_CREDIT_SPAN_NS * (program_ns / period.ns).max(1.0);
        let balance_ns = self.credit_ns + income_ns - timing_ns;
        self.credit_ns = balance_ns.clamp(0.0, most_ns.max(self.credit_ns));
        self.borrowed_calls += (-balance_ns / call_ns).max(0.0);
        let first_calls = (Counts::FIRST_ALLOWANCE as f64 - self.borrowed_calls).max(0.0);
        let credit_calls = self.credit_ns / call_ns + first_calls;
        self.is_notable |= credit_calls == 0.0 || period.untimed_calls > 0.0;
        Allowed { rate: PLANNED_SHARE * self.income / call_ns, credit_calls }
    }

    /// What the log has yet to be told.
    pub(super) fn take_note(&mut self) -> Option<Overhead> {
        (self.is_notable && self.unnoted.own_ns > 0).then(|| std::mem::take(&mut self.unnoted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_allowance_is_the_same_number_of_calls_however_dear_they_seemed_at_first() {
        let mut account = Account::new(Box::leak(Box::new(Transport::new(1 << 20, None))));
        let mut credit_after = |timed_calls, event_ns| {
            let period = Period { ns: 1e6, fading: 1.0, timed_calls, untimed_calls: 0.0 };
            let costs = Costs { event_ns, count_ns: 1.0 };
            account.settle(period, 1e-12, costs).credit_calls.round()
        };
        let first = Counts::FIRST_ALLOWANCE as f64;
        assert_eq!(credit_after(0.0, 10_000.0), first);
        assert_eq!(credit_after(1000.0, 10.0), first - 1000.0);
        assert_eq!(credit_after(first, 10.0), 0.0);
    }
}
