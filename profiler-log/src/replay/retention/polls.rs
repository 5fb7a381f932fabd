//! Decides whether the earlier polls of a future are kept. They end before it is known how long the
//! future takes.
//!
//! A typical future is therefore chosen at its first poll, and then *followed*: its further polls
//! and its call are written too. A slow future is written from the poll that makes it slow.

use super::{CallContext, Decision, Need, Rank, Retention};
use crate::{NameId, Node};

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
}

impl Retention {
    pub(super) fn judge_poll(&mut self, id: NameId, poll: &Node, context: CallContext) -> Decision {
        let Some((future, progress)) = poll.future().zip(context.progress) else {
            return Decision::MayFold;
        };
        let (now_ns, own_need) = (poll.end_ns, self.need(id, poll.wall_ns()));
        // A future can be slow just by its age. It may then have any number of polls, so each of
        // those matters little.
        let of_age = self.need(id, now_ns.saturating_sub(progress.start_ns)).map(|_| Need::Minor);
        let is_longest = self.names[id.index()].longest.rank(poll.wall_ns()) != Rank::Other;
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
