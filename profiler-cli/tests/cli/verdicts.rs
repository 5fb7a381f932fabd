//! The report must give the same causes as `slowest`. `tests/page/verdicts.js` compares what the
//! page shows, and the tests here compare its data.

use std::path::Path;

use profiler_log::{Kind, Measures, Number};
use serde_json::{Value, json};

use crate::report::data_of;
use crate::support::{Log, MS, Scope, call, fold, lock, piped};

/// A run of the example `lidar_pipeline` on a busy machine, in the compact format.
const LIDAR: &[u8] = include_bytes!("../data/lidar-compact.log");

/// For each case of the browser's tests, writes the report and the JSON of `slowest` into `folder`.
pub(crate) fn write_cases(folder: &Path) {
    let write = |case: &str, log: &[u8], arguments: &[&str]| {
        let path = folder.join(format!("cause-{case}"));
        let answer = piped(&[&["slowest", "--json"], arguments].concat(), log);
        std::fs::write(path.with_extension("json"), answer.text()).unwrap();
        std::fs::write(path.with_extension("html"), piped(&["report", "-o-"], log).text()).unwrap();
    };
    write("lidar", LIDAR, &["detect", "--top=10"]);
    let planted = planted_delays().text();
    for name in ["cold", "detached", "shared", "looped", "locked"] {
        write(name, planted.as_bytes(), &[name, "--top=2"]);
    }
    write("crowded", crowded_run().text().as_bytes(), &["tick", "--near=0.01s"]);
}

/// A call that begins at `start_ms`, and whose children take these times one after the other.
fn sequence(name: &str, start_ms: u64, children: &[(&str, u64)]) -> Scope {
    let mut at = start_ms * MS;
    let children = Vec::from_iter(children.iter().map(|&(child, ms)| {
        at += ms * MS;
        call(child, at - ms * MS, at)
    }));
    call(name, start_ms * MS, at).with(children)
}

/// Five threads with ten calls each. On each thread, call number 6 is slow in another way.
fn planted_delays() -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    let mut looped = call("run", 0, 10_000 * MS);
    for round in 0..10 {
        let start_ms = round * 1000;
        let (start, delay_ms) = (start_ms * MS, if round == 6 { 30 } else { 0 });

        // The first call lifts the mean of `load` above what `load` takes in the slow call.
        let load_ms = if round == 0 { 900 } else { 2 + delay_ms };
        let children = [("load", load_ms), ("draw", 2 + delay_ms / 10)];
        log.thread(1, "cold").root(sequence("cold", start_ms, &children));

        // The call is slow in `pack`, while its worker runs on long after the call has ended.
        let detached = sequence("detached", start_ms, &[("pack", 2 + delay_ms)]);
        log.thread(2, "sender").root(detached.id(round + 1));
        let upload = call("upload", start, start + (1 + 20 * delay_ms) * MS);
        log.thread(3, "pool").root(upload.under(round + 1, &["detached"]));

        let children = ["a", "b", "c"].map(|child| (child, 2 + delay_ms));
        log.thread(4, "shared").root(sequence("shared", start_ms, &children));

        looped = looped.value_at("round", start, Number::Int(round.into()));
        looped = looped.with([sequence("looped", start_ms + 1, &[("fit", 2 + delay_ms)])]);

        let taken = start + delay_ms * MS;
        let mut wait = lock("map", start, taken).blocked(delay_ms * MS);
        if delay_ms > 0 {
            wait = wait.held_by(7, "mapper", &["rebuild"]);
            let rebuild = call("rebuild", start, taken).with([lock("map", start, start)]);
            log.thread(7, "mapper").root(rebuild);
        }
        let locked = call("locked", start, taken + 3 * MS).allocating(2, 4096);
        log.thread(6, "locked").root(locked.with([wait]));
    }
    log.thread(5, "looped").root(looped);
    log
}

/// More calls than get a verdict. Each `tick` is quicker than the one before, except the second,
/// which is the quickest.
fn crowded_run() -> Log {
    let mut log = Log::new(1);
    for number in 0..4100 {
        let (start, ns) = (number * 10 * MS, if number == 1 { MS } else { 9 * MS - number * 1000 });
        log.root(call("tick", start, start + ns));
    }
    for (number, ns) in [10, 10, 90].into_iter().enumerate() {
        log.root(call(
            "tiny",
            50_000 * MS + number as u64 * MS,
            50_000 * MS + number as u64 * MS + ns,
        ));
    }
    log
}

/// The sentences of each verdict of the report on a segment of this name, in the order of time.
fn in_report(log: &str, name: &str) -> Vec<Value> {
    let data = data_of(piped(&["report", "-o-"], log).text());
    let at = |table: &str, index: &Value| &data[table][index.as_u64().unwrap() as usize];
    let mut verdicts = Vec::from_iter(data["verdicts"].as_array().unwrap().iter().filter(|it| {
        let site = at("sites", &at("segments", &it["segment"])[0]);
        at("names", &site[0])["short"] == name
    }));
    verdicts.sort_by_key(|verdict| at("segments", &verdict["segment"])[3].as_u64());
    let sentences =
        |it: &Value| it["findings"].as_array().unwrap().iter().map(|it| it[0].clone()).collect();
    verdicts.into_iter().map(sentences).collect()
}

/// The sentences of `slowest` for the first call that these arguments choose.
fn in_command(log: &str, arguments: &[&str]) -> Value {
    let answer = piped(&[&["slowest", "--json"], arguments].concat(), log).json();
    let sentences = &answer["calls"][0]["cause"]["sentences"];
    assert!(sentences.is_array(), "{answer}");
    sentences.clone()
}

#[test]
fn futures_slices_and_folds_get_the_cause_of_the_command() {
    let mut log = Log::new(1);
    for start in [0, 50] {
        log.root(call("get", start, start + 20).with([call("parse", start, start + 10)]));
    }
    log.thread(2, "").root(call("get", 100, 200).poll_of(7).with([call("parse", 100, 200)]));
    let open = call("get", 300, 400).kind(Kind::Open).with([fold("parse", 300, &[30, 40])]);
    log.thread(1, "main").root(open).root(call("get", 300, 600).edit(|node| node.resumed = true));
    log.root(call("get", 100, 5000).future(7, 2, 110, 10).self_ns(10));
    log.root(call("get", 6000, 6020).with([call("parse", 6000, 6010)]));
    let log = log.text();
    let [sliced, future] = ["300ns", "100ns"].map(|at| in_command(&log, &["get", "--near", at]));
    assert_ne!(sliced, future);
    assert_eq!(in_report(&log, "get"), [json!([]), json!([]), sliced, future, json!([])]);
}

#[test]
fn only_the_outermost_calls_of_a_recursion_have_a_verdict() {
    let mut log = Log::new(1);
    log.root(call("walk", 0, 10)).root(call("walk", 10, 20));
    log.root(call("walk", 20, 120).with([call("walk", 30, 120).with([call("leaf", 30, 115)])]));
    let log = log.text();
    assert_eq!(in_report(&log, "walk"), [json!([]), json!([]), in_command(&log, &["walk"])]);
}

#[test]
fn the_root_of_an_apollo_frame_is_compared_with_frames_of_its_name() {
    let frames =
        [("Plan", 90), ("Plan", 90), ("Plan", 90), ("Steer", 1), ("Steer", 1), ("Steer", 7)];
    let lines = frames.map(|(frame, ns)| format!("Frame : {frame}\n1,Proc,{ns}00\n")).concat();
    let log: String =
        lines.lines().map(|line| format!("I1030 16:22:31.753248 7 a.cc:5] {line}\n")).collect();
    assert_eq!(in_report(&log, "Proc")[5], in_command(&log, &["Steer"]));
    piped(&["slowest", "Steer", "--near=1s"], log).assert_refused("--near");
}

#[test]
fn a_crowded_path_leaves_room_for_the_spike_of_a_quick_one() {
    let log = crowded_run().text();
    assert_eq!(in_report(&log, "tiny")[2], in_command(&log, &["tiny"]));
}
