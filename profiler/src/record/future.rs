//! Futures. Each poll is a scope on the thread that runs it, and the writer joins them by id.
//!
//! A [`FutureRecorder`] records the polls. It is either a local of an `async fn`, which tells it of every
//! `.await`, or part of a wrapper round a whole future.

use std::panic::UnwindSafe;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use super::EnabledSite;
use super::thread::THREAD;
use crate::runtime;
use crate::sys;
use crate::transport::registry::{SITES, SiteKey};
use crate::transport::{Ending, Extras};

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
        if self.site.is_some() {
            self.end_poll(Ending::PLAIN);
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
        debug_assert!(self.stage == Stage::Waiting && self.token.is_none());
        self.stage = stage;
        self.token = sys::local(&THREAD).with(|thread| {
            let is_counted = || {
                site.parent.measurement <= super::UNMEASURED
                    && thread.follow(thread.choose_for_polled(site.key()), site.key())
            };
            if self.id == 0 && (!runtime::may_be_enabled() || is_counted()) {
                return None;
            }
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
                Stage::Polling => self.end_poll(Ending::LAST_POLL),
                Stage::Cancelling => self.end_poll(Ending::LAST_POLL.with(Ending::CANCELLED, true)),
                Stage::Returning => self.end_poll(Ending::PLAIN),
            }
        }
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
