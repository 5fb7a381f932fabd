//! The guards and handles that user code holds, with the feature off or on.
#![allow(missing_docs, reason = "public only for the macros")]

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;

use crate::backend::{self, Block, EnabledSite, Position, Site};

/// An open scope, from [`perf_guard!`](crate::perf_guard). Dropping it ends the scope, and any
/// that began inside it and are still open.
///
/// It is not `Send`, because a scope belongs to one thread. Across an `.await`, use
/// [`perf_future!`](crate::perf_future) instead.
///
/// ```
/// struct Transaction {
///     _scope: profiler::Guard,
/// }
/// let transaction = Transaction { _scope: profiler::perf_guard!("transaction") };
/// ```
#[must_use = "the scope ends when the guard is dropped"]
pub struct Guard {
    scope: backend::Scope,
    _one_thread: PhantomData<*const ()>,
}

// This exists with the feature off too, so that the borrow checker accepts the same programs.
impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        self.scope.end();
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

/// Names a scope for `parent =` on another thread; see [`current`](crate::current).
///
/// The default handle names none, and `parent =` then changes nothing.
///
/// ```
/// profiler::perf_block!("part", parent = profiler::ScopeHandle::default());
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ScopeHandle(pub(crate) backend::Parent);

#[inline(always)]
pub fn guard(site: Option<EnabledSite>) -> Guard {
    Guard { scope: backend::Scope::begin(site), _one_thread: PhantomData }
}

/// As [`guard`], for a scope without options to evaluate. It puts less code in the host's function.
#[inline(always)]
pub fn plain_guard(site: &'static Site) -> Guard {
    Guard { scope: backend::Scope::plain(site), _one_thread: PhantomData }
}

/// Wraps a `sync` closure so that it can be called through a shared reference. Only the first call
/// runs it.
#[inline(always)]
pub fn sync_closure<R>(closure: Option<impl FnOnce() -> R>) -> impl Fn() {
    let closure = Cell::new(closure);
    move || {
        // While the thread is unwinding, a second panic from the closure would abort the host.
        if let Some(closure) = closure.take().filter(|_| !backend::panicking()) {
            closure();
        }
    }
}

/// A [`Guard`] with a `sync` closure.
#[must_use = "the scope ends when the guard is dropped"]
pub struct SyncGuard<H: Fn()> {
    sync_closure: H,
    guard: Guard,
}

impl<H: Fn()> SyncGuard<H> {
    #[inline(always)]
    pub fn begin(site: Option<EnabledSite>, sync_closure: H) -> Self {
        Self { sync_closure, guard: guard(site) }
    }
}

impl<H: Fn()> Drop for SyncGuard<H> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.guard.scope.needs_sync() {
            (self.sync_closure)();
        }
    }
}

/// A [`Block`] with a `sync` closure. It only borrows the closure, because `perf_block_end!` needs
/// to reach it too, through a `SyncClosureLoan`.
pub struct SyncBlock<'a, H: Fn()> {
    sync_closure: &'a H,
    block: Block,
}

impl<'a, H: Fn()> SyncBlock<'a, H> {
    #[inline(always)]
    pub fn begin(
        site: Option<EnabledSite>,
        position: &'static Position,
        sync_closure: &'a H,
    ) -> Self {
        Self { sync_closure, block: Block::begin(site, position) }
    }

    /// The token by which `perf_block_end!` will find the lent closure. It is `None` unless
    /// `position` is in a plain function, because only there is lending safe.
    #[inline(always)]
    pub fn lending_token(&self, position: &Position) -> Option<u64> {
        self.block.lending_token(position)
    }
}

impl<H: Fn()> Drop for SyncBlock<'_, H> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.block.needs_sync() {
            (self.sync_closure)();
        }
    }
}

/// Tells a `perf_block_end!` at compile time whether the braces around it hold a `perf_block!`.
///
/// Each block imports [`BlockInBraces`]. A method that takes `self` is preferred to one that takes
/// `&self`, so the trait's method is called wherever the trait is in scope.
pub struct Braces;

impl Braces {
    #[inline(always)]
    pub fn __profiler_hold_a_block(&self) -> bool {
        false
    }
}

pub trait BlockInBraces: Sized {
    #[inline(always)]
    fn __profiler_hold_a_block(self) -> bool {
        true
    }
}

impl BlockInBraces for Braces {}
