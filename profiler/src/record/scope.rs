//! What guards hold, and how `perf_block_end!` finds its block.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use super::thread::{NO_SCOPE, Open, THREAD};
use super::{Ticket, function_name};
use crate::guard::RunOnce;
use crate::runtime;
use crate::sys::{self, HookLoan};
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Ending, Parent};

/// Set in the token of a block that is not recorded. The rest is the count of such blocks before it.
const SKIPPED: u64 = 1 << 63;

// Inlined into unoptimised code, the fast path's locals would swell the host's stack frames.
#[cfg_attr(not(debug_assertions), inline(always))]
fn begin(ticket: Ticket, stack_pointer: usize) -> u64 {
    let thread = sys::local(&THREAD);
    if ticket.is_plain()
        && let Some(token) = thread.try_begin(ticket.site(), stack_pointer)
    {
        token
    } else if thread.depth.get() >= thread.max_depth.get() {
        NO_SCOPE
    } else {
        thread.begin_slowly(ticket.site(), stack_pointer, ticket.parent)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn end(token: u64) {
    let thread = sys::local(&THREAD);
    if !thread.try_end(token) {
        thread.end_with(token, Ending::PLAIN);
    }
}

fn is_open(token: u64) -> bool {
    THREAD.with(|thread| {
        thread.depth.get() > 0 && thread.in_session(|s| s.is_open(thread, token)) == Some(true)
    })
}

/// The state of a [`Guard`](crate::Guard).
pub(crate) struct Scope(u64);

impl Scope {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn begin(ticket: Option<Ticket>) -> Self {
        Self(ticket.map_or(NO_SCOPE, |ticket| begin(ticket, 0)))
    }

    /// Whether a `sync` closure is due.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.0 != NO_SCOPE && runtime::syncs() && is_open(self.0)
    }

    #[inline(always)]
    pub(crate) fn end(&self) {
        if self.0 != NO_SCOPE {
            end(self.0);
        }
    }
}

/// The guard of a `perf_block!`.
pub struct Block {
    token: u64,
    _one_thread: PhantomData<*const ()>,
}

impl Block {
    #[inline(always)]
    pub fn begin(ticket: Option<Ticket>) -> Self {
        let mut token = match ticket {
            Some(ticket) => begin(ticket, sys::stack_pointer()),
            None => NO_SCOPE,
        };
        if token == NO_SCOPE {
            token = SKIPPED | u64::from(count_skipped(|before| before.wrapping_add(1)));
        }
        Self { token, _one_thread: PhantomData }
    }

    #[inline]
    fn syncing_token(&self) -> Option<u64> {
        (self.token & SKIPPED == 0 && runtime::syncs()).then_some(self.token)
    }

    /// Whether a `sync` closure is due.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.syncing_token().is_some_and(is_open)
    }

    #[inline]
    pub(crate) fn lend<'a>(&self, hook: &'a dyn RunOnce) -> HookLoan<'a> {
        HookLoan::new(self.syncing_token(), hook)
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        if self.token & SKIPPED == 0 {
            end(self.token);
        } else {
            uncount_skipped(self.token as u32);
        }
    }
}

/// Changes the count of skipped blocks, and returns what it was.
#[cfg_attr(not(debug_assertions), inline(always))]
fn count_skipped(change: impl FnOnce(u32) -> u32) -> u32 {
    THREAD.with(|thread| thread.skipped_blocks.replace(change(thread.skipped_blocks.get())))
}

/// Takes the count back to what it was `before` a block, unless `perf_block_end!` has already.
#[cfg_attr(not(debug_assertions), inline(always))]
fn uncount_skipped(before: u32) {
    let thread = sys::local(&THREAD);
    // A branch and not `min`, which would make each block wait for the one before.
    if thread.skipped_blocks.get() > before {
        thread.skipped_blocks.set(before);
    }
}

/// The static behind a `perf_block_end!`.
pub struct EndSite {
    line: u32,
    function: fn() -> &'static str,
    /// The site last found to be in sight, or 0.
    last_in_sight: AtomicU16,
}

impl EndSite {
    pub const fn new(line: u32, function: fn() -> &'static str) -> Self {
        Self { line, function, last_in_sight: AtomicU16::new(0) }
    }

    #[inline(always)]
    pub fn end_block(&'static self) {
        if THREAD.with(|thread| thread.depth.get()) > 0 {
            self.end_block_of_call(sys::stack_pointer());
        }
    }

    /// A block is this call's if it is in this function, which rules out a caller that the function
    /// was inlined into, and not higher on the stack, which rules out an outer call of a recursion.
    /// It must also stand before the end in the source: all closures of a function share a name.
    #[inline(never)]
    fn end_block_of_call(&self, stack_pointer: usize) {
        let Some(block) = innermost_block() else { return };
        let in_sight = || self.last_in_sight.load(Relaxed) == block.site || self.sees(block.site);
        if block.stack_pointer > stack_pointer || !in_sight() {
            return;
        }
        let floor = block.skipped_blocks;
        if count_skipped(|now| if now > floor { now - 1 } else { now }) <= floor {
            if runtime::syncs() {
                HookLoan::run(block.plain_token());
            }
            end(block.plain_token());
        }
    }

    #[cold]
    fn sees(&self, site: SiteKey) -> bool {
        let function = function_name::identity((self.function)());
        let origin = SITES.get(site).map(|info| &info.origin);
        let in_sight = origin.is_some_and(|it| it.function == function && it.line <= self.line);
        if in_sight {
            self.last_in_sight.store(site, Relaxed);
        }
        in_sight
    }
}

#[inline(always)]
fn innermost_block() -> Option<Open> {
    let is_block = |open: &Open| open.stack_pointer != 0;
    #[cold]
    fn search(is_block: impl Fn(&Open) -> bool) -> Option<Open> {
        THREAD.with(|thread| thread.in_session(|session| session.stack(thread).rfind(is_block))?)
    }
    sys::local(&THREAD).shallow_top().filter(is_block).or_else(|| search(is_block))
}

#[inline]
pub(crate) fn current() -> Parent {
    THREAD.with(|thread| match thread.depth.get() {
        0 => Parent::default(),
        _ => thread.in_session(|session| session.current(thread)).unwrap_or_default(),
    })
}
