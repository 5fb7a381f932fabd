//! Holds the replay, with its folds and slices, to a model that keeps every call.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Options, Replay, SiteEntry, Stream, Tables, Timebase};
use crate::events::{Ending, Event, Extras, PathKey, SiteKey, Word};
use crate::{Catalog, Frame, Kind, Node, Number, Statistics, Thread, Value};

const NAMES: [&str; 3] = ["a", "b", "c"];
const LONG_NS: u64 = 1_000_000;

#[derive(Clone, Debug)]
enum Step {
    Begin(usize),
    End {
        panicked: bool,
    },
    Wait(u64),
    /// So many calls of one name, each of so many nanoseconds.
    Loop(usize, u64, u64),
    Value,
    Slice,
    /// The words so far are read, and another thread's after them.
    Read {
        behind: bool,
    },
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
            10 => (0..NAMES.len()).prop_map(Step::Begin),
            11 => prop::bool::weighted(0.1).prop_map(|panicked| Step::End { panicked }),
            6 => (0..5000u64).prop_map(Step::Wait),
            1 => prop::sample::select(vec![LONG_NS, 2_000_000_000]).prop_map(Step::Wait),
            2 => (0..NAMES.len(), prop::sample::select(vec![2, 5, 140]), prop::sample::select(vec![7, 400_000, LONG_NS + 1]))
    .prop_map(|(name, calls, ns)| Step::Loop(name, calls, ns)),
            2 => Just(Step::Value),
            1 => Just(Step::Slice),
            2 => any::<bool>().prop_map(|behind| Step::Read { behind }),
        ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Sums {
    count: u64,
    panics: u64,
    total_ns: u64,
    self_ns: u64,
    min_ns: u64,
    max_ns: u64,
}

impl Sums {
    fn of_one(ns: u64, self_ns: u64, panicked: bool) -> Self {
        Self { count: 1, panics: panicked.into(), total_ns: ns, self_ns, min_ns: ns, max_ns: ns }
    }
}

/// What a log must tell, however it was cut and folded. A path is its names, joined.
#[derive(Debug, Default, PartialEq)]
struct Facts {
    by_path: BTreeMap<String, Sums>,
    /// Path, start and end.
    long_calls: Vec<(String, u64, u64)>,
    /// The path of each value's scope, in the order recorded.
    values: Vec<String>,
    unfinished: String,
    /// Recursion counts once.
    total_by_name: [u64; NAMES.len()],
}

impl Facts {
    fn add(&mut self, path: &str, more: Sums) {
        let entry = self.by_path.entry(path.to_owned());
        let merge = |sums: &mut Sums| {
            *sums = Sums {
                count: sums.count + more.count,
                panics: sums.panics + more.panics,
                total_ns: sums.total_ns + more.total_ns,
                self_ns: sums.self_ns + more.self_ns,
                min_ns: sums.min_ns.min(more.min_ns),
                max_ns: sums.max_ns.max(more.max_ns),
            }
        };
        entry.and_modify(merge).or_insert(more);
    }

    fn add_call(&mut self, path: &str, start_ns: u64, end_ns: u64, self_ns: u64, panicked: bool) {
        self.add(path, Sums::of_one(end_ns - start_ns, self_ns, panicked));
        if end_ns - start_ns > LONG_NS {
            self.long_calls.push((path.to_owned(), start_ns, end_ns));
        }
    }

    fn add_frame(&mut self, frame: &Frame, catalog: &Catalog) {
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
        for (index, (node, path)) in frame.nodes.iter().zip(&paths).enumerate() {
            if node.calls() > 0 && !node.resumed {
                let below =
                    frame.nodes[..index].iter().rev().take_while(|it| it.depth > node.depth);
                let children = below.filter(|it| it.depth == node.depth + 1);
                let children_ns: u64 = children.map(Node::busy_ns).sum();
                assert_eq!(node.self_ns + children_ns, node.busy_ns(), "it lacks its own children");
            }
            match (node.kind, node.fold()) {
                (Kind::Call, _) => {
                    self.add_call(path, node.start_ns, node.end_ns, node.self_ns, node.panicked);
                }
                (Kind::Fold, Some(fold)) if fold.count > 0 => {
                    let (count, panics, total_ns) = (fold.count, fold.panics, fold.total_ns);
                    let (self_ns, min_ns, max_ns) = (node.self_ns, fold.min_ns, fold.max_ns);
                    self.add(path, Sums { count, panics, total_ns, self_ns, min_ns, max_ns });
                }
                (Kind::Unfinished, _) if self.unfinished.is_empty() => {
                    self.unfinished.clone_from(path)
                }
                _ => {}
            }
        }
        let path_of = |value: &Value| value.node.map(|node| paths[node as usize].clone());
        self.values.extend(frame.values.iter().map(|value| path_of(value).unwrap_or_default()));
    }
}

fn by_the_model(steps: &[Step]) -> Facts {
    let mut facts = Facts::default();
    // The name, start and children's time of each open scope.
    let mut stack: Vec<(usize, u64, u64)> = Vec::new();
    let mut intervals: [Vec<(u64, u64)>; NAMES.len()] = Default::default();
    let path_of = |stack: &[(usize, u64, u64)]| stack.iter().map(|open| NAMES[open.0]).collect();
    let mut now_ns = 1;
    for step in steps {
        let path: String = path_of(&stack);
        match *step {
            Step::Begin(name) => stack.push((name, now_ns, 0)),
            Step::End { panicked } => {
                let Some((name, start_ns, children_ns)) = stack.pop() else { continue };
                stack.last_mut().into_iter().for_each(|parent| parent.2 += now_ns - start_ns);
                facts.add_call(&path, start_ns, now_ns, now_ns - start_ns - children_ns, panicked);
                intervals[name].retain(|inner| inner.0 < start_ns);
                intervals[name].push((start_ns, now_ns));
            }
            Step::Wait(ns) => now_ns += ns,
            Step::Value => facts.values.push(path),
            Step::Slice | Step::Read { .. } | Step::Loop(..) => {}
        }
    }
    facts.unfinished = path_of(&stack);
    facts.total_by_name = intervals.map(|calls| calls.iter().map(|(start, end)| end - start).sum());
    facts
}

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
        let mut timebase = Timebase::new((0, 0));
        timebase.advance_to((1 << 40, 1 << 40));
        let options = Options {
            frames: true,
            max_frame_bytes: usize::MAX,
            max_futures: 8,
            max_children,
            max_children_by_category: vec![("c".into(), max_children)],
        };
        let replay = Replay::new(Box::new(Names), timebase, options);
        let stream = Stream::new(Thread::default(), &replay);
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

fn by_the_replay(steps: &[Step], max_children: u32) -> Facts {
    let mut program = Program::new(max_children);
    let mut other_threads_ns = 0;
    for step in steps {
        match *step {
            Step::Begin(name) => _ = program.begin(name),
            Step::End { panicked } => {
                program.end_after(0, Ending::PLAIN.with(Ending::PANICKED, panicked));
            }
            Step::Wait(ns) => program.now_ns += ns,
            Step::Loop(..) => unreachable!("loops are unrolled"),
            Step::Value => _ = program.event(Event::Value(1, Number::Bool(true))),
            Step::Slice => {
                program.read();
                let sink = &mut keep_in(&mut program.frames);
                program.stream.slice(program.now_ns, &mut program.replay, sink);
            }
            Step::Read { behind } => {
                program.read();
                program.replay.is_behind = behind;
                let words = [Word::begin(1, 1), Word::end(Ending::PLAIN, 8)].into_iter();
                let mut other = Stream::new(Thread::default(), &program.replay);
                other.read(words, &mut program.replay, &mut |_, _| ());
                other_threads_ns += 7;
            }
        }
    }
    program.read();
    let mut facts =
        Facts { total_by_name: NAMES.map(|it| program.total_ns(it)), ..Facts::default() };
    facts.total_by_name[0] -= other_threads_ns;

    let Program { mut replay, stream, now_ns, mut frames, .. } = program;
    stream.finish(now_ns, &mut replay, &mut keep_in(&mut frames));
    let (catalog, mut statistics) = (&replay.sites.catalog, Statistics::default());
    for frame in &frames {
        facts.add_frame(frame, catalog);
        statistics.add(frame, catalog);
    }
    let total = |name| Some(statistics.get(catalog.find_name(name)?)?.total_ns);
    let of_frames = NAMES.map(|name| total(name).unwrap_or(0));
    assert_eq!(of_frames, facts.total_by_name, "readers count otherwise than the replay");
    facts
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Config::default() })]
    #[test]
    fn folds_and_slices_change_no_fact(
        steps in prop::collection::vec(step(), 0..150),
        max_children in prop::sample::select(vec![1, 2, 0]),
    ) {
        let steps: Vec<Step> = steps.into_iter().flat_map(|step| match step {
            Step::Loop(name, calls, ns) => {
                let call = [Step::Begin(name), Step::Wait(ns), Step::End { panicked: false }];
                (0..calls).flat_map(|_| call.clone()).collect()
            }
            other => vec![other],
        }).collect();
        prop_assert_eq!(by_the_replay(&steps, max_children), by_the_model(&steps));
    }
}

#[test]
fn a_parent_writes_its_quota_of_children_each_second() {
    let mut program = Program::new(3);
    program.begin(0);
    for _ in 0..20 {
        program.begin(0).end_after(10, Ending::PLAIN).now_ns += 100_000_000 - 10;
    }
    let calls: Vec<u64> = program.end().nodes().iter().map(Node::calls).collect();
    assert_eq!(calls, [1, 1, 1, 1, 1, 1, 14, 1]);
}

#[test]
fn a_scope_that_is_open_at_a_reset_counts_in_full() {
    let mut program = Program::new(0);
    program.begin(0).begin(0).end_after(30, Ending::PLAIN).read();
    program.replay.reset_statistics();
    program.begin(0).end_after(5, Ending::PLAIN).read();
    assert_eq!(program.total_ns("a"), 5);
    program.end_after(100, Ending::PLAIN).read();
    assert_eq!(program.total_ns("a"), 135);
}

#[test]
fn a_future_that_recurses_counts_once() {
    let mut program = Program::new(0);
    program
        .poll(0, 1, 0)
        .poll(0, 2, 0)
        .end_after(10, Ending::LAST_POLL)
        .end_after(1, Ending::PLAIN);
    program.poll(0, 1, 1).end_after(100, Ending::LAST_POLL).read();
    assert_eq!(program.total_ns("a"), 111);
}

#[test]
fn a_future_stands_where_it_spent_its_time() {
    for (inside, last_poll_ns, expected) in
        [(true, 1, Some(1)), (true, 900, None), (false, 1, Some(0))]
    {
        let mut program = Program::new(0);
        if inside {
            program.begin(0);
        }
        program.poll(2, 1, 0).end_after(500, Ending::PLAIN).end();
        program.begin(1).poll(2, 1, 1).end_after(last_poll_ns, Ending::LAST_POLL).end();
        let nodes = program.nodes();
        let call = nodes.iter().rfind(|node| node.future().is_some()).unwrap();
        let path = call.link().map(|link| program.replay.sites.catalog.path(link.path));
        assert_eq!(path.map(|names| names.len()), expected);
    }
}

#[test]
fn waiting_for_the_writer_is_not_self_time() {
    let mut program = Program::new(1);
    program.begin(0);
    for _ in 0..3 {
        program.begin(1).now_ns += 100;
        program.event(Event::Waited(70)).end();
    }
    let nodes = program.end().nodes();
    let times: Vec<_> = nodes.iter().map(|it| [it.busy_ns(), it.self_ns, it.waited_ns()]).collect();
    assert_eq!(times, [[100, 30, 70], [200, 60, 140], [300, 0, 0]]);
}
