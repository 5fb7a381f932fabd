//! A thread's stack of open scopes, and the fast path.
//!
//! The fast path stores a begin or an end without using the session.
//! Its methods are named `try_*`: if an event needs anything more, they decline, and the
//! caller turns to the slow path in [`Session`].

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::thread::panicking;

use super::coroutines::OwnStack;
use super::meter::{Allocations, Meter};
use super::open_scope::{Caller, NO_SCOPE, OpenScope, flag};
use super::scopeless_blocks::ScopelessBlocks;
use super::session::Session;
use super::stamping::Stamping;
use super::thread_name::ThreadName;
use crate::runtime::switch;
use crate::sys;
use crate::transport::registry::SiteKey;
use crate::transport::{Counter, Cursor, Ending, Extras, Parent, Word};

/// How many levels of the stack are kept in the thread-local itself. Deeper scopes take the slow path.
pub(super) const SHALLOW_LEVELS: usize = 64;

/// All that the profiler keeps for one thread.
///
/// It is initialised by a constant and has no destructor. So it can be used at any point of the
/// thread's life, and reaching it costs no more than a plain memory access. `repr(C)` keeps the
/// fields that every scope uses next to each other.
#[repr(C)]
pub(super) struct PerThread {
    /// Where the next word goes in the thread's chunk. There is always room for `depth` more words,
    /// so that every open scope can end.
    pub(super) cursor: Cursor,
    /// How many scopes are open.
    pub(super) depth: Cell<u32>,
    /// A begin takes the fast path only if `depth` is below this, which is at most
    /// [`SHALLOW_LEVELS`]. It is 0 if the thread has no session, while the profiler is at work on the
    /// thread, and if every scope needs more than a stamp.
    fast_depth: Cell<u32>,
    /// With a budget, or while some sites are only counted, this takes the place of `fast_depth`,
    /// which is then 0. So a scope asks for its site's switch only at such times.
    pub(super) counting_depth: Cell<u32>,
    pub(super) stamping: Cell<Stamping>,
    last_token: Cell<u64>,
    pub(super) meter: Meter,
    pub(super) counter: Counter,
    /// Whether allocations are counted, which takes a `profiler::Allocator`.
    pub(super) reports_allocations: Cell<bool>,
    /// A wait for a lock that lasts this long or longer looks up who held the lock.
    pub(super) long_wait_ticks: Cell<u64>,
    /// The open scopes, outermost first, of which the first `depth` are valid. Their tokens rise
    /// with depth. Those that do not fit are in the session.
    pub(super) shallow: [Cell<OpenScope>; SHALLOW_LEVELS],
    pub(super) scopeless_blocks: ScopelessBlocks,
    /// A number that no other thread of the process has had. It is 0 until the first session.
    pub(super) number: Cell<u64>,
    /// Stands for the thread in the tables of `perf_lock!`. It is 0 until the thread takes a lock.
    pub(super) taker_number: Cell<u64>,
    /// The id of the span whose first entry ended most recently on this thread, or 0. That span can
    /// be closed with the single word [`Word::CLOSE_SPAN`].
    pub(super) last_exited_span: Cell<u64>,
    pub(super) name: ThreadName,
    pub(super) own_stack: Cell<OwnStack>,
    /// It is borrowed while the profiler itself is at work. A scope in an allocator or a logger that
    /// the profiler calls then finds it borrowed, and records nothing.
    session: RefCell<ManuallyDrop<Option<Session>>>,
}

thread_local! {
    pub(super) static THREAD: PerThread = const {
        PerThread {
            cursor: Cursor::new(),
            depth: Cell::new(0),
            fast_depth: Cell::new(0),
            counting_depth: Cell::new(0),
            stamping: Cell::new(Stamping::Counter),
            last_token: Cell::new(0),
            meter: Meter::new(),
            counter: Counter::new(),
            reports_allocations: Cell::new(false),
            long_wait_ticks: Cell::new(u64::MAX),
            shallow: [const { Cell::new(OpenScope::UNUSED) }; SHALLOW_LEVELS],
            scopeless_blocks: ScopelessBlocks::new(),
            number: Cell::new(0),
            taker_number: Cell::new(0),
            last_exited_span: Cell::new(0),
            name: ThreadName::new(),
            own_stack: Cell::new(OwnStack::UNKNOWN),
            session: RefCell::new(ManuallyDrop::new(None)),
        }
    };
}

impl PerThread {
    /// Reads the time of an event.
    #[inline(always)]
    pub(super) fn stamp(&self) -> u64 {
        self.stamping.get().ticks()
    }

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
        if self.may_begin_quickly() { self.begin_if_simple(site, caller) } else { None }
    }

    #[inline(always)]
    pub(super) fn begin_if_simple(&self, site: SiteKey, caller: Caller) -> Option<(u64, u64)> {
        let ticks = self.stamp();
        self.try_report_usage(ticks)
            .then(|| self.push_begin(site, caller, ticks))?
            .map(|token| (token, ticks))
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
        let begin = || {
            let ticks = ticks.unwrap_or_else(|| self.stamp());
            self.try_report_usage(ticks).then(|| self.push_begin(site, caller, ticks))?
        };
        self.may_begin_quickly()
            .then(begin)
            .flatten()
            .unwrap_or_else(|| self.count_or_begin(site, caller))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn begin_slowly(&self, site: SiteKey, caller: Caller, parent: Parent) -> u64 {
        if self.is_at_depth_limit() {
            return NO_SCOPE;
        }
        let extras = Extras { parent, ..Extras::default() };
        self.in_session(|session| session.begin(self, site, caller, extras, true))
            .unwrap_or(NO_SCOPE)
    }

    /// Whether it is certain that no open scope began in the stack frame at `stack_pointer`.
    #[inline(always)]
    pub(super) fn has_no_scope_in_frame(&self, stack_pointer: usize) -> bool {
        let is_in_a_caller = |top: OpenScope| top.caller.stack_pointer > stack_pointer;
        self.depth.get() == 0 || self.shallow_top().is_some_and(is_in_a_caller)
    }

    #[inline(always)]
    pub(super) fn is_at_depth_limit(&self) -> bool {
        self.depth.get() >= switch::max_depth()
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

    /// What dropping a guard does when the fast path has declined. It ends the guard's scope if
    /// that is still open, and removes its entry among the scopeless blocks if it has one.
    #[inline(never)]
    pub(super) fn drop_guard_slowly(&self, token: u64) {
        self.remove_scopeless_block(token);
        self.end_with(token, Ending::PLAIN);
    }

    /// Ends a scope on the slow path. Returns false if it was not open.
    #[inline]
    pub(super) fn end_with(&self, token: u64, ending: Ending) -> bool {
        !self.has_ended(token) && self.end_slowly(token, ending)
    }

    /// Whether it is certain that the scope with this token is not open.
    #[inline]
    pub(super) fn has_ended(&self, token: u64) -> bool {
        // Tokens rise with depth, so if the innermost scope is older, this one has ended already.
        self.depth.get() == 0 || self.shallow_top().is_some_and(|top| top.token < token)
    }

    #[cold]
    #[inline(never)]
    fn end_slowly(&self, token: u64, ending: Ending) -> bool {
        self.in_session(|session| session.end(self, token, ending)).unwrap_or(false)
    }

    /// The innermost open scope, unless there is none or it lies beyond [`SHALLOW_LEVELS`].
    #[inline]
    pub(super) fn shallow_top(&self) -> Option<OpenScope> {
        self.shallow.get(self.depth.get().wrapping_sub(1) as usize).map(Cell::get)
    }

    /// Sets a flag on the innermost open scope, unless it lies beyond [`SHALLOW_LEVELS`].
    #[cold]
    pub(super) fn flag_shallow_top(&self, flag: u64) {
        if let Some(top) = self.shallow.get(self.depth.get().wrapping_sub(1) as usize) {
            top.set(OpenScope { token: top.get().token | flag, ..top.get() });
        }
    }

    #[inline(always)]
    pub(super) fn next_token(&self) -> u64 {
        self.last_token.set(self.last_token.get().wrapping_add(1 << flag::BITS));
        self.last_token.get()
    }

    /// An id for the scope with this token that is unique across threads. It has 62 bits, made of
    /// the thread's number and the low 40 bits of the token's number.
    pub(super) fn id_of(&self, token: u64) -> u64 {
        (self.number.get() << 40 | (token >> flag::BITS) & ((1 << 40) - 1)) & u64::MAX >> 2
    }

    /// Runs `work` with this thread's session, starting it and the writer if need be. `None` if
    /// they cannot be started, or the profiler is already at work on this thread.
    pub(super) fn in_session<R>(&self, work: impl FnOnce(&mut Session) -> R) -> Option<R> {
        self.as_profiler(|slot| {
            if slot.is_none() {
                *slot = Session::start(self);
            }
            let session = slot.as_mut()?;
            let result = work(session);
            session.leave_measurements(self);
            if let Some(session) = slot.take_if(|session| session.is_over(self)) {
                session.finish(self);
            }
            Some(result)
        })?
    }

    /// Runs the profiler's own `work`. Meanwhile the thread records no scope and counts no
    /// allocation, and `errno` is as before afterwards. `None` if such work is already under way.
    fn as_profiler<R>(&self, work: impl FnOnce(&mut Option<Session>) -> R) -> Option<R> {
        let mut slot = self.session.try_borrow_mut().ok()?;
        self.set_depths([0, 0]);
        let work = || {
            sys::leave_parents_recorder();
            work(&mut slot)
        };
        let result = self.meter.paused(|| sys::keeping_errno(work));
        self.set_depths(slot.as_ref().map_or([0, 0], |session| session.quick_depths(self)));
        Some(result)
    }

    fn set_depths(&self, [fast_depth, counting_depth]: [u32; 2]) {
        self.fast_depth.set(fast_depth);
        self.counting_depth.set(counting_depth);
        self.counter.set_quick(counting_depth > 0);
    }
}

/// Runs the profiler's own `work`, during which this thread records nothing. `None` if the
/// profiler is already at work on it.
pub(crate) fn unrecorded<R>(work: impl FnOnce() -> R) -> Option<R> {
    sys::local(&THREAD).as_profiler(|_| work())
}

/// Ends the session of a thread that is ending. If a destructor that runs later begins a scope, that
/// starts a new session.
pub(crate) fn end_thread() {
    sys::local(&THREAD)
        .with(|thread| thread.as_profiler(|slot| slot.take().map(|s| s.finish(thread))));
}

/// In a forked child, forgets the parent's scopes and chunks, so that no scope is logged twice.
pub(crate) fn forget_parent_process() {
    sys::local(&THREAD).with(|thread| {
        thread.as_profiler(|slot| {
            // Freeing could need a lock that one of the parent's other threads held.
            std::mem::forget(slot.take());
            thread.cursor.abandon();
            thread.depth.set(0);
            thread.scopeless_blocks.clear();
            thread.name.forget();
            // The entry under this number has the parent's thread id.
            thread.taker_number.set(0);
        })
    });
}
