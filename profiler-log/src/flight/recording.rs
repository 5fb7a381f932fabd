//! A copy of a flight recorder, and its replay. The copy may hold anything.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;

use super::layout::{self, Layout};
use super::saved::Loader;
use super::{Description, LogEnd, MAGIC};
use crate::chunk::{self, Seal};
use crate::events::{PathKey, SiteKey};
use crate::replay::{Options, Replay, Sink, SiteEntry, Stream, Tables, Timebase};
use crate::{Loss, Thread};

/// How often to copy a recorder whose process moves on to the next checkpoint meanwhile.
const ATTEMPTS: usize = 5;
/// The name of a site that the recorder had no room for.
const UNKNOWN_NAME: &str = "(name not recorded)";
/// No thread has more scopes open, whatever its buffer.
const MAX_DEPTH: usize = 1 << 20;
/// How far beyond the writer's readings of the clocks events are placed by their rate.
const REACH_NS: u64 = 600_000_000_000;

/// Why a recorder gives nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    /// It cannot be read.
    Io(io::Error),
    /// Its process died before its first scope, or completed its log and could not delete it.
    Unused,
    /// Another version of the profiler wrote it.
    OtherVersion,
    /// What describes it, or its checkpoint, is not as it was written.
    Damaged,
    /// Its process had more threads or open scopes than a checkpoint has room for.
    TooSmall,
    /// Its process is alive, and fills it faster than it can be copied.
    TooBusy,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Io(error) => return error.fmt(f),
            Self::Unused => "it holds nothing",
            Self::OtherVersion => "another version of the profiler wrote it",
            Self::Damaged => "it is damaged",
            Self::TooSmall => "it was too small for the program's threads",
            Self::TooBusy => "its program fills it faster than it can be read",
        })
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// What a recorder held at one moment.
pub struct Recording {
    /// Its run.
    pub description: Description,
    /// The replay goes on from here. What the log has after it must be left out.
    pub log_end: LogEnd,
    words: Vec<u64>,
    layout: Layout,
    checkpoint: u64,
    /// By label, the chunks that the checkpoint does not cover.
    chunks: BTreeMap<u64, (Range<usize>, Seal)>,
}

/// One stream during the replay.
struct Lane {
    id: u64,
    events: Stream,
    /// The place of the next chunk, and the index of the next word in it.
    next: (u32, u32),
    has_ended: bool,
}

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
    /// Reads only this much of a recorder.
    pub fn read(file: &File) -> Result<Self, Problem> {
        let (size, mut words) = (file.metadata()?.len(), [0; layout::DESCRIPTION.end]);
        if size >= 8 * words.len() as u64 {
            read_words(file, &mut words)?;
        }
        let description = Loader::checked(&words[layout::DESCRIPTION]).and_then(Self::load);
        match words[layout::MAGIC_AT] {
            MAGIC => description.filter(|_| Layout::SIZES.contains(&size)).ok_or(Problem::Damaged),
            0 => Err(Problem::Unused),
            other if other << 8 == MAGIC << 8 => Err(Problem::OtherVersion),
            _ => Err(Problem::Damaged),
        }
    }
}

impl Recording {
    /// Copies a recorder. It is only read, so a process that is filling it is not disturbed.
    pub fn read(file: &File) -> Result<Self, Problem> {
        let description = Description::read(file)?;
        let length = (file.metadata()?.len().min(*Layout::SIZES.end()) / 8) as usize;
        let mut words = Vec::new();
        words.try_reserve_exact(length).map_err(io::Error::from)?;
        words.resize(length, 0);
        let layout = Layout::new(words.len().max(*Layout::SIZES.start() as usize / 8));
        let start_from = || {
            let mut start = [0; layout::CHECKPOINT_AT + 1];
            read_words(file, &mut start).map(|()| start[layout::CHECKPOINT_AT])
        };
        for _ in 0..ATTEMPTS {
            let checkpoint = start_from()?.checked_sub(1).ok_or(Problem::TooSmall)?;
            // The chunks' states come from a first copy, so that the second has all that they cover.
            read_words(file, &mut words)?;
            let chunks = find_chunks(&words, &layout, checkpoint).ok_or(Problem::Damaged)?;
            read_words(file, &mut words)?;
            if start_from()? == checkpoint + 1 {
                let saved = Loader::checked(&words[layout.checkpoint(checkpoint)]);
                let [_, _, part, length, start_length] =
                    saved.and_then(|mut it| it.numbers()).ok_or(Problem::Damaged)?;
                let log_end = LogEnd { part, length, start_length };
                let chunks = chunks.into_iter().map(|it| (words[it.0.start + 1], it)).collect();
                return Ok(Self { description, log_end, words, layout, checkpoint, chunks });
            }
        }
        Err(Problem::TooBusy)
    }

    /// The part of the run that the replayed frames begin.
    pub fn first_part(&self) -> u64 {
        self.log_end.part + u64::from(self.log_end.length > 0)
    }

    /// The writer's latest ticks, nanoseconds, rate and wall offset.
    fn reading(&self) -> [u64; layout::READING_WORDS] {
        let latest = (self.words[layout::LATEST_READING_AT] % 2) as usize;
        std::array::from_fn(|at| {
            self.words[layout::READINGS_AT + latest * layout::READING_WORDS + at]
        })
    }

    /// What to add to a monotonic time to get local wall time.
    pub fn wall_offset_ns(&self) -> i64 {
        self.reading()[3] as i64
    }

    /// The last time at which the writer was seen alive.
    pub fn alive_ns(&self) -> u64 {
        self.reading()[1]
    }

    /// Passes on every call since the checkpoint, without folding, and then the scopes that were
    /// open. Returns what was lost in that time, and before it if the log could not say so.
    pub fn replay(&self, sink: Sink) -> Result<Loss, Problem> {
        self.try_replay(sink).ok_or(Problem::Damaged)
    }

    fn try_replay(&self, sink: Sink) -> Option<Loss> {
        let mut saved = Loader::checked(&self.words[self.layout.checkpoint(self.checkpoint)])?;
        let [ticks, ns, _, _, _] = saved.numbers()?;
        let [reported_scopes, reported_values, scopes, values, stream_count] = saved.numbers()?;
        let [latest_ticks, latest_ns, rate, _] = self.reading();
        let anchors = [(ticks, ns), (latest_ticks, latest_ns)];
        let timebase = Timebase::reaching_beyond(anchors, f64::from_bits(rate), REACH_NS)?;
        let options = Options {
            frames: true,
            max_frame_bytes: (self.description.max_file_bytes / 2).min(4 << 20) as usize,
            max_futures: self.words.len(),
            max_children: 0,
            max_children_by_category: Vec::new(),
            keep: None,
        };
        let mut replay = Replay::new(Box::new(self.names()), timebase, options);

        let mut lanes = BTreeMap::new();
        for _ in 0..stream_count {
            let [id, place, index] = saved.numbers()?;
            let events = Stream::load(saved.thread()?, &mut saved, &mut replay)?;
            let next = (place as u32, index as u32);
            lanes.insert(id as u32, Lane { id, events, next, has_ended: false });
        }
        replay.load_futures(saved);
        for stream in
            self.chunks.keys().filter(|label| **label as u32 == 0).map(|label| label >> 32)
        {
            lanes.entry(stream as u32).or_insert_with(|| {
                let events = Stream::new(self.thread(stream), &replay);
                Lane { id: stream, events, next: (0, chunk::FIRST), has_ended: false }
            });
        }
        let lanes = self.read_all(lanes.into_values().collect(), &mut replay, sink);

        let now_ns = lanes.iter().map(|lane| lane.events.last_ns()).fold(latest_ns, u64::max);
        for Lane { events, has_ended, .. } in lanes {
            let last_ns = events.last_ns();
            match has_ended {
                true => events.finish(last_ns, &mut replay, sink),
                false => events.break_off(now_ns, &mut replay, sink),
            }
        }
        let thread = Thread::new(0, 0, self.description.header.process.into(), "suspended futures");
        let mut loss = Loss::new(scopes, values);
        loss += replay.take_loss();
        replay.finish(thread, now_ns, sink);
        let lost = |at: usize, reported| self.words[layout::LOST_AT + at].saturating_sub(reported);
        loss += Loss::new(lost(0, reported_scopes), lost(1, reported_values));
        Some(loss)
    }

    /// Reads each lane as far as its chunks go.
    fn read_all(&self, mut lanes: VecDeque<Lane>, replay: &mut Replay, sink: Sink) -> Vec<Lane> {
        let (mut done, mut stuck) = (Vec::new(), 0);
        while let Some(mut lane) = lanes.pop_front() {
            let before = lane.next;
            self.read_lane(&mut lane, replay, sink);
            stuck = if lane.next == before { stuck + 1 } else { 0 };
            match lane.events.is_waiting() {
                true => lanes.push_back(lane),
                false => {
                    done.push(lane);
                    stuck = 0;
                }
            }
            // All wait for polls that no chunk has. The oldest gives up, as it does in the writer.
            if stuck >= lanes.len() {
                let oldest = lanes.iter_mut().min_by_key(|lane| lane.events.last_ns());
                oldest.into_iter().for_each(|lane| lane.events.give_up_waiting());
                stuck = 0;
            }
        }
        done
    }

    fn read_lane(&self, lane: &mut Lane, replay: &mut Replay, sink: Sink) {
        while let Some((range, seal)) = self.chunks.get(&chunk::label(lane.id, lane.next.0)) {
            let words = self.words[range.clone()].get(lane.next.1 as usize..).unwrap_or_default();
            lane.next.1 += lane.events.read(words.iter().copied(), replay, sink) as u32;
            if lane.events.is_waiting() {
                return;
            }
            lane.has_ended = *seal == Seal::Last;
            if *seal != Seal::Sealed || lane.events.depth() > MAX_DEPTH {
                return;
            }
            lane.next = (lane.next.0.wrapping_add(1), chunk::FIRST);
        }
    }

    fn thread(&self, stream: u64) -> Thread {
        let known = self.words[self.layout.thread(stream as u32)].split_first();
        let known = known.filter(|(id, _)| **id as u32 == stream as u32);
        known
            .and_then(|(_, rest)| Loader(rest).thread())
            .unwrap_or_else(|| Thread::new(stream, 0, 0, ""))
    }

    fn names(&self) -> Names {
        let (mut names, mut rest) = (Names::default(), &self.words[self.layout.names.clone()]);
        while let Some((&head, after)) = rest.split_first() {
            let Some((entry, after)) = after.split_at_checked(head as u32 as usize) else { break };
            let (key, mut entry) = ((head >> 32) as u16, Loader(entry));
            match (head ^ layout::ENTRY_IS_WHOLE) >> 48 {
                layout::SITE_ENTRY => {
                    let mut site = || {
                        Some((
                            entry.numbers::<1>()?[0] as u32,
                            [entry.text()?, entry.text()?, entry.text()?, entry.text()?],
                        ))
                    };
                    names.sites.extend(site().map(|site| (key, site)));
                }
                layout::PATH_ENTRY => {
                    names.paths.extend(
                        entry.numbers().map(|[step]| (key, ((step >> 16) as u16, step as u16))),
                    );
                }
                _ => {}
            }
            rest = after;
        }
        names
    }
}

/// `None` if the words are fewer than the layout has.
fn find_chunks(
    words: &[u64],
    layout: &Layout,
    checkpoint: u64,
) -> Option<Vec<(Range<usize>, Seal)>> {
    let mut found = Vec::new();
    for (range, chunk_words) in layout.chunks.clone() {
        for (index, words) in words.get(range.clone())?.chunks_exact(chunk_words).enumerate() {
            let (start, (end, seal)) =
                (range.start + index * chunk_words, chunk::published(words[0]));
            let has_news = end > chunk::FIRST || seal != Seal::Open;
            if has_news && end as usize <= chunk_words && !chunk::is_covered(words[0], checkpoint) {
                found.push((start..start + end as usize, seal));
            }
        }
    }
    Some(found)
}

#[derive(Default)]
struct Names {
    /// The line, and the name, category, module and file.
    sites: HashMap<SiteKey, (u32, [String; 4])>,
    paths: HashMap<PathKey, (PathKey, SiteKey)>,
}

impl Tables for Names {
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>> {
        Some(match self.sites.get(&key) {
            Some((line, [name, category, module, file])) => {
                SiteEntry { name, category, module, file, line: *line }
            }
            None => SiteEntry { name: UNKNOWN_NAME, ..SiteEntry::default() },
        })
    }

    fn path_step(&self, key: PathKey) -> Option<(PathKey, SiteKey)> {
        self.paths.get(&key).copied()
    }

    fn abandoned_futures(&self, _key: SiteKey) -> Option<&AtomicU64> {
        None
    }
}
