//! Tells from the value of a `perf_lock!` whether the lock was taken.
#![allow(missing_docs, reason = "public only for the macros")]

use core::ops::Deref;

/// Wraps the value of the expression in a `perf_lock!`, whose type the macro cannot know.
///
/// The types that a `try_lock` returns have a method here that looks at the value. For every other
/// type the compiler finds no such method, and follows `Deref` to that of [`AlwaysTaken`].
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
