//! Decides whether the earlier polls of a future are kept. They end before it is known how long the
//! future takes.
//!
//! A typical future is therefore chosen at its first poll, and then *followed*: its further polls
//! and its call are written too. A slow future is written from the poll that makes it slow.

use super::{CallContext, Decision, Priority, Retention};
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
        let now_ns = poll.end_ns;
        // A future can be slow just by its age. It may then have any number of polls, so each of
        // those gets the lowest priority.
        let of_age = || {
            let priority = self.priority(id, now_ns.saturating_sub(progress.start_ns));
            priority.map(|_| Priority { excess_ns: 0, is_expected: false })
        };
        let priority = self.priority(id, poll.wall_ns()).or_else(of_age);
        let is_allowed = |priority: &Priority| {
            (context.is_certain && priority.excess_ns > 0) || self.budget.allows(*priority, now_ns)
        };
        if let Some(priority) = priority.filter(is_allowed) {
            if priority.excess_ns > 0 {
                // Readers find a poll by its call, so that has to be written too.
                self.follow(future.id);
                if !context.is_certain {
                    self.budget.rank(priority, now_ns);
                }
            }
            return Decision::WriteSubtree;
        }
        if progress.polls == 1 && self.judge_typical(id, context, now_ns) == Decision::WriteSubtree
        {
            self.follow(future.id);
            self.names[id.index()].unfollowed_calls = u8::MAX;
        }
        let is_wanted = progress.polls <= MAX_FOLLOWED_POLLS && self.followed.contains(&future.id);
        if is_wanted && self.budget.allows_typical() {
            Decision::WriteSubtree
        } else {
            Decision::MayFold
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
