//! The guards and handles that user code holds, with the feature off or on.
#![allow(missing_docs, reason = "public only for the macros")]

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use crate::backend::{self, Block, Ticket};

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

// Present with the feature off too, so that the borrow checker sees the same program.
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
pub fn guard(ticket: Option<Ticket>) -> Guard {
    Guard { scope: backend::Scope::begin(ticket), _one_thread: PhantomData }
}

/// A `sync` closure, if it is to run.
pub struct Hook<F>(Cell<Option<F>>);

impl<F: FnOnce() -> R, R> Hook<F> {
    #[inline(always)]
    pub fn new(closure: Option<F>) -> Self {
        Self(Cell::new(closure))
    }
}

/// A [`Hook`] without its type.
pub trait RunOnce {
    fn run_once(&self);
}

impl<F: FnOnce() -> R, R> RunOnce for Hook<F> {
    #[inline(always)]
    fn run_once(&self) {
        // A second panic, from the closure, would abort the host.
        if let Some(closure) = self.0.take()
            && !std::thread::panicking()
        {
            closure();
        }
    }
}

/// A [`Guard`] with a `sync` closure.
#[must_use = "the scope ends when the guard is dropped"]
pub struct SyncGuard<H: RunOnce> {
    hook: H,
    guard: Guard,
}

impl<H: RunOnce> SyncGuard<H> {
    #[inline(always)]
    pub fn begin(ticket: Option<Ticket>, hook: H) -> Self {
        Self { hook, guard: guard(ticket) }
    }
}

impl<H: RunOnce> Drop for SyncGuard<H> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.guard.scope.is_open() {
            self.hook.run_once();
        }
    }
}

/// A [`Block`] with a `sync` closure, which `perf_block_end!` can reach too.
pub struct SyncBlock<'a, H: RunOnce> {
    hook: &'a H,
    _loan: backend::HookLoan<'a>,
    block: Block,
}

impl<'a, H: RunOnce> SyncBlock<'a, H> {
    #[inline(always)]
    pub fn begin(ticket: Option<Ticket>, hook: &'a H) -> Self {
        let block = Block::begin(ticket);
        Self { hook, _loan: block.lend(hook), block }
    }
}

impl<H: RunOnce> Drop for SyncBlock<'_, H> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.block.is_open() {
            self.hook.run_once();
        }
    }
}
