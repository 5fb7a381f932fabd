//! Futures by their wall time.

use profiler_log::{Node, Number};
use serde_json::{Value as Json, json};

use crate::support::{Log, MS, call, fold, named, perfinfo};

const US: u64 = 1000;

/// Makes a fold one of ten futures that each took 500 µs, as an older release wrote it.
fn without_wall_times(node: &mut Node) {
    node.detail_mut().fold.as_mut().unwrap().wall_ns = 10 * 500 * US;
}

fn with_wall_times(node: &mut Node) {
    without_wall_times(node);
    let wall = node.detail_mut().fold.as_mut().unwrap().wall_times.get_or_insert_default();
    (wall.min_ns, wall.max_ns) = (500 * US, 500 * US);
    wall.histogram.add(500 * US, 10);
}

/// Requests that are busy for 6 µs: twenty that take `wall_ns`, and ten folded ones.
fn service(run: u32, wall_ns: u64, folded: fn(&mut Node)) -> Log {
    let mut log = Log::new(run);
    for n in 0..20 {
        let handle = call("handle", n * 1000 * MS, n * 1000 * MS + wall_ns);
        log.root(handle.future(n + 1, 2, 6 * US, US).value("id", Number::Int(n.into())));
        log.root(call("tick", n * 1000 * MS + 900 * MS, n * 1000 * MS + 901 * MS));
    }
    log.root(fold("handle", 20_000 * MS, &[6 * US; 10]).edit(folded));
    log
}

pub(crate) fn slow_service() -> Log {
    service(1, 50 * MS, with_wall_times)
}

fn result(log: &Log, budget: &str) -> Json {
    log.perfinfo(&["check", "--json", "--budget", budget]).json()["budgets"][0]["result"].clone()
}

#[test]
fn wall_counts_latency_folded_calls_included_and_busy_time_names_the_other_form() {
    let log = slow_service();
    let [busy, wall] = [&["summary", "--json"][..], &["summary", "--json", "--wall"]]
        .map(|args| named(&log.perfinfo(args).json()["scopes"], "handle").clone());
    assert_eq!([&busy["min_ns"], &busy["max_ns"], &busy["total_ns"]], [6 * US, 6 * US, 180 * US]);
    assert_eq!(
        [&wall["min_ns"], &wall["max_ns"], &wall["total_ns"]],
        [500 * US, 50 * MS, 1005 * MS]
    );
    assert_eq!(wall["self_ns"], busy["self_ns"]);
    for command in ["summary", "cost"] {
        assert!(log.perfinfo(&[command]).text().contains("--wall"), "{command}");
    }
    assert!(log.perfinfo(&["cost", "--wall", "-t", "handle"]).text().contains("50.0 ms"));

    let by_busy_time = log.perfinfo(&["check", "--budget=handle:p99<5ms"]);
    assert!(by_busy_time.text().contains("'handle:wall.p99<5ms' judges its latency"));
    for (budget, expected) in [
        ("handle:wall.p99<5ms", "broken"),
        ("handle:wall.p99.9<=50ms", "ok"),
        ("handle:wall.p30<1ms", "ok"),
        ("handle:wall.p40<1ms", "broken"),
        ("handle:wall.min>=500us", "ok"),
        ("handle:wall.mean<33.5ms", "broken"),
        ("tick:wall.max<=1ms", "ok"),
    ] {
        assert_eq!(result(&log, budget), expected, "{budget}");
    }
}

#[test]
fn a_longer_wait_is_slower_only_by_wall_time() {
    let folder = tempfile::tempdir().unwrap();
    slow_service().save(folder.path());
    service(2, 200 * MS, with_wall_times).save(folder.path());
    assert!(perfinfo(&["diff"], &[folder.path()]).text().contains("--wall gives their latency"));
    let by_wall = perfinfo(&["diff", "--wall", "--json"], &[folder.path()]).json();
    let median = named(&by_wall["scopes"], "handle")["new_median_ns"].as_u64().unwrap();
    assert!(median.abs_diff(200 * MS) <= 2 * MS);

    let unfolded = |run, wall_ns| {
        let mut log = Log::new(run);
        (0..30).for_each(|n| {
            _ = log.root(call("handle", n * 1000 * MS, n * 1000 * MS + wall_ns).future(n, 2, US, 0))
        });
        log.save(folder.path());
    };
    unfolded(3, 50 * MS);
    unfolded(4, 200 * MS);
    assert_eq!(perfinfo(&["diff"], &[folder.path()]).status, 0);
    assert_eq!(perfinfo(&["diff", "--wall"], &[folder.path()]).status, 1);
}

#[test]
fn old_folds_leave_the_spread_of_latencies_unknown() {
    let (log, folder) = (service(2, 50 * MS, without_wall_times), tempfile::tempdir().unwrap());
    let summary = log.perfinfo(&["summary", "--json", "--wall"]).json();
    let handle = named(&summary["scopes"], "handle");
    let figures = [&handle["median_ns"], &handle["max_ns"], &handle["mean_ns"]];
    assert_eq!(figures, [&Json::Null, &Json::Null, &json!(33_500 * US)]);
    assert_eq!(result(&log, "handle:wall.max<1s"), "undecided");
    assert_eq!(result(&log, "handle:wall.mean<1s"), "ok");
    log.perfinfo(&["cost", "--wall", "-t", "handle"]).assert_refused("is unknown");
    log.save(folder.path());
    slow_service().save(folder.path());
    let diff = perfinfo(&["diff", "--wall", "--json"], &[folder.path()]).json();
    assert_eq!(named(&diff["scopes"], "handle")["verdict"], "unknown");
}

#[test]
fn untimed_futures_leave_the_latency_of_the_timed_ones_known() {
    let log = service(1, 50 * MS, |node| {
        without_wall_times(node);
        node.detail_mut().fold.as_mut().unwrap().is_untimed = true;
    });
    let summary = log.perfinfo(&["summary", "--wall", "--json"]).json();
    let handle = named(&summary["scopes"], "handle");
    assert!(handle["count"] == 30 && handle["median_ns"] == 50 * MS, "{handle}");
}
