use profiler_log::{Kind, Number};
use serde_json::{Value, json};

use crate::support::{Log, Scope, call, fold, named, perfinfo, piped, sample};

/// A log with two ordinary calls.
fn log_with(typical: Scope) -> Log {
    let mut log = Log::new(1);
    log.root(typical.clone()).root(typical);
    log
}

fn worst(log: &Log, args: &[&str]) -> Value {
    log.perfinfo(&[&["slowest", "--json"], args].concat()).json()["calls"][0].clone()
}

fn place(path: &[&str], kind: &str, extra_ns: u64) -> Value {
    json!({"path": path, "kind": kind, "extra_ns": extra_ns})
}

/// The fields of a call's cause that say where the extra time went.
fn place_of(call: &Value) -> Value {
    let cause = &call["cause"];
    json!({"path": cause["path"], "kind": cause["kind"], "extra_ns": cause["extra_ns"]})
}

#[test]
fn waiting_for_the_writer_is_blamed_on_no_scope() {
    let wait: fn(&mut profiler_log::Node) = |node| {
        node.detail_mut().waited_ns = 500;
        node.self_ns -= 500;
    };
    let typical = || call("frame", 0, 100).with([call("load", 0, 50)]);
    let mut log = log_with(typical());
    log.root(call("frame", 0, 610).with([call("load", 0, 50)]).edit(wait));
    assert_eq!(place_of(&worst(&log, &["frame"])), place(&[], "writer", 500));
    let mut log = log_with(typical());
    log.root(call("frame", 0, 610).with([call("load", 0, 560).edit(wait)]));
    assert_eq!(place_of(&worst(&log, &["frame"])), place(&["load"], "writer", 500));
}

#[test]
fn the_cause_is_the_deepest_part_that_grew_not_the_largest() {
    let frame = |fit: u64, own: u64| {
        let detect = call("detect", 900, 920 + fit).with([call("fit", 900, 900 + fit)]);
        call("frame", 0, 920 + fit + own).with([call("load", 0, 900), detect])
    };
    let mut log = log_with(frame(10, 0));
    log.root(frame(310, 0).value("number", Number::Int(42)));
    let found = worst(&log, &["frame"]);
    assert_eq!(place_of(&found), place(&["detect", "fit"], "scope", 300));
    assert_eq!(found["values"][0]["first"], json!([42]));
    assert_eq!(worst(&log, &["-t", "fit"])["values"][0]["in_caller"], true);
    let text = log.perfinfo(&["slowest", "frame"]).text().to_owned();
    assert!(
        text.contains("cause: +300 ns in frame > detect > fit") && text.contains("number = 42"),
        "{text}"
    );
    assert_eq!(place_of(&worst(log.root(frame(10, 500)), &["frame"])), place(&[], "self", 500));
    log.perfinfo(&["slowest", "frme"]).assert_refused("did you mean");
}

#[test]
fn slices_and_folds_add_up() {
    let mut log = log_with(call("job", 0, 20).with([call("step", 0, 10)]));
    log.root(call("job", 100, 200).kind(Kind::Open).with([fold("step", 100, &[30, 40])]));
    log.root(call("job", 100, 300).edit(|n| n.resumed = true).with([call("step", 200, 290)]));
    let found = worst(&log, &["job"]);
    assert_eq!(place_of(&found), place(&["step"], "scope", 150));
    assert_eq!(named(&found["tree"], "step")["count"], 3);
    assert!(
        log.perfinfo(&["slowest", "step"])
            .text()
            .contains("a call of 40 ns, longer than #2, was folded")
    );
    assert_eq!((&found["call"], &worst(&log, &["step"])["call"]), (&json!(3), &json!(null)));
}

#[test]
fn a_future_has_the_children_of_all_its_polls() {
    let mut log = log_with(call("get", 0, 20).with([call("parse", 0, 10)]));
    log.thread(2, "").root(call("get", 900, 950).poll_of(8).with([call("parse", 900, 950)]));
    log.root(call("get", 100, 5000).future(7, 2, 110, 10).self_ns(10));
    log.thread(3, "").root(call("get", 100, 200).poll_of(7).with([call("parse", 100, 200)]));
    assert_eq!(place_of(&worst(&log, &["get"])), place(&["parse"], "scope", 90));
    assert_eq!(place_of(&worst(&log, &["get", "--wall"])), place(&[], "waiting", 4790));
}

#[test]
fn workers_stand_under_their_own_caller_wherever_they_are_in_the_log() {
    let mut log = Log::new(1);
    for (id, ns) in [(10, 100), (20, 900), (30, 100)] {
        log.thread(3, "").root(call("cell", 0, ns).under(id + 1, &["job", "spread", "row"]));
        log.thread(2, "").root(call("row", 0, ns).id(id + 1).under(id, &["job", "spread"]));
        log.thread(1, "").root(call("job", 0, ns).with([call("spread", 0, ns).id(id)]));
    }
    assert_eq!(place_of(&worst(&log, &["job"])), place(&["spread", "row", "cell"], "worker", 800));
}

#[test]
fn recursion_is_ranked_and_counted_once() {
    let mut log = log_with(call("walk", 0, 10));
    log.root(call("walk", 0, 100).with([call("walk", 0, 90).with([call("leaf", 0, 85)])]));
    let found = log.perfinfo(&["slowest", "walk", "--json"]).json();
    assert_eq!(found["count"], 3);
    assert_eq!(place_of(&found["calls"][0]), place(&["leaf"], "scope", 85));
}

#[test]
fn apollo_frames_go_by_name_with_or_without_start_times() {
    let lines =
        [1, 7, 1].map(|ns| format!("Frame : Lidar\n2,fit,{ns}00\n1,Proc(),{ns}50\n")).concat();
    let log: String =
        lines.lines().map(|l| format!("I1030 16:22:31.753248 7 a.cc:5] {l}\n")).collect();
    let found = &piped(&["slowest", "Lidar", "--json"], log).json()["calls"][0];
    assert_eq!(
        (&place_of(found), &found["start_ns"]),
        (&place(&["fit"], "scope", 600), &json!(null))
    );

    let Some(log) = sample("apollo.perf.INFO") else { return };
    let found = &perfinfo(&["slowest", "LidarDetection", "--json"], &[&log]).json()["calls"][0];
    assert_eq!(found["total_ns"], 52_067_586);
    assert_eq!(found["cause"]["path"], json!(["lidar_detector"]));
}

#[test]
fn near_chooses_one_call_and_compares_it_with_the_typical_one_of_all() {
    let mut log = Log::new(1);
    for (start, ns) in [(5000, 10), (6000, 10), (7000, 40), (8000, 90), (9000, 10)] {
        log.root(call("job", start, start + ns));
    }
    let found = log.perfinfo(&["slowest", "job", "--near=2.3us", "--json"]).json();
    assert_eq!((&found["count"], found["calls"].as_array().unwrap().len()), (&json!(5), 1));
    assert_eq!(place_of(&found["calls"][0]), place(&[], "self", 30));
}

/// In a container every run can have the same process id, and ids of scopes and futures repeat.
#[test]
fn runs_with_one_process_id_do_not_share_workers_or_polls() {
    let run = |number: u64, step_ns: u64, inner: &str| {
        let mut log = Log::new(1);
        log.header.run = number;
        log.root(call("step", 0, step_ns).id(9));
        log.root(call("handle", 0, step_ns).with([call(inner, 0, step_ns)]).poll_of(7));
        log.root(call("handle", 0, step_ns + 10).future(7, 2, step_ns + 10, 10));
        log.thread(2, "pool").root(call(inner, 0, step_ns).under(9, &["step"]));
        log.text()
    };
    let both = run(1, 1000, "first") + &run(2, 5000, "second");
    for name in ["step", "handle"] {
        let answer = piped(&["slowest", name, "--json"], &both).json();
        let slowest = &answer["calls"][0]["tree"];
        let time_in = |inner| {
            let mut lines = slowest.as_array().unwrap().iter();
            lines.find(|line| line["name"] == inner).map_or(json!(0), |it| it["total_ns"].clone())
        };
        assert_eq!([time_in("first"), time_in("second")], [0, 5000], "{slowest}");
    }
}

#[test]
fn folded_calls_are_noted_in_a_recursion_that_never_ended() {
    let mut log = Log::new(1);
    let inner = [call("walk", 0, 100), call("walk", 100, 300), fold("walk", 300, &[50, 70])];
    log.root(call("walk", 0, 1000).kind(Kind::Unfinished).with(inner));
    let notes = &log.perfinfo(&["slowest", "walk", "--json"]).json()["notes"];
    assert_eq!(notes[0], "2 calls folded and not shown; the longest took 70 ns");
    // Both are shorter than the calls that are shown, so they do not bear on the answer.
    assert!(!log.perfinfo(&["slowest", "walk"]).text().contains("folded"));
}
