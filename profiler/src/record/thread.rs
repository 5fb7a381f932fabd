//! A thread's stack of open scopes, and the fast path.
//!
//! Safe code can drop guards out of order or never, so each scope gets a serial, its token. An end
//! closes its scope and whatever is open inside it; an end whose token is gone does nothing.
//!
//! The fast path only writes a stamp, and is inlined into the user's code. Everything else takes
//! the slow path, in [`Session`].

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::thread::panicking;

use super::Place;
use super::idle_blocks::IdleBlocks;
use super::meter::{Allocations, Meter};
use super::session::Session;
use super::thread_name::ThreadName;
use crate::sys::{self, Clock};
use crate::transport::registry::{PathKey, SiteKey};
use crate::transport::{Cursor, Ending, Extras, Parent, Word};

/// Levels kept in the thread-local itself. Deeper scopes take the slow path.
pub(super) const SHALLOW_LEVELS: usize = 64;

/// The token of a scope that is not being recorded.
pub(super) const NO_SCOPE: u64 = 0;

/// Flags in the low bits of [`Open::token`]. Any of them makes the fast end's comparison fail.
pub(super) mod flag {
    /// The session has more to do at every end than to stamp it.
    pub(crate) const SLOW_END: u64 = 1;
    /// The thread was already unwinding, so the scope is not to be marked as panicked.
    pub(crate) const BEGAN_PANICKING: u64 = 2;
    /// `current()` has given the scope an id in the log.
    pub(crate) const MARKED: u64 = 4;
    pub(crate) const ITT_TASK: u64 = 8;
    pub(crate) const ITT_FRAME: u64 = 16;
    /// `current()` has handed out the id of its ITT task.
    pub(crate) const ITT_SHARED: u64 = 32;
    /// It is a poll of a future.
    pub(crate) const POLL: u64 = 64;
    pub(crate) const BITS: u32 = 7;
}

/// How a thread reads the time of an event: the clock, and `PROFILER_FENCE`. They are one value so
/// that the usual case takes one comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stamping {
    Counter,
    FencedCounter,
    Monotonic,
    FencedMonotonic,
}

impl Stamping {
    pub(super) fn new(clock: Clock, fenced: bool) -> Self {
        match (clock, fenced) {
            (Clock::Counter, false) => Self::Counter,
            (Clock::Counter, true) => Self::FencedCounter,
            (Clock::Monotonic, false) => Self::Monotonic,
            (Clock::Monotonic, true) => Self::FencedMonotonic,
        }
    }

    #[inline(always)]
    fn ticks(self) -> u64 {
        /// Calling this moves a branch off the straight path through the machine code.
        #[cold]
        #[inline(always)]
        fn unusual() {}
        #[inline(never)]
        fn monotonic(stamping: Stamping) -> u64 {
            if stamping == Stamping::FencedMonotonic {
                sys::fence();
            }
            Clock::Monotonic.ticks()
        }
        if self != Self::Counter {
            unusual();
            if self != Self::FencedCounter {
                return monotonic(self);
            }
            sys::fence();
        }
        sys::counter()
    }
}

/// Where a scope began, for `perf_block_end!`.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    /// That of the machine frame in which it began, or of a frame that was called from there.
    pub(super) stack_pointer: usize,
    /// Its place if it is a `perf_block!`, in which case the frame is exactly the block's.
    pub(super) block: Option<&'static Place>,
}

impl Caller {
    pub(super) const UNKNOWN: Self = Self { stack_pointer: 0, block: None };
}

/// A recorded scope that has not ended.
#[derive(Clone, Copy)]
pub(super) struct Open {
    /// The token, with [`flag`]s in its low bits.
    pub(super) token: u64,
    pub(super) caller: Caller,
    pub(super) site: SiteKey,
    /// The path of the scope given as `parent =`, or 0.
    pub(super) under: PathKey,
}

impl Open {
    const UNUSED: Self = Self { token: 0, caller: Caller::UNKNOWN, site: 0, under: 0 };

    /// The token without flags, as its guard has it.
    pub(super) fn plain_token(self) -> u64 {
        self.token >> flag::BITS << flag::BITS
    }
}

/// Const-initialised and without a destructor, so that it can be reached at any point of a
/// thread's life, and at the cost of a plain memory access.
#[repr(C)]
pub(super) struct ThreadState {
    pub(super) cursor: Cursor,
    /// How many scopes are open.
    pub(super) depth: Cell<u32>,
    /// Begins take the fast path below this depth. 0 while there is no session, while it is in
    /// use, and where every scope needs more than a stamp.
    fast_depth: Cell<u32>,
    /// `PROFILER_DEPTH`'s overall limit.
    pub(super) max_depth: Cell<u32>,
    pub(super) stamping: Cell<Stamping>,
    last_token: Cell<u64>,
    pub(super) meter: Meter,
    /// Whether the thread's stream says that it counts allocations.
    pub(super) reports_allocations: Cell<bool>,
    /// From this length on, a wait for a lock names its holder.
    pub(super) long_wait_ticks: Cell<u64>,
    /// The outermost open scopes. Their tokens rise with depth.
    pub(super) shallow: [Cell<Open>; SHALLOW_LEVELS],
    pub(super) idle_blocks: IdleBlocks,
    /// Tells this thread from all others in the process; 0 until its first session.
    pub(super) key: Cell<u64>,
    /// The id of the span that [`Word::CLOSE_SPAN`] would close, or 0.
    pub(super) last_first_exit: Cell<u64>,
    pub(super) name: ThreadName,
    /// Borrowed while the profiler itself is at work, which keeps an instrumented allocator or
    /// logger from entering it again.
    session: RefCell<ManuallyDrop<Option<Session>>>,
}

thread_local! {
    pub(super) static THREAD: ThreadState = const {
        ThreadState {
            cursor: Cursor::new(),
            depth: Cell::new(0),
            fast_depth: Cell::new(0),
            max_depth: Cell::new(u32::MAX),
            stamping: Cell::new(Stamping::Counter),
            last_token: Cell::new(0),
            meter: Meter::new(),
            reports_allocations: Cell::new(false),
            long_wait_ticks: Cell::new(u64::MAX),
            shallow: [const { Cell::new(Open::UNUSED) }; SHALLOW_LEVELS],
            idle_blocks: IdleBlocks::new(),
            key: Cell::new(0),
            last_first_exit: Cell::new(0),
            name: ThreadName::new(),
            session: RefCell::new(ManuallyDrop::new(None)),
        }
    };
}

impl ThreadState {
    /// Reads the time of an event.
    #[inline(always)]
    pub(super) fn stamp(&self) -> u64 {
        self.stamping.get().ticks()
    }

    /// Whether an event with this stamp can be written without the session, as far as usage goes.
    #[inline(always)]
    fn is_usage_reported(&self, ticks: u64) -> bool {
        !self.meter.is_due(ticks) || self.try_report_allocations(ticks, 0)
    }

    /// Writes the thread's latest allocations, if they are all that is due and fit in one word.
    /// It leaves room for `words` beside the end of every open scope.
    #[cold]
    #[inline(never)]
    pub(super) fn try_report_allocations(&self, ticks: u64, words: u32) -> bool {
        if self.meter.are_states_due(ticks) {
            return false;
        }
        let (Allocations { count, bytes }, depth) = (self.meter.allocations(), self.depth.get());
        let is_unwanted = depth == 0 || !self.reports_allocations.get();
        let push = |word| self.cursor.try_push(depth + words, || word);
        let is_done = is_unwanted || Word::allocated(count, bytes).is_some_and(push);
        if is_done {
            self.meter.take_allocations();
        }
        is_done
    }

    /// Opens a scope if that takes only a stamp. Returns its token and that stamp.
    #[inline(always)]
    pub(super) fn try_begin(&self, site: SiteKey, caller: Caller) -> Option<(u64, u64)> {
        let depth = self.depth.get();
        if depth >= self.fast_depth.get() {
            return None;
        }
        let ticks = self.stamp();
        // The chunk must also hold the end of every open scope, this one included.
        if !self.is_usage_reported(ticks)
            || !self.cursor.try_push(depth + 1, || Word::begin(site, ticks))
        {
            return None;
        }
        let token = self.next_token();
        let open = Open { token, caller, site, under: 0 };
        self.shallow[depth as usize % SHALLOW_LEVELS].set(open);
        self.depth.set(depth + 1);
        if panicking() {
            self.flag_shallow_top(flag::BEGAN_PANICKING);
        }
        Some((token, ticks))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn begin_slowly(&self, site: SiteKey, caller: Caller, parent: Parent) -> u64 {
        let extras = Extras { parent, ..Extras::default() };
        self.in_session(|session| session.begin(self, site, caller, extras)).unwrap_or(NO_SCOPE)
    }

    /// Whether a scope that began here would need nothing of the session but room.
    #[inline(always)]
    pub(super) fn may_begin_quickly(&self) -> bool {
        self.depth.get() < self.fast_depth.get()
    }

    /// As [`Self::try_begin`], for the first poll of a future without a parent.
    #[inline(always)]
    pub(super) fn try_begin_first_poll(&self, site: SiteKey, future: u64) -> Option<u64> {
        let depth = self.depth.get();
        if !self.may_begin_quickly() || panicking() {
            return None;
        }
        let ticks = self.stamp();
        if !self.is_usage_reported(ticks)
            || !self.cursor.try_push_all(depth + 1, Word::first_poll(site, future, ticks))
        {
            return None;
        }
        let token = self.next_token();
        let caller = Caller { stack_pointer: sys::stack_pointer(), block: None };
        let open = Open { token: token | flag::POLL, caller, site, under: 0 };
        self.shallow[depth as usize % SHALLOW_LEVELS].set(open);
        self.depth.set(depth + 1);
        Some(token)
    }

    /// Writes [`Word::CLOSE_SPAN`]. False if there is no room.
    #[inline]
    pub(super) fn close_last_exited(&self) -> bool {
        #[inline(never)]
        fn slowly(thread: &ThreadState) -> bool {
            // A session that starts here is a new stream, which knows of no exit.
            let push = |it: &mut Session| {
                thread.last_first_exit.get() != 0 && it.push(thread, Word::CLOSE_SPAN)
            };
            thread.in_session(push) == Some(true)
        }
        self.may_begin_quickly() && self.cursor.try_push(self.depth.get(), || Word::CLOSE_SPAN)
            || slowly(self)
    }

    /// Ends the scope with this token if that takes only a stamp.
    #[inline(always)]
    pub(super) fn try_end(&self, token: u64) -> bool {
        self.try_end_as(token, Ending::PLAIN)
    }

    /// As [`Self::try_end`], for a scope that has exactly the flags in `token`.
    #[inline(always)]
    pub(super) fn try_end_as(&self, token: u64, ending: Ending) -> bool {
        self.try_end_with(token, ending, || self.stamp())
    }

    /// As [`Self::try_end`], with a stamp that has been read already.
    #[inline(always)]
    pub(super) fn try_end_at(&self, token: u64, ticks: u64) -> bool {
        self.try_end_with(token, Ending::PLAIN, || ticks)
    }

    #[inline(always)]
    fn try_end_with(&self, token: u64, ending: Ending, stamp: impl FnOnce() -> u64) -> bool {
        let returned = !panicking();
        let top = self.depth.get().wrapping_sub(1);
        if !returned || self.shallow.get(top as usize).is_none_or(|it| it.get().token != token) {
            return false;
        }
        let ticks = stamp();
        let ended =
            self.is_usage_reported(ticks) && self.cursor.try_push(0, || Word::end(ending, ticks));
        if ended {
            self.depth.set(top);
        }
        ended
    }

    /// Does what dropping a guard needs when the fast path fails: ends its scope if that is still
    /// open, and forgets its block if that is idle.
    #[inline(never)]
    pub(super) fn release(&self, token: u64) {
        self.remove_idle_block(token);
        self.end_with(token, Ending::PLAIN);
    }

    /// Ends a scope on the slow path. False if it was not open.
    #[inline]
    pub(super) fn end_with(&self, token: u64, ending: Ending) -> bool {
        // Tokens rise with depth, so a scope that is gone is usually seen without the session.
        let gone = self.depth.get() == 0 || self.shallow_top().is_some_and(|top| top.token < token);
        !gone && self.end_slowly(token, ending)
    }

    #[cold]
    #[inline(never)]
    fn end_slowly(&self, token: u64, ending: Ending) -> bool {
        self.in_session(|session| session.end(self, token, ending)).unwrap_or(false)
    }

    /// The innermost open scope, unless there is none or it is too deep.
    #[inline]
    pub(super) fn shallow_top(&self) -> Option<Open> {
        self.shallow.get(self.depth.get().wrapping_sub(1) as usize).map(Cell::get)
    }

    /// Sets a flag on the innermost open scope, unless it is too deep.
    #[cold]
    pub(super) fn flag_shallow_top(&self, flag: u64) {
        if let Some(top) = self.shallow.get(self.depth.get().wrapping_sub(1) as usize) {
            top.set(Open { token: top.get().token | flag, ..top.get() });
        }
    }

    #[inline(always)]
    pub(super) fn next_token(&self) -> u64 {
        self.last_token.set(self.last_token.get().wrapping_add(1 << flag::BITS));
        self.last_token.get()
    }

    /// A number of 62 bits that stands for `token` across threads.
    pub(super) fn id_of(&self, token: u64) -> u64 {
        (self.key.get() << 40 | (token >> flag::BITS) & ((1 << 40) - 1)) & u64::MAX >> 2
    }

    /// Runs `work` with this thread's session, starting it and the writer if need be. `None` if
    /// they cannot be started, or the profiler is already at work on this thread.
    pub(super) fn in_session<R>(&self, work: impl FnOnce(&mut Session) -> R) -> Option<R> {
        self.exclusively(|slot| {
            if slot.is_none() {
                *slot = Session::start(self);
            }
            let result = work(slot.as_mut()?);
            if let Some(session) = slot.take_if(|session| session.is_over(self)) {
                session.finish(self);
            }
            Some(result)
        })?
    }

    fn exclusively<R>(&self, work: impl FnOnce(&mut Option<Session>) -> R) -> Option<R> {
        let mut slot = self.session.try_borrow_mut().ok()?;
        self.fast_depth.set(0);
        let result = self.meter.paused(|| sys::keeping_errno(|| work(&mut slot)));
        self.fast_depth.set(slot.as_ref().map_or(0, Session::fast_depth));
        Some(result)
    }
}

/// Runs the profiler's own `work`, during which this thread records nothing. `None` if the
/// profiler is already at work on it.
pub(crate) fn unrecorded<R>(work: impl FnOnce() -> R) -> Option<R> {
    sys::local(&THREAD).with(|thread| thread.exclusively(|_| work()))
}

/// Gives back what an ending thread holds. A later destructor's scope starts a new session.
pub(crate) fn retire_thread() {
    sys::local(&THREAD)
        .with(|thread| thread.exclusively(|slot| slot.take().map(|s| s.finish(thread))));
}

/// In a forked child, drops the parent's scopes and chunks, so that nothing appears twice.
pub(crate) fn forget_parent_process() {
    sys::local(&THREAD).with(|thread| {
        thread.exclusively(|slot| {
            // Freeing could need a lock that one of the parent's other threads held.
            std::mem::forget(slot.take());
            thread.cursor.abandon();
            thread.depth.set(0);
            thread.idle_blocks.clear();
            thread.name.forget();
            super::lock::unpublish(thread);
        })
    });
}
