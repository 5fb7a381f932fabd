//! Decides about the earlier polls of a future, which end before it is known how long it takes.
//!
//! A typical future is therefore chosen at its first poll, and followed from there. Of a slow one,
//! the polls are written from the one that makes it slow.

use super::{Claim, Fate, Retention, Setting};
use crate::{NameId, Node};

/// Beyond this many followed futures the oldest is given up, since it may never end.
const MAX_FOLLOWED: usize = 32;
/// A followed future may be polled without end, so only this many of its polls are written.
const MAX_FOLLOWED_POLLS: u64 = 64;
/// If so many futures of a name end and none could be followed, as when all began at once, one is
/// taken as typical without its earlier polls.
const UNFOLLOWED_CALLS: u8 = 16;

/// A suspended future, up to and including the poll that has just ended.
#[derive(Clone, Copy)]
pub(in crate::replay) struct Progress {
    pub(in crate::replay) polls: u64,
    pub(in crate::replay) start_ns: u64,
}

impl Retention {
    pub(super) fn judge_poll(&mut self, id: NameId, poll: &Node, setting: Setting) -> Fate {
        let Some((future, progress)) = poll.future().zip(setting.progress) else {
            return Fate::Ordinary;
        };
        let now_ns = poll.end_ns;
        // A future that is only old may have any number of polls, so each of those claims little.
        let of_age = || {
            let claim = self.claim(id, now_ns.saturating_sub(progress.start_ns));
            claim.map(|_| Claim { excess_ns: 0, is_asked_for: false })
        };
        let claim = self.claim(id, poll.wall_ns()).or_else(of_age);
        let is_allowed = |claim: &Claim| {
            (setting.is_certain && claim.excess_ns > 0) || self.budget.allows(*claim, now_ns)
        };
        if let Some(claim) = claim.filter(is_allowed) {
            if claim.excess_ns > 0 {
                // Readers find a poll by its call, so that has to be written too.
                self.follow(future.id);
                if !setting.is_certain {
                    self.budget.rank(claim, now_ns);
                }
            }
            return Fate::Whole;
        }
        if progress.polls == 1 && self.judge_typical(id, setting, now_ns) == Fate::Whole {
            self.follow(future.id);
            self.names[id.index()].unfollowed_calls = u8::MAX;
        }
        let is_wanted = progress.polls <= MAX_FOLLOWED_POLLS && self.followed.contains(&future.id);
        if is_wanted && self.budget.allows_typical() { Fate::Whole } else { Fate::Ordinary }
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
