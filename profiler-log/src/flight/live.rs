//! A flight recorder as the process that fills it sees it.
//!
//! The process can die between any two stores. So each thing is written first, and then made valid
//! by one release store.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::MAGIC;
use super::layout::{self, Layout};
use super::saved::{Loader, Saver};
use crate::events::{PathKey, SiteKey};
use crate::replay::{Replay, SiteEntry, Stream, Timebase};
use crate::{Format, Header, LocalTime, Loss, Thread};

/// What a recorder says about its run.
#[derive(Clone, Debug)]
pub struct Description {
    /// That of the run's files.
    pub header: Header,
    /// That of the run's files.
    pub format: Format,
    /// The size at which the run rotates.
    pub max_file_bytes: u64,
    /// Where the run's [`Pointer`](super::Pointer) is.
    pub pointer: String,
}

impl Description {
    pub(super) fn load(mut saved: Loader) -> Option<Self> {
        let [format, max_file_bytes] = saved.numbers()?;
        let format = *Format::ALL.get(usize::try_from(format).ok()?)?;
        let header = Header::of_lines(saved.text()?.as_bytes()).ok()??;
        Some(Self { header, format, max_file_bytes, pointer: saved.text()? })
    }
}

/// A place in a run's log, between two frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogEnd {
    /// All files before this part lie before it.
    pub part: u64,
    /// So do this many bytes of that part; 0 if it has no file yet.
    pub length: u64,
    /// The length of that file's [start](Format::file_start).
    pub start_length: u64,
}

/// How far a stream has been read.
pub struct StreamPlace<'a> {
    /// The number in its chunks' labels.
    pub id: u64,
    /// Its thread.
    pub thread: &'a Thread,
    /// The place of the chunk that is read next, and the index of the next word in that.
    pub next: (u32, u32),
    /// Its replay, which has just been sliced.
    pub events: &'a Stream,
}

/// The words of a recorder, which start as zeros.
pub struct FlightRecorder {
    words: &'static [AtomicU64],
    layout: Layout,
}

impl FlightRecorder {
    /// The size that a recorder gets if `bytes` are asked for.
    pub fn size_for(bytes: u64) -> usize {
        bytes.clamp(*Layout::SIZES.start(), *Layout::SIZES.end()) as usize / 4096 * 4096
    }

    /// Sets up a recorder with the checkpoint 0, before which there is nothing. `timebase` must
    /// know its rate. `None` if the description is too long.
    pub fn new(
        words: &'static [AtomicU64],
        description: &Description,
        timebase: &Timebase,
        wall_offset_ns: i64,
    ) -> Option<Self> {
        let recorder = Self { words, layout: Layout::new(words.len()) };
        let mut saver = Saver::default();
        let format = Format::ALL.iter().position(|format| *format == description.format)?;
        saver.numbers([format as u64, description.max_file_bytes]);
        saver.text(&description.header.to_text(LocalTime::from_seconds(0)));
        saver.text(&description.pointer);
        recorder.store(layout::DESCRIPTION, &saver.checked())?;
        recorder.note_time(timebase, wall_offset_ns);
        let mut saver = start_checkpoint(timebase, LogEnd::default(), [Loss::default(); 2]);
        saver.numbers([0]);
        recorder.store(recorder.layout.checkpoint(0), &saver.checked())?;
        recorder.start_from(Some(0));
        words[layout::MAGIC_AT].store(MAGIC, Release);
        Some(recorder)
    }

    /// Says that the log is complete, for a process that may have lost the right to delete this.
    pub fn retire(&self) {
        self.words[layout::MAGIC_AT].store(0, Release);
    }

    /// All its words.
    pub fn words(&self) -> &'static [AtomicU64] {
        self.words
    }

    /// The words for small chunks and those for large ones, each with the words of one chunk.
    pub fn chunks(&self) -> [(&'static [AtomicU64], usize); 2] {
        self.layout.chunks.clone().map(|(range, chunk_words)| (&self.words[range], chunk_words))
    }

    /// Where threads count the scopes and the values that they drop.
    pub fn lost(&self) -> [&'static AtomicU64; 2] {
        [&self.words[layout::LOST_AT], &self.words[layout::LOST_AT + 1]]
    }

    fn store(&self, place: Range<usize>, words: &[u64]) -> Option<()> {
        let place = self.words.get(place)?.get(..words.len())?;
        place.iter().zip(words).for_each(|(place, &word)| place.store(word, Relaxed));
        Some(())
    }

    /// Call it before the key is used in an event. Any thread may, any number of times.
    pub fn add_site(&self, key: SiteKey, site: SiteEntry) {
        let mut saver = Saver::default();
        saver.numbers([site.line.into()]);
        [site.name, site.category, site.module, site.file].iter().for_each(|it| saver.text(it));
        self.add_name(layout::SITE_ENTRY, key, &saver.0);
    }

    /// As [`Self::add_site`].
    pub fn add_path(&self, key: PathKey, parent: PathKey, site: SiteKey) {
        self.add_name(layout::PATH_ENTRY, key, &[u64::from(parent) << 16 | u64::from(site)]);
    }

    fn add_name(&self, kind: u64, key: u16, words: &[u64]) {
        let used = self.words[layout::NAMES_USED_AT].fetch_add(1 + words.len() as u64, Relaxed);
        let Range { start, end } = self.layout.names;
        let at = start + used.min(self.layout.names.len() as u64) as usize;
        if at + words.len() < end {
            // The length comes first, so that a reader can pass an entry that is not whole.
            let head = kind << 48 | u64::from(key) << 32 | words.len() as u64;
            self.words[at].store(head, Relaxed);
            std::sync::atomic::fence(Release);
            self.store(at + 1..end, words);
            self.words[at].store(head | layout::ENTRY_IS_WHOLE, Release);
        }
    }

    /// Call it before a stream opens its first chunk.
    pub fn add_thread(&self, stream: u64, thread: &Thread) {
        let (place, mut saver) = (self.layout.thread(stream as u32), Saver::default());
        saver.thread(thread, layout::THREAD_WORDS - 1);
        self.words[place.start].store(0, Relaxed);
        std::sync::atomic::fence(Release);
        self.store(place.start + 1..place.end, &saver.0);
        self.words[place.start].store(stream, Release);
    }

    /// Notes that the process has lived until the timebase's latest anchor. Only the writer may.
    pub fn note_time(&self, timebase: &Timebase, wall_offset_ns: i64) {
        let next = (self.words[layout::LATEST_READING_AT].load(Relaxed) + 1) % 2;
        let at = layout::READINGS_AT + next as usize * layout::READING_WORDS;
        let ((ticks, ns), rate) = (timebase.latest_anchor(), timebase.ns_per_tick().to_bits());
        self.store(at..at + layout::READING_WORDS, &[ticks, ns, rate, wall_offset_ns as u64]);
        self.words[layout::LATEST_READING_AT].store(next, Release);
    }

    /// Saves checkpoint `number`, in the place of the third before it. False if there is no room
    /// for all streams. `reported` is how much of [`Self::lost`] the log has been told of, and
    /// `unreported` what else it lacks.
    pub fn save_checkpoint<'a>(
        &self,
        number: u64,
        replay: &Replay,
        streams: impl ExactSizeIterator<Item = StreamPlace<'a>>,
        log_end: LogEnd,
        [reported, mut unreported]: [Loss; 2],
    ) -> bool {
        let place = self.layout.checkpoint(number);
        unreported.values += replay.held_values();
        let mut saver = start_checkpoint(&replay.timebase, log_end, [reported, unreported]);
        saver.numbers([streams.len() as u64]);
        for StreamPlace { id, thread, next, events } in streams {
            saver.numbers([id, next.0.into(), next.1.into()]);
            saver.thread(thread, usize::MAX);
            events.save(replay, &mut saver);
            if saver.0.len() >= place.len() {
                return false;
            }
        }
        let room = place.len() - 1 - saver.0.len();
        replay.save_futures(&mut saver, room);
        self.store(place, &saver.checked()).is_some()
    }

    /// Says from which checkpoint to recover, if any. Call it before the chunks that the previous
    /// one needs are used again.
    pub fn start_from(&self, checkpoint: Option<u64>) {
        self.words[layout::CHECKPOINT_AT].store(checkpoint.map_or(0, |it| it + 1), Release);
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}

fn start_checkpoint(timebase: &Timebase, log_end: LogEnd, losses: [Loss; 2]) -> Saver {
    let (mut saver, (ticks, ns)) = (Saver::default(), timebase.latest_anchor());
    saver.numbers([ticks, ns, log_end.part, log_end.length, log_end.start_length]);
    losses.into_iter().for_each(|loss| saver.numbers([loss.scopes, loss.values]));
    saver
}
