//! `PROFILER_KEEP` must write the worst calls of every name, in few bytes.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{MS, NAMES, Program};
use crate::events::{Ending, Event};
use crate::{Format, Kind, Node, Number, OTHER_PATHS, Statistics};

const SECOND: u64 = 1000 * MS;

/// A call, as the program itself knows it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Call {
    name: usize,
    start_ns: u64,
    ns: u64,
}

struct Random(TestRng);

impl Random {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }
}

impl Program {
    /// A call of `name` that takes `ns` beyond its `children`, which are all called `a`.
    fn call(&mut self, name: usize, children: u64, ns: u64) -> Call {
        let start_ns = self.begin(name).now_ns;
        (0..children).for_each(|_| _ = self.begin(0).end_after(50, Ending::PLAIN));
        self.end_after(ns, Ending::PLAIN);
        Call { name, start_ns, ns: self.now_ns - start_ns }
    }

    fn written_calls(&mut self) -> Vec<Call> {
        self.flush();
        let nodes = self.nodes();
        let name_of = |node: &Node| {
            let catalog = &self.replay.sites.catalog;
            NAMES.iter().position(|name| *name == catalog.name(catalog.name_of(node.site))).unwrap()
        };
        let calls = nodes.iter().filter(|node| node.kind == Kind::Call);
        calls
            .map(|it| Call { name: name_of(it), start_ns: it.start_ns, ns: it.wall_ns() })
            .collect()
    }

    fn compact_bytes(&self) -> u64 {
        let mut batch = Format::Compact.batch();
        self.frames.iter().for_each(|frame| batch.frame(frame, &self.replay.sites.catalog));
        batch.size() as u64
    }

    /// A tree in which hardly any path repeats.
    fn random_tree(&mut self, random: &mut Random, depth: u64) {
        self.begin(random.below(3) as usize).now_ns += 20 + random.below(50);
        if depth < 14 {
            (0..random.below(3) + u64::from(depth < 6))
                .for_each(|_| self.random_tree(random, depth + 1));
        }
        self.end_after(random.below(50), Ending::PLAIN);
    }
}

/// `b` is frequent and often stalls, and from some time on it is always slow. `c` is rare.
#[test]
fn the_longest_call_of_each_name_and_minute_is_written_whatever_other_names_do() {
    for (seed, keep) in (0..12).zip(["slow", "slow,c>100ms", "b>2ms,c>2ms"].into_iter().cycle()) {
        let (mut random, mut program) = (Random::new(seed), Program::keeping(keep, 1000));
        let (children, slow_from) = (random.below(60), 3000 + random.below(6000));
        let mut calls = Vec::new();
        if seed % 2 == 0 {
            program.begin(0);
        }
        for n in 0..10_000 {
            let stalls = n > 100 && random.below(25) == 0;
            let usual_ns = if n < slow_from { 50_000 } else { 30 * MS };
            let stall_ns = if stalls { 3 * MS + random.below(25 * MS) } else { 0 };
            calls.push(program.call(1, children, usual_ns + stall_ns));
            if random.below(1500) == 0 {
                let ns =
                    if random.below(3) == 0 { 101 * MS + random.below(40 * MS) } else { 200_000 };
                calls.push(program.call(2, 5 * children, ns));
            }
            program.round();
        }
        let written = program.written_calls();
        let mut checked = 0;
        for (at, call) in calls.iter().enumerate().filter(|(_, call)| call.ns > 3 * MS) {
            let is_recent = |other: &&Call| other.start_ns + 61 * SECOND > call.start_ns;
            let mut recent = calls[..at].iter().rev().take_while(is_recent);
            if recent.all(|other| other.name != call.name || other.ns < call.ns) {
                assert!(written.contains(call), "seed {seed}: {call:?} was folded");
                checked += 1;
            }
        }
        assert!(
            checked >= 4 && written.iter().filter(|it| it.name == 1).count() < 5000,
            "seed {seed}"
        );
    }
}

#[test]
fn where_room_is_short_a_stall_is_written_with_its_children_folded() {
    let mut program = Program::keeping("slow", 1000);
    let tick = |n: u64| {
        let call = program.call(1, 500, if n % 20 == 19 { 30 * MS } else { 1000 });
        program.round();
        call
    };
    let stalls = Vec::from_iter((0..1200).map(tick).filter(|call| call.ns > 30 * MS));
    let written = program.written_calls();
    assert!(stalls.len() == 60 && stalls.iter().all(|stall| written.contains(stall)));
    assert!(written.len() < 20 * 500, "{}", written.len());
    assert_eq!(program.nodes().iter().map(Node::calls).sum::<u64>(), 1200 * 501);
}

#[test]
fn a_hundred_thousand_scopes_a_second_with_stalls_take_under_50_mb_an_hour() {
    let (mut random, mut program) =
        (Random::new(1), Program::in_format(Format::Compact, "slow", 1000));
    program.begin(0);
    while program.now_ns < 40 * SECOND {
        let stall_ns = if random.below(50) == 0 { 3 * MS + random.below(10 * MS) } else { 0 };
        program.call(1, 99, 800_000 + random.below(50_000) + stall_ns);
        program.round();
    }
    program.flush();
    assert!(program.compact_bytes() * 90 < 50_000_000, "{}", program.compact_bytes());
}

#[test]
fn paths_that_never_repeat_are_summed_by_name_in_less_room_than_each_call() {
    let [each, kept] = [("all", 0), ("slow", 1000)].map(|(keep, max_children)| {
        let (mut random, mut program) =
            (Random::new(2), Program::in_format(Format::Compact, keep, max_children));
        for _ in 0..1000 {
            program.random_tree(&mut random, 0);
            program.round();
        }
        program.flush();
        let (catalog, mut statistics) = (&program.replay.sites.catalog, Statistics::default());
        program.frames.iter().for_each(|frame| statistics.add(frame, catalog));
        let figures = NAMES.map(|name| {
            let totals = statistics.get(catalog.find_name(name).unwrap()).unwrap();
            [totals.times.count(), totals.total_ns, totals.self_ns, totals.times.max()]
        });
        (figures, program.compact_bytes(), catalog.find_name(OTHER_PATHS).is_some())
    });
    assert_eq!((kept.0, kept.2), (each.0, true));
    assert!(kept.1 < each.1 / 2, "{} against {}", kept.1, each.1);
}

#[test]
fn keep_writes_a_call_with_its_children_values_and_callers_whatever_the_settings() {
    for (keep, max_children) in [("slow", 1000), ("c>1s", 1000), ("all", 200)] {
        let mut program = Program::keeping(keep, max_children);
        program.begin(0);
        for n in 0..3000 {
            program.begin(2).begin(1).event(Event::Value(1, Number::Int(n)));
            (0..100).for_each(|_| _ = program.begin(0).end_after(1, Ending::PLAIN));
            if n % 10 == 9 && n > 1000 {
                program.event(Event::Keep).now_ns += 11;
            }
            program.end().end().round();
        }
        program.flush();
        let mut kept = Vec::new();
        for frame in &program.frames {
            for (at, node) in frame.nodes.iter().enumerate().filter(|(_, it)| it.depth == 3) {
                if node.kind == Kind::Call && node.wall_ns() == 111 {
                    assert!(frame.nodes[at - 100..=at + 1].iter().all(|it| it.kind == Kind::Call));
                    let values = frame.values.iter().filter(|it| it.node == Some(at as u32));
                    kept.extend(values.filter_map(|value| value.datum.number()));
                }
            }
        }
        assert_eq!(kept, Vec::from_iter((1009..3000).step_by(10).map(Number::Int)), "{keep}");
    }
}

#[test]
fn keep_in_an_early_poll_has_the_futures_call_written() {
    let mut program = Program::keeping("b>1s", 1000);
    for id in 1..500 {
        program.poll(1, id, 0);
        if id == 400 {
            program.event(Event::Keep);
        }
        program.end().poll(1, id, 1).end().poll(1, id, 2).end_after(id, Ending::LAST_POLL);
    }
    let written = program.written_calls();
    assert!(written.len() < 10 && written.iter().any(|call| call.ns == 400), "{written:?}");
}

#[test]
fn checkpoints_hold_the_folds_that_are_not_due_and_lose_nothing() {
    let [plain, saved] = [false, true].map(|makes_checkpoints| {
        let (mut random, mut program) =
            (Random::new(3), Program::in_format(Format::Compact, "slow", 1000));
        for n in 0..60 {
            program.begin(0).random_tree(&mut random, 8);
            program.poll(1, 1 + n, 0).end_after(5, Ending::PLAIN).now_ns += 100;
            program.poll(1, 1 + n, 1).end_after(5, Ending::LAST_POLL).read();
            program.stream.add_untimed(
                &[(3, n + 1)],
                program.now_ns..program.now_ns,
                1,
                &mut program.replay,
            );
            if makes_checkpoints {
                program.recover();
            }
            program.end();
        }
        let early_folds =
            program.nodes().iter().filter(|it| it.kind == Kind::Fold && it.depth == 1).count();
        program.flush();
        let (catalog, mut statistics) = (&program.replay.sites.catalog, Statistics::default());
        program.frames.iter().for_each(|frame| statistics.add(frame, catalog));
        let figures = NAMES.map(|name| {
            let totals = statistics.get(catalog.find_name(name).unwrap()).unwrap();
            let times = &totals.times;
            [
                times.count(),
                times.untimed(),
                times.max(),
                totals.total_ns,
                totals.wall_ns,
                totals.self_ns,
            ]
        });
        (figures, early_folds)
    });
    assert_eq!((saved, plain.1), (plain, 0));
}

#[test]
fn folds_reach_the_log_although_each_checkpoint_makes_a_slice() {
    let mut program = Program::keeping("b>1s", 1000);
    program.begin(0);
    for n in 0..50 {
        program.begin(2).event(Event::Value(1, Number::Int(n))).end_after(200 * MS, Ending::PLAIN);
        program.read();
        let Program { stream, replay, frames, now_ns, .. } = &mut program;
        stream.prepare_checkpoint(*now_ns, &mut 10_000, replay, &mut super::collect_into(frames));
    }
    let logged: u64 = program.nodes().iter().map(|node| node.calls()).sum();
    assert!((40..=50).contains(&logged), "{logged}");
}

#[test]
fn keep_in_a_scope_that_never_ends_stops_the_folding_only_for_a_while() {
    let mut program = Program::keeping("b>1s", 1000);
    program.begin(0).event(Event::Keep);
    for _ in 0..3000 {
        program.begin(2).end_after(10 * MS, Ending::PLAIN).round();
    }
    let written = program.written_calls().len();
    assert!((990..1100).contains(&written), "{written}");
}
