//! Why `slowest` says that a call was slow.

use profiler_log::{Measures, Number};
use serde_json::{Value, json};

use crate::support::{Log, MS, Scope, call, fold, lock};

/// A step that takes 4 ms besides its `child`, which must start at 4 ms and end at `end_ms`.
fn step(child: Scope, end_ms: u64) -> Scope {
    call("step", 0, end_ms * MS).with([call("load", 0, 4 * MS), child])
}

fn plan(end_ms: u64) -> Scope {
    call("plan", 4 * MS, end_ms * MS)
}

/// Two typical calls and a slow one, on a thread that measures everything.
fn measured(typical: Scope, slow: Scope) -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL).root(typical.clone()).root(typical).root(slow);
    log
}

/// A log in which `plan` takes 2 ms, and once 62 ms with the usage that `stall` gives it.
fn slow_plan(stall: impl FnOnce(Scope) -> Scope) -> Log {
    measured(step(plan(6), 6), step(stall(plan(66)), 66))
}

fn worst(log: &Log) -> Value {
    log.perfinfo(&["slowest", "step", "--json"]).json()["calls"][0].clone()
}

#[track_caller]
fn assert_cause(log: &Log, reason: Option<&str>, sentences: &[&str]) {
    let cause = &worst(log)["cause"];
    assert_eq!((&cause["reason"], &cause["sentences"]), (&json!(reason), &json!(sentences)));
    let printed = log.perfinfo(&["slowest", "step"]);
    assert!(printed.text().contains(&format!("cause: {}\n", sentences[0])), "{}", printed.text());
}

#[test]
fn stolen_time_is_named_where_it_could_explain_the_delay() {
    let stolen = |stall: fn(Scope) -> Scope, ms: u64, from_ms: u64| {
        let mut log = slow_plan(stall);
        log.steal(ms * MS, from_ms * MS..(from_ms + 500) * MS);
        log
    };
    let log = stolen(|it| it, 40, 0);
    let sentence = "+60.0 ms in step > plan: running on the CPU; \
                    this may be stolen time, as a hypervisor took up to 40.0 ms from a CPU";
    assert_cause(&log, Some("running"), &[sentence]);
    assert!(log.perfinfo(&["report", "-o", "-"]).text().contains("this may be stolen time"));
    let found = |log: Log| worst(&log)["cause"]["stolen_ns"].as_u64().map(|ns| ns / MS);
    assert_eq!(found(log), Some(40));
    assert_eq!(found(stolen(|it| it, 400, 0)), Some(66), "more than the call's time");
    assert_eq!(found(stolen(|it| it.blocked(59 * MS), 40, 0)), Some(40));
    assert_eq!(found(stolen(|it| it, 20, 0)), None, "too little");
    assert_eq!(found(stolen(|it| it, 400, 67)), None, "after the call");
    assert_eq!(found(stolen(|it| it.runnable(59 * MS), 40, 0)), None, "known to have had no CPU");
}

#[test]
fn running_time_that_could_lie_between_two_readings_may_be_a_wait() {
    let end_ns = 7 * MS + MS / 2;
    let slow =
        call("step", 0, end_ns).with([call("load", 0, 4 * MS), call("plan", 4 * MS, end_ns)]);
    let sentence =
        "+1.50 ms in step > plan: running on the CPU; so short a time may also be a wait";
    assert_cause(&measured(step(plan(6), 6), slow), Some("running"), &[sentence]);
}

#[test]
fn each_thread_state_has_its_reason() {
    assert_cause(
        &slow_plan(|it| it),
        Some("running"),
        &["+60.0 ms in step > plan: running on the CPU"],
    );
    assert_cause(
        &slow_plan(|it| it.blocked(59 * MS)),
        Some("blocked"),
        &["+60.0 ms in step > plan: blocked, in a sleep or a wait for I/O or another thread"],
    );
    assert_cause(
        &slow_plan(|it| it.page_faults(30_000, 58 * MS).allocating(1, 128 << 20)),
        Some("page_faults"),
        &["+60.0 ms in step > plan: took 30,000 more page faults, with 128 MiB more allocated"],
    );
}

#[test]
fn the_time_of_page_faults_is_given_as_an_estimate() {
    let sentence = "+60.0 ms in step > plan: running on the CPU (about 40.0 ms); \
                    took 900 more page faults (about 20.0 ms)";
    assert_cause(&slow_plan(|it| it.page_faults(900, 20 * MS)), Some("running"), &[sentence]);
}

#[test]
fn the_largest_of_several_reasons_is_the_main_one() {
    let log = slow_plan(|it| it.page_faults(900, 25 * MS).runnable(20 * MS).allocating(1, 4 << 20));
    let sentence = "+60.0 ms in step > plan: \
                    took 900 more page faults (about 25.0 ms), with 4.00 MiB more allocated; \
                    ready to run, but had no CPU (20.0 ms); running on the CPU (about 15.0 ms)";
    assert_cause(&log, Some("page_faults"), &[sentence]);
}

#[test]
fn preemption_is_blamed_on_no_code() {
    let sentence = "+60.0 ms: ready to run, but had no CPU";
    let log = slow_plan(|it| it.runnable(60 * MS));
    assert_cause(&log, Some("preempted"), &[sentence]);
    assert!(!log.perfinfo(&["slowest", "step"]).text().contains("\n>"));

    let load = call("load", 0, 34 * MS).runnable(30 * MS);
    let plan_too = call("plan", 34 * MS, 66 * MS).runnable(30 * MS);
    let log = measured(step(plan(6), 6), call("step", 0, 66 * MS).with([load, plan_too]));
    assert_cause(&log, Some("preempted"), &[sentence]);

    let sentences =
        ["+40.0 ms: ready to run, but had no CPU", "+20.0 ms in step > plan: running on the CPU"];
    assert_cause(&slow_plan(|it| it.runnable(40 * MS)), Some("preempted"), &sentences);
}

#[test]
fn on_a_busy_machine_more_work_is_still_the_reason() {
    let busy = |running_ms: u64| call("step", 0, 3 * running_ms * MS).runnable(2 * running_ms * MS);
    let sentence =
        "+90.0 ms in step: running on the CPU (30.0 ms); ready to run, but had no CPU (60.0 ms)";
    assert_cause(&measured(busy(5), busy(35)), Some("running"), &[sentence]);
}

#[test]
fn preemption_that_only_moved_to_another_scope_is_no_cause() {
    let typical = [call("load", 0, 14 * MS).runnable(10 * MS), call("plan", 14 * MS, 16 * MS)];
    let save = call("save", 16 * MS, 22 * MS).blocked(6 * MS);
    let slow = step(plan(16).runnable(10 * MS), 22).with([save]);
    let log = measured(call("step", 0, 16 * MS).with(typical), slow);
    let sentence =
        "+6.00 ms in step > save: blocked, in a sleep or a wait for I/O or another thread";
    assert_cause(&log, Some("blocked"), &[sentence]);
    assert_eq!(worst(&log)["cause"]["path"], json!(["save"]));
}

#[test]
fn a_state_that_the_typical_call_shares_is_not_the_reason() {
    let log =
        measured(step(plan(104).blocked(99 * MS), 104), step(plan(124).blocked(99 * MS), 124));
    assert_cause(&log, Some("running"), &["+20.0 ms in step > plan: running on the CPU"]);
}

#[test]
fn what_is_unknown_stays_unknown() {
    let mut unmeasured = Log::new(1);
    unmeasured.root(step(plan(6), 6)).root(step(plan(6), 6)).root(step(plan(66), 66));
    let sentence = "+60.0 ms in step > plan: reason unknown, as no thread states were measured";
    assert_cause(&unmeasured, None, &[sentence]);
    let found = worst(&unmeasured);
    for key in ["running_ns", "runnable_ns", "blocked_ns", "page_faults", "allocations"] {
        assert_eq!(found.get(key), Some(&Value::Null), "{key}");
    }
    assert!(!unmeasured.perfinfo(&["slowest", "step"]).text().contains("runnable"));

    let sentence = "+60.0 ms in step > plan: reason unknown, as its thread states are not known";
    assert_cause(&slow_plan(|it| it.unknown(60 * MS)), None, &[sentence]);

    let brief = measured(call("step", 0, 100_000), call("step", 0, 400_000).runnable(300_000));
    let sentence = "+300 µs in step: reason unknown, as it is too short for thread states";
    assert_cause(&brief, None, &[sentence]);
    assert!(brief.perfinfo(&["slowest", "step"]).text().contains("~ rough"));
}

#[test]
fn usage_is_shown_against_the_typical_call() {
    let log = slow_plan(|it| it.blocked(50 * MS).runnable(MS).page_faults(3, 9).allocating(7, 56));
    let answer = log.perfinfo(&["slowest", "step", "--json"]).json();
    let keys = [
        "running_ns",
        "runnable_ns",
        "blocked_ns",
        "page_faults",
        "allocations",
        "allocated_bytes",
    ];
    assert_eq!(
        keys.map(|key| &answer["calls"][0][key]),
        [15 * MS, MS, 50 * MS, 3, 7, 56].map(Value::from).each_ref()
    );
    assert_eq!(
        keys.map(|key| &answer["typical"][key]),
        [6 * MS, 0, 0, 0, 0, 0].map(Value::from).each_ref()
    );
    let printed = log.perfinfo(&["slowest", "step", "--top=1"]);
    let words = printed.text().split_whitespace().collect::<Vec<_>>().join(" ");
    let table = "running runnable blocked faults allocs bytes \
                 this call 15.0 ms 1.00 ms 50.0 ms 3 7 56 B typical 6.00 ms 0 ns 0 ns 0 0 0 B";
    assert!(words.contains(table), "{words}");
}

/// A log in which one step waits for the lock `map` from 4 to 64 ms.
fn slow_lock(wait: impl FnOnce(Scope) -> Scope) -> Log {
    measured(step(lock("map", 4 * MS, 4 * MS), 4), step(wait(lock("map", 4 * MS, 64 * MS)), 64))
}

fn held_by_mapper(wait: Scope) -> Scope {
    wait.blocked(60 * MS).held_by(2, "mapper", &["rebuild"])
}

/// A scope that takes the lock `map` at `taken_ms`.
fn taking(name: &str, taken_ms: u64, end_ns: u64) -> Scope {
    call(name, 0, end_ns).with([lock("map", taken_ms * MS, taken_ms * MS)])
}

#[test]
fn a_wait_for_a_lock_names_the_holder() {
    let mut log = slow_lock(held_by_mapper);
    log.thread(2, "mapper").root(taking("rebuild", 4, 64 * MS));
    let sentence =
        "+60.0 ms in step > map: waited for the lock map, held by thread mapper in rebuild";
    assert_cause(&log, Some("lock"), &[sentence]);
    let cause = &worst(&log)["cause"];
    assert_eq!(cause["holder"], json!({"thread_name": "mapper", "path": ["rebuild"]}));
    assert_eq!(cause["holder_certainty"], "held");

    // A thread that spins for a lock is running, but the reason is still the lock.
    let log = slow_lock(|wait| wait);
    assert_cause(
        &log,
        Some("lock"),
        &["+60.0 ms in step > map: waited for the lock map, holder unknown"],
    );
    assert_eq!(worst(&log)["cause"]["holder"], Value::Null);
}

#[test]
fn a_taker_that_had_left_its_scope_is_not_said_to_hold_the_lock() {
    let mut log = slow_lock(held_by_mapper);
    log.thread(2, "mapper").root(taking("rebuild", 4, 4 * MS + 10));
    let start = "+60.0 ms in step > map: waited for the lock map";
    assert_cause(
        &log,
        Some("lock"),
        &[&format!("{start}, last taken by thread mapper in rebuild")],
    );

    log.thread(3, "viewer").root(taking("draw", 1, 64 * MS));
    assert_cause(
        &log,
        Some("lock"),
        &[&format!("{start}, probably held by thread viewer in draw")],
    );
    assert_eq!(worst(&log)["cause"]["holder_certainty"], "probable");
}

#[test]
fn a_holder_is_not_blamed_for_a_wait_that_was_all_preemption() {
    let mut log = slow_lock(|wait| wait.runnable(60 * MS).held_by(2, "mapper", &["rebuild"]));
    log.thread(2, "mapper").root(taking("rebuild", 4, 64 * MS));
    assert_cause(&log, Some("preempted"), &["+60.0 ms: ready to run, but had no CPU"]);
    assert_eq!(worst(&log)["cause"]["holder"], Value::Null);
}

#[test]
fn a_wait_for_a_cpu_after_a_lock_was_released_is_preemption() {
    let log = slow_lock(|wait| held_by_mapper(wait).blocked(MS).runnable(59 * MS));
    assert_cause(&log, Some("preempted"), &["+59.0 ms: ready to run, but had no CPU"]);
    assert_eq!(worst(&log)["cause"]["holder"], Value::Null);
}

#[test]
fn children_that_share_the_delay_are_all_named() {
    let three = |ms: [u64; 3]| {
        let mut at = 0;
        let children = ["a", "b", "c"].into_iter().zip(ms).map(|(name, ms)| {
            at += ms * MS;
            call(name, at - ms * MS, at).blocked(if name == "b" { ms * MS } else { 0 })
        });
        call("step", 0, ms.iter().sum::<u64>() * MS).with(children)
    };
    let sentences = [
        "+21.0 ms in step > c: running on the CPU",
        "+20.0 ms in step > b: blocked, in a sleep or a wait for I/O or another thread",
        "+19.0 ms in step > a: running on the CPU",
    ];
    assert_cause(&measured(three([2; 3]), three([21, 22, 23])), Some("running"), &sentences);
}

#[test]
fn more_calls_are_mentioned() {
    let cells = |count: usize| step(fold("cell", 4 * MS, &vec![MS; count]), 4 + count as u64);
    let sentence = "+48.0 ms in step > cell: running on the CPU, with 50 calls instead of 2";
    assert_cause(&measured(cells(2), cells(50)), Some("running"), &[sentence]);
}

#[test]
fn a_worker_is_blamed_only_if_the_call_waited_for_it() {
    let with_worker = |step: Scope, worker_ms: u64| {
        let mut log = measured(call("step", 0, 5 * MS), step.id(9));
        log.thread(2, "pool").root(call("tile", 0, worker_ms * MS).under(9, &["step"]));
        worst(&log)["cause"]["sentences"].clone()
    };
    let waiting = || call("step", 0, 65 * MS).blocked(60 * MS);
    assert_eq!(
        with_worker(waiting(), 60),
        json!(["+60.0 ms in step > tile [workers]: running on the CPU, with 1 call instead of 0"])
    );
    assert_eq!(
        with_worker(waiting(), 200),
        json!(["+60.0 ms in step itself: blocked, in a sleep or a wait for I/O or another thread"])
    );
    assert_eq!(
        with_worker(call("step", 0, 65 * MS), 60),
        json!(["+60.0 ms in step itself: running on the CPU"])
    );
}

#[test]
fn a_loop_passes_on_the_value_of_the_round() {
    let mut log = Log::new(1);
    let steps = [(10, 11), (20, 29), (30, 31)].map(|(start, end)| call("step", start, end));
    let mut rounds = call("main", 0, 40).with(steps);
    for (round, at_ns) in [9, 19, 29].into_iter().enumerate() {
        rounds = rounds.value_at("round", at_ns, Number::Int(round as i128));
    }
    let values = json!([{"name": "round", "count": 1, "first": [1], "in_caller": true}]);
    assert_eq!(worst(log.root(rounds))["values"], values);
}

#[test]
fn the_time_of_workers_is_called_a_sum_or_unsure() {
    let mut log =
        measured(call("step", 0, 5 * MS), call("step", 0, 65 * MS).blocked(60 * MS).id(9));
    for thread in [2, 3] {
        log.thread(thread, "pool").root(call("tile", 0, 60 * MS).under(9, &["step"]));
    }
    let start = "+120 ms in step > tile [workers]";
    let sum =
        format!("{start} (summed over workers): running on the CPU, with 2 calls instead of 0");
    assert_cause(&log, Some("running"), &[&sum]);

    // These may be the workers of the typical call.
    log.root(fold("tile", 0, &[5 * MS; 4]).under(0, &["step"]));
    let unsure = format!("{start} (unsure, as some workers were folded): running on the CPU");
    assert_cause(&log, Some("running"), &[&unsure]);
}

#[test]
fn only_several_workers_are_called_a_sum_whatever_is_blamed_inside_them() {
    let sentence = |tiles: &[Scope]| {
        let slow = call("step", 0, 65 * MS).blocked(60 * MS).id(9);
        let mut log = measured(call("step", 0, 5 * MS), slow);
        for (thread, tile) in (2..).zip(tiles) {
            log.thread(thread, "pool").root(tile.clone().under(9, &["step"]));
        }
        worst(&log)["cause"]["sentences"][0].as_str().unwrap().split(':').next().unwrap().to_owned()
    };
    let slow_itself = call("tile", 0, 60 * MS).with([call("load", 0, MS)]);
    assert_eq!(
        sentence(&[slow_itself.clone(), slow_itself]),
        "+118 ms in step > tile [workers] itself (summed over workers)"
    );
    let two_loads = [call("load", 0, 30 * MS), call("load", 30 * MS, 60 * MS)];
    assert_eq!(
        sentence(&[call("tile", 0, 60 * MS).with(two_loads)]),
        "+60.0 ms in step > tile [workers] > load"
    );
}

#[test]
fn a_future_that_ends_outside_the_typical_call_makes_no_difference_in_calls() {
    let log = measured(step(plan(6).poll_of(1), 6), step(plan(66), 66));
    assert_cause(&log, Some("running"), &["+60.0 ms in step > plan: running on the CPU"]);
}
