//! Where a `perf_block!` or a `perf_block_end!` stands in the source.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::function_name;
use super::thread::THREAD;
use crate::sys;

/// The static behind a `perf_block!` or a `perf_block_end!`. Unlike a [`Site`](super::Site), it
/// needs no registration, so it also serves blocks that are not recorded.
pub struct Position {
    line: u32,
    column: u32,
    /// Returns a path that starts with that of the enclosing function; see [`function_name`].
    marker: fn() -> &'static str,
    /// Caches [`function_name::identity`]; 0 until it is first needed.
    function: AtomicU64,
    /// True for a block with a `sync` closure, until [`Self::warn_if_sync_is_missed`] has warned.
    may_warn: AtomicBool,
}

impl Position {
    pub const fn new(line: u32, column: u32, marker: fn() -> &'static str, has_sync: bool) -> Self {
        let (function, may_warn) = (AtomicU64::new(0), AtomicBool::new(has_sync));
        Self { line, column, marker, function, may_warn }
    }

    /// A position in C or C++, where the function is known by its signature.
    pub(super) fn foreign(line: u32, signature: &str) -> Self {
        let function = AtomicU64::new(function_name::identity(signature));
        Self { function, ..Self::new(line, 0, || "", false) }
    }

    pub(super) fn marker_path(&self) -> &'static str {
        (self.marker)()
    }

    #[inline]
    fn function(&self) -> u64 {
        #[cold]
        fn compute(position: &Position) -> u64 {
            let function = function_name::identity(position.marker_path());
            position.function.store(function, Relaxed);
            function
        }
        match self.function.load(Relaxed) {
            0 => compute(self),
            function => function,
        }
    }

    /// Whether one call could reach this block and then `end`. Only lines are compared, because a
    /// user's macro may put its own `perf_block_end!` after code that it was given.
    #[inline]
    pub(super) fn leads_to(&self, end: &Self) -> bool {
        self.line <= end.line && self.function() == end.function()
    }

    /// Whether `later` began in a second call of the same function, given that this block was
    /// still open then. Within one call, blocks that nest are in the order of the source.
    #[inline]
    pub(super) fn is_reentered_at(&self, later: &Self) -> bool {
        // All blocks that one macro call expands to have its position, so equal ones may nest.
        let goes_back = (later.line, later.column) < (self.line, self.column);
        (goes_back || std::ptr::eq(self, later)) && self.function() == later.function()
    }

    /// Warns once, if this is a block with a `sync` closure, that it was ended without it.
    #[cold]
    pub(super) fn warn_if_sync_is_missed(&self) {
        if self.may_warn.load(Relaxed) && self.may_warn.swap(false, Relaxed) {
            sys::local(&THREAD).in_session(|session| {
                session.warn(format!(
                    "the block at line {} in {} was ended without its `sync` closure, so its time \
                     may be too short; in closures and async code, use `perf_guard!` and `drop` \
                     in place of `perf_block_end!`",
                    self.line,
                    function_name::readable(self.marker_path()),
                ));
            });
        }
    }
}
