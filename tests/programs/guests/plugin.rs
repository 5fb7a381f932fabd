//! A shared library with its own copy of the profiler.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use profiler::perf_block;

#[unsafe(no_mangle)]
extern "C" fn work() {
    perf_block!("plugin work");
}

#[unsafe(no_mangle)]
extern "C" fn flush() {
    profiler::flush().unwrap();
}

#[cfg(unix)]
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_UNLOAD: extern "C" fn() = {
    extern "C" fn run() {
        perf_block!("plugin destructor");
    }
    run
};

static STALLED: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn wait_until_stalled() {
    while !STALLED.load(Relaxed) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A logger that blocks the writer for `STALL_SECONDS`.
struct SlowLogger;

impl log::Log for SlowLogger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, _: &log::Record) {
        STALLED.store(true, Relaxed);
        let seconds = std::env::var("STALL_SECONDS").unwrap().parse().unwrap();
        std::thread::sleep(Duration::from_secs(seconds));
    }

    fn flush(&self) {}
}

#[unsafe(no_mangle)]
extern "C" fn install_slow_logger() {
    log::set_logger(&SlowLogger).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
}
