//! Thread states, allocations and lock holders, one case at a time. `usage_model` combines them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{MS, Program, collect_into};
use crate::events::{Ending, Event, Taking, Word};
use crate::replay::Stream;
use crate::{Kind, Measures, Node, Number, Statistics, Thread, Usage};

impl Program {
    /// Reports what the kernel says about the last `interval_ns`.
    fn reading(&mut self, usage: Usage, interval_ns: u64) -> &mut Self {
        self.event(Event::Used { usage, interval_ns })
    }

    /// Sleeps, and reports that.
    fn sleep(&mut self, ns: u64) -> &mut Self {
        self.now_ns += ns;
        self.reading(Usage { blocked_ns: ns, ..Usage::default() }, ns)
    }

    fn allocate(&mut self, count: u64) -> &mut Self {
        self.words.extend(Word::allocated(count, 8 * count));
        self
    }
}

/// The running, runnable and blocked time of a node, if they are known.
fn states(node: &Node) -> Option<[u64; 3]> {
    let states = node.usage(Measures::ALL).states(node.busy_ns())?;
    Some([states.running_ns, states.runnable_ns, states.blocked_ns])
}

fn allocations(node: &Node) -> Option<u64> {
    Some(node.usage(Measures::ALL).allocated()?.count)
}

#[test]
fn a_stall_lands_in_the_innermost_scope_and_counts_for_its_callers() {
    let mut program = Program::new(0);
    program.begin(0).begin(1).end_after(MS, Ending::PLAIN).begin(2).sleep(9 * MS).end().end();
    let expected = [[MS, 0, 0], [0, 0, 9 * MS], [MS, 0, 9 * MS]].map(Some);
    assert_eq!(Vec::from_iter(program.nodes().iter().map(states)), expected);
}

#[test]
fn page_faults_that_may_precede_a_scope_are_not_blamed_on_it() {
    let faults = Usage { page_faults: 4000, faulting_ns: 5 * MS, ..Usage::default() };
    for (before_ns, expected) in [(100_000, Some(4000)), (6 * MS, None)] {
        let mut program = Program::new(0);
        program.begin(0).now_ns += 6 * MS;
        let node = program.reading(faults, 6 * MS + before_ns).end().nodes().remove(0);
        let states = node.usage(Measures::ALL).states(node.busy_ns());
        assert_eq!(states.map(|states| states.page_faults), expected);
    }
}

#[test]
fn an_open_scope_is_in_an_unknown_state_since_its_last_begin_or_end() {
    for is_recovered in [false, true] {
        let mut program = Program::new(0);
        program.begin(0).begin(1).sleep(5 * MS).end().flush();
        assert_eq!(states(program.nodes().last().unwrap()), Some([0, 0, 5 * MS]));

        // A value takes no reading, so it says nothing about the time before it.
        for _ in 0..2 {
            program.now_ns += 50 * MS;
            program.event(Event::Value(1, Number::Bool(true))).flush();
        }
        if is_recovered {
            program.recover();
        }
        program.flush();
        let open = program.nodes().pop().unwrap();
        assert_eq!((states(&open), open.usage(Measures::ALL).unknown_ns), (None, 100 * MS));

        let call = program.reading(Usage::default(), 100 * MS).end().nodes().pop().unwrap();
        assert_eq!(states(&call), Some([100 * MS, 0, 5 * MS]));
    }
}

#[test]
fn a_stall_while_a_span_is_closed_is_its_callers() {
    let mut program = Program::new(0);
    program.begin(0).poll(1, 7, 0).allocate(2).end_after(4 * MS, Ending::PLAIN);
    let closing = Ending::LAST_POLL.with(Ending::CLOSES_SPAN, true);
    program.poll(1, 7, 1).sleep(3 * MS).end_after(0, closing).end();
    let [_, span, caller] = &program.nodes()[..] else { panic!() };
    assert_eq!((states(span), allocations(span)), (Some([4 * MS, 0, 0]), Some(2)));
    assert_eq!(span.local_usage(Measures::ALL), Usage::default());
    assert_eq!((states(caller), allocations(caller)), (Some([4 * MS, 0, 3 * MS]), Some(2)));
}

#[test]
fn a_future_lacks_what_any_of_its_threads_does_not_measure() {
    for is_recovered in [false, true] {
        let mut program = Program::new(0);
        let thread = Thread { measures: Measures::new(false, true), ..Thread::new(1, 0, 1, "") };
        let mut other = Stream::new(thread, &program.replay);
        program.poll(0, 7, 0).allocate(2).end_after(9 * MS, Ending::PLAIN);
        other.read(program.words.split_off(0).into_iter(), &mut program.replay, &mut |_, _| 0);
        if is_recovered {
            program.recover();
        }
        let call = &program.poll(0, 7, 1).allocate(1).end_after(5, Ending::LAST_POLL).nodes()[0];
        assert_eq!((states(call), allocations(call)), (None, Some(3)));
    }
}

#[test]
fn a_thread_that_measures_nothing_gives_no_usage_and_no_zeros() {
    let mut program = Program::new(0);
    program.stream = Stream::new(Thread::default(), &program.replay);
    program.poll(1, 7, 0).end().poll(1, 7, 1).end_after(5, Ending::LAST_POLL);
    // The only call of `a` is inside a future of the same name, which never ends.
    program.poll(0, 8, 0).begin(0).end().end();
    let details = program.nodes().into_iter().filter_map(|node| node.detail);
    assert!({ details }.all(|it| it.usage == Usage::default() && it.earlier_usage.is_none()));

    let (catalog, mut statistics) = (&program.replay.sites.catalog, Statistics::default());
    program.frames.iter().for_each(|frame| statistics.add(frame, catalog));
    let totals = statistics.get(catalog.find_name("a").unwrap()).unwrap();
    assert_eq!((totals.usage.allocated(), totals.usage.states(totals.total_ns)), (None, None));
}

#[test]
fn a_wait_for_a_lock_names_its_holder_across_slices() {
    let mut thread_name = [0; Taking::NAME_BYTES];
    thread_name[..6].copy_from_slice(b"mapper");
    let mut program = Program::new(0);
    program.begin(0).begin(1).flush();
    let taking = Taking { thread_id: 9, thread_name, path: 1, ticks_ago: 8 * MS };
    program.now_ns += 10 * MS;
    program.event(Event::HeldBy(taking)).end().end().read();

    let Program { mut replay, stream, now_ns, mut frames, .. } = program;
    stream.finish(now_ns, &mut replay, &mut collect_into(&mut frames));
    let [wait, caller] = &frames.last().unwrap().nodes[..] else { panic!() };
    let (holder, catalog) = (wait.holder().unwrap(), &replay.sites.catalog);
    assert_eq!((wait.kind, caller.holder()), (Kind::Call, None));
    assert_eq!(
        (holder.thread_id, &*holder.thread_name, holder.taken_ns),
        (9, "mapper", 2 * MS + 1)
    );
    assert_eq!(catalog.path(holder.path), [catalog.find_name("a").unwrap()]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]
    /// Each stretch is a thread state, its length, and whether a scope begins with it. A single
    /// reading covers them all.
    #[test]
    fn a_late_reading_makes_states_unknown_but_not_wrong(
        stretches in prop::collection::vec(
            (0..3usize, prop_oneof![1..Usage::STATE_ERROR_NS, 1..10 * MS], any::<bool>()),
            1..10,
        ),
    ) {
        let mut program = Program::new(0);
        // The true time in each state: of the whole reading, and then of each open scope.
        let mut truths = vec![[0; 3]];
        for (state, ns, begins) in stretches {
            if begins {
                program.begin(0);
                truths.push([0; 3]);
            }
            program.now_ns += ns;
            truths.iter_mut().for_each(|truth| truth[state] += ns);
        }
        let [running_ns, runnable_ns, blocked_ns] = truths.remove(0);
        let usage = Usage { runnable_ns, blocked_ns, ..Usage::default() };
        program.reading(usage, running_ns + runnable_ns + blocked_ns);
        truths.iter().for_each(|_| _ = program.end());

        for (node, truth) in program.nodes().iter().zip(truths.iter().rev()) {
            let Usage { runnable_ns, blocked_ns, unknown_ns, .. } = node.usage(Measures::ALL);
            let running_ns = node.busy_ns() - runnable_ns - blocked_ns - unknown_ns;
            // Each scope's shares are rounded down.
            let error_ns = Usage::STATE_ERROR_NS + 20;
            for (claimed_ns, true_ns) in [running_ns, runnable_ns, blocked_ns].into_iter().zip(truth) {
                prop_assert!(claimed_ns <= true_ns + error_ns, "{node:?} {truth:?}");
                prop_assert!(claimed_ns + unknown_ns + error_ns >= *true_ns, "{node:?} {truth:?}");
            }
        }
    }
}
