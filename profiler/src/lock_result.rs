//! Tells from the value of a `perf_lock!` whether the lock was taken.
#![allow(missing_docs, reason = "public only for the macros")]

use core::ops::Deref;

/// Has a method of its own for the types that a failed `try_lock` returns. For every other type,
/// method look-up goes on through `Deref` to [`AlwaysTaken`].
pub struct LockResult<'a, T>(pub &'a T);

/// What parking_lot's `try_lock` returns.
impl<Guard> LockResult<'_, Option<Guard>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        self.0.is_some()
    }
}

#[cfg(not(target_os = "none"))]
impl<Guard> LockResult<'_, std::sync::TryLockResult<Guard>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        !matches!(self.0, Err(std::sync::TryLockError::WouldBlock))
    }
}

pub struct AlwaysTaken;

impl AlwaysTaken {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        true
    }
}

impl<T> Deref for LockResult<'_, T> {
    type Target = AlwaysTaken;

    #[inline(always)]
    fn deref(&self) -> &AlwaysTaken {
        &AlwaysTaken
    }
}
