//! Runs a workload. With `changed` it runs only the function that gets more work. With `calibrate` as
//! a further argument, it prints how many steps make this function 5% slower.

use std::sync::atomic::Ordering::Relaxed;

use gate::{Workload, workload};
use profiler_benches::clocks::thread_cpu;
use profiler_benches::median;

fn main() {
    let Workload { changed, other, rounds } = workload();
    let has = |word: &str| std::env::args().any(|argument| argument == word);
    let (other, rounds): (&dyn Fn(), _) =
        if has("changed") { (&|| (), 10 * rounds) } else { (&other, rounds) };
    match has("calibrate") {
        true => println!("{}", calibrate(&changed, other)),
        false => (0..rounds).for_each(|_| _ = (changed(), other())),
    }
}

fn calibrate(changed: &dyn Fn(), other: &dyn Fn()) -> usize {
    let seconds_with = |steps| {
        planted::STEPS.store(steps, Relaxed);
        other();
        let before = thread_cpu();
        changed();
        (thread_cpu() - before).as_secs_f64()
    };
    let gain_with = |steps| median((0..500).map(|_| seconds_with(steps) / seconds_with(0) - 1.0));
    (0..3).fold(10_000, |steps, _| (steps as f64 * 0.05 / gain_with(steps).max(0.005)) as usize)
}
