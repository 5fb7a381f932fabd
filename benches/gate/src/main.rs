//! Runs a workload. With `changed` it runs only the function that gets more work, and with `calibrate` it
//! prints the `STEPS` that make this function 5% slower.

use std::sync::atomic::Ordering::Relaxed;

use gate::{Workload, workload};
use profiler_benches::clocks::thread_cpu;
use profiler_benches::median;

fn main() {
    let Workload { changed, other, rounds } = workload();
    match std::env::args().nth(1).as_deref() {
        Some("calibrate") => println!("{}", calibrate(&changed)),
        Some("changed") => (0..10 * rounds).for_each(|_| changed()),
        _ => (0..rounds).for_each(|_| _ = (changed(), other())),
    }
}

fn calibrate(changed: &dyn Fn()) -> usize {
    let seconds_with = |steps| {
        planted::STEPS.store(steps, Relaxed);
        let before = thread_cpu();
        changed();
        (thread_cpu() - before).as_secs_f64()
    };
    let gain_with = |steps| median((0..500).map(|_| seconds_with(steps) / seconds_with(0) - 1.0));
    (0..3).fold(10_000, |steps, _| (steps as f64 * 0.05 / gain_with(steps).max(0.005)) as usize)
}
