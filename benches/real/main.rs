//! Measures a workload of a published crate. `bench` makes this the main program of an instrumented
//! copy of that crate, in `target/real-code`, with the file of the crate's name as `workload`.

#[cfg(feature = "tracy-client")]
mod tracy;
mod workload;

use std::time::Instant;

use profiler_benches::clocks::{process_cpu, thread_cpu, wait_until_quiet};
use profiler_benches::{report, report_counts};

fn main() {
    #[cfg(feature = "tracy-client")]
    tracy::with_reader(measure);
    #[cfg(feature = "hotpath")]
    let _guard = {
        let is_off = std::env::var_os("HOTPATH_METRICS_SERVER_OFF").is_some();
        assert!(is_off, "set HOTPATH_METRICS_SERVER_OFF=true, or hotpath starts a server");
        hotpath::HotpathGuardBuilder::new("main").build()
    };
    #[cfg(not(feature = "tracy-client"))]
    measure();
}

fn measure() {
    let work = workload::prepare();
    let (started, thread_before, process_before) = (Instant::now(), thread_cpu(), process_cpu());
    work();
    let (wall, thread) = (started.elapsed(), thread_cpu() - thread_before);
    profiler::flush().expect("the log cannot be written");
    // hotpath has no flush, and drains on a timer.
    #[cfg(feature = "hotpath")]
    std::thread::sleep(std::time::Duration::from_millis(100));
    let before_waiting = thread_cpu();
    wait_until_quiet();
    let waiting = thread_cpu() - before_waiting;

    report("process_ns", (process_cpu() - process_before - waiting).as_nanos() as f64);
    report("thread_ns", thread.as_nanos() as f64);
    report("wall_ns", wall.as_nanos() as f64);
    report_counts();
}
