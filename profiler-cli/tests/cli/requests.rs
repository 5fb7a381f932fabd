//! Finding one request: `slowest --where`, the spread of values, and values in CSV.

use profiler_log::{Frame, Kind, Number, Value};
use serde_json::{Value as Json, json};

use crate::support::{Log, call, fold, named};

/// The times of the calls of `name` that fit, slowest first.
fn found(log: &Log, name: &str, conditions: &[&str]) -> Vec<u64> {
    let mut args = vec!["slowest", name, "--json", "--top=9"];
    args.extend(conditions.iter().flat_map(|condition| ["--where", condition]));
    let answer = log.perfinfo(&args).json();
    answer["calls"].as_array().unwrap().iter().map(|it| it["total_ns"].as_u64().unwrap()).collect()
}

#[test]
fn where_follows_callers_and_children_across_polls_and_threads() {
    let mut log = Log::new(1);
    for (n, url) in [(1, "/a=1"), (2, "/b"), (3, "/a=1")] {
        let (at, rows) = (n * 1000, Number::Int(n.into()));
        // The worker is written first, and its caller's value is in an earlier poll.
        let work = call("work", at + 200, at + 200 + n).value("rows", rows);
        log.thread(2, "").root(work.under(n, &["handle", "query"]));
        let query = call("query", at + 100, at + 110 + n).id(n);
        log.root(call("handle", at, at + 150).future(10 + n, 2, 100 + n, 60).with([query]));
        log.thread(1, "").root(call("handle", at, at + 10).poll_of(10 + n).value("url", url));
    }
    assert_eq!(found(&log, "handle", &["url=/a=1"]), [103, 101]);
    assert_eq!(found(&log, "query", &["url=/b"]), [12]);
    assert_eq!(found(&log, "work", &["url=/b"]), [2]);
    assert_eq!(found(&log, "handle", &["rows=2"]), [102]);
    assert_eq!(found(&log, "handle", &["rows=1", "url=/a=1"]), [101]);
    log.perfinfo(&["slowest", "handle", "--where=url=/c"]).assert_refused("recorded url=/c");
    log.perfinfo(&["slowest", "handle", "--where=uri=/b"]).assert_refused("did you mean");
    log.perfinfo(&["slowest", "handle", "--where=url"]).assert_refused("VALUE=X");
}

#[test]
fn a_loop_passes_on_only_the_value_of_its_round_and_a_fold_is_no_match() {
    let mut log = Log::new(1);
    let (main, detect, name) =
        (log.site("main", ""), log.site("detect", ""), log.site("frame", ""));
    for (slice, kind) in [(0, Kind::Open), (1, Kind::Call)] {
        let mut frame = Frame::default();
        for n in slice * 3..slice * 3 + 3 {
            frame.nodes.push(profiler_log::Node::new(
                Kind::Call,
                detect,
                2,
                n * 100 + 1,
                n * 101 + 11,
            ));
            frame.values.push(Value::new(name, n * 100, Number::Int(n.into())));
        }
        frame.values.iter_mut().for_each(|value| value.node = Some(3));
        frame.nodes.push(profiler_log::Node::new(kind, main, 1, 0, slice * 300 + 300));
        frame.nodes[3].resumed = slice > 0;
        log.frame(frame);
    }
    for n in 0..6 {
        assert_eq!(found(&log, "detect", &[&format!("frame={n}")]), [10 + n]);
    }
    log.root(fold("detect", 900, &[5, 5]).value("frame", Number::Int(9)));
    log.perfinfo(&["slowest", "detect", "--where=frame=9"]).assert_refused("2 folded calls");
}

#[test]
fn values_have_percentiles_and_commonest_texts_marked_where_approximate() {
    let mut log = Log::new(1);
    for n in 1..=5000u64 {
        let url = if n % 4 == 0 { "/hot".to_owned() } else { format!("/user/{n}") };
        let scope = call("a", n, n).value("few", Number::Int(i128::from(n % 100) - 50));
        let scope = scope.value("many", Number::F64((-(n as f64)).to_bits())).value("url", &*url);
        log.root(scope.value("method", if n % 5 == 0 { "PUT" } else { "GET" }));
    }
    let values = &log.perfinfo(&["values", "--json"]).json()["values"];
    let [few, many, url, method] = ["few", "many", "url", "method"].map(|it| named(values, it));
    assert_eq!([&few["median"], &few["p90"], &few["p99"]], [-1, 39, 48]);
    assert!((many["p90"].as_f64().unwrap() / -501.0 - 1.0).abs() < 0.01);
    assert_eq!([few, many, url, method].map(|it| &it["exact"]), [true, false, false, true]);
    assert_eq!(url["commonest"], json!([{"text": "/hot", "count": 1250, "count_at_most": 1250}]));
    assert_eq!([&method["commonest"][0]["count"], &method["commonest"][1]["count"]], [4000, 1000]);
}

#[test]
fn every_value_is_in_the_csv_and_no_call_twice() {
    let mut log = Log::new(1);
    log.root(call("a", 0, 5).value("url", "=1,\"x\"\n").value("n", Number::Int(7)));
    log.root((0..300).fold(call("b", 5, 9), |scope, n| scope.value("n", Number::Int(n))));
    log.root(call("c", 9, 20).kind(Kind::Open).value("n", Number::Bool(true)));
    let (mut frame, site) = (Frame::default(), log.site("n", ""));
    frame.values.push(Value::new(site, 30, Number::Int(-1)));
    let csv = log.thread(2, "").frame(frame).perfinfo(&["export", "--format=csv"]);
    let rows =
        Vec::from_iter(csv::Reader::from_reader(csv.text().as_bytes()).into_records().flatten());
    let kinds =
        Vec::from_iter(rows.iter().map(|row| format!("{} {} {}", &row[5], &row[10], &row[11])));
    assert_eq!(
        kinds,
        ["a call 1", "b call 1", "b values 0", "c values 0", " values 0", "c unfinished 0"]
    );
    let values = |row: usize| serde_json::from_str::<Json>(&rows[row][20]).unwrap();
    assert_eq!(values(0), json!({"url": "=1,\"x\"\n", "n": 7}));
    assert_eq!([&values(1)["n"][255], &values(2)["n"][0], &values(4)["n"]], [255, 256, -1]);
}
