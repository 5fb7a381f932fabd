//! Access to thread-locals for the code that a scope runs.

use std::thread::LocalKey;

/// Returns a reference to the calling thread's value of `key`.
///
/// This replaces `LocalKey::with`, which is inlined only if its closure is small. The fast path is
/// too large for that.
#[inline(always)]
pub(crate) fn local<T>(key: &'static LocalKey<T>) -> Local<T> {
    const { assert!(!std::mem::needs_drop::<T>()) };
    without_side_effects(|| Local(key.with(std::ptr::from_ref)))
}

/// Runs `work` on the calling thread's value of `key`, unless std emulates thread-locals on this
/// target and is destroying that one.
#[inline(always)]
pub(crate) fn if_alive<T>(key: &'static LocalKey<T>, work: impl FnOnce(&T)) {
    let _ = without_side_effects(|| key.try_with(work));
}

/// With the GNU toolchain, std asks Windows for a thread-local's address, which clears the host's
/// last error.
#[inline(always)]
fn without_side_effects<R>(access: impl FnOnce() -> R) -> R {
    if cfg!(all(windows, target_env = "gnu")) { super::keeping_errno(access) } else { access() }
}

/// A reference to a thread-local. It is neither `Send` nor `Sync`, so it cannot outlive its thread.
pub(crate) struct Local<T>(*const T);

impl<T> Local<T> {
    #[inline(always)]
    pub(crate) fn with<R>(self, work: impl FnOnce(&T) -> R) -> R {
        work(&self)
    }
}

impl<T> std::ops::Deref for Local<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a thread-local without a destructor is valid for its thread's whole life, and
        // `self` cannot leave that thread.
        unsafe { &*self.0 }
    }
}
