//! The slow path. It does all that the fast path declines: it starts a thread's stream, gets new
//! chunks, writes events of several words, and calls the collector.
//!
//! A *session* lasts from a thread's first scope to its end. A later destructor or a fork starts a new one.

mod forwarding;
pub(super) mod measuring;
mod overload;
mod room;
mod usage;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use profiler_log::events::TextEvent;
use profiler_log::{Measures, Number, Thread};

use super::open_scope::{Caller, NO_SCOPE, OpenScope, flag};
use super::stamping::Stamping;
use super::states::StateReader;
use super::thread::{PerThread, SHALLOW_LEVELS};
use super::{lock, paths, scopeless_blocks};
use crate::collector;
use crate::control::lazy_start;
use crate::runtime::switch;
use crate::sys;
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Ending, Event, Extras, Origin, Parent, Producer, RunShared, Word};
use measuring::Membership;

/// Every thread may nest this many scopes. Deeper levels come out of a budget that all threads
/// share, so that runaway recursion cannot use unbounded memory. The pool's `EXTRA_PER_THREAD` is
/// chosen to hold the ends of this many.
const FREE_LEVELS: usize = 128;

/// What a thread needs for the slow path. Unlike the [`PerThread`], it owns memory on the heap.
pub(super) struct Session {
    shared: &'static RunShared,
    stream: u64,
    producer: Producer<Box<Origin>>,
    /// The open scopes that do not fit in [`PerThread::shallow`]. Together they are
    /// [`PerThread::depth`] many.
    deep: Vec<OpenScope>,
    /// The entries that do not fit in [`PerThread::scopeless_blocks`].
    pub(super) deep_scopeless_blocks: Vec<scopeless_blocks::Entry>,
    /// The system will not tell us when this thread ends. The session must then end whenever the
    /// thread's stack of scopes is empty, or its chunk would never be given back.
    lacks_exit_hook: bool,
    /// How long the thread has waited for a chunk since that was last written as an event.
    waited_ns: u64,
    /// `None` if thread states are switched off, or the system does not tell them.
    states: Option<StateReader>,
    /// For each open scope that has taken up a measurement, the depth and membership before it.
    joined: Vec<(u32, Membership)>,
}

impl Session {
    /// Starts a stream for the thread, and the profiler too if this is the process's first scope.
    /// `None` if the profiler cannot record any more.
    pub(super) fn start(thread: &PerThread) -> Option<Self> {
        static NEXT_STREAM: AtomicU64 = AtomicU64::new(1);
        let shared = lazy_start::shared().ok()?;
        let stream = NEXT_STREAM.fetch_add(1, Relaxed);
        if thread.number.get() == 0 {
            thread.number.set(stream);
        }
        let name = thread.name.get();
        let config = &shared.settings.config;
        if shared.forwarding && config.itt_thread_names {
            collector::name_thread(&name);
        }
        thread.stamping.set(Stamping::new(shared.clock, config.fence));
        thread.long_wait_ticks.set(lock::long_wait_ticks(shared.clock));
        // Thread states go only to the log, so without one they are not measured.
        thread.meter.schedule_states(0, 0);
        let states = (config.log && config.thread_states)
            .then(|| StateReader::start(thread, &shared.transport))
            .flatten();
        thread.reports_allocations.set(thread.meter.probe_allocator());
        let mut identity =
            Thread::new(thread.number.get(), std::process::id(), sys::thread_id(), &name);
        identity.measures = Measures::new(states.is_some(), thread.reports_allocations.get());
        shared.transport.flight.inspect(|flight| flight.add_thread(stream, &identity));
        let origin = Origin { thread: identity, tally: states.as_ref().map(StateReader::tally) };
        let lacks_exit_hook = !sys::watch_thread_exit();
        thread.last_exited_span.set(0);
        thread.counter.start(&shared.transport.counts, stream);
        Some(Self {
            shared,
            stream,
            producer: Producer::new(&shared.transport.pool, stream, Box::new(origin)),
            deep: Vec::new(),
            deep_scopeless_blocks: Vec::new(),
            lacks_exit_hook,
            waited_ns: 0,
            states,
            joined: Vec::new(),
        })
    }

    /// Whether a begin or an end needs nothing but a stamp.
    fn needs_only_stamps(&self) -> bool {
        !self.shared.forwarding && !self.lacks_exit_hook
    }

    /// The depth up to which scopes take the fast path, and that up to which they are counted without
    /// the session. They follow the settings, which may have changed.
    pub(super) fn quick_depths(&self, thread: &PerThread) -> [u32; 2] {
        let live = self.shared.settings.live();
        let levels = if self.needs_only_stamps() { SHALLOW_LEVELS as u32 } else { 0 };
        thread.counter.set_has_budget(live.budget().is_some());
        match self.is_counting() {
            false => [levels.min(switch::max_depth()), 0],
            // A limit on depth needs every scope on the stack.
            true if live.limits_depth() => [0, 0],
            true => [0, levels],
        }
    }

    /// Whether the session has to be finished now, although the thread goes on.
    pub(super) fn is_over(&self, thread: &PerThread) -> bool {
        self.lacks_exit_hook && thread.depth.get() == 0 && !measuring::is_measured()
    }

    /// Ends the stream. The writer marks what is still open as unfinished.
    pub(super) fn finish(mut self, thread: &PerThread) {
        while self.pop(thread).is_some() {}
        thread.scopeless_blocks.clear();
        // Without the hook, a session ends with each root and the thread goes on.
        if let Some(states) = self.states.take().filter(|_| !self.lacks_exit_hook) {
            states.finish();
        }
        self.producer.finish(&thread.cursor);
    }

    /// The open scopes, outermost first.
    pub(super) fn stack<'a>(
        &'a self,
        thread: &'a PerThread,
    ) -> impl DoubleEndedIterator<Item = OpenScope> + 'a {
        let shallow = &thread.shallow[..SHALLOW_LEVELS.min(thread.depth.get() as usize)];
        debug_assert_eq!(shallow.len() + self.deep.len(), thread.depth.get() as usize);
        shallow.iter().map(|open| open.get()).chain(self.deep.iter().copied())
    }

    /// Opens a scope, or counts it as lost. If it `may_count`, the scope may be one that is only
    /// counted. Returns its token or [`NO_SCOPE`].
    pub(super) fn begin(
        &mut self,
        thread: &PerThread,
        site: SiteKey,
        caller: Caller,
        extras: Extras,
        may_count: bool,
    ) -> u64 {
        if self.is_too_deep(thread, site) {
            return NO_SCOPE;
        }
        if !self.has_level(thread) {
            self.lose_scope();
            return NO_SCOPE;
        }
        self.ensure_sheet(thread);
        self.join_measurement(thread, extras.parent);
        let is_counted =
            may_count && self.is_counting() && thread.follow(thread.counter.choose(site), site);
        let ticks =
            if is_counted { None } else { self.prepare_begin(thread, Event::MAX_WORDS + 1) };
        if ticks.is_none() && !is_counted && !self.count_for_lack_of_room(thread, site) {
            self.lose_scope();
            self.give_back_level(thread);
            return NO_SCOPE;
        }
        self.open(thread, OpenScope { token: 0, caller, site, parent_path: 0 }, extras, true, ticks)
    }

    /// Takes the thread's next level from the budget of all threads, if it is a very deep one.
    fn has_level(&self, thread: &PerThread) -> bool {
        let levels = &self.shared.transport.deep_levels;
        (thread.depth.get() as usize) < FREE_LEVELS
            || levels.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    fn give_back_level(&self, thread: &PerThread) {
        if thread.depth.get() as usize >= FREE_LEVELS {
            self.shared.transport.deep_levels.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn lose_scope(&self) {
        self.shared.transport.lost_scopes.fetch_add(1, Relaxed);
    }

    pub(super) fn lose_values(&self, count: usize) {
        self.shared.transport.lost_values.fetch_add(count as u64, Relaxed);
    }

    /// Leaves a warning for the writer, because this thread may be forbidden to print.
    pub(super) fn warn(&self, warning: String) {
        let _ = self.shared.transport.warnings.0.send(warning);
    }

    /// Whether `PROFILER_DEPTH` leaves out a scope of `site` here.
    pub(super) fn is_too_deep(&self, thread: &PerThread, site: SiteKey) -> bool {
        let description_of = |site| SITES.get(site).map(|info| &info.description);
        // Finds the enclosing scope of the same category that is one too many.
        let in_its_category = || {
            let (description, limits) =
                (description_of(site)?, self.shared.settings.live().depth());
            let allowed_above = limits.of_category(&description.category)?.checked_sub(1)?;
            let above = self.stack(thread).rev().filter_map(|open| description_of(open.site));
            above.filter(|other| other.category == description.category).nth(allowed_above as usize)
        };
        thread.is_at_depth_limit() || in_its_category().is_some()
    }

    /// Begins a poll, if its begin and its end both fit. The collector sees it only with `forward`.
    pub(super) fn begin_poll(
        &mut self,
        thread: &PerThread,
        site: SiteKey,
        extras: Extras,
        forward: bool,
    ) -> Option<u64> {
        self.join_measurement(thread, extras.parent);
        let ticks =
            self.prepare_begin(thread, Event::MAX_WORDS + 1).filter(|_| self.has_level(thread))?;
        let scope = OpenScope { token: 0, caller: Caller::here(), site, parent_path: 0 };
        Some(self.open(thread, scope, extras, forward, Some(ticks)))
    }

    /// Puts a scope with the caller and site of `scope` on the stack, and returns its token. With the
    /// `ticks` of its begin it is timed, and otherwise it has been counted.
    fn open(
        &mut self,
        thread: &PerThread,
        scope: OpenScope,
        extras: Extras,
        forward: bool,
        mut ticks: Option<u64>,
    ) -> u64 {
        let (depth, site) = (thread.depth.get() as usize, scope.site);
        let token = thread.next_token();
        let ends_quickly = self.needs_only_stamps() && !self.has_just_joined(thread);
        let mut flags = if ends_quickly { 0 } else { flag::SLOW_END };
        if panicking() {
            flags |= flag::BEGAN_PANICKING;
        }
        if extras.future != 0 {
            flags |= flag::POLL;
        }
        if ticks.is_none() {
            flags |= flag::UNTIMED;
        }
        if forward && self.shared.forwarding {
            flags |= self.forward_begin(thread, site, token, extras.parent);
            // The collector's time is no part of the scope.
            ticks = ticks.map(|_| thread.stamp());
        }
        let open = OpenScope { token: token | flags, parent_path: extras.parent.path, ..scope };
        match thread.shallow.get(depth) {
            Some(slot) => slot.set(open),
            None => self.deep.push(open),
        }
        thread.depth.set(depth as u32 + 1);
        if let Some(ticks) = ticks {
            self.send_at(thread, Event::Begin(site, extras), ticks);
        }
        token
    }

    /// Ends the scope with this token and all that are open inside it. Returns false if it is not
    /// open.
    pub(super) fn end(&mut self, thread: &PerThread, token: u64, ending: Ending) -> bool {
        let ticks = thread.stamp();
        if !self.is_open(thread, token) {
            return false;
        }
        thread.scopeless_blocks.remove_from(&mut self.deep_scopeless_blocks, token);
        // If a poll ends and its future does not, any scope that is still open inside it is held
        // across an `.await`. That scope ends here too, and is marked as cut short.
        let is_poll = |open: OpenScope| open.has(flag::POLL);
        let suspends = !ending.has(Ending::LAST_POLL)
            && self.stack(thread).rfind(|open| open.plain_token() == token).is_some_and(is_poll);
        // A scope that is only counted writes nothing, not even a report of the counting.
        let top = self.stack(thread).next_back();
        let lacking_usage = match top {
            Some(top) if top.plain_token() == token && top.has(flag::UNTIMED) => Ending::PLAIN,
            _ => self.prepare_end(thread, ticks),
        };
        while let Some(open) = self.pop(thread) {
            let last = open.plain_token() == token;
            let panicked = open.is_panicking();
            // A scope of C or C++ that is still open here was suspended, or has missed its end.
            let inner_ending =
                Ending::PLAIN.with(Ending::CUT_SHORT, suspends || open.caller.is_foreign());
            let ending = if last { ending } else { inner_ending }.with(Ending::PANICKED, panicked);
            if !open.has(flag::UNTIMED) {
                self.producer
                    .push(&thread.cursor, Word::end(ending.with(lacking_usage, true), ticks));
            }
            if last {
                break;
            }
        }
        true
    }

    pub(super) fn is_open(&self, thread: &PerThread, token: u64) -> bool {
        let mut tokens = self.stack(thread).rev().map(OpenScope::plain_token);
        tokens.find(|&open| open <= token) == Some(token)
    }

    /// Takes the innermost scope off the stack, and ends it for the collector.
    fn pop(&mut self, thread: &PerThread) -> Option<OpenScope> {
        let open = self.deep.pop().or_else(|| thread.shallow_top())?;
        thread.depth.set(thread.depth.get() - 1);
        self.give_back_level(thread);
        if thread.depth.get() as usize >= FREE_LEVELS && self.deep.capacity() > 4 * self.deep.len()
        {
            self.deep.shrink_to(2 * self.deep.len());
        }
        self.forward_end(thread, open);
        Some(open)
    }

    /// Records a number, or counts it as lost.
    pub(super) fn value(&mut self, thread: &PerThread, site: SiteKey, number: Number) {
        if !self.make_room(thread, Event::MAX_WORDS) {
            self.lose_values(1);
            return;
        }
        self.send(thread, Event::Value(site, number));
        if self.shared.forwarding {
            collector::set_counter(site, number);
        }
    }

    /// Records a text, or counts it as lost. The collector has counters only for numbers.
    pub(super) fn text(&mut self, thread: &PerThread, text: TextEvent<'_>) {
        if self.make_room(thread, text.words()) {
            text.encode(|| thread.stamp(), |word| self.producer.push(&thread.cursor, word));
        } else {
            self.lose_values(1);
        }
    }

    /// A handle to the innermost open scope, which from now on has an id in the log.
    pub(super) fn current(&mut self, thread: &PerThread) -> Parent {
        let Some(top) = self.stack(thread).next_back() else { return Parent::default() };
        let id = thread.id_of(top.token);
        self.mark(thread, id);
        let is_unshared_task = top.token & (flag::ITT_TASK | flag::ITT_SHARED) == flag::ITT_TASK;
        if is_unshared_task && self.shared.settings.config.itt_parent {
            collector::share_id(id);
            self.flag_top(thread, flag::ITT_SHARED);
        }
        let measurement = Membership::get().current;
        Parent { id, path: paths::of_stack(self.stack(thread)), measurement }
    }

    /// Gives the innermost open scope an id in the log. Returns false if it has one already, or if
    /// there is no room.
    pub(super) fn mark(&mut self, thread: &PerThread, id: u64) -> bool {
        let top = self.stack(thread).next_back();
        let marks = top.is_some_and(|top| !top.has(flag::MARKED | flag::UNTIMED))
            && self.make_room(thread, Event::MAX_WORDS);
        if marks {
            self.send(thread, Event::Mark(id));
            self.flag_top(thread, flag::MARKED);
        }
        marks
    }

    /// Asks for the innermost open scope that is timed to be written. If there is no room even for
    /// that, it counts as a lost value.
    pub(super) fn keep(&mut self, thread: &PerThread) {
        match self.make_room(thread, Event::MAX_WORDS) {
            true => self.send(thread, Event::Keep),
            false => self.lose_values(1),
        }
    }

    /// Writes an event of one word. Returns false if there is no room.
    pub(super) fn push(&mut self, thread: &PerThread, word: u64) -> bool {
        let has_room = self.make_room(thread, 1);
        if has_room {
            self.producer.push(&thread.cursor, word);
        }
        has_room
    }

    fn flag_top(&mut self, thread: &PerThread, flag: u64) {
        match self.deep.last_mut() {
            Some(top) => top.token |= flag,
            None => thread.flag_shallow_top(flag),
        }
    }

    #[inline]
    fn send(&mut self, thread: &PerThread, event: Event) {
        self.send_at(thread, event, thread.stamp());
    }

    #[inline]
    fn send_at(&mut self, thread: &PerThread, event: Event, ticks: u64) {
        event.encode(|| ticks, |word| self.producer.push(&thread.cursor, word));
    }
}
