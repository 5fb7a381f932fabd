//! Tango on the function that gets more work, by CPU time.

use tango_bench::metrics::CpuTime;
use tango_bench::{benchmark_fn, tango_benchmarks};

tango_benchmarks!([benchmark_fn("changed", |bencher| {
    bencher.metric::<CpuTime>().iter(gate::workload().changed)
})]);
