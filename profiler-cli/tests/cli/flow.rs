//! `flow`, and flows in `check` and the Perfetto export.

use profiler_log::{Datum, Frame, Kind, Number, Value};
use serde_json::{Value as Json, json};

use crate::export::ask_perfetto;
use crate::support::{Log, MS, Scope, call, fold, named, perfinfo, piped};

const US: u64 = 1000;

fn id(n: u64) -> Number {
    Number::Int(n.into())
}

/// A stage of item `n`, with its times in milliseconds.
fn stage(name: &str, n: u64, start: u64, end: u64) -> Scope {
    call(name, start * MS, end * MS).value("item", id(n))
}

fn flow(log: &Log) -> Json {
    log.perfinfo(&["flow", "item", "--json", "--top=100"]).json()
}

/// The name, wait and time of each stage, in milliseconds.
fn stages(item: &Json) -> String {
    let ms = |ns: &Json| ns.as_u64().map_or("?".to_owned(), |ns| (ns / MS).to_string());
    let stages = item["stages"].as_array().unwrap().iter().map(|stage| {
        let name = stage["name"].as_str().unwrap();
        format!("{name} {}+{}", ms(&stage["wait_ns"]), ms(&stage["total_ns"]))
    });
    Vec::from_iter(stages).join(", ")
}

fn result(log: &Log, budget: &str) -> Json {
    log.perfinfo(&["check", "--json", "--budget", budget]).json()["budgets"][0]["result"].clone()
}

/// An item every 10 ms through three threads, the last thread's frames first. Item 5 stalls in
/// `work` for 40 ms; the others take 1 + 4 + 1 ms, and 1 ms in the last queue.
pub(crate) fn stalling_pipeline() -> Log {
    let (mut log, mut free) = (Log::new(1), 0);
    let work = Vec::from_iter((0..20).map(|n| {
        let start = free.max(n * 10 + 1);
        free = start + if n == 5 { 40 } else { 4 };
        (n, start, free)
    }));
    for &(n, start, end) in &work {
        log.thread(3, "sink").root(stage("write", n, end + 1, end + 2));
        log.thread(2, "worker").root(stage("work", n, start, end));
    }
    (0..20).for_each(|n| _ = log.thread(1, "source").root(stage("read", n, n * 10, n * 10 + 1)));
    log
}

#[test]
fn an_item_behind_a_stalled_one_shows_as_that() {
    let log = stalling_pipeline();
    let answer = flow(&log);
    let figures = ["count", "median_ns", "p99_ns", "max_ns"].map(|key| answer[key].clone());
    assert_eq!(figures, [20, 7 * MS, 43 * MS, 43 * MS]);
    let items = &answer["items"];
    assert_eq!([&items[0]["value"], &items[1]["value"], &items[1]["total_ns"]], [5, 6, 37 * MS]);
    assert_eq!(stages(&items[0]), "read 0+1, work 0+40, write 1+1");
    assert_eq!(stages(&items[1]), "read 0+1, work 30+4, write 1+1");
    assert_eq!(
        [&items[0]["stages"][1]["stalled"], &items[1]["stages"][1]["stalled"]],
        [true, false]
    );
    let behind = json!({"value": 5, "stage": "work", "total_ns": 40 * MS});
    assert_eq!(items[2]["stages"][1]["behind"], behind);
    // Item 10 came after the stall, and met the backlog.
    let late = &items[5]["stages"][1];
    assert_eq!([&late["behind"], &late["items_ahead"]], [&Json::Null, &json!(2)]);
    let (work, all) = (named(&answer["stages"], "work"), 20.0 * 7.0 + 36.0 + 90.0);
    assert_eq!([&work["work_share"], &work["wait_share"]], [116.0 / all, 90.0 / all]);
    let text = log.perfinfo(&["flow", "item"]);
    assert!(text.text().contains("behind item 5, which stalled in work for 40.0 ms"), "{text:?}");
    assert_eq!(log.perfinfo(&["flow", "item", "--csv"]).text().lines().count(), 1 + 3 * 3);
}

#[test]
fn a_full_queue_passes_the_blame_back() {
    let mut log = Log::new(1);
    for (n, work, write) in
        [(0, 1, [2, 3]), (1, 11, [12, 50]), (2, 21, [50, 51]), (3, 51, [52, 53])]
    {
        log.thread(1, "").root(stage("read", n, n * 10, n * 10 + 1));
        log.thread(2, "").root(stage("work", n, work, work + 1));
        log.thread(3, "").root(stage("write", n, write[0], write[1]));
    }
    let item = &flow(&log)["items"][2];
    assert_eq!(stages(item), "read 0+1, work 20+1, write 0+1");
    assert_eq!(
        item["stages"][1]["behind"],
        json!({"value": 1, "stage": "write", "total_ns": 38 * MS})
    );
}

#[test]
fn a_request_that_awaits_a_stalled_worker_has_not_stalled_itself() {
    let mut log = Log::new(1);
    for (n, query) in (0..).zip([[1, 2], [11, 12], [21, 60], [60, 61], [71, 72]]) {
        let start = if n == 4 { 70 } else { n * 10 };
        log.thread(1, "").root(stage("handle", n, start, query[1] + 1).future(n + 1, 2, US, 0));
        log.thread(2, "").root(stage("query", n, query[0], query[1]));
    }
    let stages = &flow(&log)["items"][1]["stages"];
    assert_eq!([&stages[0]["stalled"], &stages[1]["behind"]["value"]], [&json!(false), &json!(2)]);
}

fn fan_out() -> Log {
    let mut log = Log::new(1);
    log.root(stage("split", 1, 0, 4).with([stage("parse", 1, 1, 3)]).value("item", id(1)));
    log.thread(2, "").root(stage("tile", 1, 6, 12));
    log.thread(3, "").root(stage("tile", 1, 7, 16));
    log.thread(1, "").root(stage("join", 1, 19, 20));
    log
}

#[test]
fn parallel_and_nested_stages_share_the_time_once() {
    let answer = flow(&fan_out());
    assert_eq!([&answer["count"], &answer["max_ns"]], [1, 20 * MS]);
    assert_eq!(stages(&answer["items"][0]), "split 0+4, parse 0+2, tile 2+6, tile 0+9, join 3+1");
    for (name, shares) in [("split", [0.0, 0.1]), ("parse", [0.0, 0.1]), ("tile", [0.1, 0.5])] {
        let row = named(&answer["stages"], name);
        assert_eq!([&row["wait_share"], &row["work_share"]], shares, "{name}");
    }
}

#[test]
fn perfetto_draws_arrows_from_stage_to_stage() {
    let mut log = fan_out();
    log.thread(2, "").root(stage("send", 1, 21, 22).poll_of(4));
    log.thread(3, "").root(call("send", 21 * MS, 30 * MS).future(4, 2, 2 * MS, MS));
    let trace = log.perfinfo(&["export", "--format=perfetto", "--flow=item"]);
    let arrows = "select group_concat(arrow, ' ') from (select a.name || '>' || b.name as arrow \
        from flow join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts, a.ts)";
    let errors = "select sum(value) from stats where severity = 'error'";
    let Some(answers) = ask_perfetto(trace.text(), &[arrows, errors]) else { return };
    assert_eq!(answers, ["split>parse split>tile split>tile tile>join tile>join join>send", "0"]);
    log.perfinfo(&["export", "--format=csv", "--flow=item"])
        .assert_refused("only --format perfetto");
}

#[test]
fn a_value_counts_for_the_whole_future_and_the_whole_sliced_call() {
    let mut log = Log::new(1);
    // The last poll is written first, and a middle one records the value, twice over.
    log.thread(2, "").root(call("fetch", 0, 50 * MS).future(7, 4, 4 * MS, MS));
    log.thread(1, "").root(call("fetch", 0, MS).poll_of(7));
    log.root(stage("fetch", 1, 10, 11).poll_of(7)).root(stage("fetch", 1, 20, 21).poll_of(7));
    log.root(stage("store", 1, 60, 900).kind(Kind::Open));
    log.root(call("store", 60 * MS, 1700 * MS).kind(Kind::Open).edit(|node| node.resumed = true));
    log.root(call("store", 60 * MS, 2000 * MS).edit(|node| node.resumed = true));
    let answer = flow(&log);
    assert_eq!(stages(&answer["items"][0]), "fetch 0+50, store 10+1940");
    assert_eq!([&answer["count"], &answer["max_ns"]], [1, 2000 * MS]);
}

#[test]
fn items_pass_through_processes_with_texts_as_ids() {
    let ids = ["a,\"b\"\u{1b}", "007", "7"];
    let (mut client, mut server, folder) = (Log::new(1), Log::new(2), tempfile::tempdir().unwrap());
    for (n, text) in (0..).zip(ids) {
        let [start, future] = [n * 100 * MS, n + 1];
        client.root(call("ask", start, start + MS).value("item", text).poll_of(future));
        client.root(call("ask", start, start + 2 * MS).future(future, 2, MS, 0));
        // The server numbers its futures alike, and takes "7" for a number.
        let datum = if text == "7" { id(7).into() } else { Datum::from(text) };
        let serve = call("serve", start + 5 * MS, start + (9 - n) * MS);
        server.root(serve.future(future, 1, MS, MS).value("item", datum));
    }
    let files = [client.save(folder.path()), server.save(folder.path())];
    let answer = perfinfo(&["flow", "item", "--json"], &[&files[0], &files[1]]).json();
    for (n, item) in answer["items"].as_array().unwrap().iter().enumerate() {
        assert_eq!(item["value"], ids[n]);
        assert_eq!(stages(item), format!("ask 0+2, serve 3+{}", 4 - n));
    }
    assert_eq!(answer["count"], 3);
}

#[test]
fn items_that_never_finish_are_counted_apart() {
    let mut log = Log::new(1);
    // Item 0 began before the log, item 3 is dropped, and item 9 hangs.
    (1..10).for_each(|n| _ = log.thread(1, "").root(stage("read", n, n * 10, n * 10 + 1)));
    for n in (0..9).filter(|n| *n != 3) {
        log.thread(2, "").root(stage("write", n, n * 10 + 2, n * 10 + 3));
    }
    log.root(stage("write", 9, 92, 500).kind(Kind::Open));
    let answer = flow(&log);
    let counts = ["count", "unfinished_items", "items_without_start", "min_ns", "max_ns"];
    assert_eq!(counts.map(|key| answer[key].clone()), [7, 2, 1, 3 * MS, 3 * MS]);
    let hung = &answer["first_unfinished"][1];
    assert_eq!([&hung["value"], &hung["total_ns"]], [&json!(9), &Json::Null]);
    assert_eq!(stages(hung), "read 0+1, write 1+?");
}

#[test]
fn ids_that_come_round_again_are_new_items() {
    for ring in [1, 2, 7, 64] {
        let mut log = Log::new(1);
        // The log begins in the middle of item 0, and item 20 is dropped.
        for n in 0..100 {
            let steps = [("read", 0), ("work", 2), ("work", 3), ("write", 5)].into_iter();
            for (name, at) in steps.filter(|(_, at)| (n > 0 || *at > 0) && (n != 20 || *at < 5)) {
                log.root(stage(name, n % ring, n * 10 + at, n * 10 + at + 1));
            }
        }
        // With so few ids, the one that was cut would decide where items begin.
        let from = if ring < 3 { "--from=7ms" } else { "--from=0" };
        let answer = log.perfinfo(&["flow", "item", "--json", from]).json();
        assert_eq!([&answer["count"], &answer["unfinished_items"]], [98, 1], "{ring}");
        assert_eq!([&answer["min_ns"], &answer["max_ns"]], [6 * MS; 2], "{ring}");
    }
}

#[test]
fn repeats_and_second_tries_stay_one_item() {
    let mut log = Log::new(1);
    for n in 0..10 {
        let retry = if n == 4 { &["read", "work"][..] } else { &[] };
        let names = ["read", "read", "work"].iter().chain(retry).chain(&["write", "write"]);
        (0..)
            .zip(names)
            .for_each(|(at, name)| _ = log.root(stage(name, n, n + at * 20, n + at * 20 + 1)));
    }
    let answer = flow(&log);
    assert_eq!([&answer["count"], &answer["reused_values"], &answer["max_ns"]], [10, 0, 121 * MS]);

    let mut log = Log::new(1);
    for (at, n) in (0..).zip([1, 1, 2, 2, 1, 1]) {
        log.root(stage("tile", n, at * 2, at * 2 + 1));
    }
    let answer = flow(&log);
    assert_eq!([&answer["count"], &answer["max_ns"]], [3, 3 * MS]);
}

/// `read` and `write` of 1 ms around a folded `work`, or with `ends_folded` no `write`.
fn folding(longest_ns: u64, ends_folded: bool) -> Log {
    let mut log = Log::new(1);
    for n in 0..3 {
        let start = n * 100;
        log.root(stage("read", n, start, start + 1));
        log.root(fold("work", (start + 10) * MS, &[US, longest_ns]).value("item", id(n)));
        if !ends_folded {
            log.root(stage("write", n, start + 19, start + 20));
        }
    }
    log
}

#[test]
fn folded_stages_are_never_guessed() {
    let middle = flow(&folding(900 * US, false));
    assert_eq!([&middle["max_ns"], &middle["exact"]], [&json!(20 * MS), &json!(true)]);
    assert_eq!(stages(&middle["items"][0]), "read 0+1, work ?+?, write ?+1");
    assert_eq!(named(&middle["stages"], "write")["wait_share"], Json::Null);

    let brief = flow(&folding(5 * US, true));
    assert_eq!([&brief["max_ns"], &brief["exact"]], [&json!(10 * MS), &json!(false)]);

    let log = folding(900 * US, true);
    let last = flow(&log);
    assert_eq!([&last["p99_ns"], &last["items"][0]["total_ns"]], [&Json::Null; 2]);
    assert_eq!(last["bounds"]["p99"], json!({"least_ns": 10 * MS, "most_ns": 10_900 * US}));
    let results = ["9ms", "10.5ms", "11ms"].map(|it| result(&log, &format!("flow(item):p99<{it}")));
    assert_eq!(results, ["broken", "undecided", "ok"]);
}

#[test]
fn calls_folded_without_their_value_leave_the_latency_unknown() {
    let summary = "I0101 00:00:01.000000 1 src/main.rs:7] 0,@summary,5,900000000,900000005,\
                   name=item,count=50,numbers=50,sum=2225,least=int:20,greatest=int:69\n\
                   I0101 00:00:01.000000 1 src/main.rs:7] 1,tick,1,900000005,900000006\n";
    let log = stalling_pipeline().text() + summary;
    let answer = piped(&["flow", "item", "--json"], &log).json();
    assert_eq!([&answer["median_ns"], &answer["items"][0]["total_ns"]], [&Json::Null; 2]);
    assert_eq!(stages(&answer["items"][0]), "read ?+1, work ?+40, write ?+1");
    assert_eq!(answer["count"], Json::Null);
    assert!(
        piped(&["flow", "item"], &log).text().starts_with("item: the number of items and their")
    );
    let check = piped(&["check", "--json", "--budget=flow(item):max<1s"], &log).json();
    assert_eq!(check["budgets"][0]["result"], "undecided");
    piped(&["slowest", "work", "--where=item=30"], &log).assert_refused("summary of 50 values");

    let values = &piped(&["values", "--json"], &log).json()["values"][0];
    let known = ["count", "min", "max", "sum", "first"].map(|key| values[key].clone());
    assert_eq!(known, [110, 0, 69, 3 * 190 + 2225, 0]);
    assert_eq!([&values["median"], &values["last"]], [&Json::Null; 2]);
}

#[test]
fn budgets_hold_the_latency_from_end_to_end() {
    let log = stalling_pipeline();
    for (budget, expected) in [
        ("flow(item):p99<50ms", "ok"),
        ("flow(item):p99<43ms", "broken"),
        ("flow(item):median<=7ms", "ok"),
        ("flow(item):min>7ms", "broken"),
        ("flow(item):mean<13.3ms", "broken"),
        ("flow(item):count>=20", "ok"),
        ("flow(itme):max<1s", "missing"),
    ] {
        assert_eq!(result(&log, budget), expected, "{budget}");
    }
    assert_eq!(log.perfinfo(&["check", "--budget=flow(item):max<5ms"]).status, 1);
    log.perfinfo(&["flow", "itme"]).assert_refused("did you mean");
}

#[test]
fn a_value_outside_any_scope_is_a_moment() {
    let (mut log, mut frame) = (Log::new(1), Frame::default());
    frame.values.push(Value::new(log.site("item", "app"), 2 * MS, id(1)));
    log.frame(frame).thread(2, "").root(stage("work", 1, 5, 6));
    assert_eq!(stages(&flow(&log)["items"][0]), "src/main.rs:7 0+0, work 3+1");
}
