//! Thread states and locks in the timeline, the exports and `stacks`.

use profiler_log::{Kind, Measures};
use serde_json::json;

use crate::export::ask_perfetto;
use crate::support::{Log, MS, call, fold, lock, named, piped};

/// A step in two slices, which waits for a lock, is preempted, and sleeps in its own code.
fn log() -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    let wait = lock("map", 10 * MS, 50 * MS).blocked(40 * MS).held_by(2, "mapper", &["run", "fit"]);
    log.root(call("step", 0, 50 * MS).kind(Kind::Open).with([wait]));
    let plan = call("plan", 60 * MS, 90 * MS).runnable(15 * MS).page_faults(7, 1).allocating(3, 96);
    let short = [call("short", 90 * MS, 91 * MS), fold("push", 91 * MS, &[5, 5]).allocating(2, 8)];
    let step = call("step", 0, 100 * MS).blocked(46 * MS).with([plan]).with(short);
    log.root(step.self_ns(29 * MS).edit(|node| node.resumed = true));
    log
}

#[test]
fn perfetto_gets_usage_as_arguments_and_states_as_counters() {
    let arguments = |name: &str, keys: &[&str]| {
        let keys =
            keys.iter().map(|key| format!("ifnull(extract_arg(arg_set_id, 'args.{key}'), '-')"));
        let keys = keys.collect::<Vec<_>>().join(" || ' ' || ");
        format!("select {keys} from slice where name = '{name}'")
    };
    let levels = |state: &str| {
        format!(
            "select group_concat(line, ' ') from (select (ts / {MS}) || ':' || cast(value as int) \
             as line from counter join counter_track k on k.id = track_id \
             where name like '%main%{state}' order by ts)"
        )
    };
    let queries = [
        "select group_concat(name) from stats where severity != 'info' and value > 0".to_owned(),
        arguments(
            "plan",
            &["running_ns", "runnable_ns", "blocked_ns", "page_faults", "allocations"],
        ),
        arguments("map", &["blocked_ns", "holder_thread", "holder_thread_name", "holder_path"]),
        arguments("short", &["running_ns", "allocations"]),
        arguments("push", &["allocations", "allocated_bytes"]),
        levels("blocked"),
        levels("runnable"),
    ];
    let trace = log().perfinfo(&["export", "--format=perfetto"]);
    let Some(answers) = ask_perfetto(trace.text(), &queries.each_ref().map(String::as_str)) else {
        return;
    };
    // Outside `map` and `plan`, `step` was blocked for 6 of 30 ms.
    let expected = [
        "",
        "15000000 15000000 0 7 3",
        "40000000 2 mapper run > fit",
        "- 0",
        "2 8",
        "0:20 10:0 10:100 50:0 50:20 60:0 60:0 90:0 90:20 100:0",
        "0:0 10:0 10:0 50:0 50:0 60:0 60:50 90:0 90:0 100:0",
    ];
    assert_eq!(answers, expected);
}

#[test]
fn csv_has_usage_and_holders_after_the_older_columns() {
    let csv = log().perfinfo(&["export", "--format=csv"]);
    let end_of = |name: &str| {
        let row = csv.text().lines().find(|row| row.split(',').nth(5) == Some(name)).unwrap();
        row.split(',').skip(21).collect::<Vec<_>>().join(",")
    };
    assert!(end_of("name").starts_with("running_ns,runnable_ns,blocked_ns,page_faults,alloc"));
    assert_eq!(end_of("map"), "0,0,40000000,0,0,0,0,1,2,mapper,run;fit");
    assert_eq!(end_of("plan"), "15000000,15000000,0,7,3,96,0,0,,,");
    assert_eq!(end_of("push"), "10,0,0,0,2,8,1,0,,,");
}

#[test]
fn an_export_as_perf_info_keeps_usage_and_holders() {
    let exported = log().perfinfo(&["export", "--format=perf-info"]);
    let args = ["export", "--format=csv"];
    assert_eq!(piped(&args, exported.text()).text(), log().perfinfo(&args).text());
}

#[test]
fn stacks_say_which_lock_a_thread_waits_for() {
    let mut log = log();
    let stuck = lock("queue", 5, 200 * MS).kind(Kind::Open);
    log.thread(3, "planner").root(call("plan", 0, 200 * MS).kind(Kind::Open).with([stuck]));
    let threads = &log.perfinfo(&["stacks", "--json"]).json()["threads"];
    assert_eq!(named(threads, "planner")["waits_for"], json!({"lock": "queue", "holder": null}));
    assert_eq!(named(threads, "main")["waits_for"], json!(null));
    assert!(log.perfinfo(&["stacks"]).text().contains("planner (3) waits for the lock queue\n"));
    let sentence =
        "main (1) waits for the lock map, last taken by thread mapper (2) in run > fit\n";
    assert!(log.perfinfo(&["stacks", "--to=30ms"]).text().contains(sentence));
}

#[test]
fn the_timeline_marks_calls_that_were_off_the_cpu() {
    let drawn = log().perfinfo(&["timeline", "--by=thread"]);
    let line = drawn.text().lines().find(|line| line.contains("100% blocked")).unwrap();
    assert!(line.contains('░') && line.contains("50% runnable") && line.contains('▒'), "{line}");
    assert!(drawn.text().contains("46% blocked"), "{}", drawn.text());

    let svg = log().perfinfo(&["timeline", "--by=thread", "-o", "-"]);
    assert!(svg.text().contains("running 15.0 ms, runnable 15.0 ms, blocked 0 ns"));
    assert!(svg.text().contains("held by thread mapper"));

    let mut unmeasured = Log::new(1);
    unmeasured.root(call("step", 0, 100 * MS));
    for args in [&["timeline"][..], &["timeline", "-o", "-"]] {
        let drawn = unmeasured.perfinfo(args);
        assert!(drawn.text().contains("Thread states are unknown: "), "{}", drawn.text());
        assert!(!drawn.text().contains("runnable"));
        assert!(!log().perfinfo(args).text().contains("unknown"));
    }
}
