//! `perf_block!`, and how `perf_block_end!` finds its block.
//!
//! Macro hygiene hides a block's guard from `perf_block_end!`. So the end looks at its thread's
//! innermost block, and ends it if it belongs to the same call of the same function. The stack
//! pointer alone cannot tell that, because inlining merges stack frames. All of these must hold:
//!
//! - The braces around the end hold a block, which is known at compile time.
//! - The block is in the same function, and not below the end in the source.
//! - The block is not in a caller's stack frame.
//! - The block does not belong to an outer call of the same function, as it can when a recursive
//!   call is inlined. Within one call, an outer block comes earlier in the source than the blocks
//!   inside it. So if an end closes a block and the next one out does not come earlier, that one is
//!   another call's. The closed block then stays listed as a [`BARRIER`], and later ends stop at it.

use std::marker::PhantomData;

use super::open_scope::{Caller, NO_SCOPE, OpenScope};
use super::scopeless_blocks::{BARRIER, Entry, SKIPPED};
use super::thread::{PerThread, THREAD};
use super::{EnabledSite, Position, Site, function_name, scope};
use crate::runtime;
use crate::sys::{self, SyncClosureLoan};

/// The guard of a `perf_block!`.
pub struct Block {
    /// The token of its scope. A block that is not recorded has the token of its entry among the
    /// scopeless blocks, or [`NO_SCOPE`] if it needs no such entry.
    token: u64,
    _one_thread: PhantomData<*const ()>,
}

impl Block {
    #[inline(always)]
    pub fn begin(site: Option<EnabledSite>, position: &'static Position) -> Self {
        Self { token: begin(site, position, sys::stack_pointer()), _one_thread: PhantomData }
    }

    /// As [`Self::begin`], for a block without options to evaluate.
    #[inline(always)]
    pub fn plain(site: &'static Site, position: &'static Position) -> Self {
        #[inline(never)]
        fn begin(
            thread: &PerThread,
            site: &'static Site,
            position: &'static Position,
            stack_pointer: usize,
        ) -> u64 {
            let caller = Caller { stack_pointer, block: Some(position) };
            scope::begin_plain(thread, site, caller, skip)
        }
        let token = match scope::needs_begin(site) {
            true => begin(&sys::local(&THREAD), site, position, sys::stack_pointer()),
            false => skip_if_in_scope(position, sys::stack_pointer()),
        };
        Self { token, _one_thread: PhantomData }
    }

    #[inline]
    pub(crate) fn needs_sync(&self) -> bool {
        self.token & SKIPPED == 0 && scope::needs_sync(self.token)
    }

    /// The block's token, if it has a `sync` closure to run and may lend it to `perf_block_end!`.
    /// [`SyncClosureLoan`] explains why only a plain function may.
    #[inline]
    pub(crate) fn lending_token(&self, position: &Position) -> Option<u64> {
        let may_lend =
            self.needs_sync() && function_name::is_in_plain_function(position.marker_path());
        if may_lend {
            super::uncounted(SyncClosureLoan::reserve);
        }
        may_lend.then_some(self.token)
    }
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        if self.token != NO_SCOPE {
            drop_block(self.token);
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn begin(site: Option<EnabledSite>, position: &'static Position, stack_pointer: usize) -> u64 {
    let caller = Caller { stack_pointer, block: Some(position) };
    match site.map_or(NO_SCOPE, |site| scope::begin(site, caller)) {
        NO_SCOPE => skip_if_in_scope(position, stack_pointer),
        token => token,
    }
}

/// As [`skip`], but without a call on a thread that is in no scope.
#[inline(always)]
fn skip_if_in_scope(position: &'static Position, stack_pointer: usize) -> u64 {
    let (thread, caller) = (sys::local(&THREAD), Caller { stack_pointer, block: Some(position) });
    if thread.depth.get() == 0 { NO_SCOPE } else { skip(&thread, caller) }
}

/// The token of a block that is not recorded. It still needs an entry, or its end would close a
/// recorded block further out. That cannot happen if no open scope began in this stack frame.
#[inline(never)]
pub(super) fn skip(thread: &PerThread, Caller { stack_pointer, block }: Caller) -> u64 {
    let Some(position) = block.filter(|_| !thread.has_no_scope_in_frame(stack_pointer)) else {
        return NO_SCOPE;
    };
    let token = thread.next_token() | SKIPPED;
    thread.push_scopeless_block(token, stack_pointer, position);
    token
}

#[inline(always)]
pub(super) fn drop_block(token: u64) {
    #[inline(never)]
    fn drop_skipped(thread: &PerThread, token: u64) {
        if !thread.scopeless_blocks.try_pop(token) {
            thread.drop_guard_slowly(token);
        }
    }
    let thread = sys::local(&THREAD);
    if token & SKIPPED == 0 { scope::end(&thread, token) } else { drop_skipped(&thread, token) }
}

impl Position {
    /// What the `perf_block_end!` at this position does.
    #[inline(always)]
    pub fn end_block(&'static self, braces_hold_a_block: bool) {
        if braces_hold_a_block && sys::local(&THREAD).depth.get() > 0 {
            end_innermost_block(self, sys::stack_pointer());
        }
    }
}

#[inline(never)]
pub(super) fn end_innermost_block(end: &Position, stack_pointer: usize) {
    let thread = sys::local(&THREAD);
    let Some((token, position)) = innermost_block(&thread, stack_pointer) else { return };
    if token & BARRIER != 0 || !position.leads_to(end) {
        return;
    }
    if token & SKIPPED == 0 && runtime::syncs() && !SyncClosureLoan::run(token, stack_pointer) {
        position.warn_if_sync_is_missed();
    }
    drop_block(token);
    let outer = innermost_block(&thread, stack_pointer);
    if outer.is_some_and(|(_, outer)| outer.is_reentered_at(position)) {
        thread.push_scopeless_block(token | BARRIER, stack_pointer, position);
    }
}

/// The token and the position of the newest block, whether open or scopeless. `None` if that block is
/// in a caller's stack frame.
#[inline(always)]
fn innermost_block(thread: &PerThread, stack_pointer: usize) -> Option<(u64, &'static Position)> {
    /// The slow way, for when other scopes are open inside the block, or when either stack has
    /// outgrown the thread-local.
    #[cold]
    #[inline(never)]
    fn search(thread: &PerThread, stack_pointer: usize) -> Option<(u64, &'static Position)> {
        thread.in_session(|session| {
            let in_reach = |open: &OpenScope| open.caller.stack_pointer <= stack_pointer;
            let open = session.stack(thread).rev().take_while(in_reach).find_map(as_block)?;
            let deep_scopeless = session.deep_scopeless_blocks.last().copied();
            newer_in_frame(
                open,
                deep_scopeless.or(thread.scopeless_blocks.shallow_top()),
                stack_pointer,
            )
        })?
    }
    // A scopeless block only serves to protect an open one. Without an open one there is nothing to do.
    let (top, scopeless) = (thread.shallow_top(), &thread.scopeless_blocks);
    if thread.has_no_scope_in_frame(stack_pointer) {
        return None;
    }
    match top.and_then(as_block) {
        Some(open) if scopeless.is_empty() => Some((open.token, open.position?)),
        Some(open) if !scopeless.is_deep() => {
            newer_in_frame(open, scopeless.shallow_top(), stack_pointer)
        }
        _ => search(thread, stack_pointer),
    }
}

/// Whichever of the two blocks began later. `None` if that one is in a caller's stack frame.
#[inline(always)]
fn newer_in_frame(
    open: Entry,
    scopeless: Option<Entry>,
    stack_pointer: usize,
) -> Option<(u64, &'static Position)> {
    match scopeless {
        Some(scopeless) if !scopeless.is_older_than(open.token) => (scopeless.stack_pointer
            <= stack_pointer)
            .then_some((scopeless.token, scopeless.position?)),
        _ => Some((open.token, open.position?)),
    }
}

#[inline(always)]
fn as_block(open: OpenScope) -> Option<Entry> {
    let Caller { stack_pointer, block } = open.caller;
    block.is_some().then_some(Entry { token: open.plain_token(), stack_pointer, position: block })
}
