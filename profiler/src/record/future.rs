//! Futures. Each poll is a scope on the thread that runs it, and the writer joins them by id.
//!
//! A [`FutureRecorder`] records the polls. It is either a local of an `async fn`, which tells it of every
//! `.await`, or part of a wrapper round a whole future.

use std::cell::Cell;
use std::panic::UnwindSafe;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::EnabledSite;
use super::thread::{PerThread, THREAD};
use crate::runtime;
use crate::sys;
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Choice, Ending, Extras};

/// Records one future, from its first poll until it completes or is dropped.
pub struct FutureRecorder {
    /// `None` if the call is not being recorded, or is over.
    site: Option<EnabledSite>,
    /// The id by which the replay joins the polls. It is 0 before the first poll.
    id: u64,
    /// How many polls have been recorded and have ended.
    recorded_polls: u64,
    /// The scope of the poll in progress. `None` between polls, and if there was no room for it.
    token: Option<u64>,
    stage: Stage,
    /// Whether a poll was lost. The replay then counts the whole call as lost.
    has_lost_poll: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Before the first poll, or between two.
    Waiting,
    Polling,
    /// In its first poll, while its site is switched over. It is counted when that poll ends, or
    /// timed from then on if it has to wait.
    Untimed,
    /// Being dropped before it completed. That counts as a last poll, so that the futures which
    /// are dropped with it remain its children.
    Cancelling,
    /// In a plain function that is about to return the future. That function counts as the first
    /// poll, and the future has a `FutureRecorder` of its own for the later ones.
    Returning,
}

impl FutureRecorder {
    #[inline]
    fn new(site: Option<EnabledSite>) -> Self {
        Self {
            site,
            id: 0,
            recorded_polls: 0,
            token: None,
            stage: Stage::Waiting,
            has_lost_poll: false,
        }
    }

    /// A call in its first poll.
    #[inline]
    pub fn begin(site: Option<EnabledSite>) -> Self {
        let mut call = Self::new(site);
        call.resume();
        call
    }

    /// Stands in for `future` at an `.await`, and ends the poll in progress whenever it must wait.
    #[inline(always)]
    pub fn wait_for<'a, F>(&'a mut self, future: Pin<&'a mut F>) -> Awaited<'a, F> {
        Awaited { call: self, future }
    }

    #[inline]
    fn resume(&mut self) {
        if self.site.is_some() && self.stage == Stage::Waiting {
            self.begin_poll(Stage::Polling);
        }
    }

    #[inline]
    fn suspend(&mut self) {
        if self.site.is_some() && self.stage == Stage::Untimed {
            self.time_wait_or_count();
        }
        if self.site.is_some() {
            self.end_poll(Ending::PLAIN);
        }
    }

    /// A future that is nearly always ready, as that of a lock is, gets switched over. Its rare waits
    /// are just what explains a slow request, so they are timed after all, beginning with an empty poll.
    #[inline(never)]
    fn time_wait_or_count(&mut self) {
        let Some(site) = self.site.filter(|_| may_time_wait()) else { return self.count() };
        sys::local(&THREAD).prepare_to_time(site.key(), false);
        self.stage = Stage::Waiting;
        self.record_begin(site, Stage::Polling);
    }

    #[inline]
    fn count(&mut self) {
        if let Some(site) = self.site.take() {
            count_or_lose(&sys::local(&THREAD), site.key());
        }
    }

    /// Begins the last poll of a future that is dropped while it waits. It does nothing during a
    /// poll, or before the first.
    #[inline]
    fn begin_cancelling(&mut self) {
        if self.site.is_some() && self.stage == Stage::Waiting && self.id != 0 {
            self.begin_poll(Stage::Cancelling);
        }
    }

    /// The first poll decides for all of them whether the future is recorded.
    fn begin_poll(&mut self, stage: Stage) {
        let Some(site) = self.site else { return };
        if self.id == 0 {
            if !runtime::may_be_enabled() {
                return self.site = None;
            }
            if site.parent.measurement <= super::UNMEASURED {
                let thread = &*sys::local(&THREAD);
                match thread.choose_for_polled(site.key()) {
                    Choice::Count => return self.stage = Stage::Untimed,
                    choice => thread.prepare_to_time(site.key(), matches!(choice, Choice::Sample)),
                }
            }
        }
        self.record_begin(site, stage);
    }

    #[inline(always)]
    fn record_begin(&mut self, site: EnabledSite, stage: Stage) {
        debug_assert!(self.stage == Stage::Waiting && self.token.is_none());
        self.stage = stage;
        self.token = sys::local(&THREAD).with(|thread| {
            thread.in_session(|session| {
                let is_first = self.id == 0;
                if is_first {
                    if session.is_too_deep(thread, site.key()) {
                        return None;
                    }
                    self.id = thread.id_of(thread.next_token());
                }
                let (future, earlier_polls) = (self.id, self.recorded_polls);
                let extras = Extras { parent: site.parent, future, earlier_polls };
                let token =
                    session.begin_poll(thread, site.key(), extras, stage != Stage::Cancelling);
                if is_first && token.is_none() && session.count_for_lack_of_room(thread, site.key())
                {
                    self.id = 0;
                }
                token
            })?
        });
        self.site = self.site.filter(|_| self.id != 0);
    }

    fn end_poll(&mut self, ending: Ending) {
        let (token, ending) = (self.token.take(), ending.with(Ending::DAMAGED, self.has_lost_poll));
        let ended = token
            .is_some_and(|token| sys::local(&THREAD).with(|thread| thread.end_with(token, ending)));
        self.stage = Stage::Waiting;
        self.recorded_polls += u64::from(token.is_some());
        self.has_lost_poll |= !ended;
        if !ending.has(Ending::LAST_POLL) {
            return;
        }
        if let Some(site) = self.site.take().filter(|_| !ended) {
            lose_future(site.key(), self.recorded_polls > 0);
        }
    }

    /// Ends the poll in progress because its code has returned, panicked or been dropped.
    #[inline]
    fn leave(&mut self) {
        if self.site.is_some() {
            match self.stage {
                Stage::Waiting => {}
                Stage::Untimed => self.count(),
                Stage::Polling => self.end_poll(Ending::LAST_POLL),
                Stage::Cancelling => self.end_poll(Ending::LAST_POLL.with(Ending::CANCELLED, true)),
                Stage::Returning => self.end_poll(Ending::PLAIN),
            }
        }
    }
}

/// Whether this thread may time one more wait of a switched-over future. The limit keeps a site whose
/// futures always wait from taking over the budget.
fn may_time_wait() -> bool {
    /// That many in each period of 2 to the power of this many ticks, which is about 20 ms at 3 GHz.
    const WAITS_PER_PERIOD: u32 = 64;
    const PERIOD_BITS: u32 = 26;
    thread_local! {
        static TIMED_WAITS: Cell<(u64, u32)> = const { Cell::new((0, 0)) };
    }
    let (period, timed) = (sys::local(&THREAD).stamp() >> PERIOD_BITS, TIMED_WAITS.get());
    let count = if timed.0 == period { timed.1 } else { 0 };
    TIMED_WAITS.set((period, count.saturating_add(1)));
    count < WAITS_PER_PERIOD
}

/// Counts a future or a span that is not timed.
#[inline]
pub(super) fn count_or_lose(thread: &PerThread, site: SiteKey) {
    // This thread may never have recorded, and so have nothing to count in yet.
    if !(thread.may_count_quickly() && thread.count(site)) {
        thread.in_session(|session| {
            if !thread.count(site) {
                session.lose_scope();
            }
        });
    }
}

/// Counts a future as lost, because its last poll cannot be recorded. If it has recorded polls, the
/// replay is still waiting for its end, and is told that none will come.
pub(super) fn lose_future(site: SiteKey, has_recorded_polls: bool) {
    sys::local(&THREAD).with(|thread| thread.in_session(|session| session.lose_scope()));
    if let Some(info) = SITES.get(site) {
        info.abandoned_futures.fetch_add(has_recorded_polls.into(), Relaxed);
    }
}

impl Drop for FutureRecorder {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

/// What an `async fn` awaits in place of a future of its own.
pub struct Awaited<'a, F> {
    call: &'a mut FutureRecorder,
    future: Pin<&'a mut F>,
}

// Without this, the `&mut` fields would keep the user's future from being `UnwindSafe`. Both point
// into that future's own state, so they share nothing with other code.
impl<F: UnwindSafe> UnwindSafe for Awaited<'_, F> {}

impl<F: Future> Future for Awaited<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.call.resume();
        let result = self.future.as_mut().poll(context);
        if result.is_pending() {
            self.call.suspend();
        }
        result
    }
}

impl<F> Drop for Awaited<'_, F> {
    /// When a waiting function is dropped, this runs before any other of its destructors.
    #[inline]
    fn drop(&mut self) {
        self.call.begin_cancelling();
    }
}

/// Records `future` as one call, which begins with its first poll.
#[inline]
pub fn future<F: Future>(site: Option<EnabledSite>, future: F) -> impl Future<Output = F::Output> {
    Recorded { future, call: FutureRecorder::new(site) }
}

/// Records the polls of `future` as the rest of `call`, whose function is about to return it.
#[inline]
pub fn continued<F: Future>(
    future: F,
    call: &mut FutureRecorder,
) -> impl Future<Output = F::Output> + use<F> {
    if call.stage == Stage::Untimed {
        call.count();
    }
    call.stage = Stage::Returning;
    let mut rest = FutureRecorder::new(call.site);
    rest.id = call.id;
    rest.recorded_polls = u64::from(call.token.is_some());
    rest.has_lost_poll = call.token.is_none();
    Recorded { future, call: rest }
}

pin_project! {
    struct Recorded<F> {
        #[pin]
        future: F,
        // It is declared after the future, so that the future's destructor runs inside the call.
        call: FutureRecorder,
    }

    impl<F> PinnedDrop for Recorded<F> {
        fn drop(this: Pin<&mut Self>) {
            this.project().call.begin_cancelling();
        }
    }
}

impl<F: Future> Future for Recorded<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        /// Ends the call unless it was suspended, so a poll that panics is the last.
        struct Leave<'a>(&'a mut FutureRecorder);

        impl Drop for Leave<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.leave();
            }
        }

        let this = self.project();
        let poll = Leave(this.call);
        poll.0.resume();
        let result = this.future.poll(context);
        if result.is_pending() {
            poll.0.suspend();
        }
        result
    }
}
