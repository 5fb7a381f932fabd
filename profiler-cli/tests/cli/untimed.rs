//! Every answer says that calls were counted but not timed.

use profiler_log::{Note, Overhead, UNTIMED};
use serde_json::{Value, json};

use crate::check::assert_result;
use crate::report::data_of;
use crate::support::{Log, MS, Scope, call, fold, named};

fn untimed(name: &str, count: usize, ns: u64) -> Scope {
    fold(name, 20 * MS, &vec![ns; count]).edit(|node| {
        node.detail_mut().fold.as_mut().unwrap().is_untimed = true;
    })
}

/// `hot` has 10 timed calls of 100 to 1,000 ns, and 990 others. `unseen` has none that was timed.
fn log() -> Log {
    let mut log = Log::new(1);
    let hot = (1..=10).map(|n| call("hot", n * MS, n * MS + n * 100));
    log.root(call("tick", 0, 20 * MS).with(hot));
    log.root(fold(UNTIMED, 20 * MS, &[]).with([untimed("hot", 990, 500), untimed("unseen", 5, 0)]));
    log
}

#[test]
fn summary_has_exact_counts_and_marks_estimates() {
    let summary = log().perfinfo(&["summary", "--json"]).json();
    let figures = |name| {
        let keys = ["count", "untimed", "folded", "total_ns", "max_ns", "exact"];
        Value::from_iter(keys.map(|key| named(&summary["scopes"], name)[key].clone()))
    };
    assert_eq!(figures("hot"), json!([1000, 990, 0, 5500 + 990 * 500, 1000, false]));
    assert_eq!(figures("unseen"), json!([5, 5, 0, null, null, false]));
    assert_eq!(figures("tick"), json!([1, 0, 0, 20 * MS, 20 * MS, true]));
    assert_eq!([&summary["untimed"], &summary["complete"]], [&json!(995), &json!(true)]);
}

#[test]
fn every_command_says_so() {
    for command in ["summary", "tree", "cost", "timeline", "export --format folded"] {
        let answer = log().perfinfo(&Vec::from_iter(command.split(' ')));
        let all = format!("{}{}", answer.text(), answer.stderr);
        assert!(all.contains("995 calls counted but not timed"), "{command}: {all}");
    }
    let slowest = log().perfinfo(&["slowest", "hot"]);
    assert!(slowest.text().starts_with("990 calls not timed, and the longest may be among them"));
}

#[test]
fn the_report_tells_timed_calls_from_the_others() {
    let data = data_of(log().perfinfo(&["report", "-o", "-"]).text());
    let hot = data["scopes"].as_array().unwrap().iter().find(|it| it["count"] == 1000);
    assert_eq!(hot.unwrap()["untimed"], 990);
    assert!(data.to_string().contains("11 timed calls"));
}

#[test]
fn a_budget_that_an_estimate_cannot_settle_is_undecided() {
    for (budget, expected) in [
        ("hot:count>=1000", "ok"),
        ("hot:count<1000", "broken"),
        ("hot:max<1ms", "undecided"),
        ("hot:max<900ns", "broken"),
        ("hot:median<1ms", "undecided"),
        ("hot:total<1s", "undecided"),
        ("hot:total<5us", "broken"),
        ("hot:panics<=0", "undecided"),
        ("unseen:mean<1s", "undecided"),
        ("tick:max<21ms", "ok"),
        ("tick:self<21ms", "ok"),
        ("tick:self<19.9ms", "undecided"),
    ] {
        assert_result(&log(), budget, expected);
    }
}

#[test]
fn slowest_says_first_that_a_longer_call_was_folded() {
    let mut log = Log::new(1);
    log.root(call("tick", 0, MS)).root(fold("tick", MS, &[MS / 2, 140 * MS]));
    let slowest = log.perfinfo(&["slowest", "tick"]);
    assert!(
        slowest.text().starts_with("the longest call took 140 ms, but was folded"),
        "{slowest:?}"
    );
}

#[test]
fn what_the_profiler_spent_is_no_share_of_next_to_nothing() {
    for (program, allowed, expected) in [
        (
            1000,
            20,
            "about 40% of the program's CPU time; PROFILER_OVERHEAD allows 2.0%.\nCounting alone took 30%.",
        ),
        (
            50,
            1,
            "than the program itself; PROFILER_OVERHEAD allows 2.0%.\nCounting alone exceeded the budget.",
        ),
        (0, 0, "than the program itself.\nCounting alone exceeded the budget."),
    ] {
        let spent = Overhead::from_numbers([program, allowed, 400, 300].map(|ms| ms * MS));
        let summary = log().note(Note::Overhead(spent)).perfinfo(&["summary"]);
        assert!(summary.text().contains(expected), "{}", summary.text());
    }
}
