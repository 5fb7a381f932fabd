//! Decides when to make a flight recorder's checkpoints, and makes them. [`profiler_log::flight`]
//! explains what they are for.

use profiler_log::flight::{FlightRecorder, Losses, StreamPosition, StreamState};

use super::context::Context;
use super::stream::Stream;
use crate::transport::{self, Transport};

type Consumer = transport::Consumer<Box<transport::Origin>>;

/// A checkpoint is due once one part in this many of the chunks has been read. Up to two such parts
/// are held back from the pool.
const SHARE: usize = 6;
/// A checkpoint is also due after this long, if anything has been recorded. If nothing has, the
/// chunks go on holding the run's last moments.
const INTERVAL_NS: u64 = 10_000_000_000;
/// A checkpoint is due after this long in any case, because the ticks in events wrap within hours.
const IDLE_INTERVAL_NS: u64 = 1_800_000_000_000;
/// Checkpoints that follow each other more closely than this write the folds to the log, because
/// saving them again and again would take too long.
const HURRIED_NS: u64 = 100_000_000;
/// Folds may take half of a checkpoint, less this many words for each stream.
const STREAM_WORDS: usize = 32;
/// The recorder is given up once threads have held all chunks for this long.
const STARVED_NS: u64 = 100_000_000;

pub(super) struct Checkpoints {
    recorder: &'static FlightRecorder,
    transport: &'static Transport,
    /// The words of all chunks together.
    capacity: usize,
    /// The number of the latest checkpoint. The consumer holds chunks back for the next one.
    latest: u64,
    latest_ns: u64,
    /// False if the latest checkpoint did not fit in the recorder.
    latest_is_saved: bool,
    /// When the next checkpoint is due, however few chunks have been read.
    due_ns: Option<u64>,
    /// Since when no chunk has been free or about to become free.
    starved_since_ns: Option<u64>,
    has_warned: bool,
}

impl Checkpoints {
    /// Returns `None` if the run has no flight recorder.
    pub(super) fn new(transport: &'static Transport, consumer: &mut Consumer) -> Option<Self> {
        let recorder = transport.flight?;
        consumer.hold_back_for(Some(1));
        let capacity = recorder.chunk_areas().iter().map(|area| area.words.len()).sum();
        Some(Self {
            recorder,
            transport,
            capacity,
            latest: 0,
            latest_ns: 0,
            latest_is_saved: true,
            due_ns: None,
            starved_since_ns: None,
            has_warned: false,
        })
    }

    pub(super) fn is_due(&mut self, has_events: bool, consumer: &Consumer, now_ns: u64) -> bool {
        let due_ns = now_ns + if has_events { INTERVAL_NS } else { IDLE_INTERVAL_NS };
        self.due_ns = Some(self.due_ns.map_or(due_ns, |earlier| earlier.min(due_ns)));
        consumer.words_since_checkpoint() >= self.capacity / SHARE
            || (consumer.holds_chunks() && self.must_make_room(consumer))
            || self.due_ns <= Some(now_ns)
    }

    /// When few chunks are left, checkpoints come sooner, because only a checkpoint gives the
    /// chunks that have been read back to the pool.
    fn must_make_room(&self, consumer: &Consumer) -> bool {
        let available = self.transport.pool.available_words();
        available < self.capacity / 8 && consumer.words_since_checkpoint() >= available / 2
    }

    /// Makes a checkpoint. `untimed` is as in [`Losses`].
    pub(super) fn make(
        &mut self,
        streams: &mut [Stream],
        untimed: &[u64],
        consumer: &mut Consumer,
        context: &mut Context,
    ) {
        let now_ns = context.now_ns();
        let is_hurried = now_ns - std::mem::replace(&mut self.latest_ns, now_ns) < HURRIED_NS;
        let room =
            (self.recorder.checkpoint_words() / 2).saturating_sub(STREAM_WORDS * streams.len());
        let (previous, number) = (self.latest, self.latest + 1);
        let mut save = |room| self.save(number, room, streams, untimed, context);
        // If it does not fit with the folds, those go to the log after all.
        let is_saved = (!is_hurried && save(room)) || save(0);
        if !is_saved {
            self.warn();
        }
        // Recovery starts from the previous checkpoint, so that it always replays the latest
        // events.
        self.recorder.start_from(self.latest_is_saved.then_some(previous));
        consumer.release_up_to(previous);
        consumer.hold_back_for(Some(number + 1));
        (self.latest, self.latest_is_saved, self.due_ns) = (number, is_saved, None);
    }

    /// Writes out all that has been read, but for the folds that fit in `room`, and saves the rest.
    fn save(
        &self,
        number: u64,
        mut room: usize,
        streams: &mut [Stream],
        untimed: &[u64],
        context: &mut Context,
    ) -> bool {
        let folds =
            Vec::from_iter(streams.iter_mut().map(|it| it.prepare_checkpoint(&mut room, context)));
        context.report_loss(true);
        context.output.write_out();
        let states = streams.iter().zip(&folds).map(|(stream, folds)| StreamState {
            id: stream.id,
            thread: &stream.thread,
            next: StreamPosition {
                chunk: stream.inbox.next_chunk(),
                word: stream.inbox.next_word(),
            },
            events: &stream.events,
            folds,
        });
        let Context { replay, output, loss_reported, .. } = context;
        let losses = Losses { reported: *loss_reported, unreported: output.unreported, untimed };
        self.recorder.save_checkpoint(number, replay, states, output.end(), losses)
    }

    /// Gives the recorder up if idle threads hold all its chunks, because other threads could then
    /// never record. Returns whether it did. The writer calls this after each round.
    pub(super) fn give_up_if_starved(&mut self, consumer: &mut Consumer, now_ns: u64) -> bool {
        let has_none = self.transport.pool.is_exhausted() && !consumer.holds_chunks();
        self.starved_since_ns = has_none.then(|| self.starved_since_ns.unwrap_or(now_ns));
        let is_starved = self.starved_since_ns.is_some_and(|it| now_ns - it >= STARVED_NS);
        if is_starved {
            self.warn();
            self.recorder.start_from(None);
            consumer.hold_back_for(None);
            self.transport.pool.allow_extras();
        }
        is_starved
    }

    fn warn(&mut self) {
        if !std::mem::replace(&mut self.has_warned, true) {
            super::warn("PROFILER_RECORDER is too small for so many threads and open scopes");
        }
    }
}
