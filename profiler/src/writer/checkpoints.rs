//! When the writer makes a flight recorder's checkpoints. [`profiler_log::flight`] says what for.

use profiler_log::Thread;
use profiler_log::flight::{FlightRecorder, StreamPlace};

use super::context::Context;
use super::stream::Stream;
use crate::transport::{self, Link};

type Consumer = transport::Consumer<Box<Thread>>;

/// A checkpoint is due once this share of the chunks has been read. Two such shares are held back.
const SHARE: usize = 6;
/// Or after this long, if anything has been recorded. An idle run thus keeps its last moments.
const INTERVAL_NS: u64 = 10_000_000_000;
/// Or after this long in any case, because the ticks in events wrap within hours.
const IDLE_INTERVAL_NS: u64 = 1_800_000_000_000;
/// For how long threads must have held all chunks before the recorder is given up.
const STARVED_NS: u64 = 100_000_000;

pub(super) struct Checkpoints {
    recorder: &'static FlightRecorder,
    link: &'static Link,
    /// The words of all chunks.
    capacity: usize,
    /// The number of the latest, and whether it could be saved.
    latest: (u64, bool),
    /// When the next is due, however few chunks have been read.
    due_ns: Option<u64>,
    starved_since_ns: Option<u64>,
    has_warned: bool,
}

impl Checkpoints {
    pub(super) fn new(link: &'static Link, consumer: &mut Consumer) -> Option<Self> {
        let recorder = link.flight?;
        consumer.hold_back_for(Some(1));
        let capacity = recorder.chunks().iter().map(|(words, _)| words.len()).sum();
        Some(Self {
            recorder,
            link,
            capacity,
            latest: (0, true),
            due_ns: None,
            starved_since_ns: None,
            has_warned: false,
        })
    }

    pub(super) fn is_due(&mut self, has_news: bool, consumer: &Consumer, now_ns: u64) -> bool {
        let due_ns = now_ns + if has_news { INTERVAL_NS } else { IDLE_INTERVAL_NS };
        self.due_ns = Some(self.due_ns.map_or(due_ns, |earlier| earlier.min(due_ns)));
        consumer.uncovered_words() >= self.capacity / SHARE
            || (consumer.holds_chunks() && self.must_make_room(consumer))
            || self.due_ns <= Some(now_ns)
    }

    /// When few chunks are left, checkpoints come sooner, because only they free read chunks.
    fn must_make_room(&self, consumer: &Consumer) -> bool {
        let available = self.link.pool.available_words();
        available < self.capacity / 8 && consumer.uncovered_words() >= available / 2
    }

    /// All streams must have been sliced.
    pub(super) fn make(
        &mut self,
        streams: &[Stream],
        consumer: &mut Consumer,
        context: &mut Context,
    ) {
        context.report_loss(true);
        context.output.write_out();
        let places = streams.iter().map(|stream| StreamPlace {
            id: stream.id,
            thread: &stream.thread,
            next: stream.inbox.next_place(),
            events: &stream.events,
        });
        let (previous, was_saved) = self.latest;
        let Context { replay, output, loss_reported, .. } = context;
        let losses = [*loss_reported, output.unreported];
        let is_saved =
            self.recorder.save_checkpoint(previous + 1, replay, places, output.end(), losses);
        if !is_saved {
            self.warn();
        }
        self.recorder.start_from(was_saved.then_some(previous));
        consumer.release_up_to(previous);
        consumer.hold_back_for(Some(previous + 2));
        (self.latest, self.due_ns) = ((previous + 1, is_saved), None);
    }

    /// Call it after each round. If idle threads hold all chunks, others could
    /// never record, so the recorder is given up. Returns whether it was.
    pub(super) fn gives_up(&mut self, consumer: &mut Consumer, now_ns: u64) -> bool {
        let has_none = self.link.pool.is_exhausted() && !consumer.holds_chunks();
        self.starved_since_ns = has_none.then(|| self.starved_since_ns.unwrap_or(now_ns));
        let is_starved = self.starved_since_ns.is_some_and(|it| now_ns - it >= STARVED_NS);
        if is_starved {
            self.warn();
            self.recorder.start_from(None);
            consumer.hold_back_for(None);
            self.link.pool.allow_extras();
        }
        is_starved
    }

    fn warn(&mut self) {
        if !std::mem::replace(&mut self.has_warned, true) {
            super::warn("PROFILER_RECORDER is too small for so many threads and open scopes");
        }
    }
}
