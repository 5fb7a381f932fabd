//! Saves the state of a replay in a flight recorder's checkpoint, and loads it in the process that
//! recovers the run.

use super::Stream;
use super::spans::{ExitState, FirstExit};
use crate::events::saved::{Loader, Saver};
use crate::events::{Decoder, Ending, Parent};
use crate::model::without_trailing_zeros;
use crate::replay::Replay;
use crate::replay::futures::Polls;
use crate::{FutureCall, Measures, Thread, Usage};

/// The most words that a suspended future takes: seven numbers, and its usage as a list.
const MAX_FUTURE_WORDS: usize = 7 + 1 + Usage::NUMBERS;
/// A flag in the word that holds a suspended future's site. If it is set, the usage follows.
const HAS_USAGE: u64 = 1 << 16;
/// That word also holds the usage's `lacks`, from this bit up.
const LACKS_SHIFT: u32 = 17;
/// The word that counts a stream's open scopes also holds, from this bit up, how many of them a
/// slice has shown.
const RESUMED_SHIFT: u32 = 32;
/// The words of an open scope's detail that come before its usage.
const DETAIL_WORDS: usize = 5;

impl Stream {
    /// Saves the open scopes. [`Self::prepare_checkpoint`] must have been called first.
    pub(crate) fn save(&self, replay: &Replay, saver: &mut Saver) {
        debug_assert!(self.draft.as_ref().is_none_or(|it| it.node_bytes + it.values.bytes() == 0));
        let resumed = self.stack.scopes().partition_point(|open| open.is_resumed) as u64;
        saver.numbers([self.last_ns, self.stack.depth() as u64 | resumed << RESUMED_SHIFT]);
        saver.list(self.decoder.arguments());
        saver.optional(self.first_exit.map(|FirstExit { site, future, link, ending, state }| {
            let Parent { id, path, .. } = replay.sites.parent_of(link);
            [site.into(), future, id, path.into(), ending.0.into(), state as u64]
        }));
        for open in self.stack.scopes() {
            saver.numbers([open.site.key.into(), open.start_ns, open.children_ns]);
            let Parent { id, path, .. } = replay.sites.parent_of(open.link());
            let (own_id, future) = open.detail().map(|it| (it.id, it.future)).unwrap_or_default();
            let future = future.unwrap_or_default();
            let own: [u64; DETAIL_WORDS] =
                [own_id.unwrap_or(0), id, path.into(), future.id, future.polls];
            let numbers = [&own, without_trailing_zeros(&open.usage().to_numbers())].concat();
            saver.list(if numbers == [0; DETAIL_WORDS] { &[] } else { &numbers });
        }
    }

    pub(crate) fn load(thread: Thread, saved: &mut Loader, replay: &mut Replay) -> Option<Self> {
        let mut stream = Self::new(thread, replay);
        let [last_ns, counts] = saved.numbers()?;
        let (depth, resumed) = (counts as u32, (counts >> RESUMED_SHIFT) as usize);
        stream.decoder = Decoder::after(saved.list()?);
        if let Some(&[site, future, id, path, ending, state]) = saved.list()?.first_chunk() {
            let link = replay.sites.link(Parent { id, path: path as u16, measurement: 0 });
            let state =
                *[ExitState::Undecided, ExitState::Shared, ExitState::Poll].get(state as usize)?;
            let (site, ending) = (site as u16, Ending(ending as _));
            stream.first_exit = Some(FirstExit { site, future, link, ending, state });
        }
        stream.stack.resume(&mut replay.statistics);
        let mut reported_ns = last_ns;
        for above in 0..depth as usize {
            let [site, start_ns, children_ns] = saved.numbers()?;
            let (&[own_id, id, path, future, polls], usage) =
                saved.list()?.split_first_chunk().unwrap_or((&[0; DETAIL_WORDS], &[]));
            let link = replay.sites.link(Parent { id, path: path as u16, measurement: 0 });
            let call = FutureCall { id: future, polls, ..FutureCall::default() };
            stream.last_ns = start_ns;
            stream.begin(site as u16, link, (future != 0).then_some(call), replay, &mut |_, _| 0);
            let open = stream.stack.innermost();
            open.children_ns = children_ns;
            (open.is_resumed, open.is_certain) = (above < resumed, above < resumed);
            // The time of the latest begin or end is not saved, but it is no earlier than this.
            reported_ns = start_ns.saturating_add(children_ns);
            open.add_usage(Usage::from_numbers(usage));
            if own_id != 0 {
                open.detail_mut().id = Some(own_id);
            }
        }
        stream.stack.pause(&mut replay.statistics);
        (stream.last_ns, stream.without_reading_ns) = (last_ns, reported_ns..last_ns);
        Some(stream)
    }
}

impl Replay {
    /// Saves as many suspended futures as fit in `room` words. One that is left out and then ends
    /// is counted as lost.
    pub(crate) fn save_futures(&self, saver: &mut Saver, room: usize) {
        let end = saver.words() + room;
        for (id, polls) in self.futures.suspended() {
            if saver.words() + MAX_FUTURE_WORDS > end {
                break;
            }
            let Polls { site, count, start_ns, end_ns, busy_ns, self_ns, mut usage, .. } = polls;
            let lacks = std::mem::take(&mut usage.lacks).to_bits() << LACKS_SHIFT;
            let has_usage = usage != Usage::default();
            let site = u64::from(site) | lacks | if has_usage { HAS_USAGE } else { 0 };
            saver.numbers([id, site, count, start_ns, end_ns, busy_ns, self_ns]);
            if has_usage {
                saver.list(without_trailing_zeros(&usage.to_numbers()));
            }
        }
    }

    /// How many values wait for their futures to end. They are not saved.
    pub(crate) fn held_values(&self) -> u64 {
        self.held_values.count() as u64
    }

    pub(crate) fn load_futures(&mut self, mut saved: Loader) {
        while let Some([id, site, count, start_ns, end_ns, busy_ns, self_ns]) = saved.numbers() {
            let mut polls = Polls::one(self.site(site as u16).key, start_ns, busy_ns, self_ns);
            (polls.count, polls.end_ns) = (count, end_ns);
            if site & HAS_USAGE != 0 {
                polls.usage = Usage::from_numbers(saved.list().unwrap_or_default());
            }
            polls.usage.lacks = Measures::from_bits(site >> LACKS_SHIFT);
            self.futures.insert(id, polls);
        }
    }
}
