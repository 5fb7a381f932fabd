//! Calls that were counted but not timed.

use super::{MS, Program};
use crate::events::{Ending, UntimedCalls, Word};
use crate::replay::Costs;
use crate::{Statistics, Totals, Usage};

/// The count, the untimed calls, the total and the self time.
fn figures(totals: &Totals) -> [u64; 4] {
    [totals.times.calls(), totals.times.untimed(), totals.total_ns, totals.self_ns]
}

impl Program {
    /// Tells of untimed calls with an estimate of `ns`, as a thread does before a begin or an end.
    fn counted(&mut self, calls: u64, ns: u64, precedes_sample: bool) -> &mut Self {
        self.words.push(Word::untimed(UntimedCalls { calls, ns, precedes_sample }));
        self
    }

    fn sample(&mut self, name: usize, ns: u64) {
        self.counted(0, 0, true).begin(name).end_after(ns, Ending::PLAIN);
    }

    /// Ends a period of `ns`, with so many untimed calls of `b` and `c`.
    fn period(&mut self, [b, c]: [u64; 2], ns: u64) {
        self.read();
        self.now_ns += ns;
        self.replay.end_period(&[(2, b), (3, c)], ns);
    }

    /// Adds the untimed calls of `b` and `c` in the last `ns`, and writes them.
    fn collect(&mut self, counts: [u64; 2], ns: u64) {
        let counts = Vec::from_iter([2, 3].into_iter().zip(counts).filter(|it| it.1 > 0));
        self.stream.add_untimed(&counts, self.now_ns - ns..self.now_ns, ns, &mut self.replay);
        self.replay.forget_periods();
        self.flush();
    }

    /// The figures of `name`, on which the log and the statistics agree.
    fn figures(&self, name: &str) -> [u64; 4] {
        let (catalog, mut statistics) = (&self.replay.sites.catalog, Statistics::default());
        self.frames.iter().for_each(|frame| statistics.add(frame, catalog));
        let logged = figures(statistics.get(catalog.find_name(name).unwrap()).unwrap());
        assert_eq!(logged, figures(&self.replay.statistics().find(|it| it.0 == name).unwrap().1));
        logged
    }
}

#[test]
fn each_period_goes_by_its_own_samples_and_not_by_calls_before_the_switch() {
    for keep in ["all", "slow"] {
        let mut program = Program::keeping(keep, 0);
        program.begin(0).begin(1).end_after(100 * MS, Ending::PLAIN);
        for (ns, calls) in [(1000, 5000), (8000, 100)] {
            (0..4).for_each(|_| program.sample(1, ns));
            program.period([calls, 0], 10 * MS);
        }
        program.collect([5100, 0], 20 * MS);
        let [calls, untimed, total_ns, self_ns] = program.figures("b");
        assert_eq!([calls, untimed, self_ns], [5109, 5100, total_ns]);
        assert!(total_ns.abs_diff(100 * MS + 5004 * 1000 + 104 * 8000) <= 1, "{total_ns}");
    }
}

#[test]
fn a_caller_loses_the_usual_time_of_its_untimed_calls_and_keeps_a_stall() {
    for (took_ns, self_ns) in [(3 * MS, MS), (50 * MS, 48 * MS), (MS, 0)] {
        let mut program = Program::new(0);
        program.begin(0).counted(2000, 2 * MS, false).end_after(took_ns, Ending::PLAIN).read();
        assert_eq!(program.figures("a"), [1, 0, took_ns, self_ns]);
    }
}

#[test]
fn what_recording_costs_and_a_wait_for_a_cpu_are_no_part_of_an_estimate() {
    let mut program = Program::new(0);
    program.replay.costs = Costs { event_ns: 10.0, count_ns: 2.0 };
    program.counted(0, 0, true).begin(1).now_ns += 4 * MS + 1210;
    let usage = Usage { runnable_ns: 4 * MS, ..Usage::default() };
    program.event(crate::events::Event::Used { usage, interval_ns: 4 * MS + 1210 });
    program.counted(100, 200, false).end();
    program.period([1000, 0], 100 * MS);
    program.collect([1000, 0], 100 * MS);
    assert_eq!(program.figures("b")[2], 4 * MS + 1210 + 1000 * 1000);
}

#[test]
fn a_wrappers_self_time_comes_down_to_what_its_untimed_children_leave() {
    let mut program = Program::new(0);
    for _ in 0..12 {
        program.sample(2, 1000);
        let child_ns = program.replay.untimed_call_ns(3) as u64;
        program
            .counted(0, 0, true)
            .begin(1)
            .counted(1, child_ns, false)
            .end_after(1500, Ending::PLAIN);
        program.period([1000, 1000], 10 * MS);
    }
    let self_ns = [2, 3].map(|key| program.replay.untimed_call_ns(key).round());
    assert_eq!(self_ns, [500.0, 1000.0]);
}

#[test]
fn the_shortest_calls_give_way_where_estimates_exceed_the_time_that_there_was() {
    let mut program = Program::new(0);
    program.sample(1, 1000);
    program.sample(2, 26);
    program.period([5000, 1_000_000], 6 * MS);
    program.collect([5000, 1_000_000], 6 * MS);
    assert_eq!([program.figures("b")[2], program.figures("c")[2]], [5001 * 1000, MS + 26]);
}

#[test]
fn estimates_never_exceed_the_time_that_there_was() {
    let mut program = Program::new(0);
    program.sample(1, 1000);
    program.period([1_000_000, 0], MS);
    program.collect([1_000_000, 0], MS);
    assert_eq!(program.figures("b"), [1_000_001, 1_000_000, MS + 1000, MS + 1000]);
}

#[test]
fn a_name_that_was_never_timed_has_only_a_count() {
    let mut program = Program::new(0);
    program.period([7, 0], MS);
    program.collect([7, 0], MS);
    assert_eq!(program.figures("b"), [7, 7, 0, 0]);
}
