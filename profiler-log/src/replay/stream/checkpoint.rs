//! Saves what a replay needs in order to go on in another process, and loads it there.

use super::Stream;
use super::spans::{FirstExit, Stage};
use crate::events::{Decoder, Ending, Parent};
use crate::flight::saved::{Loader, Saver};
use crate::replay::Replay;
use crate::replay::futures::Polls;
use crate::{FutureCall, Thread};

const FUTURE_WORDS: usize = 7;

impl Stream {
    /// What has ended must have been handed on, by a slice.
    pub(crate) fn save(&self, replay: &Replay, saver: &mut Saver) {
        debug_assert_eq!(self.pending_bytes(), 0);
        saver.numbers([self.last_ns, self.calls.depth() as u64]);
        saver.list(self.decoder.arguments());
        saver.optional(self.first_exit.map(|FirstExit { site, future, link, ending, stage }| {
            let Parent { id, path } = replay.sites.parent_of(link);
            [site.into(), future, id, path.into(), ending.0.into(), stage as u64]
        }));
        for (site, start_ns, children_ns, detail) in self.calls.open_scopes() {
            saver.numbers([site.into(), start_ns, children_ns]);
            saver.optional(detail.map(|detail| {
                let Parent { id, path } = replay.sites.parent_of(detail.link);
                let future = detail.future.unwrap_or_default();
                [detail.id.unwrap_or(0), id, path.into(), future.id, future.polls]
            }));
        }
    }

    pub(crate) fn load(thread: Thread, saved: &mut Loader, replay: &mut Replay) -> Option<Self> {
        let mut stream = Self::new(thread, replay);
        let [last_ns, depth] = saved.numbers()?;
        stream.decoder = Decoder::after(saved.list()?);
        if let Some(&[site, future, id, path, ending, stage]) = saved.list()?.first_chunk() {
            let link = replay.sites.link(Parent { id, path: path as u16 });
            let stage = *[Stage::Undecided, Stage::Shared, Stage::Poll].get(stage as usize)?;
            let (site, ending) = (site as u16, Ending(ending as _));
            stream.first_exit = Some(FirstExit { site, future, link, ending, stage });
        }
        stream.calls.resume(&mut replay.statistics);
        for _ in 0..depth {
            let [site, start_ns, children_ns] = saved.numbers()?;
            let [own_id, id, path, future, polls] =
                saved.list()?.first_chunk().copied().unwrap_or_default();
            let link = replay.sites.link(Parent { id, path: path as u16 });
            let call = FutureCall { id: future, polls, ..FutureCall::default() };
            stream.last_ns = start_ns;
            stream.begin(site as u16, link, (future != 0).then_some(call), replay, &mut |_, _| ());
            stream.calls.add_children(children_ns);
            if own_id != 0 {
                stream.calls.detail()?.id = Some(own_id);
            }
        }
        stream.calls.pause(&mut replay.statistics);
        stream.last_ns = last_ns;
        Some(stream)
    }
}

impl Replay {
    /// Saves as many suspended futures as fit in `room` words. One that is left out and then ends
    /// is counted as lost.
    pub(crate) fn save_futures(&self, saver: &mut Saver, room: usize) {
        for (id, polls) in self.futures.suspended().take(room / FUTURE_WORDS) {
            let Polls { site, count, start_ns, end_ns, busy_ns, self_ns, .. } = polls;
            let words: [u64; FUTURE_WORDS] =
                [id, site.into(), count, start_ns, end_ns, busy_ns, self_ns];
            saver.numbers(words);
        }
    }

    /// How many values wait for their futures to end. They are not saved.
    pub(crate) fn held_values(&self) -> u64 {
        self.retention.as_ref().map_or(0, |retention| retention.held_count as u64)
    }

    pub(crate) fn load_futures(&mut self, mut saved: Loader) {
        while let Some([id, site, count, start_ns, end_ns, busy_ns, self_ns]) = saved.numbers() {
            let mut polls = Polls::one(self.site(site as u16).key, start_ns, busy_ns, self_ns);
            (polls.count, polls.end_ns) = (count, end_ns);
            self.futures.insert(id, polls);
        }
    }
}
