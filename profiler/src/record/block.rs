//! `perf_block!`, and how `perf_block_end!` finds its block.
//!
//! Macro hygiene hides a block's guard from the end, so each thread keeps a stack of its blocks. An
//! end takes the top one if it belongs to the same call of the same function. No single sign tells
//! that both with and without inlining, so all of these must hold:
//!
//! - The braces around the end hold a block, which is known at compile time.
//! - The block is in the same function, and not below the end in the source.
//! - The block is not in a caller's machine frame.
//! - The end's call has not already ended a block that showed the top one to be an outer call's.
//!   That block has left a [`BARRIER`].

use std::marker::PhantomData;

use super::block_stack::{BARRIER, SKIPPED};
use super::thread::{NO_SCOPE, THREAD};
use super::{Place, Ticket, function_name, scope};
use crate::runtime;
use crate::sys::{self, HookLoan};

/// The guard of a `perf_block!`.
pub struct Block {
    /// That of its entry on the stack of blocks, or [`NO_SCOPE`] if it needs none.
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
    let thread = sys::local(&THREAD);
    let mut token = match ticket {
        Some(ticket) => scope::begin(ticket),
        None => NO_SCOPE,
    };
    if token == NO_SCOPE {
        // If this frame has no block on the stack, its ends have none to close by mistake.
        if thread.top_block().is_none_or(|top| top.stack_pointer > stack_pointer) {
            return NO_SCOPE;
        }
        token = thread.next_token() | SKIPPED;
    }
    thread.push_block(token, stack_pointer, place);
    token
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn drop_block(token: u64) {
    /// For a block that was ended early, is deep, or is dropped out of order.
    #[inline(never)]
    fn drop_unusual(token: u64) {
        if sys::local(&THREAD).remove_block(token) && token & SKIPPED == 0 {
            scope::end(token);
        }
    }
    if !sys::local(&THREAD).blocks.try_pop(token) {
        drop_unusual(token);
    } else if token & SKIPPED == 0 {
        scope::end(token);
    }
}

impl Place {
    /// What the `perf_block_end!` at this place does.
    #[inline(always)]
    pub fn end_block(&'static self, braces_hold_a_block: bool) {
        if braces_hold_a_block && !THREAD.with(|thread| thread.blocks.is_empty()) {
            end_top_block(self, sys::stack_pointer());
        }
    }
}

#[inline(never)]
fn end_top_block(end: &Place, stack_pointer: usize) {
    let thread = sys::local(&THREAD);
    let top_in_frame = || thread.top_block().filter(|top| top.stack_pointer <= stack_pointer);
    let Some(block) = top_in_frame() else { return };
    if block.token & BARRIER != 0 || !block.place.leads_to(end) {
        return;
    }
    let is_recorded = block.token & SKIPPED == 0;
    if is_recorded && runtime::syncs() && !HookLoan::run(block.token, stack_pointer) {
        block.place.warn_if_sync_is_missed();
    }
    thread.remove_block(block.token);
    if is_recorded {
        scope::end(block.token);
    }
    if top_in_frame().is_some_and(|outer| outer.place.is_reentered_at(block.place)) {
        thread.push_block(block.token | BARRIER, block.stack_pointer, block.place);
    }
}
