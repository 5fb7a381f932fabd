//! `perf_block!`, and how `perf_block_end!` finds its block.
//!
//! Macro hygiene hides a block's guard from the end. So an end looks at its thread's innermost
//! block, and takes it if it belongs to the same call of the same function. No single sign tells
//! that both with and without inlining, so all of these must hold:
//!
//! - The braces around the end hold a block, which is known at compile time.
//! - The block is in the same function, and not below the end in the source.
//! - The block is not in a caller's machine frame.
//! - The block comes before those that this call has already ended, in the order of the source.
//!   If it does not, it is an outer call's, and the last ended block stays as a [`BARRIER`].

use std::marker::PhantomData;

use super::idle_blocks::{BARRIER, Entry, SKIPPED};
use super::thread::{Caller, NO_SCOPE, Open, THREAD, ThreadState};
use super::{Place, Ticket, function_name, scope};
use crate::runtime;
use crate::sys::{self, HookLoan};

/// The guard of a `perf_block!`.
pub struct Block {
    /// That of its scope, or of its entry among the idle blocks, or [`NO_SCOPE`].
    token: u64,
    _one_thread: PhantomData<*const ()>,
}

impl Block {
    #[inline(always)]
    pub fn begin(ticket: Option<Ticket>, place: &'static Place) -> Self {
        Self { token: begin(ticket, place, sys::stack_pointer()), _one_thread: PhantomData }
    }

    #[inline]
    pub(crate) fn needs_sync(&self) -> bool {
        self.token & SKIPPED == 0 && scope::needs_sync(self.token)
    }

    /// The token under which the block at `place` may lend its `sync` closure; see [`HookLoan`].
    #[inline]
    pub(crate) fn lending_token(&self, place: &Place) -> Option<u64> {
        let may_lend =
            self.needs_sync() && function_name::is_in_plain_function(place.marker_path());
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
fn begin(ticket: Option<Ticket>, place: &'static Place, stack_pointer: usize) -> u64 {
    if let Some(ticket) = ticket {
        let token = scope::begin(ticket, Caller { stack_pointer, block: Some(place) });
        if token != NO_SCOPE {
            return token;
        }
    }
    // If no scope began in this frame, its ends have no block to close by mistake.
    let thread = sys::local(&THREAD);
    let is_in_a_caller = |top: Open| top.caller.stack_pointer > stack_pointer;
    if thread.depth.get() == 0 || thread.shallow_top().is_some_and(is_in_a_caller) {
        return NO_SCOPE;
    }
    let token = thread.next_token() | SKIPPED;
    thread.push_idle_block(token, stack_pointer, place);
    token
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn drop_block(token: u64) {
    if token & SKIPPED == 0 {
        scope::end(token);
    } else if !sys::local(&THREAD).idle_blocks.try_pop(token) {
        sys::local(&THREAD).release(token);
    }
}

impl Place {
    /// What the `perf_block_end!` at this place does.
    #[inline(always)]
    pub fn end_block(&'static self, braces_hold_a_block: bool) {
        if braces_hold_a_block && sys::local(&THREAD).depth.get() > 0 {
            end_innermost_block(self, sys::stack_pointer());
        }
    }
}

#[inline(never)]
fn end_innermost_block(end: &Place, stack_pointer: usize) {
    let thread = sys::local(&THREAD);
    let Some((token, place)) = innermost_block(&thread, stack_pointer) else { return };
    if token & BARRIER != 0 || !place.leads_to(end) {
        return;
    }
    if token & SKIPPED == 0 && runtime::syncs() && !HookLoan::run(token, stack_pointer) {
        place.warn_if_sync_is_missed();
    }
    drop_block(token);
    let outer = innermost_block(&thread, stack_pointer);
    if outer.is_some_and(|(_, outer)| outer.is_reentered_at(place)) {
        thread.push_idle_block(token | BARRIER, stack_pointer, place);
    }
}

/// The token and the place of the newest block, open or idle, unless it is in a caller's frame.
#[inline(always)]
fn innermost_block(thread: &ThreadState, stack_pointer: usize) -> Option<(u64, &'static Place)> {
    /// For when other scopes are open inside the block, or either stack is deep.
    #[cold]
    #[inline(never)]
    fn search(thread: &ThreadState, stack_pointer: usize) -> Option<(u64, &'static Place)> {
        thread.in_session(|session| {
            let in_reach = |open: &Open| open.caller.stack_pointer <= stack_pointer;
            let open = session.stack(thread).rev().take_while(in_reach).find_map(as_block)?;
            let deep_idle = session.deep_idle_blocks.last().copied();
            newer_in_frame(open, deep_idle.or(thread.idle_blocks.shallow_top()), stack_pointer)
        })?
    }
    // An idle block matters only in that it hides an open one, so there must be one of those.
    let (top, idle) = (thread.shallow_top(), &thread.idle_blocks);
    if thread.depth.get() == 0 || top.is_some_and(|top| top.caller.stack_pointer > stack_pointer) {
        return None;
    }
    match top.and_then(as_block) {
        Some(open) if idle.is_empty() => Some((open.token, open.place?)),
        Some(open) if !idle.is_deep() => newer_in_frame(open, idle.shallow_top(), stack_pointer),
        _ => search(thread, stack_pointer),
    }
}

#[inline(always)]
fn newer_in_frame(
    open: Entry,
    idle: Option<Entry>,
    stack_pointer: usize,
) -> Option<(u64, &'static Place)> {
    match idle {
        Some(idle) if !idle.is_older_than(open.token) => {
            (idle.stack_pointer <= stack_pointer).then_some((idle.token, idle.place?))
        }
        _ => Some((open.token, open.place?)),
    }
}

#[inline(always)]
fn as_block(open: Open) -> Option<Entry> {
    let Caller { stack_pointer, block } = open.caller;
    block.is_some().then_some(Entry { token: open.plain_token(), stack_pointer, place: block })
}
