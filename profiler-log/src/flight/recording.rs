//! Reads a flight recorder: a copy of its words, and the replay of that copy.
//!
//! The file may be damaged, so nothing that is read from it can be trusted.
//!
//! A page that has been zeroed shows with no work for a scope: no event is 0, and a thread labels its
//! next chunk before it seals the last. A thread's events are read up to the damage, and the scopes that
//! end beyond it are counted as lost. Only a new thread whose chunks are all gone leaves no sign.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::glimpses::glimpses_after;
use super::layout::{self, ChunkRange, Layout};
use super::names::Names;
use super::problem::Problem;
use super::records::{CheckpointHead, ClockSample, Description, LogEnd, Losses, StreamPosition};
use super::{VERSION, magic};
use crate::events::chunk::{self, Seal};
use crate::events::saved::Loader;
use crate::events::{self, Sheets, SiteKey};
use crate::replay::{Options, Replay, Sink, Stream, Timebase};
use crate::{Catalog, Frame, Loss, Thread};

/// How often to try to copy a recorder. A copy is useless if the recorder's process moves on to the
/// next checkpoint while it is made. A writer that works off one burst makes many checkpoints in a
/// row, so there must be more attempts than that.
const MOST_ATTEMPTS: usize = 50;
/// A large recorder is slow to copy, so attempts beyond the first few stop after [`PATIENCE`].
const LEAST_ATTEMPTS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(2);
/// No real thread has more scopes open than this, so a deeper stream is damaged.
const MAX_DEPTH: usize = 1 << 20;
/// For this long before and after the saved samples of the clocks, ticks are converted to time by
/// the counter's rate.
const REACH_NS: u64 = 600_000_000_000;

/// A copy of what a recorder held at one moment.
pub struct Recording {
    /// The recorder's run.
    pub description: Description,
    /// Where the log ended at the checkpoint. The replay repeats whatever the log has after that
    /// point, which must therefore be left out.
    pub log_end: LogEnd,
    words: Vec<u64>,
    version: u8,
    layout: Layout,
    /// The number of the checkpoint from which the replay starts.
    checkpoint: u64,
    /// The chunks that have events from after the checkpoint, by their label.
    chunks: BTreeMap<u64, FoundChunk>,
    /// The labels of all chunks, even the empty ones. A thread labels a chunk before it seals the
    /// one before, so a label that is missing here shows damage.
    labels: BTreeSet<u64>,
}

struct FoundChunk {
    /// Where the chunk's header and its published events lie in the recorder.
    range: Range<usize>,
    seal: Seal,
}

/// One stream during the replay.
struct StreamReader {
    id: u64,
    events: Stream,
    next: StreamPosition,
    /// Whether the stream's thread ended before its process did.
    has_ended: bool,
    /// Its next event has been wiped out. How the later ones nest is then unknown.
    is_damaged: bool,
}

/// What a replay has found besides frames.
pub(super) struct Replayed {
    /// What was lost since the checkpoint, plus earlier losses that the log does not mention.
    pub(super) loss: Loss,
    /// A part of the recorder has been zeroed. `loss` has at least one scope for that.
    pub(super) is_damaged: bool,
}

/// Fills `words` from the start of `file`.
fn read_words(mut file: &File, words: &mut [u64]) -> io::Result<()> {
    file.rewind()?;
    let mut bytes = vec![0; 64 << 10];
    for words in words.chunks_mut(bytes.len() / 8) {
        let bytes = &mut bytes[..words.len() * 8];
        file.read_exact(bytes)?;
        for (word, bytes) in words.iter_mut().zip(bytes.chunks_exact(8)) {
            *word = u64::from_ne_bytes(std::array::from_fn(|index| bytes[index]));
        }
    }
    Ok(())
}

impl Description {
    /// Reads a recorder's description, without copying the rest of it.
    pub fn read(file: &File) -> Result<Self, Problem> {
        Ok(Self::read_with_version(file)?.0)
    }

    fn read_with_version(file: &File) -> Result<(Self, u8), Problem> {
        let (size, mut words) = (file.metadata()?.len(), [0; layout::DESCRIPTION.end]);
        if size >= 8 * words.len() as u64 {
            read_words(file, &mut words)?;
        }
        let description = Loader::checked(&words[layout::DESCRIPTION]).and_then(Self::load);
        let first = words[layout::MAGIC_AT];
        match (1..=VERSION).find(|&version| first == magic(version)) {
            None if first == 0 => Err(Problem::Unused),
            // The magic word differs only in its version.
            None if first << 8 == magic(VERSION) << 8 => Err(Problem::OtherVersion),
            version => description
                .zip(version)
                .filter(|_| Layout::SIZES.contains(&size))
                .ok_or(Problem::Damaged),
        }
    }
}

impl Recording {
    /// Copies a recorder. It is only read, so a process that is filling it is not disturbed.
    pub fn read(file: &File) -> Result<Self, Problem> {
        let (description, version) = Description::read_with_version(file)?;
        let length = (file.metadata()?.len().min(*Layout::SIZES.end()) / 8) as usize;
        let mut words = Vec::new();
        words.try_reserve_exact(length).map_err(io::Error::from)?;
        words.resize(length, 0);
        let layout = Layout::new(words.len().max(*Layout::SIZES.start() as usize / 8), version);
        let start_from = || {
            let mut start = [0; layout::CHECKPOINT_AT + 1];
            read_words(file, &mut start).map(|()| start[layout::CHECKPOINT_AT])
        };
        let started = Instant::now();
        let may_try = |&attempt: &usize| attempt < LEAST_ATTEMPTS || started.elapsed() < PATIENCE;
        for _ in (0..MOST_ATTEMPTS).take_while(may_try) {
            let checkpoint = start_from()?.checked_sub(1).ok_or(Problem::TooSmall)?;
            // The process may still be recording. The chunks' lengths are taken from a first copy,
            // so that the second copy is sure to hold all words up to those lengths.
            read_words(file, &mut words)?;
            let chunks = find_chunks(&words, &layout, checkpoint).ok_or(Problem::Damaged)?;
            read_words(file, &mut words)?;
            if start_from()? == checkpoint + 1 {
                let saved = Loader::checked(&words[layout.checkpoint(checkpoint)]);
                let head = saved.and_then(|mut saved| CheckpointHead::load(&mut saved, version));
                let log_end = head.ok_or(Problem::Damaged)?.log_end;
                let with_label = |chunk: FoundChunk| (words[chunk.range.start + 1], chunk);
                let chunks = chunks.into_iter().map(with_label).collect();
                let labels = all_chunks(&words, &layout).into_iter().flatten();
                let labels = labels.filter(|(_, it)| it[0] != 0).map(|(_, it)| it[1]).collect();
                return Ok(Self {
                    labels,
                    description,
                    log_end,
                    words,
                    version,
                    layout,
                    checkpoint,
                    chunks,
                });
            }
        }
        Err(Problem::TooBusy)
    }

    /// The number of the first log file that the replayed frames go into.
    pub fn first_part(&self) -> u64 {
        self.log_end.part + u64::from(self.log_end.length > 0)
    }

    /// The writer's latest sample of the clocks.
    fn clock_sample(&self) -> ClockSample {
        let latest = (self.words[layout::LATEST_CLOCK_SAMPLE_AT] % 2) as usize;
        let start = layout::CLOCK_SAMPLES_AT + latest * layout::CLOCK_SAMPLE_WORDS;
        ClockSample::from_words(std::array::from_fn(|index| self.words[start + index]))
    }

    /// What to add to a monotonic time to get local wall time.
    pub(super) fn wall_offset_ns(&self) -> i64 {
        self.clock_sample().wall_offset_ns
    }

    /// The last time at which the writer is known to have been alive.
    pub fn alive_ns(&self) -> u64 {
        let (_ticks, ns) = self.clock_sample().anchor;
        ns
    }

    /// Passes every call since the checkpoint to `take`, without folding, and then the scopes that
    /// were still open.
    pub(super) fn replay(
        &self,
        take: &mut dyn FnMut(&Frame, &Catalog),
    ) -> Result<Replayed, Problem> {
        let sink = &mut |frame: &Frame, catalog: &Catalog| {
            take(frame, catalog);
            0
        };
        self.try_replay(sink).ok_or(Problem::Damaged)
    }

    fn try_replay(&self, sink: Sink) -> Option<Replayed> {
        let mut saved = Loader::checked(&self.words[self.layout.checkpoint(self.checkpoint)])?;
        let CheckpointHead { anchor, losses, stream_count, .. } =
            CheckpointHead::load(&mut saved, self.version)?;
        let latest = self.clock_sample();
        let timebase = Timebase::extended([anchor, latest.anchor], latest.ns_per_tick, REACH_NS)?;
        let options = Options {
            frames: true,
            max_frame_bytes: (self.description.max_file_bytes / 2).min(4 << 20) as usize,
            max_futures: self.words.len(),
            max_children: 0,
            max_children_by_category: Vec::new(),
            keep: None,
            call_bytes: self.description.format.call_bytes(),
        };
        let names = &self.words[self.layout.names.clone()];
        let lacks_names = Names::are_damaged(names, self.words[layout::NAMES_USED_AT]);
        let names = Names::read(names);
        let mut replay = Replay::new(Box::new(names), timebase, options);

        for frame in glimpses_after(self.log_end, &self.words[self.layout.names.clone()]) {
            sink(&frame, replay.catalog());
        }

        let mut readers = BTreeMap::new();
        for _ in 0..stream_count {
            let [id, chunk, word] = saved.numbers()?;
            let mut events = Stream::load(saved.thread()?, &mut saved, &mut replay)?;
            if self.version >= 3 {
                events.load_folds(saved.list()?, &mut replay)?;
            }
            let next = StreamPosition { chunk: chunk as u32, word: word as u32 };
            readers.insert(
                id as u32,
                StreamReader { id, events, next, has_ended: false, is_damaged: false },
            );
        }
        replay.load_futures(saved);
        // A stream that began after the checkpoint is found by the label of its first chunk.
        for id in self.chunks.keys().filter(|label| **label as u32 == 0).map(|label| label >> 32) {
            readers.entry(id as u32).or_insert_with(|| {
                let events = Stream::new(self.thread(id), &replay);
                let next = StreamPosition { chunk: 0, word: chunk::FIRST };
                StreamReader { id, events, next, has_ended: false, is_damaged: false }
            });
        }
        let readers = self.read_all(readers.into_values().collect(), &mut replay, sink);

        let mut damage = self.scopes_beyond_damage(&readers);
        let (untimed, lacks_counts) = self.untimed_since(losses.untimed);
        damage = damage.or((lacks_names || lacks_counts).then_some(0));

        let last_times = readers.iter().map(|reader| reader.events.last_ns());
        let now_ns = last_times.fold(self.alive_ns(), u64::max);
        let threads = readers.len().max(1);
        let most_ns = now_ns.saturating_sub(anchor.1).saturating_mul(threads as u64);
        replay.end_period(&untimed, most_ns);
        replay.add_untimed(&untimed, anchor.1..now_ns, most_ns, sink);
        for StreamReader { events, has_ended, is_damaged, .. } in readers {
            let last_ns = events.last_ns();
            match has_ended || is_damaged {
                true => events.finish(last_ns, &mut replay, sink),
                false => events.break_off(now_ns, &mut replay, sink),
            }
        }
        let thread =
            Thread::new(0, 0, self.description.header.process.into(), crate::SUSPENDED_FUTURES);
        let Losses { reported, unreported: mut loss, .. } = losses;
        replay.finish(thread, now_ns, sink);
        loss += replay.take_loss();
        loss += Loss::new(
            self.words[layout::LOST_SCOPES_AT].saturating_sub(reported.scopes),
            self.words[layout::LOST_VALUES_AT].saturating_sub(reported.values),
        );
        loss += Loss::new(damage.map_or(0, |scopes| scopes.max(1)), 0);
        Some(Replayed { loss, is_damaged: damage.is_some() })
    }

    /// If damage has kept chunks from being read, how many scopes are seen to end in them.
    fn scopes_beyond_damage(&self, readers: &[StreamReader]) -> Option<u64> {
        let by_id = BTreeMap::from_iter(readers.iter().map(|reader| (reader.id as u32, reader)));
        let mut scopes = readers.iter().any(|reader| reader.is_damaged).then_some(0);
        for (&label, FoundChunk { range, .. }) in &self.chunks {
            let unread = match by_id.get(&((label >> 32) as u32)) {
                Some(StreamReader { is_damaged: true, next, .. }) => {
                    match (label as u32).wrapping_sub(next.chunk) as i32 {
                        ..0 => continue,
                        0 => next.word,
                        _ => chunk::FIRST,
                    }
                }
                None if !self.labels.contains(&(label >> 32 << 32)) => chunk::FIRST,
                _ => continue,
            };
            let words = self.words[range.clone()].iter().skip(unread as usize);
            *scopes.get_or_insert(0) += words.filter(|word| events::is_end(**word)).count() as u64;
        }
        scopes
    }

    /// Each site with its untimed calls beyond those that were `reported` for its slot. Also
    /// whether a count has fallen, which only damage can cause.
    fn untimed_since(&self, reported: &[u64]) -> (Vec<(SiteKey, u64)>, bool) {
        let words = &self.words[self.layout.counts.clone()];
        let layout = Sheets { words: words.len() };
        let mut has_fallen = false;
        let of_slot = |slot: usize| {
            let counts = layout.own().chain([layout.shared()]).filter_map(|it| words[it].get(slot));
            let all = counts.copied().fold(0, u64::saturating_add);
            let before = reported.get(slot).copied().unwrap_or(0);
            has_fallen |= all < before || (before > 0 && words[slot] == 0);
            let site = SiteKey::try_from(words[slot]).ok().filter(|site| *site != 0)?;
            let calls = all.saturating_sub(before);
            // No process makes this many calls between two checkpoints, so the count is damaged.
            (1..1 << 48).contains(&calls).then_some((site, calls))
        };
        (layout.sites().skip(1).filter_map(of_slot).collect(), has_fallen)
    }

    /// Reads each stream as far as its chunks go. A stream that waits for a future's earlier poll
    /// on another stream goes to the back of the queue.
    fn read_all(
        &self,
        mut queue: VecDeque<StreamReader>,
        replay: &mut Replay,
        sink: Sink,
    ) -> Vec<StreamReader> {
        let (mut done, mut stuck_in_a_row) = (Vec::new(), 0);
        while let Some(mut reader) = queue.pop_front() {
            let before = reader.next;
            self.read_stream(&mut reader, replay, sink);
            if reader.events.is_waiting() {
                stuck_in_a_row = if reader.next == before { stuck_in_a_row + 1 } else { 0 };
                queue.push_back(reader);
            } else {
                stuck_in_a_row = 0;
                done.push(reader);
            }
            // All streams wait for polls that no chunk holds. The stream that is furthest back in
            // time gives up, as it would in the writer.
            if stuck_in_a_row >= queue.len() {
                if let Some(oldest) = queue.iter_mut().min_by_key(|it| it.events.last_ns()) {
                    oldest.events.give_up_waiting();
                }
                stuck_in_a_row = 0;
            }
        }
        done
    }

    /// Reads until the stream ends, lacks its next chunk, or has to wait for another stream.
    fn read_stream(&self, reader: &mut StreamReader, replay: &mut Replay, sink: Sink) {
        let StreamReader { id, events, next, has_ended, is_damaged } = reader;
        let start = *next;
        while let Some(FoundChunk { range, seal }) = self.chunks.get(&chunk::label(*id, next.chunk))
        {
            let words = self.words[range.clone()].get(next.word as usize..).unwrap_or_default();
            // No event is 0.
            let whole = words.iter().take_while(|word| **word != 0).count();
            next.word += events.read(words[..whole].iter().copied(), replay, sink) as u32;
            *is_damaged = whole < words.len();
            if events.is_waiting() || *is_damaged {
                return;
            }
            *has_ended = *seal == Seal::Last;
            if *seal != Seal::Sealed || events.depth() > MAX_DEPTH {
                return;
            }
            *next = StreamPosition { chunk: next.chunk.wrapping_add(1), word: chunk::FIRST };
        }
        // A checkpoint can also hold a stream that has ended. It stands before a chunk that never was.
        let label = chunk::label(*id, next.chunk);
        let first_left = self.labels.range(label..=chunk::label(*id, u32::MAX)).next();
        let goes_on = *next != start || next.word > chunk::FIRST || first_left.is_some();
        *is_damaged = goes_on && first_left != Some(&label);
    }

    /// The thread of `stream`. It has no name or id if another stream has taken its slot.
    fn thread(&self, stream: u64) -> Thread {
        let slot = self.words[self.layout.thread(stream as u32)].split_first();
        slot.filter(|(id, _)| **id as u32 == stream as u32)
            .and_then(|(_, rest)| Loader(rest).thread())
            .unwrap_or_else(|| Thread::new(stream, 0, 0, ""))
    }
}

/// The start and the words of each chunk. `None` if `words` is shorter than the layout says.
fn all_chunks<'a>(
    words: &'a [u64],
    layout: &Layout,
) -> Option<impl Iterator<Item = (usize, &'a [u64])>> {
    let [small, large] = layout.chunks.clone().map(|ChunkRange { range, chunk_words }| {
        Some(range.clone().step_by(chunk_words).zip(words.get(range)?.chunks_exact(chunk_words)))
    });
    Some(small?.chain(large?))
}

/// The chunks that a replay from `checkpoint` needs.
fn find_chunks(words: &[u64], layout: &Layout, checkpoint: u64) -> Option<Vec<FoundChunk>> {
    let needed = all_chunks(words, layout)?.filter_map(|(start, words)| {
        let (end, seal) = chunk::published(words[0]);
        let is_used = end > chunk::FIRST || seal != Seal::Open;
        (is_used && end as usize <= words.len() && !chunk::is_covered(words[0], checkpoint))
            .then_some(FoundChunk { range: start..start + end as usize, seal })
    });
    Some(needed.collect())
}
