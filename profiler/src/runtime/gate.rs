//! The gate: the one lock of the cold paths. A fork waits for it, so a child never inherits work half done.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::sys::{self, OtherThreads};

/// Naps double, so that a crowd of waiters leaves the processor to the holder.
const FIRST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// About 10 s: enough for VTune's collector to load while another thread holds the lock.
const MAX_NAPS: usize = 500;

/// The gate, held until this is dropped.
pub(crate) type Held = MutexGuard<'static, ()>;

/// Only ever tried, never parked on: parking uses a global table that a fork could leave locked.
static GATE: Mutex<()> = Mutex::new(());
/// The process in which the lock's holder, if there is one, is alive.
static HOME_PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) };
}

/// Takes the gate. `None` if its holder cannot release it, or has not within [`MAX_NAPS`].
pub(crate) fn enter() -> Option<Held> {
    let process = std::process::id();
    let _ = HOME_PROCESS.compare_exchange(0, process, Relaxed, Relaxed);
    let naps = std::iter::successors(Some(FIRST_NAP), |nap| Some(LONGEST_NAP.min(*nap * 2)));
    for nap in naps.take(MAX_NAPS) {
        if let Some(held) = GATE.try_lock() {
            return Some(held);
        }
        let holder_is_gone = HOME_PROCESS.load(Relaxed) != process
            || sys::other_threads_at_exit() == OtherThreads::WereKilled;
        if holder_is_gone || is_forking() {
            break;
        }
        std::thread::sleep(nap);
    }
    None
}

/// Whether this thread holds the gate for a fork.
pub(crate) fn is_forking() -> bool {
    let held = HELD_OVER_FORK.take();
    let forking = held.is_some();
    HELD_OVER_FORK.set(held);
    forking
}

/// Runs `work`, which takes a lock of the C library or of a collector, while no thread can fork.
pub(crate) fn without_forks<R>(work: impl FnOnce() -> R) -> Option<R> {
    enter().map(|_held| work())
}

pub(crate) fn before_fork() {
    HELD_OVER_FORK.set(enter().map(ManuallyDrop::new));
}

/// Hands back the lock that [`before_fork`] took, in the parent and in the child.
pub(crate) fn after_fork() -> Option<Held> {
    let held = HELD_OVER_FORK.take()?;
    HOME_PROCESS.store(std::process::id(), Relaxed);
    Some(ManuallyDrop::into_inner(held))
}
