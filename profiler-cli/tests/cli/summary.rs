use profiler_log::Kind;
use serde_json::json;

use crate::support::{Log, MS, call, command, fold, named, perfinfo, piped, run, sample};

#[test]
fn recursion_counts_once_and_self_time_leaves_out_children() {
    let mut log = Log::new(1);
    log.root(call("walk", 0, 100).with([call("walk", 10, 70).with([call("leaf", 20, 30)])]));
    log.thread(2, "other").root(call("walk", 0, 20).edit(|node| node.panicked = true));
    let summary = log.perfinfo(&["summary", "--json"]).json();
    let expected = json!({
        "name": "walk", "count": 3, "threads": 2, "panics": 1, "cancelled": 0,
        "self_ns": 110, "total_ns": 120, "wall_ns": 120,
        "min_ns": 20, "mean_ns": 60, "median_ns": 60, "p90_ns": 100, "p99_ns": 100, "max_ns": 100,
        "self_min_ns": 20, "self_mean_ns": 37, "self_median_ns": 40,
        "self_p90_ns": 50, "self_p99_ns": 50, "self_max_ns": 50,
        "folded": 0, "exact": true, "self_estimated": false, "untimed": 0,
        "running_ns": null, "runnable_ns": null, "blocked_ns": null, "page_faults": null,
        "allocations": null, "allocated_bytes": null, "rough_states": null,
    });
    assert_eq!(summary["scopes"][0], expected);
    assert_eq!((&summary["version"], &summary["complete"]), (&json!(1), &json!(true)));

    let by_path = log.perfinfo(&["summary", "--json", "--by", "path", "--sort", "min"]).json();
    assert_eq!(by_path["scopes"][0]["path"], json!(["walk", "walk"]));
    assert_eq!(by_path["scopes"][0]["total_ns"], 60);
}

#[test]
fn folds_count_exactly_and_their_percentiles_are_marked() {
    let mut log = Log::new(1);
    let steps = fold("step", 0, &[MS, 2 * MS, 3 * MS]).with([fold("inner", 0, &[MS])]);
    log.root(call("root", 0, 10 * MS).with([steps]));
    let summary = log.perfinfo(&["summary", "--json"]).json();
    let step = named(&summary["scopes"], "step");
    assert_eq!([&step["count"], &step["total_ns"], &step["self_ns"]], [3, 6 * MS, 5 * MS]);
    assert!(step["median_ns"].as_u64().unwrap().abs_diff(2 * MS) < MS / 50);
    assert_eq!([&step["exact"], &step["self_estimated"]], [false, true]);
    assert!(log.perfinfo(&["summary"]).text().contains("~ approximate"));
    assert!(log.perfinfo(&["summary", "--self"]).text().contains("only an estimate"));
}

#[test]
fn a_future_is_one_call_with_busy_and_wall_time() {
    let mut log = Log::new(1);
    log.root(call("fetch", 0, 30).poll_of(9).with([call("read", 5, 25).category("io")]));
    let last = call("fetch", 0, 1000).future(9, 2, 40, 10).self_ns(20);
    log.thread(2, "other").root(last.edit(|node| node.cancelled = true));
    let summary = log.perfinfo(&["summary", "--json", "--share", "io"]).json();
    let fetch = named(&summary["scopes"], "fetch");
    let keys = ["count", "total_ns", "wall_ns", "self_ns", "cancelled", "share_ns"];
    assert_eq!(keys.map(|key| &fetch[key]), [1, 40, 1000, 20, 1, 20]);
    assert!(log.perfinfo(&["summary"]).text().contains("wall"));
}

#[test]
fn a_share_is_carried_across_slices() {
    let mut log = Log::new(1);
    let nested = call("read", 0, 30).category("io").with([call("seek", 0, 10).category("io")]);
    log.root(call("main", 0, 50).kind(Kind::Open).with([nested]));
    let main = call("main", 0, 100).self_ns(60).edit(|node| node.resumed = true);
    log.root(main.with([call("read", 60, 70).category("io")]));
    let summary = log.perfinfo(&["summary", "--json", "--share", "io"]).json();
    assert_eq!(named(&summary["scopes"], "main")["share"], 0.4);
    assert_eq!(summary["share"], json!({"category": "io", "share_ns": 40, "share": 0.4}));
    log.perfinfo(&["summary", "--share", "oi"]).assert_refused("found: app, io");
}

#[test]
fn what_is_lost_is_mentioned_in_every_format() {
    let mut log = Log::new(1);
    log.root(call("main", 0, 50).kind(Kind::Open).with([call("step", 0, 10)])).lose(7, 0);
    let summary = log.perfinfo(&["summary", "--json"]).json();
    assert_eq!([&summary["dropped"], &summary["unfinished"]], [7, 1]);
    for args in [&["summary"][..], &["summary", "--csv"], &["tree"], &["export", "--format=csv"]] {
        let outcome = log.perfinfo(args);
        let said = outcome.text().to_owned() + &outcome.stderr;
        assert!(said.contains("7 scopes dropped") && said.contains("1 scope unfinished"), "{said}");
    }
}

#[test]
fn names_stay_text_and_tables_fit() {
    let name = "=cmd(\"a\",\n\x1b[2J) 点点点点点点点点点点点点点点点点点点点点点点点点点点点点点点";
    let mut log = Log::new(1);
    log.root(call(name, 0, 1500));
    assert_eq!(log.perfinfo(&["summary", "--json"]).json()["scopes"][0]["name"], name);
    let csv = log.perfinfo(&["summary", "--csv"]);
    let row = csv::Reader::from_reader(csv.text().as_bytes()).into_records().next();
    assert_eq!(row.unwrap().unwrap()[0], format!("'{name}"));
    assert!(log.perfinfo(&["summary"]).text().contains("\\n\\u{1b}[2J"));
    for width in [50, 80, 120] {
        let shown = run(command(["summary", "-"]).env("COLUMNS", width.to_string()), log.text());
        assert!(shown.text().lines().all(|line| console::measure_text_width(line) <= width));
        assert!(shown.text().contains("1.50 µs"));
    }
}

#[test]
fn an_apollo_frame_costs_the_sum_of_its_roots() {
    let lines = ["Frame : A", "1,a,10,0,10", "1,b,5,10,15", "Frame : A", "1,a,25,20,45"];
    let text = lines.map(|line| format!("I1030 16:22:31.753248 7 frame.cc:53] {line}\n")).concat();
    let frames = &piped(&["summary", "--json"], text).json()["frames"];
    assert_eq!([&frames[0]["count"], &frames[0]["min_ns"], &frames[0]["max_ns"]], [2, 15, 25]);
}

#[test]
fn apollos_sample_gives_aperfs_figures() {
    let Some(path) = sample("apollo.perf.INFO") else { return };
    let summary = perfinfo(&["summary", "--json", "-f"], &[&path]).json();
    for (name, count, mean_ns) in [
        ("PointCloudPreprocess", 1, 4_082_363),
        ("PointCloudMapROI", 2, 4_283_841),
        ("PointCloudGroundDetect", 2, 9_833_453),
        ("LidarDetection", 2, 51_917_648),
        ("LidarDetectionFilter", 2, 58_588),
        ("LidarTracking", 2, 261_991),
    ] {
        let frame = named(&summary["frames"], name);
        assert_eq!(frame["count"], count);
        assert_eq!(frame["mean_ns"], mean_ns);
    }
    assert!(perfinfo(&["summary"], &[&path]).text().contains("\nLidarDetectionComponent::Proc "));
}

#[test]
fn scopes_too_short_to_time_get_a_list_that_leaves_out_just_them() {
    let log = |work_ns: u64| {
        let mut log = Log::new(1);
        let names = ["app::tree::Tree<u8, u8>::index", "it's a, b", "app"];
        let short = names.map(|name| crate::support::fold(name, 0, &[40; 2000]));
        log.root(call("app::parse", 0, work_ns).with(short));
        log
    };
    let outcome = log(400_000).perfinfo(&["summary"]);
    assert!(outcome.text().contains(r"PROFILER_ONLY='-Tree::index,-it'\''s a\, b'"), "{outcome:?}");
    let rest =
        log(400_000).perfinfo(&["summary", "--json", r"--only=-Tree::index,-it's a\, b"]).json();
    assert_eq!(rest["scopes"].as_array().unwrap().len(), 2);
    assert!(!log(400_000_000).perfinfo(&["summary"]).text().contains("PROFILER_ONLY"));
}
