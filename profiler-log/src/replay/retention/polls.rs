//! Decides whether the earlier polls of a future are kept. They end before it is known how long the
//! future takes.
//!
//! A typical future is therefore chosen at its first poll, and then *followed*: its further polls
//! and its call are written too. A slow future is written from the poll that makes it slow.
//!
//! A long poll is written even if it is usual, because it may turn out to have held up others.

use super::{CallContext, Decision, Need, Rank, Retention};
use crate::{LONG_POLL_NS, NameId, Node};

/// At most this many futures are followed. The oldest makes room, since it may never end.
const MAX_FOLLOWED: usize = 32;
/// A followed future may be polled without end, so only this many of its polls are written.
const MAX_FOLLOWED_POLLS: u64 = 64;
/// If this many futures of a name end and none was followed, as when all began at once, the last is
/// written as a typical call without its earlier polls.
const UNFOLLOWED_CALLS: u8 = 16;

/// A suspended future, up to and including the poll that has just ended.
#[derive(Clone, Copy)]
pub(in crate::replay) struct Progress {
    pub(in crate::replay) polls: u64,
    pub(in crate::replay) start_ns: u64,
    /// The time between that poll and the one before it.
    pub(in crate::replay) waited_ns: u64,
}

impl Retention {
    pub(super) fn judge_poll(&mut self, id: NameId, poll: &Node, context: CallContext) -> Decision {
        let Some((future, progress)) = poll.future().zip(context.progress) else {
            return Decision::MayFold;
        };
        let (now_ns, age_ns) = (poll.end_ns, poll.end_ns.saturating_sub(progress.start_ns));
        // The poll after a wait shows what was awaited, and what held the thread. Few waits of one
        // future can each be a quarter of its age.
        let ends_long_wait = progress.waited_ns >= age_ns / 4;
        let own_ns = if ends_long_wait { age_ns } else { poll.wall_ns() };
        let own_need = self.need(id, own_ns);
        // A future can be slow just by its age. It may then have any number of polls, so each of
        // those matters little.
        let may_be_slow = self.lacks_limit(id) && ends_long_wait && age_ns > LONG_POLL_NS;
        let of_age = (may_be_slow || self.need(id, age_ns).is_some()).then_some(Need::Minor);
        let is_longest = self.names[id.index()].longest.rank(own_ns) != Rank::Other;
        let need = own_need.map(|need| if is_longest { Need::Worst } else { need }).or(of_age);
        let is_allowed = |need: &Need| {
            (context.is_certain && own_need.is_some()) || self.budget.allows(*need, 0)
        };
        if let Some(need) = need.filter(is_allowed) {
            if own_need.is_some() {
                // Readers find a poll by its call, so that has to be written too.
                self.follow(future.id);
            }
            return self.with_descendants(need, context);
        }
        if progress.polls == 1 && self.judge_typical(id, context, now_ns) != Decision::MayFold {
            self.follow(future.id);
            self.names[id.index()].unfollowed_calls = u8::MAX;
        }
        let is_wanted = progress.polls <= MAX_FOLLOWED_POLLS && self.followed.contains(&future.id);
        match is_wanted && self.budget.allows(Need::Serious, 0) {
            true => self.with_descendants(Need::Worst, context),
            false => Decision::MayFold,
        }
    }

    /// Whether `node` is a poll, the last one or another, that is written for its length alone.
    pub(super) fn shows_held_thread(&self, node: &Node) -> bool {
        node.future().is_some()
            && node.local_ns() > LONG_POLL_NS
            && self.budget.allows(Need::Detail, 0)
    }

    fn follow(&mut self, future: u64) {
        if !self.followed.contains(&future) {
            self.followed.truncate(MAX_FOLLOWED - 1);
            self.followed.insert(0, future);
        }
    }

    /// Stops following the future that `call` completes. Returns whether it was followed.
    pub(super) fn stop_following(&mut self, call: &Node) -> bool {
        let place = call.future().and_then(|own| self.followed.iter().position(|id| *id == own.id));
        place.map(|place| self.followed.remove(place)).is_some()
    }

    /// Whether a call that was not followed can be a typical one.
    pub(super) fn may_be_typical(&mut self, id: NameId, call: &Node) -> bool {
        let is_whole = |it: &crate::FutureCall| it.polls == 1 && it.last_poll_ns == it.busy_ns;
        if call.future().is_none_or(is_whole) {
            return true;
        }
        let count = &mut self.names[id.index()].unfollowed_calls;
        *count = count.saturating_add(1);
        *count == UNFOLLOWED_CALLS
    }
}
