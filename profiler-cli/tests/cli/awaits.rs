//! `slowest --wall` on logs whose every poll is chosen. `tests/tracing/latency.rs` has real runtimes.

use profiler_log::Measures;
use serde_json::{Value, json};

use crate::support::{Log, Scope, call};

const MS: u64 = 1_000_000;

/// Three requests that each wait once: two for 2 ms, and the last from 100 ms to 300 ms. `edit` is
/// given the last poll.
fn requests(edit: impl FnOnce(Scope) -> Scope) -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    let mut last = None;
    for (id, start, end) in [(1, 0, 2 * MS), (2, 10 * MS, 12 * MS), (3, 100 * MS, 300 * MS)] {
        log.root(call("request", start, start + 10).poll_of(id));
        if let Some(earlier) =
            last.replace(call("request", start, end).future(id, 2, 20, 10).self_ns(20))
        {
            log.root(earlier);
        }
    }
    log.root(edit(last.unwrap()));
    log
}

fn sentence(log: &Log) -> Value {
    log.perfinfo(&["slowest", "request", "--wall", "--json"]).json()["calls"][0]["cause"]["sentences"][0].take()
}

fn hog(start_ms: u64, end_ns: u64) -> Scope {
    let ns = end_ns - start_ms * MS;
    call("hog", start_ms * MS, end_ns).future(9, 1, ns, ns).blocked(ns)
}

#[test]
fn only_a_poll_that_led_straight_to_the_request_is_blamed() {
    const WOKEN: &str = "+198 ms in request: waited to be woken";
    let held = "+198 ms: its thread was busy with hog, which blocked for 199 ms in one poll";
    assert_eq!(sentence(requests(|it| it).root(hog(101, 300 * MS - 20))), held);
    assert_eq!(sentence(requests(|it| it).root(hog(101, 290 * MS))), WOKEN);
    assert_eq!(sentence(requests(|it| it).thread(2, "").root(hog(101, 300 * MS - 20))), WOKEN);
}

#[test]
fn a_hold_is_named_without_its_poll_and_is_not_guessed() {
    for (path, expected) in [
        (&["hog"][..], ": its thread was busy, most of all with hog"),
        (&[], ": its thread was busy with other work"),
        (&["(computing)"], ": its thread was computing outside any scope"),
        (&["(computing or idle)"], "the log cannot tell which came last"),
        (&["(without a CPU)"], ": ready to run, but had no CPU"),
    ] {
        let log = requests(|last| {
            last.held_by(1, "", path)
                .edit(|it| it.detail_mut().holder.as_mut().unwrap().taken_ns = it.start_ns)
        });
        let found = sentence(&log);
        assert!(found.as_str().unwrap().contains(expected), "{found}");
    }
}

#[test]
fn a_long_poll_is_listed_at_its_own_time_with_what_may_have_queued() {
    let mut log = requests(|it| it);
    log.root(call("batch", MS, MS + 10).poll_of(7));
    log.root(call("batch", MS, 900 * MS).future(7, 2, 500 * MS + 10, 500 * MS));
    log.root(call("queued", 900 * MS + 10, 900 * MS + 20).future(8, 1, 10, 10));
    let stall = &log.perfinfo(&["slowest", "--wall", "--json"]).json()["calls"][0];
    assert_eq!([&stall["start_ns"], &stall["total_ns"]], [400 * MS, 500 * MS]);
    assert_eq!(stall["victims"], json!([{ "name": "queued", "count": 1, "held_ns": null }]));
    assert_eq!(stall.get("median_ns"), Some(&json!(null)));
}

#[test]
fn the_first_span_of_a_shared_name_gets_its_module_too() {
    let mut log = Log::new(1);
    log.root(call("update", 0, 500)).root(call("app::joint::update", 0, 2).category("app::joint"));
    let answer = log.perfinfo(&["slowest", "app::update", "--json"]).json();
    assert_eq!([&answer["name"], &answer["median_ns"]], [&json!("app::update"), &json!(500)]);
}

#[test]
fn json_says_what_the_request_was_behind() {
    let behind = |log: &Log| {
        let mut answer = log.perfinfo(&["slowest", "request", "--wall", "--json"]).json();
        answer["calls"][0]["cause"].get_mut("behind").unwrap().take()
    };
    let held = behind(requests(|it| it).root(hog(101, 300 * MS - 20)));
    assert_eq!(held, json!({ "thread_name": "main", "path": ["hog"] }));
    assert_eq!(behind(requests(|it| it).root(hog(101, 290 * MS))), Value::Null);
}
