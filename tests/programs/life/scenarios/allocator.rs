//! A global allocator that records scopes or counts its calls, and the check that a scope leaves
//! `errno` alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, thread};

use profiler::{perf_block, perf_value};

use super::{frames, print_flush};

/// Only the scenario allocates exactly this size, so the test can count those calls.
const MARKED_BYTES: usize = 12_345;

static COUNTING: AtomicBool = AtomicBool::new(false);
static RECORDING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// Counts only when asked to, because on Windows reading a thread-local can clear the last error.
fn count_call() {
    if COUNTING.load(Relaxed) {
        CALLS.set(CALLS.get() + 1);
    }
}

struct Instrumented;

#[global_allocator]
static ALLOCATOR: Instrumented = Instrumented;

unsafe impl GlobalAlloc for Instrumented {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_call();
        if !RECORDING.load(Relaxed) {
            return unsafe { System.alloc(layout) };
        }
        perf_block!("alloc");
        perf_block!(dynamic = if layout.size() == MARKED_BYTES { "marked" } else { "other" });
        perf_value!("bytes", layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count_call();
        let _scope = RECORDING.load(Relaxed).then(|| profiler::perf_guard!("dealloc"));
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_call();
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_call();
        let _scope = RECORDING.load(Relaxed).then(|| profiler::perf_guard!("realloc"));
        unsafe { System.realloc(pointer, layout, size) }
    }
}

/// Called before `main`, so that the profiler starts inside the allocator.
#[cfg(unix)]
pub(super) fn start_recording() {
    RECORDING.store(true, Relaxed);
}

pub(super) fn allocate_on_threads() {
    RECORDING.store(true, Relaxed);
    let allocate =
        || (0..1000).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(MARKED_BYTES))));
    let named = |n| thread::Builder::new().name(format!("a-thread-with-a-long-name-{n}"));
    let threads: Vec<_> = (0..4).map(|n| named(n).spawn(allocate).unwrap()).collect();
    allocate();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    print_flush();
    println!("{}", profiler::snapshot().get("marked").unwrap().count());
}

pub(super) fn count_in_steady_state(is_stalled: bool) {
    perf_block!("root");
    frames(1);
    // Without the writer, this thread has to add memory to the pool itself.
    if is_stalled {
        super::logger::wait_until_stalled();
    }
    COUNTING.store(true, Relaxed);
    let before = CALLS.get();
    frames(500_000);
    println!("{} calls of the allocator", CALLS.get() - before);
    super::logger::release();
}

/// Checks that scopes keep `errno`, although the first makes many system calls, and some of them
/// fail.
pub(super) fn keep_errno() {
    let is_kept = || io::Error::last_os_error().raw_os_error() == Some(libc::EDOM);
    #[cfg(unix)]
    unsafe {
        *libc::__errno_location() = libc::EDOM;
    }
    #[cfg(windows)]
    unsafe {
        unsafe extern "system" {
            fn SetLastError(code: i32);
        }
        SetLastError(libc::EDOM);
    }
    for _ in 0..100_000 {
        frames(1);
        assert!(is_kept());
    }
    let _ = (profiler::flush(), profiler::snapshot());
    assert!(is_kept());
}
