//! Replays of made-up programs.

mod calls;
mod keep;
mod model;

use std::sync::atomic::AtomicU64;

use super::{Keep, Options, Replay, SiteEntry, Stream, Tables, Timebase};
use crate::events::{Ending, Event, Extras, PathKey, SiteKey, Word};
use crate::{Catalog, Frame, Node, Thread};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// The key of a name is its index plus 1. Each is a category of its own.
struct Names;

impl Tables for Names {
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>> {
        let name = NAMES[usize::from(key) - 1];
        Some(SiteEntry { name, category: name, ..SiteEntry::default() })
    }

    fn path_step(&self, _: PathKey) -> Option<(PathKey, SiteKey)> {
        None
    }

    fn abandoned_futures(&self, _: SiteKey) -> Option<&AtomicU64> {
        None
    }
}

/// One thread whose ticks are nanoseconds, and its replay.
struct Program {
    replay: Replay,
    stream: Stream,
    words: Vec<u64>,
    now_ns: u64,
    frames: Vec<Frame>,
}

impl Program {
    fn new(max_children: u32) -> Self {
        Self::keeping("all", max_children)
    }

    fn keeping(keep: &str, max_children: u32) -> Self {
        let options = Options {
            frames: true,
            max_frame_bytes: usize::MAX,
            max_futures: 8,
            max_children,
            max_children_by_category: vec![("c".into(), max_children)],
            keep: Keep::parse(keep).unwrap(),
        };
        let mut replay = Replay::new(Box::new(Names), Timebase::new((0, 0)), options);
        let stream = Stream::new(Thread::default(), &replay);
        replay.timebase.advance_to((1 << 42, 1 << 42));
        Self { replay, stream, words: Vec::new(), now_ns: 1, frames: Vec::new() }
    }

    fn event(&mut self, event: Event) -> &mut Self {
        event.encode(|| self.now_ns, |word| self.words.push(word));
        self
    }

    fn begin(&mut self, name: usize) -> &mut Self {
        self.event(Event::Begin(name as SiteKey + 1, Extras::default()))
    }

    fn poll(&mut self, name: usize, future: u64, earlier_polls: u64) -> &mut Self {
        let extras = Extras { future, earlier_polls, ..Extras::default() };
        self.event(Event::Begin(name as SiteKey + 1, extras))
    }

    fn end_after(&mut self, ns: u64, ending: Ending) -> &mut Self {
        self.now_ns += ns;
        self.words.push(Word::end(ending, self.now_ns));
        self
    }

    fn end(&mut self) -> &mut Self {
        self.end_after(0, Ending::PLAIN)
    }

    fn read(&mut self) {
        let (words, sink) = (self.words.iter().copied(), &mut keep_in(&mut self.frames));
        assert_eq!(self.stream.read(words, &mut self.replay, sink), self.words.len());
        self.words.clear();
    }

    /// Reads, and makes a slice if one is due, as the writer does after each round.
    fn round(&mut self) {
        self.read();
        if self.stream.slice_due_ns().is_some_and(|due_ns| self.now_ns >= due_ns) {
            self.stream.refresh(self.now_ns, &mut self.replay, &mut keep_in(&mut self.frames));
        }
    }

    fn flush(&mut self) {
        self.read();
        self.stream.slice(self.now_ns, &mut self.replay, &mut keep_in(&mut self.frames));
    }

    fn total_ns(&self, name: &str) -> u64 {
        self.replay.statistics().find(|it| it.0 == name).map_or(0, |it| it.1.total_ns)
    }

    fn nodes(&mut self) -> Vec<Node> {
        self.read();
        self.frames.iter().flat_map(|frame| frame.nodes.clone()).collect()
    }
}

fn keep_in(frames: &mut Vec<Frame>) -> impl FnMut(&Frame, &Catalog) {
    |frame, _| frames.push(frame.clone())
}
