//! What happens when a poll of a future ends, beyond what happens for any scope.

use super::Stream;
use crate::events::Ending;
use crate::replay::Replay;
use crate::replay::futures::{Joined, Polls};
use crate::replay::stack::Outcome;
use crate::{Link, Measures};

impl Stream {
    /// If the innermost scope is a poll, adds it to its future and updates `outcome`. Returns false
    /// if it is the last poll and earlier ones are still unread.
    pub(super) fn join(
        &mut self,
        ending: Ending,
        outcome: &mut Outcome,
        replay: &mut Replay,
    ) -> bool {
        let Some(mut poll) = self.stack.innermost().poll(self.last_ns) else { return true };
        let measures = self.draft.as_ref().map_or(Measures::ALL, |it| it.frame.thread.measures);
        if ending.has(Ending::CLOSES_SPAN) {
            poll.own = Polls::closing(poll.own.site);
        } else {
            // The future may end on a thread that measures more than this one.
            poll.own.usage = poll.own.usage.measured_by(measures);
        }
        let is_only_poll = ending.has(Ending::LAST_POLL) && poll.earlier_polls == 0;
        if self.draft.is_some() && !is_only_poll {
            poll.own.caller = self.stack.caller_path(&mut replay.sites.catalog);
        }
        let give_up = std::mem::take(&mut self.has_given_up);
        let joined = replay.futures.join(&poll, ending, give_up, &*replay.sites.tables);
        self.is_waiting = matches!(joined, Joined::Waiting);
        match joined {
            Joined::Waiting => return false,
            Joined::Poll => {}
            Joined::Lost => replay.loss.scopes += 1,
            Joined::Call(mut all) => {
                all.usage = all.usage.stored_for(measures);
                // The call has the time of all polls, so it goes under the caller in which most of
                // that was spent.
                let moved = all.caller.zip(poll.own.caller).filter(|(spent, here)| spent != here);
                if let Some((spent, _)) = moved {
                    self.stack.innermost().detail_mut().link = Some(Link::new(0, spent));
                }
                outcome.completes = Some(all);
                outcome.cancelled = ending.has(Ending::CANCELLED);
                outcome.closes_span = ending.has(Ending::CLOSES_SPAN);
            }
        }
        outcome.is_poll = outcome.completes.is_none();
        true
    }

    /// With `PROFILER_KEEP`, moves the values of a future's polls to its last poll. Only there is
    /// it known whether the future is kept.
    pub(super) fn carry_values(&mut self, ending: Ending, replay: &mut Replay) {
        let Some((draft, retention)) = self.draft.as_mut().zip(replay.retention.as_mut()) else {
            return;
        };
        let top = self.stack.innermost();
        let Some(poll) = top.poll(self.last_ns) else { return };
        let tag = top.children.as_ref().map_or(0, |children| children.tag);
        if ending.has(Ending::LAST_POLL) {
            let values = retention.take_values(Some(poll.future));
            values.into_iter().for_each(|value| self.add_value(value, replay));
        } else if tag != 0 && retention.has_room_for_values() {
            retention.hold_values(poll.future, draft.values.take_own(tag, top.start_ns));
        }
    }
}
