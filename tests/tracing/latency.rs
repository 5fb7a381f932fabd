//! `perfinfo slowest --wall` names the await that was slow, or the task that held the thread.

use profiler_tests::{Run, Scenario, perfinfo};
use serde_json::{Value, json};

const MS: u64 = 1_000_000;

/// Runs the program with the default settings and with those for production, at the same time.
fn runs(arguments: [&str; 4]) -> [Run; 2] {
    let plain = || Scenario::new(env!("CARGO_BIN_EXE_spans")).args(arguments);
    std::thread::scope(|threads| {
        let production = threads.spawn(|| plain().env("PROFILER_PRESET", "production").run());
        [plain().run(), production.join().unwrap()]
    })
}

fn ask(run: &Run, question: &str) -> Option<String> {
    perfinfo(run.succeeded().folder(), &Vec::from_iter(question.split(' ')))
}

/// The answer on the slowest call.
fn slowest(run: &Run, name: &str) -> Option<Value> {
    let answer = ask(run, &format!("slowest --wall --json{name}"))?;
    Some(serde_json::from_str::<Value>(&answer).unwrap()["calls"][0].take())
}

/// Asserts that in both runs the slowest request's main sentence has `expected` in it. A `*`
/// stands for any text.
#[track_caller]
fn assert_cause(arguments: [&str; 4], expected: &str) -> [Run; 2] {
    let runs = runs(arguments);
    for call in runs.iter().filter_map(|run| slowest(run, " request")) {
        let sentence = call["cause"]["sentences"][0].as_str().unwrap();
        assert!(expected.split('*').all(|part| sentence.contains(part)), "{arguments:?}: {call}");
    }
    runs
}

#[test]
fn a_slow_upstream_is_the_await_that_was_not_woken() {
    for (way, workers) in [("layer", "1"), ("subscriber", "3")] {
        assert_cause(
            [way, "faults", "upstream", workers],
            " in request > payments: waited to be woken",
        );
    }
}

#[test]
fn a_blocking_call_is_blamed_and_not_its_victim() {
    let expected = ": its thread was busy with read_config, which blocked for ";
    for run in assert_cause(["layer", "faults", "blocking", "1"], expected) {
        let Some(stall) = slowest(&run, "") else { return };
        assert_eq!([&stall["name"], &stall["cause"]["reason"]], ["read_config", "blocked"]);
        let victim = &stall["victims"][0];
        assert_eq!([&victim["name"], &victim["count"]], [&json!("request"), &json!(1)]);
        assert!(victim["held_ns"].as_u64().unwrap() >= 590 * MS, "{stall}");
        for question in ["check --budget request:wall.p50<10s", "summary --wall"] {
            let answer = ask(&run, question).unwrap();
            assert!(
                answer.contains("threads were held") && answer.contains("in read_config"),
                "{answer}"
            );
        }
        ask(&run, "report -o report.html");
        let page = std::fs::read_to_string(run.folder().join("report.html")).unwrap();
        assert!(page.contains(expected));
    }
}

#[test]
fn a_held_mutex_is_a_wait_for_its_holder() {
    for (way, workers) in [("subscriber", "1"), ("layer", "3")] {
        let expected =
            " in request > prices: waited for the lock prices, held by thread refresher in refresh";
        assert_cause([way, "faults", "mutex", workers], expected);
    }
}

#[test]
fn a_task_that_never_yields_is_blamed_for_computing() {
    let expected = ": its thread was busy with compress, which computed for ";
    assert_cause(["subscriber", "faults", "computing", "1"], expected);
}

#[test]
fn each_way_of_waiting_gets_its_own_answer() {
    for (case, expected) in [
        ("join", " in request > outer > slow: waited to be woken"),
        ("select", " in request > slow: waited to be woken"),
        ("timeout", " in request > never: waited to be woken"),
        (
            "spawned",
            " in request > slow [workers]*, which the call could have been waiting for: waited to be woken",
        ),
        ("detached", " in request: waited to be woken, but not by its task slow"),
        ("idle_after_hog", " in request > slow: waited to be woken"),
        ("hog_elsewhere", " in request > slow: waited to be woken"),
        ("usual_hog", ": its thread was busy with hog, which blocked for "),
        ("unscoped", ": its thread was computing outside any scope"),
    ] {
        for kind in ["futures", "spans"] {
            assert_cause(["subscriber", "awaits", case, kind], expected);
        }
    }
}

#[test]
fn a_future_that_is_only_counted_is_timed_once_it_waits() {
    let expected = " in request > lock: waited to be woken";
    let [_, production] = assert_cause(["subscriber", "rare_wait", "", ""], expected);
    let counts = production.log().counts("lock");
    assert!(counts.untimed > 0 && counts.ended() == 120_000, "{counts:?}");
}
