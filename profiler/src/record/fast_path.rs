//! The fast path: stores a begin or an end in the thread's chunk without using the session.
//!
//! If an event needs anything more, a `try_*` method declines, and its caller turns to the slow path in
//! [`Session`]. A `may_*` method asks, and a `push_*` method stores once all has been asked.

use std::thread::panicking;

use super::meter::Allocations;
use super::open_scope::{Caller, OpenScope, flag};
use super::session::Session;
use super::stamping::Stamping;
use super::thread::{PerThread, SHALLOW_LEVELS};
use crate::sys;
use crate::transport::registry::SiteKey;
use crate::transport::{Ending, Word};

impl PerThread {
    /// Usage must be written before the begin or end that follows it. This returns true if there is
    /// none to write at this stamp, or if it could be written without the session.
    #[inline(always)]
    fn try_report_usage(&self, ticks: u64) -> bool {
        !self.meter.is_due(ticks) || self.try_report(ticks, 0)
    }

    /// Writes the allocations and the untimed calls since the previous event, as one word each. It
    /// declines if the allocations do not fit in one word, if thread states are due too, or if the
    /// chunk would not have room left for `words` and the end of every open scope.
    #[cold]
    #[inline(never)]
    pub(super) fn try_report(&self, ticks: u64, words: u32) -> bool {
        if self.meter.are_states_due(ticks) {
            return false;
        }
        let (Allocations { count, bytes }, depth) = (self.meter.allocations(), self.depth.get());
        let push = |word| self.cursor.try_push(depth + words, || word);
        if let Some(untimed) = self.counter.unreported() {
            if !push(Word::untimed(untimed)) {
                return false;
            }
            self.counter.take_unreported();
        }
        let belongs_to_no_call = count == 0 || depth == 0 || !self.reports_allocations.get();
        let is_done = belongs_to_no_call || Word::allocated(count, bytes).is_some_and(push);
        if is_done {
            self.meter.take_allocations();
        }
        is_done
    }

    /// Begins a scope on the fast path, and returns its token and its stamp.
    #[inline(always)]
    pub(super) fn try_begin(&self, site: SiteKey, caller: Caller) -> Option<(u64, u64)> {
        let ticks = self.may_begin_quickly().then(|| self.stamp())?;
        Some((self.try_begin_at(site, caller, ticks)?, ticks))
    }

    /// Stores a begin with a stamp that was read just now, and returns its token.
    #[inline(always)]
    pub(super) fn try_begin_at(&self, site: SiteKey, caller: Caller, ticks: u64) -> Option<u64> {
        self.try_report_usage(ticks).then(|| self.push_begin(site, caller, ticks))?
    }

    /// The stamp for a begin or an end, if it needs nothing but the plain counter.
    #[inline(always)]
    pub(super) fn plain_stamp(&self) -> Option<u64> {
        (self.stamping.get() == Stamping::Counter).then(sys::counter)
    }

    /// Stores a begin, before which there is no usage to report, and returns its token.
    #[inline(always)]
    pub(super) fn push_begin(&self, site: SiteKey, caller: Caller, ticks: u64) -> Option<u64> {
        let depth = self.depth.get();
        // The chunk must also hold the end of every open scope, this one included.
        self.cursor.try_push(depth + 1, || Word::begin(site, ticks)).then_some(())?;
        let token = self.next_token();
        self.push_shallow(depth, OpenScope { token, caller, site, parent_path: 0 });
        if panicking() {
            self.flag_shallow_top(flag::BEGAN_PANICKING);
        }
        Some(token)
    }

    /// Opens a scope of a site that is allowed the fast path. `ticks` is a stamp that was read just now.
    #[inline(always)]
    pub(super) fn begin_quickly(&self, site: SiteKey, caller: Caller, ticks: Option<u64>) -> u64 {
        let begin = || self.try_begin_at(site, caller, ticks.unwrap_or_else(|| self.stamp()));
        self.may_begin_quickly()
            .then(begin)
            .flatten()
            .unwrap_or_else(|| self.count_or_begin(site, caller))
    }

    /// Whether the fast path is open at the present depth. The chunk may still be too full for it.
    #[inline(always)]
    pub(super) fn may_begin_quickly(&self) -> bool {
        self.depth.get() < self.fast_depth.get()
    }

    /// Whether events can be written without the session, be it with a look at the site's switch.
    #[inline(always)]
    fn may_write_quickly(&self) -> bool {
        self.depth.get() < self.fast_depth.get() | self.counting_depth.get()
    }

    /// As [`Self::try_begin`], for the first entry into a span without a parent.
    #[inline(always)]
    pub(super) fn try_begin_first_poll(&self, site: SiteKey, future: u64) -> Option<u64> {
        let depth = self.depth.get();
        if !self.may_write_quickly() || panicking() {
            return None;
        }
        let ticks = self.stamp();
        if !self.try_report_usage(ticks)
            || !self.cursor.try_push_all(depth + 1, Word::first_poll(site, future, ticks))
        {
            return None;
        }
        let token = self.next_token();
        let caller = Caller::here();
        self.push_shallow(
            depth,
            OpenScope { token: token | flag::POLL, caller, site, parent_path: 0 },
        );
        Some(token)
    }

    /// Puts a scope on top of the stack, whose `depth` the caller has read already.
    #[inline(always)]
    fn push_shallow(&self, depth: u32, open: OpenScope) {
        debug_assert!(depth == self.depth.get() && (depth as usize) < SHALLOW_LEVELS);
        debug_assert!(self.shallow_top().is_none_or(|outer| outer.token < open.token));
        // The remainder changes nothing. It only spares the fast path a check of the bounds.
        self.shallow[depth as usize % SHALLOW_LEVELS].set(open);
        self.depth.set(depth + 1);
    }

    /// Closes the span in [`Self::last_exited_span`]. Returns false if there is no room.
    #[inline]
    pub(super) fn close_last_exited(&self) -> bool {
        #[inline(never)]
        fn slowly(thread: &PerThread) -> bool {
            // If `in_session` starts a new session, its stream has no exit that the word could refer
            // to. `last_exited_span` is 0 then.
            let push = |it: &mut Session| {
                thread.last_exited_span.get() != 0 && it.push(thread, Word::CLOSE_SPAN)
            };
            thread.in_session(push) == Some(true)
        }
        self.may_write_quickly() && self.cursor.try_push(self.depth.get(), || Word::CLOSE_SPAN)
            || slowly(self)
    }

    /// Ends the scope with this token on the fast path, if it is the innermost and has exactly the flags
    /// in `token`.
    #[inline(always)]
    pub(super) fn try_end_as(&self, token: u64, ending: Ending) -> bool {
        self.try_end_with(token, ending, || self.stamp())
    }

    /// As [`Self::try_end_as`], for a plain end with a stamp that has been read already.
    #[inline(always)]
    pub(super) fn try_end_at(&self, token: u64, ticks: u64) -> bool {
        self.try_end_with(token, Ending::PLAIN, || ticks)
    }

    #[inline(always)]
    fn try_end_with(&self, token: u64, ending: Ending, stamp: impl FnOnce() -> u64) -> bool {
        self.may_end_quickly(token) && {
            let ticks = stamp();
            self.try_report_usage(ticks) && self.push_end(ending, ticks)
        }
    }

    /// Whether the innermost scope has this token, with its flags, and has returned.
    #[inline(always)]
    pub(super) fn may_end_quickly(&self, token: u64) -> bool {
        !panicking() && self.shallow_top().is_some_and(|top| top.token == token)
    }

    /// Stores the end of such a scope, before which there is no usage to report.
    #[inline(always)]
    pub(super) fn push_end(&self, ending: Ending, ticks: u64) -> bool {
        let depth = self.depth.get();
        let ended = self.cursor.try_push(0, || Word::end(ending, ticks));
        if ended {
            self.depth.set(depth.wrapping_sub(1));
        }
        ended
    }
}
