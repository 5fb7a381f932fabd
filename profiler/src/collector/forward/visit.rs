//! Keeps threads out of the collector once it has begun to exit.
//!
//! A collector frees its handles in an exit handler, while the host's other threads still run. Our
//! handler runs before it, turns new calls away, and waits for those under way.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use crate::sys;
use crate::transport::registry::mix;

const NAP: Duration = Duration::from_millis(1);
const MAX_NAPS: u32 = 2000;
const STRIPE_BITS: u32 = 6;

/// Each on its own cache line, so that threads do not slow each other down.
#[repr(align(128))]
struct Visitors(AtomicU32);

static VISITORS: [Visitors; 1 << STRIPE_BITS] = [const { Visitors(AtomicU32::new(0)) }; _];
static EXITING: AtomicBool = AtomicBool::new(false);
/// The process whose threads [`VISITORS`] counts. A forked child inherits counts but no threads.
static COUNTED_PROCESS: AtomicU32 = AtomicU32::new(0);

/// While this lives, the collector and its handles do.
pub(super) struct Visit(&'static AtomicU32);

impl Visit {
    /// `None` once the process is exiting.
    #[inline]
    pub(super) fn begin() -> Option<Self> {
        // Threads' stacks lie far apart.
        let on_the_stack = 0u8;
        let region = (&raw const on_the_stack).addr() >> 16;
        let visitors = &VISITORS[(mix(0, region as u64) >> (64 - STRIPE_BITS)) as usize].0;
        // SeqCst here and in `stop`: either we see its flag, or it sees our count.
        visitors.fetch_add(1, SeqCst);
        let visit = Self(visitors);
        (!EXITING.load(SeqCst)).then_some(visit)
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

/// Starts counting this process's threads. True the first time in a process, when none of them
/// can be on a visit yet.
pub(super) fn count_this_process() -> bool {
    let is_new = COUNTED_PROCESS.swap(std::process::id(), Relaxed) != std::process::id();
    if is_new {
        VISITORS.iter().for_each(|visitors| visitors.0.store(0, Relaxed));
    }
    is_new
}

/// To be called after the collector has loaded, because exit handlers run last to first.
pub(super) fn stop_at_exit() {
    extern "C" fn stop() {
        EXITING.store(true, SeqCst);
        let is_visited = || VISITORS.iter().any(|visitors| visitors.0.load(SeqCst) > 0);
        if COUNTED_PROCESS.load(Relaxed) == std::process::id() {
            (0..MAX_NAPS).take_while(|_| is_visited()).for_each(|_| std::thread::sleep(NAP));
        }
    }
    sys::at_exit(stop);
}
