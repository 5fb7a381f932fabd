//! Keeps threads from calling the collector once the process has begun to exit.
//!
//! A collector frees its handles in an exit handler, while the host's other threads still run. Our
//! handler runs before that one. It refuses new calls, and waits for those that are under way.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use crate::sys;
use crate::transport::registry::mix;

/// Exit waits for calls under way in sleeps of this length, up to [`MAX_NAPS`] times.
const NAP: Duration = Duration::from_millis(1);
const MAX_NAPS: u32 = 2000;
const STRIPE_BITS: u32 = 6;
const STRIPES: usize = 1 << STRIPE_BITS;

/// A counter on a cache line of its own, so that threads do not slow each other down.
#[repr(align(128))]
struct Count(AtomicU32);

/// The sum of these counters is the number of live [`KeepAlive`]s.
static COUNTS: [Count; STRIPES] = [const { Count(AtomicU32::new(0)) }; STRIPES];
static EXITING: AtomicBool = AtomicBool::new(false);
/// The process whose threads [`COUNTS`] counts. A forked child inherits counts but no threads.
static COUNTED_PROCESS: AtomicU32 = AtomicU32::new(0);

/// While this lives, exit waits before it lets the collector free its handles.
pub(super) struct KeepAlive(&'static AtomicU32);

impl KeepAlive {
    /// Returns `None` once the process is exiting.
    #[inline]
    pub(super) fn new() -> Option<Self> {
        // Threads' stacks lie far apart, so the address of a local spreads them over the counts.
        let on_the_stack = 0u8;
        let region = (&raw const on_the_stack).addr() >> 16;
        let count = &COUNTS[(mix(0, region as u64) >> (64 - STRIPE_BITS)) as usize].0;
        // SeqCst here and in `stop` ensures that either this thread sees `EXITING`, or `stop` sees
        // this count.
        count.fetch_add(1, SeqCst);
        let alive = Self(count);
        (!EXITING.load(SeqCst)).then_some(alive)
    }
}

impl Drop for KeepAlive {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

/// Starts counting this process's threads. Returns true at the first call in a process. No thread
/// can hold a [`KeepAlive`] yet then, so the counts are reset.
pub(super) fn count_this_process() -> bool {
    let is_new = COUNTED_PROCESS.swap(std::process::id(), Relaxed) != std::process::id();
    if is_new {
        COUNTS.iter().for_each(|count| count.0.store(0, Relaxed));
    }
    is_new
}

/// Registers our exit handler. Call this after the collector has loaded, because the handler that
/// is registered last runs first.
pub(super) fn stop_at_exit() {
    extern "C" fn stop() {
        let is_counted = COUNTED_PROCESS.load(Relaxed) == std::process::id();
        if is_counted {
            super::shared_ids::destroy_ended();
        }
        EXITING.store(true, SeqCst);
        let is_in_use = || COUNTS.iter().any(|count| count.0.load(SeqCst) > 0);
        if is_counted {
            (0..MAX_NAPS).take_while(|_| is_in_use()).for_each(|_| std::thread::sleep(NAP));
        }
    }
    sys::at_exit(stop);
}
