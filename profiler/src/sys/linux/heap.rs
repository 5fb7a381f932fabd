//! Keeps glibc's heap for one of our threads from taking what a host with a limit needs.
//!
//! At a thread's first allocation, glibc maps 64 MiB for a heap of that thread's own. That costs
//! no memory, but counts against a limit on address space or on locked memory. glibc has no way to
//! ask for less, and its only option, `M_ARENA_MAX`, makes all the host's threads share a lock.

use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::memory;
use crate::sys::MEMORY_SHARE;

/// The size of a heap, which is also its alignment.
const HEAP_BYTES: usize = if cfg!(target_pointer_width = "64") { 64 << 20 } else { 1 << 20 };
/// To align a heap, glibc maps twice its size for a moment. The rest is for threads' stacks.
const BYTES_TO_MAKE_A_HEAP: usize = 2 * HEAP_BYTES + HEAP_BYTES / 32;
/// glibc takes a block of this size from the heap, and maps one of 128 KiB by itself.
const PIECE_BYTES: usize = 120 << 10;
/// A multiple of every system's page size.
const PAGE_BYTES: usize = 64 << 10;

/// Call this on a new thread before its first allocation.
pub(super) fn fit_to_limits() {
    // The first of our threads leaves its heap to the writer.
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let is_first = !HAS_RUN.swap(true, Relaxed);
    match memory::address_space_left().filter(|_| cfg!(target_env = "gnu")) {
        // glibc cannot make a heap for any thread now, so the option takes none from the host.
        // Without it, each of our allocations would take a page, and 64 MiB for a moment.
        Some(..BYTES_TO_MAKE_A_HEAP) if is_first => {
            #[cfg(target_env = "gnu")]
            // SAFETY: the call only sets an option.
            let _ = unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
        }
        Some(..BYTES_TO_MAKE_A_HEAP) => {}
        Some(left) if left / MEMORY_SHARE < HEAP_BYTES => shrink_to(left / MEMORY_SHARE / 2),
        _ => {}
    }
}

/// Gives all but `kept_bytes` of this thread's heap back to the system, if the heap is still empty.
///
/// Unmapping its unused end would be wrong, because glibc would later grow into whatever the host
/// has mapped there. So the space is allocated as one block, which is unmapped and never freed.
fn shrink_to(kept_bytes: usize) {
    let mut pieces = [null_mut(); HEAP_BYTES / PIECE_BYTES];
    let count = ((HEAP_BYTES - kept_bytes) / PIECE_BYTES).max(3);
    let bytes = (count - 1) * PIECE_BYTES;
    // SAFETY: each piece is freed once. Only pages inside `block` are unmapped, and nothing touches
    // a block that is in use but its owner.
    unsafe {
        pieces[0] = libc::malloc(PIECE_BYTES);
        // The host may have replaced `malloc`. Only glibc's gives an odd number of words.
        let is_glibcs = libc::malloc_usable_size(pieces[0]) / size_of::<usize>() % 2 == 1;
        if !is_glibcs || pieces[0].addr() % HEAP_BYTES > PIECE_BYTES {
            return libc::free(pieces[0]);
        }
        let hole = pieces[0].map_addr(|start| start.next_multiple_of(PAGE_BYTES));
        let hole_bytes = (bytes / PAGE_BYTES - 1) * PAGE_BYTES;
        // Under `mlockall`, all of it would otherwise be paged in.
        libc::munlock(hole, hole_bytes);
        // Pieces make the heap grow. Once freed they merge, and the last keeps it from shrinking.
        pieces[1..count].fill_with(|| libc::malloc(PIECE_BYTES));
        pieces[..count - 1].iter().for_each(|&piece| libc::free(piece));
        let block = libc::malloc(bytes);
        if block == pieces[0] {
            libc::munmap(hole, hole_bytes);
        } else {
            libc::free(block);
        }
        libc::free(pieces[count - 1]);
    }
}
