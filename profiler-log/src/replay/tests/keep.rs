//! `PROFILER_KEEP`. Here `a` is a `main`, `b` its tick, and `c` a step of that.

use super::{MS, Program, collect_into};
use crate::events::{Ending, Event, Word};
use crate::replay::Stream;
use crate::{Encoder, Frame, Kind, Node, Number, Text, Thread};

impl Program {
    /// A tick of three steps after its number, then a pause, and now and then a round.
    fn tick(&mut self, number: u64, last_step_ns: u64) {
        self.event(Event::Value(1, Number::Int(number.into()))).begin(1);
        for ns in [10_000, 20_000, last_step_ns] {
            self.begin(2)
                .event(Event::Value(3, Number::Int(ns.into())))
                .end_after(ns, Ending::PLAIN);
        }
        self.end().now_ns += MS;
        if number % 30 == 0 {
            self.round();
        }
    }

    /// The written calls at `depth`, with their frames and places.
    fn calls_at(&self, depth: u32) -> impl Iterator<Item = (&Frame, usize, &Node)> {
        let nodes = self
            .frames
            .iter()
            .flat_map(|it| it.nodes.iter().enumerate().map(move |(at, node)| (it, at, node)));
        nodes.filter(move |(_, _, node)| node.kind == Kind::Call && node.depth == depth)
    }

    fn passed_over(&mut self) -> u64 {
        self.nodes()
            .iter()
            .filter(|it| it.kind == Kind::Fold)
            .map(|it| it.detail.as_ref().unwrap().passed_over)
            .sum()
    }

    fn text_bytes(&self) -> usize {
        let (mut encoder, mut text) = (Encoder::default(), Text::default());
        self.frames.iter().for_each(|it| encoder.frame(&mut text, it, &self.replay.sites.catalog));
        text.as_bytes().len()
    }
}

#[test]
fn a_slow_tick_of_an_endless_main_is_written_whole_with_its_number() {
    for keep in ["slow", "b>5ms"] {
        let mut program = Program::keeping(keep, 1000);
        program.begin(0);
        (0..30_000).for_each(|n| program.tick(n, if n == 20_017 { 8 * MS } else { 30_000 }));

        // Nothing has asked for it to be written.
        let slow: Vec<_> = program.calls_at(2).filter(|it| it.2.wall_ns() > MS).collect();
        let [(frame, at, _)] = slow[..] else { panic!("{keep}: {slow:?}") };
        let steps = frame.nodes[at - 3..at].iter().map(Node::wall_ns);
        assert!(steps.eq([10_000, 20_000, 8 * MS]), "{keep}: {frame:?}");
        let of = |node: usize| frame.values.iter().filter(move |it| it.node == Some(node as u32));
        assert!(of(frame.nodes.len() - 1).any(|it| it.datum == Number::Int(20_017).into()));
        assert!(
            of(at - 1).all(|it| it.datum == Number::Int(8_000_000).into())
                && of(at - 1).count() == 1
        );

        program.flush();
        assert!((4..10).contains(&program.calls_at(2).count()), "a few typical ticks are kept");
        assert_eq!(program.nodes().iter().map(Node::calls).sum::<u64>(), 4 * 30_000);
        let summaries = || program.frames.iter().flat_map(|frame| &frame.summaries);
        let written = program.frames.iter().map(|frame| frame.values.len() as u64).sum::<u64>();
        assert_eq!(written + summaries().map(|it| it.count).sum::<u64>(), 4 * 30_000);
        assert!(
            written < 200 && program.text_bytes() < 100_000,
            "{written}, {}",
            program.text_bytes()
        );
    }
}

#[test]
fn a_flood_is_limited_and_the_worst_calls_are_still_written() {
    let mut program = Program::keeping("b>5ms", 1000);
    program.begin(0);
    let step_ns = |n: u64| if n % 10_000 == 9999 { 50 * MS + n } else { 6 * MS + n * 7919 % 1000 };
    (0..50_000).for_each(|n| program.tick(n, step_ns(n)));
    program.flush();
    assert_eq!(program.calls_at(2).filter(|it| it.2.wall_ns() > 50 * MS).count(), 5);
    let written = program.calls_at(2).count() as u64;
    assert_eq!(written + program.passed_over(), 50_000);
    let bytes_per_hour = program.text_bytes() as u64 * 3_600_000 / (program.now_ns / MS);
    assert!(written < 10_000 && bytes_per_hour < 60_000_000, "{written}, {bytes_per_hour}");
}

#[test]
fn slow_follows_a_change_of_what_is_usual() {
    let mut program = Program::keeping("slow", 1000);
    program.begin(0);
    (0..2000).for_each(|n| program.tick(n, 20 * MS));
    (0..6000).for_each(|n| program.tick(n, if n == 5990 { 5 * MS } else { 30_000 }));
    program.flush();
    assert_eq!(program.calls_at(3).filter(|it| it.2.wall_ns() == 5 * MS).count(), 1);
}

#[test]
fn a_panic_is_written_however_short() {
    let mut program = Program::keeping("b>1s", 1000);
    for n in 0..500 {
        let ending = Ending::PLAIN.with(Ending::PANICKED, n == 400);
        program.begin(0).begin(2).end_after(5, ending).end();
    }
    program.flush();
    assert!(program.calls_at(2).map(|it| it.2.panicked).eq([true]));
}

#[test]
fn a_slow_future_has_the_values_of_all_its_polls() {
    let mut program = Program::keeping("b>5ms", 1000);
    for id in 1..100 {
        program.poll(1, id, 0).event(Event::Value(3, Number::Int(id.into()))).end();
        program.now_ns += if id == 70 { 9 * MS } else { MS };
        program.poll(1, id, 1).end_after(10, Ending::LAST_POLL);
    }
    program.flush();
    let (frame, ..) = program.calls_at(1).find(|it| it.2.wall_ns() > 5 * MS).unwrap();
    assert!(
        frame.values.iter().map(|it| (&it.datum, it.node)).eq([(&Number::Int(70).into(), Some(0))])
    );
}

#[test]
fn typical_futures_and_slow_polls_have_their_children() {
    let mut program = Program::keeping("b>5ms", 1000);
    for id in 1..200 {
        program.poll(1, id, 0);
        for _ in 0..if id == 150 { 60 } else { 1 } {
            program.begin(2).end_after(100_000, Ending::PLAIN);
        }
        program.end().poll(1, id, 1).end_after(10, Ending::LAST_POLL);
    }
    program.flush();
    let calls = program.calls_at(1).count();
    assert!((4..10).contains(&calls), "{calls}");
    assert_eq!(program.calls_at(2).count(), 60 + (calls - 1));
}

#[test]
fn in_a_flood_no_slow_poll_is_written_without_its_call() {
    let mut program = Program::keeping("b>5ms", 1000);
    for id in 1..10_000 {
        program.poll(1, id, 0).end_after(8 * MS + id * 7919 % 1000, Ending::PLAIN);
        program.poll(1, id, 1).end_after(10, Ending::LAST_POLL).round();
    }
    program.flush();
    assert!(program.passed_over() > 0);
    let nodes = program.nodes();
    let ids =
        |kind| nodes.iter().filter(move |it| it.kind == kind).map(|it| it.future().unwrap().id);
    let calls = std::collections::BTreeSet::from_iter(ids(Kind::Call));
    assert!(ids(Kind::Poll).count() > 100 && ids(Kind::Poll).all(|id| calls.contains(&id)));
}

#[test]
fn futures_that_all_began_at_once_still_leave_a_typical_one() {
    let mut program = Program::keeping("slow", 1000);
    program.replay.futures = crate::replay::futures::Futures::new(100);
    (1..100).for_each(|id| _ = program.poll(1, id, 0).end());
    (1..100).for_each(|id| _ = program.poll(1, id, 1).end_after(10, Ending::LAST_POLL));
    program.flush();
    assert_eq!(program.calls_at(1).count(), 1);
}

#[test]
fn what_another_thread_was_in_during_a_stall_is_written() {
    let mut program = Program::keeping("b>5ms", 1000);
    let mut other = Stream::new(Thread::new(1, 0, 1, "other"), &program.replay);
    let mut frames = Vec::new();
    for n in 0..100 {
        let (start_ns, stall_ns) = (program.now_ns, if n == 80 { 60 * MS } else { 0 });
        program.begin(1).read();
        let words = [Word::begin(3, start_ns), Word::end(Ending::PLAIN, start_ns + stall_ns + 9)];
        other.read(words.into_iter(), &mut program.replay, &mut collect_into(&mut frames));
        program.end_after(stall_ns + 10, Ending::PLAIN).read();
    }
    let written = frames.iter().flat_map(|frame| &frame.nodes).map(Node::wall_ns);
    assert_eq!(written.collect::<Vec<_>>(), [60 * MS + 9]);
}

#[test]
fn a_hung_scope_is_written_without_being_asked_for() {
    let mut program = Program::keeping("slow", 1000);
    program.begin(0);
    (0..100).for_each(|n| program.tick(n, 30_000));
    program.begin(1).begin(2);
    for _ in 0..40 {
        program.now_ns += 40 * MS;
        program.round();
    }
    let open = program.frames.last().unwrap().nodes.iter().filter(|it| it.kind == Kind::Open);
    assert!(open.map(|node| node.depth).eq([3, 2, 1]));
}
