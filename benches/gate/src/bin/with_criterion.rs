//! Criterion on the function that gets more work. It is given the thread's CPU time, as `--cpu` has.

use profiler_benches::clocks::thread_cpu;

fn main() {
    let changed = gate::workload().changed;
    let mut criterion = criterion::Criterion::default().configure_from_args();
    criterion.bench_function("changed", |bencher| {
        bencher.iter_custom(|calls| {
            let before = thread_cpu();
            (0..calls).for_each(|_| changed());
            thread_cpu() - before
        })
    });
}
