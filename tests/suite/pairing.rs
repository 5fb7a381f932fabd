//! Real guards, dropped in any order or forgotten, against a model of the tree that results.

use profiler_log::Kind;
use profiler_tests::{Scenario, foreign_program};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Debug)]
enum Step {
    Begin(usize),
    DropInnermost,
    Drop(Index),
    Forget(Index),
    Other(&'static str),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        30 => Just(Step::Begin(1)),
        // This is more levels than the thread-local holds, and more events than a small chunk.
        1 => Just(Step::Begin(70)),
        20 => Just(Step::DropInnermost),
        10 => any::<Index>().prop_map(Step::Drop),
        5 => any::<Index>().prop_map(Step::Forget),
        2 => prop::sample::select(vec!["current", "flush"]).prop_map(Step::Other),
    ]
}

/// For each scope, in the order of the log: its number, its depth, and whether it ended.
type Lines = Vec<(usize, u32, bool)>;

/// Returns the program's arguments, and what it must log. Dropping the guard of an open scope ends
/// that scope and all scopes inside it. Nothing else ends a scope.
fn model(steps: &[Step]) -> (Vec<String>, Lines) {
    let (mut arguments, mut lines) = (Vec::new(), Lines::new());
    let (mut held, mut open) = (Vec::new(), Vec::new());
    let mut close_from = |open: &mut Vec<usize>, level: usize, ended: bool| {
        let closed = open.split_off(level).into_iter().enumerate().rev();
        lines.extend(closed.map(|(below, scope)| (scope, (level + below + 1) as u32, ended)));
    };
    for step in steps {
        let (verb, scope) = match step {
            Step::Begin(count) => {
                open.extend(held.len()..held.len() + count);
                held.resize(held.len() + count, true);
                arguments.extend(vec!["begin".to_owned(); *count]);
                continue;
            }
            Step::Other(verb) => (*verb, 0),
            _ if held.is_empty() => continue,
            Step::DropInnermost => ("drop", open.last().copied().unwrap_or(0)),
            Step::Drop(any) => ("drop", any.index(held.len())),
            Step::Forget(any) => ("forget", any.index(held.len())),
        };
        arguments.push(format!("{verb}={scope}"));
        let was_held = matches!(verb, "drop" | "forget") && std::mem::take(&mut held[scope]);
        if let Some(level) = open.iter().position(|&it| it == scope && was_held && verb == "drop") {
            close_from(&mut open, level, true);
        }
    }
    close_from(&mut open, 0, false);
    (arguments, lines)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 100, ..Config::default() })]
    #[test]
    fn any_order_of_drops_gives_the_models_tree(
        steps in prop::collection::vec(step(), 0..200),
        counter in prop::sample::select(vec!["0", "1"]),
    ) {
        let (arguments, expected) = model(&steps);
        let program = Scenario::new(foreign_program("pairing").unwrap_or(env!("CARGO_BIN_EXE_pairing").into()));
        let run = program.args(arguments).env("PROFILER_COUNTER", counter).run();
        let log = run.succeeded_quietly().log();
        let lines: Lines = (log.nodes().filter(|node| node.kind != Kind::Open))
            .map(|node| (log.name(node.site).parse().unwrap(), node.depth, node.kind == Kind::Call))
            .collect();
        prop_assert_eq!(lines, expected);
    }
}
