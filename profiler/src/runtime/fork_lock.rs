//! The fork lock, which guards all rare work: starting the profiler, and calls that take a lock of
//! the C library or of a collector.
//!
//! A fork takes this lock first, so a child never inherits work that is half done.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::sys::{self, OtherThreads};

/// A waiting thread sleeps between tries. Each sleep is twice as long as the last, so that many
/// waiters leave the processor to the thread that holds the lock.
const FIRST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// About 10 s in all: enough for another thread to load VTune's collector while it holds the lock.
const MAX_NAPS: usize = 500;

/// The fork lock, held until this is dropped.
pub(crate) type Held = MutexGuard<'static, ()>;

/// Only `try_lock` is used, because parking_lot keeps waiting threads in a global table that a fork
/// could leave locked.
static LOCK: Mutex<()> = Mutex::new(());
/// The process whose threads use the lock. In any other process, such as the child of a raw
/// `clone`, a held lock has no thread that could release it.
static OWNING_PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The lock, while this thread is between [`before_fork`] and [`after_fork`].
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<Held>>> = const { Cell::new(None) };
}

/// Takes the lock. Returns `None` if its holder can never release it, or has not done so within
/// [`MAX_NAPS`] sleeps.
pub(crate) fn enter() -> Option<Held> {
    let process = std::process::id();
    let _ = OWNING_PROCESS.compare_exchange(0, process, Relaxed, Relaxed);
    let naps = std::iter::successors(Some(FIRST_NAP), |nap| Some(LONGEST_NAP.min(*nap * 2)));
    for nap in naps.take(MAX_NAPS) {
        if let Some(held) = LOCK.try_lock() {
            return Some(held);
        }
        let holder_is_gone = OWNING_PROCESS.load(Relaxed) != process
            || sys::other_threads_at_exit() == OtherThreads::WereKilled;
        if holder_is_gone || is_forking() {
            break;
        }
        std::thread::sleep(nap);
    }
    None
}

/// Whether this thread holds the lock for a fork.
pub(crate) fn is_forking() -> bool {
    let held = HELD_OVER_FORK.take();
    let forking = held.is_some();
    HELD_OVER_FORK.set(held);
    forking
}

/// Runs `work`, which takes a lock of the C library or of a collector, while no thread can fork.
/// Returns `None` without running it if the fork lock cannot be taken.
pub(crate) fn without_forks<R>(work: impl FnOnce() -> R) -> Option<R> {
    enter().map(|_held| work())
}

pub(crate) fn before_fork() {
    HELD_OVER_FORK.set(enter().map(ManuallyDrop::new));
}

/// Returns the lock that [`before_fork`] took. Both the parent and the child call this.
pub(crate) fn after_fork() -> Option<Held> {
    let held = HELD_OVER_FORK.take()?;
    OWNING_PROCESS.store(std::process::id(), Relaxed);
    Some(ManuallyDrop::into_inner(held))
}
