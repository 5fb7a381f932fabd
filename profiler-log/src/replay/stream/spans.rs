//! Turns a span that was entered only once into an ordinary call.
//!
//! When a span's first poll ends, the scope is left open until the thread's next word is known. If
//! that word closes the span, the scope ends as an ordinary call. Otherwise it ends as a poll, like
//! those of any future.

use super::Stream;
use crate::events::{Ending, SiteKey, Word};
use crate::replay::stack::Outcome;
use crate::replay::{Replay, Sink};
use crate::{FutureCall, Link};

/// A thread's latest [`Ending::FIRST_EXIT`].
#[derive(Clone, Copy)]
pub(super) struct FirstExit {
    pub(super) site: SiteKey,
    pub(super) future: u64,
    pub(super) link: Option<Link>,
    pub(super) ending: Ending,
    pub(super) state: ExitState,
}

/// How far a first exit has been dealt with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExitState {
    /// The exit is the latest word, and its scope is still the innermost open one.
    Undecided,
    /// As `Undecided`, but the poll is already among the suspended futures, so that another thread
    /// can end the span.
    Shared,
    /// Its scope has ended as a poll.
    Poll,
}

/// How many spans with nothing inside them are read at a time.
const EMPTY_SPANS: usize = 16;

impl Stream {
    /// Reads the spans that start at the word `first` and have nothing inside them. They are
    /// rewritten as plain calls, which are several times faster to read. Returns false if there is
    /// no such span.
    #[inline]
    pub(super) fn read_empty_spans<W>(
        &mut self,
        first: u64,
        rest: &mut W,
        replay: &mut Replay,
        sink: Sink,
    ) -> bool
    where
        W: Iterator<Item = u64> + Clone,
    {
        let span = |first: u64, words: &mut W| {
            Word::empty_span([first, words.next()?, words.next()?, words.next()?, words.next()?])
        };
        // In the middle of a begin with a parent, the remaining words would look like a whole
        // begin.
        if !self.decoder.is_between_events() || self.untimed.is_some() {
            return false;
        }
        let mut words = rest.clone();
        let Some(call) = span(first, &mut words) else { return false };
        let (mut calls, mut count) = ([call; EMPTY_SPANS], 1);
        *rest = words.clone();
        while count < EMPTY_SPANS {
            let Some(call) = words.next().and_then(|first| span(first, &mut words)) else { break };
            (calls[count], *rest) = (call, words.clone());
            count += 1;
        }
        self.first_exit = None;
        self.read_words(calls[..count].as_flattened().iter().copied(), replay, sink);
        true
    }

    /// Notes a first exit, and leaves its scope open. Returns false if the innermost scope is not a
    /// poll.
    pub(super) fn note_first_exit(&mut self, ending: Ending) -> bool {
        let top = self.stack.innermost();
        self.first_exit = top.poll(self.last_ns).map(|poll| FirstExit {
            site: poll.own.site,
            future: poll.future,
            link: top.link(),
            // Both flags are set only in a damaged recorder. As a last poll it could wait for ever.
            ending: ending.with(Ending::LAST_POLL, false),
            state: ExitState::Undecided,
        });
        self.first_exit.is_some()
    }

    /// Settles an undecided exit as far as the thread's `next` word allows. `None` if there is no
    /// such word yet.
    #[inline]
    pub(super) fn before_word(&mut self, next: Option<u64>, replay: &mut Replay, sink: Sink) {
        match next {
            Some(Word::CLOSE_SPAN) => {}
            Some(_) => self.end_first_poll(replay, sink),
            // This thread may never record again, while another one closes the span.
            None => self.share_first_poll(replay),
        }
    }

    #[inline]
    pub(super) fn has_undecided_exit(&self) -> bool {
        self.first_exit.is_some_and(|exit| exit.state != ExitState::Poll)
    }

    fn share_first_poll(&mut self, replay: &mut Replay) {
        if let Some(exit) = self.first_exit.filter(|exit| exit.state == ExitState::Undecided) {
            self.join(exit.ending, &mut Outcome::default(), replay);
            self.carry_values(replay);
            self.first_exit = Some(FirstExit { state: ExitState::Shared, ..exit });
        }
    }

    fn end_first_poll(&mut self, replay: &mut Replay, sink: Sink) {
        self.share_first_poll(replay);
        if let Some(exit) = self.first_exit.filter(|exit| exit.state == ExitState::Shared) {
            self.first_exit = Some(FirstExit { state: ExitState::Poll, ..exit });
            self.end_as(Outcome { is_poll: true, ..Outcome::of(exit.ending) }, replay, sink);
        }
    }

    /// Ends an undecided exit as a poll, because the open scopes are about to be written.
    pub(super) fn decide_exit(&mut self, replay: &mut Replay, sink: Sink) {
        if self.has_undecided_exit() {
            self.stack.resume(&mut replay.statistics);
            self.end_first_poll(replay, sink);
            self.pause(replay);
        }
    }

    /// Reads [`Word::CLOSE_SPAN`].
    pub(super) fn close_span(&mut self, replay: &mut Replay, sink: Sink) {
        let Some(FirstExit { site, future, link, ending, state }) = self.first_exit.take() else {
            return;
        };
        if state == ExitState::Poll {
            let call = FutureCall { id: future, polls: 1, ..FutureCall::default() };
            self.begin(site, link, Some(call), replay, sink);
            // The only earlier poll was this thread's, so waiting would not bring it.
            self.give_up_waiting();
            let last = ending.with(Ending::LAST_POLL, true).with(Ending::CLOSES_SPAN, true);
            self.end(last, replay, sink);
            return;
        }
        if state == ExitState::Shared {
            replay.futures.forget(site, future);
            self.carry_values(replay);
        }
        self.stack.innermost().forget_future();
        self.end_as(Outcome::of(ending), replay, sink);
    }
}
