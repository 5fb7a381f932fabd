//! Measures a workload of a published crate. Each other file here is a program that `bench` adds to an
//! instrumented copy of the crate of that name, in `target/real-code`.

#[cfg(feature = "tracy-client")]
#[path = "../peers/src/tracy.rs"]
mod tracy;

use std::time::Instant;

use profiler_benches::clocks::{process_cpu, thread_cpu, wait_until_quiet};
use profiler_benches::{report, report_counts};

/// `prepare` makes the input, which is not measured, and returns the work.
pub fn run<Work: FnOnce()>(prepare: fn() -> Work) {
    #[cfg(feature = "tracy-client")]
    tracy::with_reader(|| measure(prepare()));
    #[cfg(feature = "hotpath")]
    let _guard = {
        let is_off = std::env::var_os("HOTPATH_METRICS_SERVER_OFF").is_some();
        assert!(is_off, "set HOTPATH_METRICS_SERVER_OFF=true, or hotpath starts a server");
        hotpath::HotpathGuardBuilder::new("main").build()
    };
    #[cfg(not(feature = "tracy-client"))]
    measure(prepare());
}

fn measure(work: impl FnOnce()) {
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
