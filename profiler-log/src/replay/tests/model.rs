//! Holds the replay, with its folds and slices, to a model that keeps every call.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{NAMES, Program, collect_into, paths_of};
use crate::events::{Ending, Event, Word};
use crate::replay::Stream;
use crate::{Catalog, Frame, Kind, Node, Number, Statistics, Thread, Value};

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
        let paths = paths_of(frame, catalog);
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
        let summarised = frame.summaries.iter().flat_map(|summary| 0..summary.count);
        self.values.extend(summarised.map(|_| String::new()));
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

fn by_the_replay(steps: &[Step], keep: &str, max_children: u32) -> Facts {
    let mut program = Program::keeping(keep, max_children);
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
            Step::Slice => program.flush(),
            Step::Read { behind } => {
                program.round();
                program.replay.is_behind = behind;
                let words = [Word::begin(1, 1), Word::end(Ending::PLAIN, 8)].into_iter();
                let mut other = Stream::new(Thread::default(), &program.replay);
                other.read(words, &mut program.replay, &mut |_, _| 0);
                other_threads_ns += 7;
            }
        }
    }
    program.read();
    let mut facts =
        Facts { total_by_name: NAMES.map(|it| program.total_ns(it)), ..Facts::default() };
    facts.total_by_name[0] -= other_threads_ns;

    let Program { mut replay, stream, now_ns, mut frames, .. } = program;
    stream.finish(now_ns, &mut replay, &mut collect_into(&mut frames));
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
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]
    #[test]
    fn folds_and_slices_change_no_fact(
        steps in prop::collection::vec(step(), 0..150),
        max_children in prop::sample::select(vec![1, 2, 0]),
        keep in prop::sample::select(vec!["all", "all", "slow", "b>1us", "slow,a>1s"]),
    ) {
        let steps: Vec<Step> = steps.into_iter().flat_map(|step| match step {
            Step::Loop(name, calls, ns) => {
                let call = [Step::Begin(name), Step::Wait(ns), Step::End { panicked: false }];
                (0..calls).flat_map(|_| call.clone()).collect()
            }
            other => vec![other],
        }).collect();
        let mut both = [by_the_replay(&steps, keep, max_children), by_the_model(&steps)];
        // With `PROFILER_KEEP`, long calls may be folded, and of values only the count is certain.
        for facts in both.iter_mut().filter(|_| keep != "all") {
            facts.long_calls.clear();
            facts.values.fill(String::new());
        }
        prop_assert_eq!(&both[0], &both[1]);
    }
}
