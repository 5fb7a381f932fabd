//! Spans: calls that another library enters and exits at will, for `profiler-tracing`.
//!
//! A span is recorded as a future is. Each *entry*, from an enter to its exit, is a poll. Nobody
//! knows at an exit whether it is the last, so closing the span adds a last poll that takes no time.
//! Most spans are entered once and closed at once. Their close is one word, which makes the replay
//! treat them as plain calls.

mod local;
mod parents;
mod pending_values;
mod state;

use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64};

use super::future::{count_or_lose, lose_future};
use super::open_scope::flag;
use super::thread::{PerThread, THREAD};
use super::{EnabledSite, paths};
use crate::sys;
use crate::transport::registry::{HELD_OPEN, SITES};
use crate::transport::{Choice, Ending, Extras, Parent};
use crate::value::ValueRef;
pub use parents::SpanParent;
use pending_values::PendingValues;

/// One entry of a span, which must be given back on the same thread.
#[derive(Clone, Copy)]
pub struct SpanEntry(
    /// Its scope's token, plus 1 for a span's first entry. As one number it stays in a register.
    NonZeroU64,
);

impl SpanEntry {
    #[inline]
    fn new(token: u64, is_first: bool) -> Option<Self> {
        NonZeroU64::new(token | u64::from(is_first)).map(Self)
    }

    #[inline]
    fn token(self) -> u64 {
        self.0.get() & !1
    }

    #[inline]
    fn is_first(self) -> bool {
        self.0.get() & 1 != 0
    }

    /// Whether it is still open. It ends early if a scope around it ends first.
    pub fn is_open(self) -> bool {
        let thread = &*sys::local(&THREAD);
        thread.in_session(|session| session.is_open(thread, self.token())) == Some(true)
    }

    /// Ends an entry whose span has been closed on another thread.
    pub fn end_without_span(self) {
        sys::local(&THREAD).end_with(self.token(), Ending::PLAIN);
    }
}

/// One span from [`Self::open`] to [`Self::close`], after which it can be opened again.
///
/// Many threads may enter it at once. The caller orders `open` before and `close` after all other
/// calls, so the atomics need no ordering of their own.
#[derive(Default)]
pub struct Span {
    /// Its id as a future and as a parent. 0 if it is not being recorded.
    id: AtomicU64,
    /// The id and the path of its parent.
    parent_id: AtomicU64,
    parent_path: AtomicU16,
    /// [`EnabledSite::key`].
    site: AtomicU16,
    state: AtomicU16,
    /// Where it was last entered: the offset of the stack in its page if it is recorded, and else
    /// the number of open scopes.
    entered_at: AtomicU16,
    /// The thread that made it has entered it on the fast path. Only that thread sets this, and so
    /// needs no locked instruction, which would be a tenth of a span's cost.
    has_quick_entry: AtomicBool,
    /// How often it has been entered besides, and how many of those entries there was no room for.
    entries: AtomicU64,
    lost_entries: AtomicU64,
    pending: PendingValues,
}

impl Span {
    /// Whether this build records anything.
    pub const CAN_RECORD: bool = sys::CAN_RECORD;

    /// Whether spans are worth opening. Unlike `is_enabled`, it does not read the settings.
    #[inline]
    pub fn is_wanted() -> bool {
        crate::runtime::may_be_enabled()
    }

    /// Counts a span that the caller has no room for.
    pub fn lose(site: Option<EnabledSite>) {
        if let Some(site) = site {
            lose_future(site.key(), false);
        }
    }

    /// Without an enabled site the span records nothing, and only passes its parent on to its children.
    #[inline(always)]
    pub fn open(&self, site: Option<EnabledSite>, parent: SpanParent<'_>) {
        let thread = &*sys::local(&THREAD);
        let (above, state) = parent.resolve(thread);
        // The choice is made this early because formatting its fields is most of what a span costs.
        let state = match site.map(|site| thread.choose_for_polled(site.key())) {
            Some(Choice::Count) => state | state::COUNTED,
            Some(Choice::Sample) => state | state::SAMPLE,
            _ => state,
        };
        let timed = site.filter(|_| state & state::COUNTED == 0);
        self.id.store(timed.and_then(|_| local::new_id(thread)).unwrap_or(0), Relaxed);
        self.site.store(site.map_or(0, EnabledSite::key), Relaxed);
        self.parent_id.store(above.id, Relaxed);
        self.parent_path.store(above.path, Relaxed);
        let has_limit = site.is_some_and(|site| !site.allows_fast_path());
        self.state.store(if has_limit { state | state::HAS_DEPTH_LIMIT } else { state }, Relaxed);
        self.has_quick_entry.store(false, Relaxed);
        self.entries.store(0, Relaxed);
        self.lost_entries.store(0, Relaxed);
    }

    /// Whether it has been entered since it was opened.
    #[inline]
    pub fn was_entered(&self) -> bool {
        self.entries() > 0
    }

    #[inline]
    fn entries(&self) -> u64 {
        self.entries.load(Relaxed) + u64::from(self.has_quick_entry.load(Relaxed))
    }

    /// Begins an entry. `is_in_creator` says whether the thread is in the span of
    /// [`SpanParent::Current`]. It matters only at the first entry.
    #[inline(always)]
    pub fn enter(&self, is_in_creator: bool) -> Option<SpanEntry> {
        let thread = &*sys::local(&THREAD);
        let id = self.id.load(Relaxed);
        let is_first = !self.was_entered();
        if is_first {
            self.count_or_charge(thread, id);
        }
        let is_usual = id != 0
            && is_first
            && local::has_made(thread, id)
            && !self
                .has(state::HAS_FIXED_PARENT | state::HAS_PENDING_VALUES | state::HAS_DEPTH_LIMIT);
        if is_usual && paths::known_of_innermost(thread) == Some(self.parent_path.load(Relaxed)) {
            if let Some(token) = thread.try_begin_first_poll(self.site.load(Relaxed), id) {
                self.has_quick_entry.store(true, Relaxed);
                return SpanEntry::new(token, true);
            }
        }
        self.enter_slowly(thread, is_in_creator)
    }

    /// Does at the first entry what was chosen when the span was opened.
    #[inline(always)]
    fn count_or_charge(&self, thread: &PerThread, id: u64) {
        let site = self.site.load(Relaxed);
        if id != 0 {
            thread.prepare_to_time(site, self.has(state::SAMPLE));
        } else if self.has(state::COUNTED) && self.entries.fetch_add(1, Relaxed) == 0 {
            count_or_lose(thread, site);
        }
    }

    #[inline(never)]
    fn enter_slowly(&self, thread: &PerThread, is_in_creator: bool) -> Option<SpanEntry> {
        let (id, site) = (self.id.load(Relaxed), self.site.load(Relaxed));
        let is_too_deep = || thread.in_session(|it| it.is_too_deep(thread, site)) == Some(true);
        if id == 0 || !self.was_entered() && is_too_deep() {
            self.id.store(0, Relaxed);
            self.enter_unrecorded(thread, is_in_creator);
            return None;
        }
        let earlier_entries =
            self.entries.fetch_add(1, Relaxed) + u64::from(self.has_quick_entry.load(Relaxed));
        match earlier_entries {
            0 => self.choose_parent(thread, is_in_creator),
            _ => self.note_place_on_stack(earlier_entries),
        }
        let extras =
            self.extras(id, earlier_entries.saturating_sub(self.lost_entries.load(Relaxed)));
        let is_first = earlier_entries == 0;
        let token = thread.in_session(|session| {
            let token = session.begin_poll(thread, site, extras, true);
            if is_first && token.is_none() && session.count_for_lack_of_room(thread, site) {
                self.id.store(0, Relaxed);
                self.set(state::COUNTED);
            }
            token
        });
        let Some(token) = token.flatten() else {
            if self.is_counted() && self.has(state::HAS_PENDING_VALUES) {
                self.pending.lose();
            }
            self.lost_entries.fetch_add(1, Relaxed);
            return None;
        };
        if self.has(state::HAS_PENDING_VALUES) {
            self.record_pending_values();
        }
        SpanEntry::new(token, is_first)
    }

    /// `tracing` enters a future's span once more to drop the future, and does not say so. All polls
    /// come through the same calls, whereas that entry comes through others. Threads' stacks begin
    /// alike within their pages. The first entry takes another way, and so is not compared.
    #[inline(always)]
    fn note_place_on_stack(&self, earlier_entries: u64) {
        let place =
            (std::ptr::from_ref(std::hint::black_box(&earlier_entries)).addr() % 4096) as u16;
        let differs = earlier_entries > 1 && self.entered_at.load(Relaxed) != place;
        self.entered_at.store(place, Relaxed);
        if differs != self.has(state::ENTERED_FROM_ELSEWHERE) {
            self.state.fetch_xor(state::ENTERED_FROM_ELSEWHERE, Relaxed);
        }
    }

    /// Notes an entry through a handle at another address than the first.
    pub fn note_move(&self) {
        if !self.has(state::HAS_MOVED) {
            self.set(state::HAS_MOVED);
        }
    }

    /// Notes that a child may keep it from being closed after it has ended.
    pub fn note_held_open(&self) {
        let is_new = || self.state.fetch_or(state::HELD_OPEN, Relaxed) & state::HELD_OPEN == 0;
        if self.id.load(Relaxed) != 0 && is_new() {
            HELD_OPEN.fetch_add(1, Relaxed);
        }
    }

    /// Whether its call is counted, and not timed.
    #[inline]
    fn is_counted(&self) -> bool {
        self.has(state::COUNTED)
    }

    #[inline]
    fn extras(&self, future: u64, earlier_polls: u64) -> Extras {
        let parent = match self.has(state::HAS_FIXED_PARENT) {
            true => Parent {
                id: self.parent_id.load(Relaxed),
                path: self.parent_path.load(Relaxed),
                measurement: 0,
            },
            false => Parent::default(),
        };
        Extras { parent, future, earlier_polls }
    }

    /// Ends an entry, and all scopes that are open inside it.
    #[inline(always)]
    pub fn exit(&self, entry: SpanEntry) {
        let thread = &*sys::local(&THREAD);
        let ending = Ending::PLAIN.with(Ending::FIRST_EXIT, entry.is_first());
        if entry.is_first() {
            thread.last_exited_span.set(self.id.load(Relaxed));
        }
        let has_more_to_say = self.has(state::NEEDS_MARK | state::HAS_PENDING_VALUES);
        if has_more_to_say || !thread.try_end_as(entry.token() | flag::POLL, ending) {
            self.exit_slowly(thread, entry, ending);
        }
    }

    #[inline(never)]
    fn exit_slowly(&self, thread: &PerThread, entry: SpanEntry, ending: Ending) {
        if let Some(top) = local::top_if(thread, entry.token()) {
            self.write_pending(thread);
            if top.is_panicking() {
                self.set(state::PANICKED);
            }
        }
        if !thread.end_with(entry.token(), ending) {
            self.set(state::CUT_SHORT);
            thread.last_exited_span.set(0);
        }
    }

    /// Writes the span's pending values and its id. The span must be the innermost open scope.
    fn write_pending(&self, thread: &PerThread) {
        if self.has(state::HAS_PENDING_VALUES) {
            self.record_pending_values();
        }
        let mark = || thread.in_session(|session| session.mark(thread, self.id.load(Relaxed)));
        if self.has(state::NEEDS_MARK) && mark() == Some(true) {
            self.set(state::MARKED);
            self.state.fetch_and(!state::NEEDS_MARK, Relaxed);
        }
    }

    /// Notes an entry that the caller could not follow. The span will count as lost.
    pub fn miss_entry(&self) {
        if self.id.load(Relaxed) != 0 {
            self.entries.fetch_add(1, Relaxed);
            self.lost_entries.fetch_add(1, Relaxed);
        }
    }

    /// Notes that an entry ended before its exit, so that some of the span's time is missing.
    pub fn cut_short(&self) {
        self.set(state::CUT_SHORT);
    }

    /// Notes an exit on a thread that had not entered it. The span will count as lost.
    pub fn note_exit_elsewhere(&self) {
        self.set(state::EXITED_ELSEWHERE);
    }

    /// Whether [`Self::note_exit_elsewhere`] has been called.
    pub fn has_exited_elsewhere(&self) -> bool {
        self.has(state::EXITED_ELSEWHERE)
    }

    /// Whether the span's values are needed. With a budget, those of an untimed span are not.
    #[inline]
    pub fn is_recorded(&self) -> bool {
        self.id.load(Relaxed) != 0 || self.is_counted() && !sys::local(&THREAD).counter.has_budget()
    }

    /// Records a value now if `entry` is the innermost open scope, and else as soon as the span is.
    pub fn value(&self, entry: Option<SpanEntry>, site: EnabledSite, value: ValueRef<'_>) {
        let thread = &*sys::local(&THREAD);
        if entry.and_then(|entry| local::top_if(thread, entry.token())).is_some() {
            self.write_pending(thread);
            site.value(value);
        } else if self.is_counted() {
            // The value goes to the scope around it. Later spans of this site will have their own.
            SITES.get(self.site.load(Relaxed)).inspect(|info| info.switch.exempt());
            site.value(value);
        } else {
            self.pending.add(site, value);
            self.set(state::HAS_PENDING_VALUES);
        }
    }

    #[inline(never)]
    fn record_pending_values(&self) {
        self.state.fetch_and(!state::HAS_PENDING_VALUES, Relaxed);
        self.pending.record();
    }

    /// Completes the call. A span that was never entered does not count as a call.
    #[inline(always)]
    pub fn close(&self) {
        let thread = &*sys::local(&THREAD);
        let id = self.id.load(Relaxed);
        let is_simple = id != 0
            && thread.last_exited_span.get() == id
            && self.entries() == 1
            && !self.has(state::NEEDS_LAST_POLL);
        if !(is_simple && thread.close_last_exited()) {
            self.close_with_last_poll(thread, id);
        }
        if self.has(state::HELD_OPEN) {
            HELD_OPEN.fetch_sub(1, Relaxed);
        }
    }

    #[inline(never)]
    fn close_with_last_poll(&self, thread: &PerThread, id: u64) {
        if id != 0 && self.was_entered() {
            let (site, lost) = (self.site.load(Relaxed), self.lost_entries.load(Relaxed));
            let polls = self.entries() - lost;
            let extras = self.extras(id, polls);
            let begin = || thread.in_session(|it| it.begin_poll(thread, site, extras, false))?;
            let token = (polls > 0 && !self.has_exited_elsewhere()).then(begin).flatten();
            let ending = (Ending::LAST_POLL.with(Ending::CLOSES_SPAN, true))
                .with(Ending::DAMAGED, lost > 0)
                .with(
                    Ending::AFTER_DROP,
                    self.has(state::ENTERED_FROM_ELSEWHERE) && !self.has(state::HAS_MOVED),
                )
                .with(Ending::PANICKED, self.has(state::PANICKED))
                .with(Ending::CUT_SHORT, self.has(state::CUT_SHORT));
            let end = |token| {
                self.write_pending(thread);
                thread.end_with(token, ending)
            };
            if !token.is_some_and(end) {
                lose_future(site, polls > 0);
                self.pending.lose();
            }
        }
        if self.has(state::HAS_PENDING_VALUES) {
            self.pending.clear();
        }
    }

    #[inline]
    fn has(&self, any_of: u16) -> bool {
        self.state.load(Relaxed) & any_of != 0
    }

    fn set(&self, flag: u16) {
        self.state.fetch_or(flag, Relaxed);
    }
}
