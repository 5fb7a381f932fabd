//! Replays of made-up programs.

mod calls;
mod futures;
mod keep;
mod model;
mod untimed;
mod usage;
mod usage_model;
mod worst;

use std::cell::Cell;

use super::futures::Futures;
use super::{Keep, Options, Replay, SiteEntry, Stream, Tables, Timebase};
use crate::events::saved::Saver;
use crate::events::{Ending, Event, Extras, PathKey, SiteKey, Word};
use crate::{Batch, Catalog, Format, Frame, Kind, Measures, Node, Thread};

const NAMES: [&str; 3] = ["a", "b", "c"];
const MS: u64 = 1_000_000;
const MAX_FUTURES: usize = 8;

thread_local! {
    /// How many futures named `a` the test's program has abandoned.
    static ABANDONED: Cell<u64> = const { Cell::new(0) };
}

/// The key of a name is its index plus 1. Each is a category of its own. The only path is `a`,
/// with the key 1.
struct Names;

impl Tables for Names {
    fn site(&self, key: SiteKey) -> Option<SiteEntry<'_>> {
        let name = NAMES[usize::from(key) - 1];
        Some(SiteEntry { name, category: name, ..SiteEntry::default() })
    }

    fn path_step(&self, key: PathKey) -> Option<(PathKey, SiteKey)> {
        (key == 1).then_some((0, 1))
    }

    fn abandoned_futures(&self, key: SiteKey) -> u64 {
        if key == 1 { ABANDONED.get() } else { 0 }
    }
}

/// One thread whose ticks are nanoseconds, and its replay.
struct Program {
    replay: Replay,
    stream: Stream,
    words: Vec<u64>,
    now_ns: u64,
    frames: Vec<Frame>,
    /// It only tells the replay how large the frames are.
    batch: Box<dyn Batch>,
}

impl Program {
    fn new(max_children: u32) -> Self {
        Self::keeping("all", max_children)
    }

    fn keeping(keep: &str, max_children: u32) -> Self {
        Self::in_format(Format::Text, keep, max_children)
    }

    fn in_format(format: Format, keep: &str, max_children: u32) -> Self {
        let options = Options {
            frames: true,
            max_frame_bytes: usize::MAX,
            max_futures: MAX_FUTURES,
            max_children,
            max_children_by_category: vec![("c".into(), max_children)],
            keep: Keep::parse(keep).unwrap(),
            call_bytes: format.call_bytes(),
        };
        let mut replay = Replay::new(Box::new(Names), Timebase::new((0, 0)), options);
        let stream = Stream::new(measuring_thread(), &replay);
        replay.timebase.advance_to((1 << 42, 1 << 42));
        Self {
            replay,
            stream,
            words: Vec::new(),
            now_ns: 1,
            frames: Vec::new(),
            batch: format.batch(),
        }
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
        let (words, sink) =
            (self.words.iter().copied(), &mut measure(&mut self.frames, &mut *self.batch));
        assert_eq!(self.stream.read(words, &mut self.replay, sink), self.words.len());
        self.words.clear();
    }

    /// Reads, and makes a slice if one is due, as the writer does after each round.
    fn round(&mut self) {
        self.read();
        if self.stream.slice_due_ns().is_some_and(|due_ns| self.now_ns >= due_ns) {
            self.stream.refresh(
                self.now_ns,
                &mut self.replay,
                &mut measure(&mut self.frames, &mut *self.batch),
            );
        }
    }

    fn flush(&mut self) {
        self.read();
        self.stream.slice(
            self.now_ns,
            &mut self.replay,
            &mut measure(&mut self.frames, &mut *self.batch),
        );
    }

    /// Makes a checkpoint as the writer does, and goes on with what can be loaded from it.
    fn recover(&mut self) {
        let Self { replay, stream, frames, .. } = self;
        let folds =
            stream.prepare_checkpoint(self.now_ns, &mut 10_000, replay, &mut collect_into(frames));
        let mut saver = Saver::default();
        stream.save(replay, &mut saver);
        replay.save_futures(&mut saver, 1000);
        let mut saved = saver.loader();
        replay.futures = Futures::new(MAX_FUTURES);
        *stream = Stream::load(measuring_thread(), &mut saved, replay).unwrap();
        stream.load_folds(&folds, replay).unwrap();
        replay.load_futures(saved);
    }

    fn total_ns(&self, name: &str) -> u64 {
        self.replay.statistics().find(|it| it.0 == name).map_or(0, |it| it.1.total_ns)
    }

    fn nodes(&mut self) -> Vec<Node> {
        self.read();
        self.frames.iter().flat_map(|frame| frame.nodes.clone()).collect()
    }
}

fn measuring_thread() -> Thread {
    Thread { measures: Measures::ALL, ..Thread::default() }
}

/// The path of each node, as its names joined. It also checks that the frame is well-formed.
fn paths_of(frame: &Frame, catalog: &Catalog) -> Vec<String> {
    let mut paths = vec![String::new(); frame.nodes.len()];
    let mut path = String::new();
    for (index, node) in frame.nodes.iter().enumerate().rev() {
        assert!(node.depth as usize <= path.len() + 1, "a node lacks its parent");
        let is_root_call = node.depth == 1 && node.kind == Kind::Call;
        assert!(!is_root_call || index + 1 == frame.nodes.len(), "an ended root is not last");
        path.truncate(node.depth as usize - 1);
        path += catalog.name(catalog.name_of(node.site));
        paths[index].clone_from(&path);
    }
    paths
}

/// A sink that copies each frame.
fn collect_into(frames: &mut Vec<Frame>) -> impl FnMut(&Frame, &Catalog) -> usize {
    |frame, _| {
        frames.push(frame.clone());
        0
    }
}

/// A sink that also says how large each frame is in `batch`.
fn measure(
    frames: &mut Vec<Frame>,
    batch: &mut dyn Batch,
) -> impl FnMut(&Frame, &Catalog) -> usize {
    |frame, catalog| {
        frames.push(frame.clone());
        let before = batch.size();
        batch.frame(frame, catalog);
        batch.size() - before
    }
}
