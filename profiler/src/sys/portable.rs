//! Any system with std and C's `atexit`.

use std::alloc::Layout;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use once_cell::race::OnceBox;

pub(super) fn register_exit_hooks() {
    super::at_exit(super::on_process_exit);
}

pub(crate) fn is_unloading() -> bool {
    false
}

pub(crate) fn is_last_thread() -> bool {
    false
}

struct ThreadExit;

impl Drop for ThreadExit {
    fn drop(&mut self) {
        super::with_hooks(|hooks| (hooks.thread_exit)());
    }
}

thread_local! {
    static THREAD_EXIT: ThreadExit = const { ThreadExit };
    static THREAD_ID: u64 = {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Relaxed)
    };
}

/// Asks for the thread-exit hook on this thread. False if it has come already.
pub(crate) fn watch_thread_exit() -> bool {
    THREAD_EXIT.try_with(|_| ()).is_ok()
}

/// std does not show its clock's zero, so times count from a second before the first reading.
pub(crate) fn monotonic_ns() -> u64 {
    static START: OnceBox<Instant> = OnceBox::new();
    START.get_or_init(|| Box::new(Instant::now())).elapsed().as_nanos() as u64 + 1_000_000_000
}

pub(crate) fn counter_is_trusted() -> bool {
    false
}

pub(crate) const UTC_OFFSET_IS_REPEATABLE: bool = false;

/// std knows no time zones, so prefixes are in UTC.
pub(crate) fn utc_offset_seconds() -> i64 {
    0
}

pub(crate) fn host_name() -> String {
    let name = std::env::var("HOSTNAME").or_else(|_| std::env::var("COMPUTERNAME"));
    name.unwrap_or_else(|_| "unknown".to_owned())
}

pub(crate) fn thread_id() -> u64 {
    THREAD_ID.try_with(|id| *id).unwrap_or(0)
}

pub(crate) fn thread_name() -> String {
    // `thread::current` panics once the thread's destructors have run.
    let name = || std::panic::catch_unwind(|| std::thread::current().name().map(str::to_owned));
    watch_thread_exit().then(name).and_then(Result::ok).flatten().unwrap_or_default()
}

/// Zeroed words from the system's allocator, which leaves large blocks untouched until used.
pub(crate) fn reserve_words(count: usize) -> io::Result<&'static [AtomicU64]> {
    let layout = Layout::array::<AtomicU64>(count.max(1)).map_err(io::Error::other)?;
    // SAFETY: the layout's size is not zero.
    let start = unsafe { std::alloc::GlobalAlloc::alloc_zeroed(&std::alloc::System, layout) };
    if start.is_null() {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    // SAFETY: the block is aligned, zeroed, this long, and never freed.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), count) })
}

pub(crate) fn release_words(_words: &'static [AtomicU64]) {}

/// The writer's thread.
pub(crate) struct Background(std::thread::JoinHandle<()>);

impl Background {
    pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let thread = std::thread::Builder::new().name("profiler-writer".to_owned());
        super::family::with_signals_blocked(|| thread.stack_size(1 << 20).spawn(work)).map(Self)
    }

    /// Called once the thread's work is done.
    pub(crate) fn finish(self) {
        // On Windows a library's exit handlers hold the lock that a thread needs in order to end.
        if !cfg!(windows) {
            let _ = self.0.join();
        }
    }
}
