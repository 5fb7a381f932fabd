//! Logs written with `PROFILER_KEEP`, where most values are only in summaries.

use profiler_log::{Datum, Frame, Number, Value, ValueSummary};
use serde_json::json;

use crate::support::{Log, call, fold, named, perfinfo};

/// Adds a frame that has nothing but a summary of `data`, recorded 100 ns apart from `start_ns`.
fn summarise(log: &mut Log, name: &str, start_ns: u64, data: impl IntoIterator<Item = Datum>) {
    let site = log.site(name, "app");
    let (mut frame, mut summary) = (Frame::default(), ValueSummary::new(site));
    for (datum, at_ns) in data.into_iter().zip((start_ns..).step_by(100)) {
        summary.add(&Value::new(site, at_ns, datum));
    }
    frame.summaries.push(summary);
    log.frame(frame);
}

/// One tick at 1000 ns with its values, and summaries from 2000 ns on.
fn kept() -> Log {
    let mut log = Log::new(1);
    let tick = call("tick", 1000, 1050).value("n", Number::Int(50)).value("mode", "lost");
    log.root(tick.value("seed", Number::Int(7)));
    summarise(&mut log, "n", 2000, (1..=10).map(|n| Number::Int(n).into()));
    summarise(&mut log, "mode", 2000, ["cruise"; 3].map(Datum::from));
    log
}

#[test]
fn values_merges_summaries_and_claims_no_more_than_they_say() {
    let answer = kept().perfinfo(&["values", "--json"]).json();
    let n = named(&answer["values"], "n");
    let figures = ["count", "min", "max", "sum", "first", "last", "median"].map(|key| &n[key]);
    assert_eq!(json!(figures), json!([11, 1, 50, 105, 50, null, null]));
    assert_eq!((&answer["summarised_values"], &answer["complete"]), (&json!(13), &json!(true)));
    let texts = kept().perfinfo(&["values", "-t", "mode"]);
    assert!(texts.text().contains("1 to 4") && !texts.text().contains('%'), "{texts:?}");
}

#[test]
fn filters_reach_summaries_and_say_when_they_cut_through_one() {
    let n = |filter: &[&str]| {
        let answer = kept().perfinfo(&[&["values", "--json"], filter].concat()).json();
        json!([named(&answer["values"], "n")["count"], answer["beyond_window_ns"]])
    };
    assert_eq!(n(&["--only", "n"]), json!([11, 0]));
    assert_eq!(n(&["--to", "500ns"]), json!([1, 0]));
    assert_eq!(n(&["--last", "900ns"]), json!([10, 0]));
    assert_eq!(n(&["--last", "200ns"]), json!([10, 700]));
}

#[test]
fn a_window_that_cuts_through_a_fold_says_so() {
    let mut log = Log::new(1);
    log.root(fold("tick", 0, &[100; 10]));
    assert!(log.perfinfo(&["summary", "--last", "100ns"]).text().contains("up to 900 ns beyond"));
    assert!(!log.perfinfo(&["summary", "--last", "1s"]).text().contains("beyond"));
}

#[test]
fn calls_that_were_passed_over_are_reported_and_still_counted() {
    let mut log = Log::new(1);
    log.root(fold("tick", 0, &[100; 10]).edit(|node| node.detail_mut().passed_over = 4));
    // They are in every total, so the caveat does not bear on a summary.
    assert!(!log.perfinfo(&["summary"]).text().contains("4 slow or panicked calls"));
    assert!(log.perfinfo(&["timeline"]).text().contains("4 slow or panicked calls"));
    let check = log.perfinfo(&["check", "--json", "--budget", "tick:count>=10"]).json();
    assert_eq!(json!([check["passed"], check["passed_over"]]), json!([true, 4]));
    log.perfinfo(&["slowest", "tick"]).assert_refused("PROFILER_KEEP");
}

#[test]
fn diff_compares_no_values_that_were_kept_by_chance() {
    let folder = tempfile::tempdir().unwrap();
    let file = kept().save(folder.path());
    perfinfo(&["diff", "--values"], &[&file, &file]).assert_refused("PROFILER_KEEP=all");
    let rest = perfinfo(&["diff", "--values", "--ignore=n", "--ignore=mode"], &[&file, &file]);
    assert!(rest.text().contains("No divergence in 1 recorded value"));
}
