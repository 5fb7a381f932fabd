//! Writing a flight recorder, from the process that it belongs to.
//!
//! The process can die between any two stores. So each record is written first, and then made valid
//! by one release store.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::glimpses::GlimpseRing;
use super::layout::{self, ChunkRange, Layout};
use super::records::{CheckpointHead, ClockSample, Description, LogEnd, Losses, StreamPosition};
use super::{VERSION, magic};
use crate::Thread;
use crate::events::saved::Saver;
use crate::events::{PathKey, SiteKey};
use crate::replay::{Replay, SiteEntry, Stream, Timebase};

/// What a checkpoint saves of one stream.
pub struct StreamState<'a> {
    /// The stream's id, as in the labels of its chunks.
    pub id: u64,
    /// The thread that records the stream.
    pub thread: &'a Thread,
    /// How far the writer has read.
    pub next: StreamPosition,
    /// The stream's replay.
    pub events: &'a Stream,
    /// What [`Stream::prepare_checkpoint`] has just returned.
    pub folds: &'a [u64],
}

/// A part of the recorder that is divided into chunks of one size.
pub struct ChunkArea {
    /// The words of all the chunks.
    pub words: &'static [AtomicU64],
    /// The length of one chunk.
    pub chunk_words: usize,
}

/// A flight recorder that is mapped into this process. Its words start as zeros.
pub struct FlightRecorder {
    words: &'static [AtomicU64],
    layout: Layout,
    glimpses: &'static [AtomicU64],
}

impl FlightRecorder {
    /// The size that a recorder gets if `bytes` are asked for.
    pub fn size_for(bytes: u64) -> usize {
        bytes.clamp(*Layout::SIZES.start(), *Layout::SIZES.end()) as usize / 4096 * 4096
    }

    /// Sets up a recorder whose first checkpoint, number 0, is the start of the run. `timebase`
    /// must already know the counter's rate. Returns `None` if the description is too long.
    pub fn new(
        words: &'static [AtomicU64],
        description: &Description,
        timebase: &Timebase,
        wall_offset_ns: i64,
    ) -> Option<Self> {
        let mut recorder = Self { words, layout: Layout::new(words.len(), VERSION), glimpses: &[] };
        // Zeros in the table of names would look like damage.
        let filler = vec![u64::MAX; recorder.layout.names.len() / 8];
        recorder.glimpses = recorder.add_name(layout::GLIMPSES_ENTRY, 0, &filler)?;
        recorder.store(layout::DESCRIPTION, &description.save()?.with_checksum())?;
        recorder.note_time(timebase, wall_offset_ns);
        let (anchor, log_end, losses) =
            (timebase.latest_anchor(), LogEnd::default(), Losses::default());
        let saver = CheckpointHead { anchor, log_end, losses, stream_count: 0 }.save();
        recorder.store(recorder.layout.checkpoint(0), &saver.with_checksum())?;
        recorder.start_from(Some(0));
        words[layout::MAGIC_AT].store(magic(VERSION), Release);
        Some(recorder)
    }

    /// Marks the recorder as no longer needed, because the log is complete. Deleting the file is
    /// not enough, since the process may have given up the privileges to do so.
    pub fn retire(&self) {
        self.words[layout::MAGIC_AT].store(0, Release);
    }

    /// All words of the recorder.
    pub fn words(&self) -> &'static [AtomicU64] {
        self.words
    }

    /// The area of the small chunks, and that of the large ones.
    pub fn chunk_areas(&self) -> [ChunkArea; 2] {
        let area = |ChunkRange { range, chunk_words }| ChunkArea {
            words: &self.words[range],
            chunk_words,
        };
        self.layout.chunks.clone().map(area)
    }

    /// The words of the [`Sheets`](crate::events::Sheets) in which threads count untimed calls.
    pub fn counts(&self) -> &'static [AtomicU64] {
        &self.words[self.layout.counts.clone()]
    }

    /// The counter to which threads add the scopes that they drop.
    pub fn lost_scopes(&self) -> &'static AtomicU64 {
        &self.words[layout::LOST_SCOPES_AT]
    }

    /// The counter to which threads add the values that they drop.
    pub fn lost_values(&self) -> &'static AtomicU64 {
        &self.words[layout::LOST_VALUES_AT]
    }

    /// Copies `words` to the start of `range`. Returns `None` if they do not fit.
    fn store(&self, range: Range<usize>, words: &[u64]) -> Option<()> {
        let slots = self.words.get(range)?.get(..words.len())?;
        for (slot, &word) in slots.iter().zip(words) {
            slot.store(word, Relaxed);
        }
        Some(())
    }

    /// Stores a site's names. This must happen before its key is used in an event. Any thread may
    /// call it, and repeating it is harmless.
    pub fn add_site(&self, key: SiteKey, site: SiteEntry) {
        let mut saver = Saver::default();
        saver.numbers([u64::from(site.line) | u64::from(site.is_lock) << u32::BITS]);
        for text in [site.name, site.category, site.module, site.file] {
            saver.text(text);
        }
        self.add_name(layout::SITE_ENTRY, key, &saver.0);
    }

    /// Stores the last step of a path, under the same rules as [`Self::add_site`].
    pub fn add_path(&self, key: PathKey, parent: PathKey, site: SiteKey) {
        self.add_name(layout::PATH_ENTRY, key, &[u64::from(parent) << 16 | u64::from(site)]);
    }

    /// The ring for glimpses. Only one may be in use.
    pub fn glimpse_ring(&self) -> GlimpseRing {
        GlimpseRing { words: self.glimpses, next: 0 }
    }

    /// Appends an entry to the table of names, unless the table is full. Returns where `words` are.
    fn add_name(&self, kind: u64, key: u16, words: &[u64]) -> Option<&'static [AtomicU64]> {
        let used = self.words[layout::NAMES_USED_AT].fetch_add(1 + words.len() as u64, Relaxed);
        let Range { start, end } = self.layout.names;
        let at = start + used.min(self.layout.names.len() as u64) as usize;
        (at + words.len() < end).then(|| {
            // The length is stored first, so that a reader can skip an entry that was never
            // completed.
            let head = kind << 48 | u64::from(key) << 32 | words.len() as u64;
            self.words[at].store(head, Relaxed);
            std::sync::atomic::fence(Release);
            self.store(at + 1..end, words);
            self.words[at].store(head | layout::ENTRY_IS_WHOLE, Release);
            &self.words[at + 1..][..words.len()]
        })
    }

    /// Stores which thread records `stream`. This must happen before the stream opens its first
    /// chunk.
    pub fn add_thread(&self, stream: u64, thread: &Thread) {
        let (slot, mut saver) = (self.layout.thread(stream as u32), Saver::default());
        saver.thread(thread, layout::THREAD_WORDS - 1);
        // The slot's first word is the stream's id, which is 0 while the rest is being replaced.
        self.words[slot.start].store(0, Relaxed);
        std::sync::atomic::fence(Release);
        self.store(slot.start + 1..slot.end, &saver.0);
        self.words[slot.start].store(stream, Release);
    }

    /// Stores the timebase's latest anchor, which also shows how long the process has lived. Only
    /// one thread at a time may call this.
    pub fn note_time(&self, timebase: &Timebase, wall_offset_ns: i64) {
        let next = (self.words[layout::LATEST_CLOCK_SAMPLE_AT].load(Relaxed) + 1) % 2;
        let at = layout::CLOCK_SAMPLES_AT + next as usize * layout::CLOCK_SAMPLE_WORDS;
        let (anchor, ns_per_tick) = (timebase.latest_anchor(), timebase.ns_per_tick());
        let sample = ClockSample { anchor, ns_per_tick, wall_offset_ns };
        self.store(at..at + layout::CLOCK_SAMPLE_WORDS, &sample.to_words());
        self.words[layout::LATEST_CLOCK_SAMPLE_AT].store(next, Release);
    }

    /// How many words a checkpoint can have.
    pub fn checkpoint_words(&self) -> usize {
        self.layout.checkpoint(0).len()
    }

    /// Saves checkpoint `number` over checkpoint `number - 3`. Returns false if there is no room
    /// for all streams.
    pub fn save_checkpoint<'a>(
        &self,
        number: u64,
        replay: &Replay,
        streams: impl ExactSizeIterator<Item = StreamState<'a>>,
        log_end: LogEnd,
        mut losses: Losses,
    ) -> bool {
        let range = self.layout.checkpoint(number);
        losses.unreported.values += replay.held_values();
        let (anchor, stream_count) = (replay.timebase.latest_anchor(), streams.len() as u64);
        let mut saver = CheckpointHead { anchor, log_end, losses, stream_count }.save();
        for StreamState { id, thread, next, events, folds } in streams {
            saver.numbers([id, next.chunk.into(), next.word.into()]);
            saver.thread(thread, usize::MAX);
            events.save(replay, &mut saver);
            saver.list(folds);
            if saver.0.len() >= range.len() {
                return false;
            }
        }
        // One word is kept for the checksum.
        let room = range.len() - 1 - saver.0.len();
        replay.save_futures(&mut saver, room);
        self.store(range, &saver.with_checksum()).is_some()
    }

    /// Sets the checkpoint from which a recovery starts. `None` makes recovery impossible. Call
    /// this before reusing the chunks that a recovery from the previous checkpoint would need.
    pub fn start_from(&self, checkpoint: Option<u64>) {
        self.words[layout::CHECKPOINT_AT].store(checkpoint.map_or(0, |it| it + 1), Release);
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}
