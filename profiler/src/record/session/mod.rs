//! The slow path: everything that a scope may need beyond a stamp.

mod usage;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;
use std::time::Duration;

use profiler_log::events::TextEvent;
use profiler_log::{Measures, Number, Thread};

use super::states::StateReader;
use super::thread::{Caller, NO_SCOPE, Open, SHALLOW_LEVELS, Stamping, ThreadState, flag};
use super::{idle_blocks, lock, paths};
use crate::control::lazy_start;
use crate::sys;
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Ending, Event, Extras, Parent, Producer, Recorder, StallTimer, Word};
use crate::{Overflow, collector};

/// Levels that every thread may use. Deeper ones come out of a budget shared by all.
const FREE_LEVELS: usize = 128;
/// How long a thread sleeps while it waits for a chunk. It is multiplied by the number of waiting
/// threads, because many threads waking this often would starve the writer.
const BLOCKED_NAP: Duration = Duration::from_micros(100);
const MAX_NAP_FACTOR: u32 = 2000;

/// A thread's connection to the writer.
pub(super) struct Session {
    recorder: &'static Recorder,
    producer: Producer<Box<Thread>>,
    /// Open scopes beyond [`ThreadState::shallow`].
    deep: Vec<Open>,
    /// The entries that do not fit in [`ThreadState::idle_blocks`].
    pub(super) deep_idle_blocks: Vec<idle_blocks::Entry>,
    /// No hook will retire this thread, so the session must end with its last scope.
    unwatched: bool,
    fast_depth: u32,
    /// [`Link::affordable_depth`](crate::transport::Link) when it was last asked.
    affordable_depth: u32,
    /// Time spent waiting for the writer that no event has told of yet.
    waited_ns: u64,
    /// `None` if thread states are switched off, or the system does not tell them.
    states: Option<StateReader>,
}

impl Session {
    pub(super) fn start(thread: &ThreadState) -> Option<Self> {
        static NEXT_STREAM: AtomicU64 = AtomicU64::new(1);
        let recorder = lazy_start::recorder().ok()?;
        let stream = NEXT_STREAM.fetch_add(1, Relaxed);
        if thread.key.get() == 0 {
            thread.key.set(stream);
        }
        let name = thread.name.get();
        let config = &recorder.settings.config;
        if recorder.forwarding && config.itt_thread_names {
            collector::name_thread(&name);
        }
        thread.stamping.set(Stamping::new(recorder.clock, config.fence));
        thread.long_wait_ticks.set(lock::long_wait_ticks(recorder.clock));
        // Usage goes only to the log, so without one it is not measured.
        thread.meter.schedule_states(0, u64::MAX);
        let states =
            (config.log && config.thread_states).then(|| StateReader::start(thread)).flatten();
        thread.reports_allocations.set(config.log && thread.meter.has_allocator());
        let mut identity =
            Thread::new(thread.key.get(), std::process::id(), sys::thread_id(), &name);
        identity.measures = Measures::new(states.is_some(), thread.reports_allocations.get());
        recorder.link.flight.inspect(|flight| flight.add_thread(stream, &identity));
        let unwatched = !sys::watch_thread_exit();
        let max_depth = config.depth.overall.filter(|&levels| levels > 0).unwrap_or(u32::MAX);
        thread.max_depth.set(max_depth);
        thread.last_first_exit.set(0);
        let needs_only_stamps = !recorder.forwarding && !unwatched;
        Some(Self {
            recorder,
            producer: Producer::new(&recorder.link.pool, stream, Box::new(identity)),
            deep: Vec::new(),
            deep_idle_blocks: Vec::new(),
            unwatched,
            fast_depth: if needs_only_stamps { max_depth.min(SHALLOW_LEVELS as u32) } else { 0 },
            affordable_depth: u32::MAX,
            waited_ns: 0,
            states,
        })
    }

    pub(super) fn fast_depth(&self) -> u32 {
        self.fast_depth.min(self.affordable_depth)
    }

    pub(super) fn is_over(&self, thread: &ThreadState) -> bool {
        self.unwatched && thread.depth.get() == 0
    }

    /// Ends the stream. The writer marks what is still open as unfinished.
    pub(super) fn finish(mut self, thread: &ThreadState) {
        while self.pop(thread).is_some() {}
        thread.idle_blocks.clear();
        self.producer.finish(&thread.cursor);
    }

    /// The open scopes, outermost first.
    pub(super) fn stack<'a>(
        &'a self,
        thread: &'a ThreadState,
    ) -> impl DoubleEndedIterator<Item = Open> + 'a {
        let shallow = &thread.shallow[..SHALLOW_LEVELS.min(thread.depth.get() as usize)];
        shallow.iter().map(|open| open.get()).chain(self.deep.iter().copied())
    }

    /// Opens a scope, or counts it as lost. Returns its token or [`NO_SCOPE`].
    pub(super) fn begin(
        &mut self,
        thread: &ThreadState,
        site: SiteKey,
        caller: Caller,
        extras: Extras,
    ) -> u64 {
        if self.is_too_deep(thread, site) {
            return NO_SCOPE;
        }
        self.try_begin_in(thread, site, caller, extras, true).unwrap_or_else(|| {
            self.lose_scope();
            NO_SCOPE
        })
    }

    pub(super) fn lose_scope(&self) {
        self.recorder.link.lost_scopes.fetch_add(1, Relaxed);
    }

    pub(super) fn lose_values(&self, count: usize) {
        self.recorder.link.lost_values.fetch_add(count as u64, Relaxed);
    }

    /// Whether `PROFILER_DEPTH` leaves out a scope of `site` here.
    pub(super) fn is_too_deep(&self, thread: &ThreadState, site: SiteKey) -> bool {
        let origin_of = |site| SITES.get(site).map(|info| &info.origin);
        let in_its_category = || {
            let origin = origin_of(site)?;
            let allowed_above = origin.category_depth.checked_sub(1)?;
            let above = self.stack(thread).rev().filter_map(|open| origin_of(open.site));
            above.filter(|other| other.category == origin.category).nth(allowed_above as usize)
        };
        thread.depth.get() >= thread.max_depth.get() || in_its_category().is_some()
    }

    /// Opens a scope that is not a block, if its begin and its end both fit.
    pub(super) fn try_begin(
        &mut self,
        thread: &ThreadState,
        site: SiteKey,
        extras: Extras,
        forward: bool,
    ) -> Option<u64> {
        let caller = Caller { stack_pointer: sys::stack_pointer(), block: None };
        self.try_begin_in(thread, site, caller, extras, forward)
    }

    fn try_begin_in(
        &mut self,
        thread: &ThreadState,
        site: SiteKey,
        caller: Caller,
        extras: Extras,
        forward: bool,
    ) -> Option<u64> {
        let depth = thread.depth.get() as usize;
        if self.is_shedding(thread) {
            return None;
        }
        let mut ticks = self.prepare_begin(thread, Event::MAX_WORDS + 1)?;
        if depth >= FREE_LEVELS {
            let levels = &self.recorder.link.deep_levels;
            levels.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        }
        let token = thread.next_token();
        let mut flags = if self.fast_depth == 0 { flag::SLOW_END } else { 0 };
        if panicking() {
            flags |= flag::BEGAN_PANICKING;
        }
        if extras.future != 0 {
            flags |= flag::POLL;
        }
        if forward && self.recorder.forwarding {
            flags |= self.forward_begin(thread, site, token, extras.parent);
            // The collector's time is no part of the scope.
            ticks = thread.stamp();
        }
        let open = Open { token: token | flags, caller, site, under: extras.parent.path };
        match thread.shallow.get(depth) {
            Some(slot) => slot.set(open),
            None => self.deep.push(open),
        }
        thread.depth.set(depth as u32 + 1);
        self.send_at(thread, Event::Begin(site, extras), ticks);
        Some(token)
    }

    /// Begins the scope for the collector, and returns the flags for what it was begun as.
    fn forward_begin(&self, thread: &ThreadState, site: SiteKey, token: u64, given: Parent) -> u64 {
        let config = &self.recorder.settings.config;
        let ids = config.itt_parent.then(|| {
            // A scope that the collector did not take has no id there.
            let task = self.stack(thread).rfind(|open| open.token & flag::ITT_TASK != 0);
            let parent = match given.id {
                0 => collector::Parent::Enclosing(task.map_or(0, |open| thread.id_of(open.token))),
                id => collector::Parent::Shared(id),
            };
            (thread.id_of(token), parent)
        });
        let frame = collector::begin_frame(site, config.itt_frame.as_deref());
        let task = collector::begin_task(site, ids);
        (u64::from(frame) * flag::ITT_FRAME) | (u64::from(task) * flag::ITT_TASK)
    }

    /// Ends the scope with this token and all inside it. False if it is not open.
    pub(super) fn end(&mut self, thread: &ThreadState, token: u64, ending: Ending) -> bool {
        let ticks = thread.stamp();
        if !self.is_open(thread, token) {
            return false;
        }
        thread.idle_blocks.remove_from(&mut self.deep_idle_blocks, token);
        // What is open inside a poll that its future will go on from is held across an `.await`.
        let is_poll = |open: Open| open.token & flag::POLL != 0;
        let suspends = !ending.has(Ending::LAST_POLL)
            && self.stack(thread).rfind(|open| open.plain_token() == token).is_some_and(is_poll);
        let inner_ending = Ending::PLAIN.with(Ending::CUT_SHORT, suspends);
        let lacking = self.prepare_end(thread, ticks);
        while let Some(open) = self.pop(thread) {
            let last = open.plain_token() == token;
            let panicked = panicking() && open.token & flag::BEGAN_PANICKING == 0;
            let ending = if last { ending } else { inner_ending }.with(Ending::PANICKED, panicked);
            self.producer.push(&thread.cursor, Word::end(ending.with(lacking, true), ticks));
            if last {
                break;
            }
        }
        true
    }

    pub(super) fn is_open(&self, thread: &ThreadState, token: u64) -> bool {
        let mut tokens = self.stack(thread).rev().map(Open::plain_token);
        tokens.find(|&open| open <= token) == Some(token)
    }

    /// Takes the innermost scope off the stack, and ends it for the collector.
    fn pop(&mut self, thread: &ThreadState) -> Option<Open> {
        let open = self.deep.pop().or_else(|| thread.shallow_top())?;
        thread.depth.set(thread.depth.get() - 1);
        if thread.depth.get() as usize >= FREE_LEVELS {
            self.recorder.link.deep_levels.fetch_add(1, Relaxed);
            if self.deep.capacity() > 4 * self.deep.len() {
                self.deep.shrink_to(2 * self.deep.len());
            }
        }
        if open.token & flag::ITT_TASK != 0 {
            let id = self.recorder.settings.config.itt_parent.then(|| thread.id_of(open.token));
            collector::end_task(open.site, id, open.token & flag::ITT_SHARED != 0);
        }
        if open.token & flag::ITT_FRAME != 0 {
            collector::end_frame(open.site);
        }
        Some(open)
    }

    /// Records a number, or counts it as lost.
    pub(super) fn value(&mut self, thread: &ThreadState, site: SiteKey, number: Number) {
        if self.is_shedding(thread) || !self.make_room(thread, Event::MAX_WORDS) {
            self.lose_values(1);
            return;
        }
        self.send(thread, Event::Value(site, number));
        if self.recorder.forwarding {
            collector::set_counter(site, number);
        }
    }

    /// Records a text, or counts it as lost. The collector has counters only for numbers.
    pub(super) fn text(&mut self, thread: &ThreadState, text: TextEvent<'_>) {
        if !self.is_shedding(thread) && self.make_room(thread, text.words()) {
            text.encode(|| thread.stamp(), |word| self.producer.push(&thread.cursor, word));
        } else {
            self.lose_values(1);
        }
    }

    /// A handle to the innermost open scope, which from now on has an id in the log.
    pub(super) fn current(&mut self, thread: &ThreadState) -> Parent {
        let Some(top) = self.stack(thread).next_back() else { return Parent::default() };
        let id = thread.id_of(top.token);
        self.mark(thread, id);
        let is_unshared_task = top.token & (flag::ITT_TASK | flag::ITT_SHARED) == flag::ITT_TASK;
        if is_unshared_task && self.recorder.settings.config.itt_parent {
            collector::share_id(id);
            self.flag_top(thread, flag::ITT_SHARED);
        }
        Parent { id, path: paths::of_stack(self.stack(thread)) }
    }

    /// Gives the innermost open scope an id in the log. False if it has one, or there is no room.
    pub(super) fn mark(&mut self, thread: &ThreadState, id: u64) -> bool {
        let top = self.stack(thread).next_back();
        let marks = top.is_some_and(|top| top.token & flag::MARKED == 0)
            && self.make_room(thread, Event::MAX_WORDS);
        if marks {
            self.send(thread, Event::Mark(id));
            self.flag_top(thread, flag::MARKED);
        }
        marks
    }

    /// Writes an event of one word. False if there is no room.
    pub(super) fn push(&mut self, thread: &ThreadState, word: u64) -> bool {
        let has_room = self.make_room(thread, 1);
        if has_room {
            self.producer.push(&thread.cursor, word);
        }
        has_room
    }

    fn flag_top(&mut self, thread: &ThreadState, flag: u64) {
        match self.deep.last_mut() {
            Some(top) => top.token |= flag,
            None => thread.flag_shallow_top(flag),
        }
    }

    #[inline]
    fn send(&mut self, thread: &ThreadState, event: Event) {
        self.send_at(thread, event, thread.stamp());
    }

    #[inline]
    fn send_at(&mut self, thread: &ThreadState, event: Event, ticks: u64) {
        event.encode(|| ticks, |word| self.producer.push(&thread.cursor, word));
    }

    /// Whether what comes at this depth must be lost, to leave the last chunks to outer scopes.
    #[inline]
    fn is_shedding(&mut self, thread: &ThreadState) -> bool {
        if thread.depth.get() >= self.affordable_depth {
            self.affordable_depth = self.recorder.link.affordable_depth();
        }
        thread.depth.get() >= self.affordable_depth
    }

    /// Secures room for `words` beside the end of every open scope.
    #[inline]
    fn make_room(&mut self, thread: &ThreadState, words: usize) -> bool {
        while self.producer.room(&thread.cursor) < thread.depth.get() as usize + words {
            if !self.grow() {
                return false;
            }
            if self.waited_ns > 0 {
                self.report_wait(thread);
            }
        }
        true
    }

    /// Keeps a wait out of the self time of the scope in which it happened.
    #[cold]
    fn report_wait(&mut self, thread: &ThreadState) {
        let wait = Event::Waited(self.waited_ns);
        let mut words = 0;
        wait.clone().encode(|| 0, |_| words += 1);
        if self.producer.room(&thread.cursor) >= thread.depth.get() as usize + words {
            self.waited_ns = 0;
            self.send(thread, wait);
        }
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let link = &self.recorder.link;
        lazy_start::retry_writer(link);
        let blocking = self.recorder.settings.config.overflow == Overflow::Block;
        let (mut timer, mut now_ns) = (None, sys::monotonic_ns());
        while !self.producer.grow(now_ns) {
            link.nudge_writer();
            let timer = timer.get_or_insert_with(|| StallTimer::new(link, StallTimer::USUAL_LIMIT));
            let nap = BLOCKED_NAP * (link.blocked_threads.load(Relaxed) + 1).min(MAX_NAP_FACTOR);
            if !(blocking && timer.allows(nap)) {
                return false;
            }
            link.blocked_threads.fetch_add(1, Relaxed);
            std::thread::sleep(nap);
            link.blocked_threads.fetch_sub(1, Relaxed);
            lazy_start::retry_writer(link);
            let before_ns = std::mem::replace(&mut now_ns, sys::monotonic_ns());
            self.waited_ns += now_ns.saturating_sub(before_ns);
        }
        if !blocking {
            self.affordable_depth = link.affordable_depth();
        }
        if link.pool.is_filling() {
            link.nudge_writer();
        }
        true
    }
}
