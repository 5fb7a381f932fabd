//! All that a thread keeps: its stack of open scopes, and the way into its [`Session`].

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::coroutines::OwnStack;
use super::meter::Meter;
use super::open_scope::{Caller, NO_SCOPE, OpenScope, flag};
use super::scopeless_blocks::ScopelessBlocks;
use super::session::Session;
use super::stamping::Stamping;
use super::thread_name::ThreadName;
use crate::runtime::switch;
use crate::sys;
use crate::transport::registry::SiteKey;
use crate::transport::{CallCounter, Cursor, Ending, Extras, Parent};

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
    pub(super) fast_depth: Cell<u32>,
    /// With a budget, or while some sites are only counted, this takes the place of `fast_depth`,
    /// which is then 0. So a scope asks for its site's switch only at such times.
    pub(super) counting_depth: Cell<u32>,
    pub(super) stamping: Cell<Stamping>,
    last_token: Cell<u64>,
    pub(super) meter: Meter,
    pub(super) counter: CallCounter,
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
    /// be closed with the single word `Word::CLOSE_SPAN`.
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
            counter: CallCounter::new(),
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
