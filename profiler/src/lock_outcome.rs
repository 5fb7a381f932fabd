//! Tells from the value of a `perf_lock!` whether the lock was taken.
#![allow(missing_docs, reason = "public only for the macros")]

use core::ops::Deref;

/// Wraps the value of the expression in a `perf_lock!`, whose type the macro cannot know.
///
/// The compiler picks the method `__profiler_is_taken` by that type. It looks here first, and then
/// follows `Deref` to `OtherResult` and to `AlwaysTaken`.
pub struct LockOutcome<'a, T>(OtherResult<'a, T>);

impl<'a, T> LockOutcome<'a, T> {
    #[inline(always)]
    pub fn new(value: &'a T) -> Self {
        Self(OtherResult(value))
    }
}

/// What parking_lot's `try_lock` returns.
impl<Guard> LockOutcome<'_, Option<Guard>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        self.0.0.is_some()
    }
}

/// What the `try_lock` of a raw lock returns.
impl LockOutcome<'_, bool> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        *self.0.0
    }
}

/// A lock of std that is poisoned has been taken all the same.
#[cfg(not(target_os = "none"))]
impl<Guard> LockOutcome<'_, std::sync::LockResult<Guard>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        true
    }
}

#[cfg(not(target_os = "none"))]
impl<Guard> LockOutcome<'_, std::sync::TryLockResult<Guard>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        !matches!(self.0.0, Err(std::sync::TryLockError::WouldBlock))
    }
}

pub struct OtherResult<'a, T>(&'a T);

impl<Guard, Error> OtherResult<'_, Result<Guard, Error>> {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        self.0.is_ok()
    }
}

pub struct AlwaysTaken;

impl AlwaysTaken {
    #[inline(always)]
    pub fn __profiler_is_taken(&self) -> bool {
        true
    }
}

impl<'a, T> Deref for LockOutcome<'a, T> {
    type Target = OtherResult<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Deref for OtherResult<'_, T> {
    type Target = AlwaysTaken;

    #[inline(always)]
    fn deref(&self) -> &AlwaysTaken {
        &AlwaysTaken
    }
}
