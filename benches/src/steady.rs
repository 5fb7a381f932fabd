//! Scopes of a known length, flat out, in a process of their own. Rounds would not do for a budget,
//! which adapts to the pauses between them.

use std::hint::black_box;

use crate::clocks::{process_cpu, wait_until_quiet};
use crate::{Subject, report};

/// Steps that take about a microsecond on the machine of `docs/internals/measurements.md`.
const STEPS_IN_A_MICROSECOND: u64 = 570;
/// About how long each run computes, over all its threads.
const MICROSECONDS: u64 = 2_000_000;

/// Each step needs the one before, so this takes the same time whatever else the core is doing.
#[inline(never)]
fn compute(microseconds: u64) {
    let step = |x: u64, _| (x ^ x >> 29).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    black_box((0..microseconds * STEPS_IN_A_MICROSECOND).fold(black_box(1), step));
}

/// Runs `task`, which is `steady-THREADS-MICROSECONDS-PERIOD`, and returns `None` for any other. One
/// call in each period takes as long as all its others together.
pub(crate) fn measure(subject: &impl Subject, task: &str) -> Option<()> {
    let numbers = task.strip_prefix("steady-")?.split('-').map(|number| number.parse().ok());
    let [threads, each, period] = numbers.collect::<Option<Vec<u64>>>()?[..] else { return None };
    let calls = MICROSECONDS / threads / each / if period > 1 { 2 } else { 1 };
    let length_of = |call: u64| {
        if period > 1 && call.is_multiple_of(period) { each * (period - 1) } else { each }
    };
    let work = || (0..calls).for_each(|call| subject.scope(|| compute(length_of(call))));
    let before = process_cpu();
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    subject.settle();
    wait_until_quiet();
    report("process_ns", (process_cpu() - before).as_nanos() as f64);
    report("scopes", (calls * threads) as f64);
    Some(())
}
