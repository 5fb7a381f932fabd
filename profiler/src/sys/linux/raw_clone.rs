//! Keeps the child of a raw `clone` out of its parent's flight recorder.
//!
//! Such a child runs no fork hooks, and goes on with its parent's cursor into memory that both
//! share. The kernel can leave shared memory out of a child, but the next store would then crash.
//! It can also clear a private page in the child, and one word of such a page tells the two apart.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::detach_shared;

/// This fills a page, so that the kernel clears nothing else.
#[cfg_attr(any(target_arch = "x86", target_arch = "x86_64"), repr(align(4096)))]
#[cfg_attr(not(any(target_arch = "x86", target_arch = "x86_64")), repr(align(65536)))]
struct Page(AtomicUsize);

/// All ones once this process has called [`leave_parents_recorder`].
static MASK: Page = Page(AtomicUsize::new(0));
/// The latest recorder of this process or of its parents. Null if there has been none.
static RECORDER: AtomicPtr<&[AtomicU64]> = AtomicPtr::new(std::ptr::null_mut());

/// Has children of this process give up `recorder` before they record.
pub(super) fn protect(recorder: &'static [AtomicU64]) {
    leave_parents_recorder();
    RECORDER.store(Box::leak(Box::new(recorder)), Release);
    // SAFETY: the page holds nothing but the mask, for which zero is valid.
    unsafe { libc::madvise((&raw const MASK).cast_mut().cast(), 1, libc::MADV_WIPEONFORK) };
}

/// Returns `room`, or 0 until this process has called [`leave_parents_recorder`].
#[inline(always)]
pub(crate) fn zero_if_cloned(room: usize) -> usize {
    room & MASK.0.load(Relaxed)
}

/// Replaces an inherited recorder with private memory. The slow path calls this first.
#[inline]
pub(crate) fn leave_parents_recorder() {
    #[cold]
    fn leave() {
        // SAFETY: the pointer is null, or to a box that is never freed.
        let recorder = unsafe { RECORDER.load(Acquire).as_ref() };
        // Another thread may just have made a recorder for this process, but set the mask before.
        if let Some(words) = recorder.filter(|_| MASK.0.load(Acquire) == 0) {
            detach_shared(words);
        }
        MASK.0.store(usize::MAX, Release);
    }
    if MASK.0.load(Acquire) == 0 {
        leave();
    }
}
