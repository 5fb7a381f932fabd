//! What happens when a poll of a future ends, beyond what happens for any scope.

use super::Stream;
use crate::events::Ending;
use crate::replay::Replay;
use crate::replay::futures::{Joined, Polls};
use crate::replay::stack::Outcome;
use crate::{Holder, Link, Measures, Usage, Value};

/// The fields of a span that is older than this are written, and can then no longer be replaced.
const MAX_FIELD_AGE_NS: u64 = 60_000_000_000;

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
            self.stack.innermost().detail_mut().holder = None;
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

    /// Notes the time from `start_ns` to the latest event, for which no reading has come. If readings
    /// are taken, a later one covers a short gap.
    #[inline]
    pub(super) fn pass_unread_gap(&mut self, start_ns: u64) {
        let has_states = self.draft.as_ref().is_none_or(|it| it.frame.thread.measures.states);
        if self.last_ns - start_ns > if has_states { Usage::STATE_ERROR_NS } else { 0 } {
            self.occupancy.pass(&self.stack.levels, start_ns..self.last_ns, None);
        }
    }

    /// Notes on the poll that has just begun what its thread was doing while the future waited.
    pub(super) fn note_held_thread(&mut self, future: u64, replay: &mut Replay) {
        let Some(draft) = &self.draft else { return };
        let callers = &self.stack.levels[..self.stack.depth()];
        let suspended_ns = || replay.futures.get(future).map_or(0, |polls| polls.end_ns);
        let held =
            self.occupancy.holder(callers, self.last_ns, suspended_ns, &mut replay.sites.catalog);
        if let Some((since_ns, path)) = held {
            let holder = Holder::new(draft.frame.thread.id, "", path, since_ns);
            self.stack.innermost().detail_mut().holder = Some(holder.into());
        }
    }

    /// If the innermost scope is a poll, moves its [held values](crate::replay::held_values) on to
    /// the future's last poll. It must have been joined.
    pub(super) fn carry_values(&mut self, replay: &mut Replay) {
        let (Some(draft), top) = (&mut self.draft, self.stack.innermost()) else { return };
        let Some(future) = top.detail().and_then(|it| Some(it.future?.id)) else { return };
        let tag = top.children.as_ref().map_or(0, |children| children.tag);
        if tag == 0 && replay.held_values.count() == 0 {
            return;
        }
        let holds_all = replay.retention.is_some();
        let waits = replay.futures.get(future).is_some_and(|polls| {
            holds_all || self.last_ns.saturating_sub(polls.start_ns) < MAX_FIELD_AGE_NS
        });
        let is_field = |value: &Value| replay.sites.is_field_of(value.site, top.site.id);
        if tag != 0 && (!waits || replay.held_values.has_room()) {
            let is_held = |value: &Value| is_field(value) || waits && holds_all;
            replay.held_values.add(
                future,
                draft.values.take_own(tag, top.start_ns, is_held),
                is_field,
            );
        }
        if !waits {
            for value in replay.held_values.take(future) {
                self.add_value(value, replay);
            }
        }
    }
}
