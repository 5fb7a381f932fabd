//! Holds the tree, with its folds, promotions and slices, to a model that keeps every call.

use std::collections::BTreeMap;

use profiler_log::{Catalog, Frame, Kind, Number, Site, Statistics, Thread, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::sites::KnownSite;
use super::tree::{Outcome, Tree};

const NAMES: [&str; 3] = ["a", "b", "c"];
const LONG_NS: u64 = 1_000_000;

#[derive(Clone, Debug)]
enum Step {
    Begin { name: usize, behind: bool },
    End { panicked: bool },
    Wait(u64),
    Value,
    Slice,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => (0..NAMES.len(), prop::bool::weighted(0.2))
            .prop_map(|(name, behind)| Step::Begin { name, behind }),
        11 => prop::bool::weighted(0.1).prop_map(|panicked| Step::End { panicked }),
        6 => (0..5000u64).prop_map(Step::Wait),
        1 => prop::sample::select(vec![LONG_NS, 2_000_000_000]).prop_map(Step::Wait),
        2 => Just(Step::Value),
        1 => Just(Step::Slice),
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
    folded: bool,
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
        for (node, path) in frame.nodes.iter().zip(&paths) {
            self.folded |= node.kind == Kind::Fold;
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
    let mut now_ns = 0;
    for step in steps {
        let path: String = path_of(&stack);
        match *step {
            Step::Begin { name, .. } => stack.push((name, now_ns, 0)),
            Step::End { panicked } => {
                let Some((name, start_ns, children_ns)) = stack.pop() else { continue };
                stack.last_mut().into_iter().for_each(|parent| parent.2 += now_ns - start_ns);
                facts.add_call(&path, start_ns, now_ns, now_ns - start_ns - children_ns, panicked);
                intervals[name].retain(|inner| inner.0 < start_ns);
                intervals[name].push((start_ns, now_ns));
            }
            Step::Wait(ns) => now_ns += ns,
            Step::Value => facts.values.push(path),
            Step::Slice => {}
        }
    }
    facts.unfinished = path_of(&stack);
    facts.total_by_name = intervals.map(|calls| calls.iter().map(|(start, end)| end - start).sum());
    facts
}

fn by_the_tree(steps: &[Step], max_children: u32) -> Facts {
    let mut catalog = Catalog::default();
    let sites = [0, 1, 2].map(|index| {
        let site = Site::new(catalog.add_name(NAMES[index]), "", 0);
        let (id, quota) = (catalog.add_site(site), u16::from(index == 2));
        KnownSite { id, key: 0, quota, max_children, line_bytes: 1 }
    });
    let (mut facts, mut statistics) = (Facts::default(), Statistics::default());
    let mut take = |tree: &mut Tree| {
        tree.take_frame(|frame| {
            facts.add_frame(frame, &catalog);
            statistics.add(frame, &catalog);
        });
    };
    let mut tree = Tree::new(Thread::default());
    let mut now_ns = 0;
    let mut steps = steps;
    while let Some(step) = steps.split_off_first() {
        match *step {
            Step::Begin { name, behind } => {
                if let [Step::Wait(ns), Step::End { panicked: false }, ..] = *steps
                    && !behind
                    && tree.try_leaf(sites[name], now_ns, now_ns + ns)
                {
                    (steps, now_ns) = (&steps[2..], now_ns + ns);
                    continue;
                }
                tree.begin(sites[name], now_ns, behind);
                if tree.is_folding() {
                    tree.repeat(|deadline_ns| match *steps {
                        [
                            Step::Wait(ns),
                            Step::End { panicked: false },
                            Step::Begin { name: next, .. },
                            ..,
                        ] if next == name && now_ns + ns <= deadline_ns => {
                            (steps, now_ns) = (&steps[3..], now_ns + ns);
                            Some((now_ns, now_ns))
                        }
                        _ => None,
                    });
                }
            }
            Step::End { panicked } => {
                let complete = match tree.is_plain() && !panicked {
                    true => tree.end_plain(now_ns),
                    false => tree.end(now_ns, Outcome { panicked, ..Outcome::default() }),
                };
                if complete {
                    take(&mut tree);
                }
            }
            Step::Wait(ns) => now_ns += ns,
            Step::Value => tree.value(Value::new(sites[0].id, now_ns, Number::Bool(true)), 1),
            Step::Slice => {
                tree.slice(Kind::Open, now_ns);
                take(&mut tree);
            }
        }
    }
    tree.slice(Kind::Unfinished, now_ns);
    take(&mut tree);
    let total = |site: KnownSite| Some(statistics.get(catalog.name_of(site.id))?.total_ns);
    facts.total_by_name = sites.map(|site| total(site).unwrap_or(0));
    facts
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Config::default() })]
    #[test]
    fn folds_and_slices_change_no_fact(
        steps in prop::collection::vec(step(), 0..150),
        max_children in prop::sample::select(vec![1, 2, u32::MAX]),
    ) {
        let (mut tree, model) = (by_the_tree(&steps, max_children), by_the_model(&steps));
        // Folded calls below a call of their own name count once that call ends. If it never
        // does, the name's total, and only that, may lack them.
        for (index, name) in NAMES.iter().enumerate() {
            let (total, whole) = (&mut tree.total_by_name[index], model.total_by_name[index]);
            if tree.folded && model.unfinished.contains(name) {
                *total = whole.max(*total);
            }
        }
        prop_assert_eq!(Facts { folded: false, ..tree }, model);
    }
}

#[test]
fn a_parent_writes_its_quota_of_children_each_second() {
    let mut catalog = Catalog::default();
    let site = Site::new(catalog.add_name("a"), "", 0);
    let site =
        KnownSite { id: catalog.add_site(site), key: 0, quota: 0, max_children: 3, line_bytes: 1 };
    let mut tree = Tree::new(Thread::default());
    tree.begin(site, 0, false);
    for now_ns in (0..20).map(|tenths| tenths * 100_000_000) {
        tree.begin(site, now_ns, false);
        tree.end(now_ns + 10, Outcome::default());
    }
    assert!(tree.end(2_000_000_000, Outcome::default()));
    let mut calls = Vec::new();
    tree.take_frame(|frame| calls.extend(frame.nodes.iter().map(|node| node.calls())));
    assert_eq!(calls, [1, 1, 1, 1, 1, 1, 14, 1]);
}
