//! Hosts on Windows that count how many threads end.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::{frames, plugins};

static ENDED: AtomicU64 = AtomicU64::new(0);

/// A TLS callback, which Windows calls on every thread that ends by itself.
#[used]
#[unsafe(link_section = ".CRT$XLT")]
static COUNT_ENDS: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn callback(_module: *mut c_void, reason: u32, _: *mut c_void) {
        const THREAD_DETACH: u32 = 3;
        if reason == THREAD_DETACH {
            ENDED.fetch_add(1, Relaxed);
        }
    }
    callback
};

/// Prints the count a while after the profiler has shut down.
pub(super) fn count_at_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn print_count() {
        thread::sleep(Duration::from_millis(200));
        println!("{}", ENDED.load(Relaxed));
    }
    // Handlers run in reverse order, so this one runs after the one that the first scope adds.
    assert_eq!(atexit(print_count), 0);
    frames(1);
    profiler::flush().unwrap();
}

/// Unloads the plugin, and prints the count as soon as a thread has ended.
pub(super) fn count_after_unloading(path: &str) {
    plugins::use_briefly(path, "unload", "flush");
    while ENDED.load(Relaxed) == 0 {
        thread::sleep(Duration::from_millis(10));
    }
    println!("{}", ENDED.load(Relaxed));
}
