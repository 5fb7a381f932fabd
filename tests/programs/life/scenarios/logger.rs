//! A `log` logger, chosen by `LOGGER`. The writer calls it, so it can also stall or kill the writer.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use profiler::perf_block;

use super::{frames, load, print_flush, ticks};

static STALLED: AtomicBool = AtomicBool::new(false);
static RELEASED: AtomicBool = AtomicBool::new(false);

struct Logger {
    manner: String,
    lock: Mutex<()>,
}

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        match self.manner.as_str() {
            "stall" => {
                STALLED.store(true, Release);
                while !RELEASED.load(Acquire) {
                    thread::sleep(Duration::from_millis(5));
                }
            }
            "kill" => end_this_thread(),
            "panic" => std::panic::resume_unwind(Box::new(())),
            _ => {
                let _held = self.lock.lock();
                perf_block!("log");
                println!("{} {}: {}", record.level(), record.target(), record.args());
            }
        }
    }

    fn flush(&self) {}
}

/// Ends the calling thread without unwinding.
fn end_this_thread() {
    #[cfg(unix)]
    unsafe {
        libc::syscall(libc::SYS_exit, 0);
    }
    #[cfg(windows)]
    unsafe {
        unsafe extern "system" {
            fn ExitThread(code: u32);
        }
        ExitThread(0);
    }
}

pub(super) fn wait_until_stalled() {
    while !STALLED.load(Acquire) {
        thread::sleep(Duration::from_millis(5));
    }
}

/// Lets a stalled writer go on.
pub(super) fn release() {
    RELEASED.store(true, Release);
}

pub(super) fn install_if_asked() {
    static LOGGER: OnceLock<Logger> = OnceLock::new();
    if let Ok(manner) = std::env::var("LOGGER") {
        log::set_logger(LOGGER.get_or_init(|| Logger { manner, lock: Mutex::new(()) })).unwrap();
        log::set_max_level(log::LevelFilter::Info);
    }
}

/// The program's first scope is inside the logger, while the logger's lock is held.
pub(super) fn log_from_scopes() {
    log::info!(target: "host", "first");
    perf_block!("outer");
    log::info!(target: "host", "second");
}

/// Releases the writer only after recording, so this ends only if recording never waits for the
/// writer.
pub(super) fn record_while_stalled(count: u64) {
    load::measured(|| {
        perf_block!("root");
        ticks(count);
        release();
    });
}

pub(super) fn record_without_writer(count: u64) {
    frames(count);
    print_flush();
}
