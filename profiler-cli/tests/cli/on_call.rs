//! The answers for someone who is on call, and knows no name yet.

use profiler_log::{FileState, Kind, Measures};
use serde_json::{Value, json};

use crate::support::{Log, MS, Scope, call, fold, named};

/// A tick each 100 ms. Its `read` takes 1 ms and its `plan` 2 ms, plus these extra times.
fn tick(number: u64, [read_ms, plan_ms, own_ms]: [u64; 3]) -> Scope {
    let start = number * 100 * MS;
    let (read_end, plan_end) = (start + (1 + read_ms) * MS, start + (3 + read_ms + plan_ms) * MS);
    let read = call("read", start, read_end).blocked(read_ms * MS);
    let children = [call("sense", start, read_end).with([read]), call("plan", read_end, plan_end)];
    call("tick", start, plan_end + own_ms * MS).with(children)
}

fn robot() -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    for number in 0..100 {
        let extra = match number {
            10 => [80, 0, 0],
            50 => [0, 0, 60],
            95 => [0, 40, 0],
            _ => [0; 3],
        };
        log.root(tick(number, extra));
    }
    log
}

/// The name and the extra milliseconds of each entry.
fn stalls(log: &Log, flags: &[&str]) -> Value {
    let answer = log.perfinfo(&[&["slowest", "--json"], flags].concat()).json();
    let extra_ms = |it: &Value| it["cause"]["extra_ns"].as_u64().unwrap() / MS;
    let calls = answer["calls"].as_array().unwrap().iter();
    calls.map(|it| json!([it["name"], extra_ms(it)])).collect()
}

#[test]
fn each_stall_is_listed_once_and_not_for_each_caller() {
    assert_eq!(stalls(&robot(), &[]), json!([["read", 80], ["tick", 60], ["plan", 40]]));
    assert_eq!(stalls(&robot(), &["--last", "2s"]), json!([["plan", 40]]));
    assert_eq!(stalls(&robot(), &["--cpu"]), json!([["tick", 60], ["plan", 40]]));
    let text = robot().perfinfo(&["slowest"]);
    assert!(text.text().contains("blocked") && text.text().contains("src/main.rs:7"), "{text:?}");
}

#[test]
fn a_worker_that_stalled_stands_for_the_parent_that_waited() {
    let mut log = Log::new(1);
    for number in 1..=20 {
        let (start, ms) = (number * 100 * MS, if number == 7 { 50 } else { 2 });
        log.thread(1, "main").root(call("job", start, start + ms * MS + 2).id(number));
        let tile = call("tile", start + 1, start + ms * MS + 1).under(number, &["job"]);
        log.thread(2, "pool").root(tile);
    }
    assert_eq!(stalls(&log, &[]), json!([["tile", 48]]));
}

#[test]
fn a_stall_is_found_among_folded_calls_and_a_folded_one_is_mentioned() {
    let mut log = Log::new(1);
    log.root(fold("tick", 0, &[MS; 500])).root(call("tick", 600 * MS, 631 * MS));
    log.root(fold("poll", 700 * MS, &[MS, MS, MS, 21 * MS]));
    let answer = log.perfinfo(&["slowest", "--json"]).json();
    assert_eq!(named(&answer["calls"], "tick")["total_ns"], 31 * MS);
    let notes = answer["notes"].to_string();
    assert!(notes.contains("poll took 20") && notes.contains("was folded"), "{notes}");
}

#[test]
fn a_call_that_hangs_is_named_although_it_has_not_ended() {
    let mut log = robot();
    log.header.state = FileState::Open;
    let open = |name| call(name, 10_000 * MS, 13_000 * MS).kind(Kind::Open);
    log.root(open("tick").with([open("plan")]));
    let answer = log.perfinfo(&["slowest"]);
    assert!(answer.text().contains("main has not left plan after 3.00 s"), "{answer:?}");
}

#[test]
fn threads_of_one_name_are_told_apart() {
    let mut log = Log::new(1);
    for (id, ms) in [(41, 1), (42, 1), (41, 1), (42, 9)] {
        log.thread(id, "worker").root(call("job", ms * id * MS, ms * (id + 1) * MS));
    }
    let answer = log.perfinfo(&["slowest", "job", "--top", "1"]);
    assert!(answer.text().contains("worker (42)"), "{answer:?}");
    assert!(!robot().perfinfo(&["slowest", "tick"]).text().contains("main (1)"));
}

#[test]
fn a_call_that_is_always_slow_is_explained_by_its_usual_time() {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    for number in 0..10 {
        let (start, ns) = (number * 300 * MS, 200 * MS + number * 3000);
        let fetch = call("fetch", start, start + ns).blocked(ns);
        log.root(call("request", start, start + ns + 1000).with([fetch]));
    }
    let cause = &log.perfinfo(&["slowest", "request", "--json"]).json()["calls"][0]["cause"];
    let fields = ["path", "reason", "usual", "file", "line"].map(|key| &cause[key]);
    assert_eq!(json!(fields), json!([["fetch"], "blocked", true, "src/main.rs", 7]));
    assert_eq!(cause["extra_ns"], 200 * MS + 27_000);
}

#[test]
fn only_the_caveats_that_bear_on_an_answer_follow_it() {
    let mut log = robot();
    log.lose(0, 5).root(call("tick", 20_000 * MS, 20_001 * MS).kind(Kind::Unfinished));
    let said = |args: &[&str]| {
        let answer = log.perfinfo(args);
        ["5 values", "unfinished"]
            .map(|it| (answer.text().to_owned() + &answer.stderr).contains(it))
    };
    assert_eq!(said(&["summary"]), [false, true]);
    assert_eq!(said(&["slowest", "tick"]), [false, false]);
    let answer = log.perfinfo(&["slowest", "tick", "--json"]).json();
    assert_eq!((&answer["dropped_values"], &answer["unfinished"]), (&json!(5), &json!(1)));
}

#[test]
fn stacks_collapse_recursion_and_keep_both_ends() {
    let mut log = Log::new(1);
    log.header.state = FileState::Open;
    let open = |name| call(name, 0, MS).kind(Kind::Open);
    let names = ["expression", "term"].into_iter().cycle().take(200).chain(["main"]);
    log.root(names.fold(open("token"), |inner, name| open(name).with([inner])));
    let answer = log.perfinfo(&["stacks"]);
    let text = answer.text();
    assert!(text.lines().count() < 12 && text.contains("main") && text.contains("token"), "{text}");
    assert!(text.contains("99 more times"), "{text}");
    let all = log.perfinfo(&["stacks", "--json"]).stdout;
    assert_eq!(all.matches("\"term\"").count(), 100);
}

#[test]
fn markdown_keeps_names_as_text() {
    let mut log = Log::new(1);
    log.root(call("a|b<i>", 0, MS));
    for args in [&["summary"][..], &["check", "--budget", "a|b<i>:max<1s"]] {
        let answer = log.perfinfo(&[args, &["--markdown"]].concat());
        let row = answer.text().lines().find(|line| line.contains("a\\|b")).unwrap();
        assert!(row.starts_with('|') && (row.contains('`') || !row.contains("<i>")), "{row}");
    }
}
