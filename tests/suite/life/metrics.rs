//! `PROFILER_METRICS`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use profiler_tests::{Scenario, skip, wait_until};

use super::{both_ways, life, only_warning};

fn read(folder: &Path) -> String {
    fs::read_to_string(folder.join("app.prom")).unwrap_or_default()
}

/// The values of the series of `profiler_METRIC` whose labels hold `label`.
fn values(text: &str, metric: &str, label: &str) -> Vec<f64> {
    let start = format!("profiler_{metric}{{source=\"app\"");
    let lines = text.lines().filter(|line| line.starts_with(&start) && line.contains(label));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
}

fn calls(text: &str, name: &str) -> Vec<f64> {
    values(text, "scope_duration_seconds_count", &format!("scope=\"{name}\""))
}

#[test]
fn counters_outlast_a_reset_without_a_log_and_promtool_accepts_them() {
    let runs = both_ways(|| life("reset 1"), &["METRICS=app.prom", "LOG=0"]).map(Scenario::run);
    for run in &runs {
        let text = read(run.succeeded_quietly().folder());
        assert_eq!(calls(&text, "tick"), [4000.0]);
        let cut = "é".repeat(256) + "…";
        for name in [r#"say \"hi\""#, r"back\\slash", r"two\nlines", r"tab\\u{9}here", &cut] {
            assert_eq!(calls(&text, name), [2.0], "{name}");
        }
        assert_eq!(values(&text, "scope_duration_seconds_bucket", r#""nap",le="0.0025""#), [0.0]);
        assert_eq!(values(&text, "scope_duration_seconds_bucket", r#""nap",le="+Inf""#), [2.0]);
        assert!(values(&text, "scope_self_seconds_total", "nap")[0] >= 0.006);
        assert_eq!(fs::read_dir(run.folder()).unwrap().count(), 3, "with stdout and stderr");
    }
    let file = File::open(runs[0].folder().join("app.prom")).unwrap();
    match Command::new("promtool").args(["check", "metrics"]).stdin(file).output() {
        Ok(output) => assert!(output.status.success(), "{output:?}"),
        Err(_) => skip("promtool"),
    }
}

#[test]
fn names_beyond_the_limit_share_one_series() {
    let text = read(life("reset 900 METRICS=app.prom").run().succeeded_quietly().folder());
    let counts = values(&text, "scope_duration_seconds_count", "");
    assert_eq!((counts.len(), counts.iter().sum()), (201, 2.0 * (2000.0 + 5.0 + 900.0 + 1.0)));
    assert_eq!(calls(&text, "n0"), [2.0]);
}

#[test]
fn every_scope_is_counted_or_lost() {
    let run =
        super::with_logger(life("stalled 1000000 BUFFER=65536 METRICS=app.prom"), "stall").run();
    let (text, untimed) = (read(run.succeeded().folder()), run.log().counts("tick").untimed as f64);
    assert_eq!((calls(&text, "tick")[0], values(&text, "dropped_scopes_total", "")[0]), (1e6, 0.0));
    assert!(untimed > 0.0 && values(&text, "scope_untimed_total", "tick") == [untimed], "{text}");

    let run = life("unwritable file METRICS=app.prom").run();
    assert_eq!(values(&read(run.succeeded().folder()), "unwritten_scopes_total", ""), [8000.0]);
}

#[test]
fn the_file_is_renewed_while_the_program_runs_and_no_other_process_replaces_it() {
    let mut running = life("pause 5000 METRICS=app.prom").start();
    running.wait_for_line("flushed");
    let other = life("roots 1").env("PROFILER_METRICS", running.folder().join("app.prom")).run();
    assert!(only_warning(&other.succeeded().stderr).contains("another process"));
    wait_until("it is renewed", || calls(&read(running.folder()), "frame") == [5000.0]);
    assert_eq!(calls(&read(running.wait().succeeded_quietly().folder()), "frame"), [10_000.0]);
}

#[test]
fn a_forked_child_leaves_the_file_to_its_parent() {
    let mut running = life("outlive-child METRICS=app.prom").start();
    running.wait_for_line("child ended");
    assert!(calls(&read(running.folder()), "tick").is_empty());
    assert_eq!(calls(&read(running.wait().succeeded_quietly().folder()), "frame"), [3.0]);
}

#[test]
fn a_file_that_cannot_be_written_gets_one_warning() {
    for path in ["stdout/app.prom", "."] {
        let run = life("frames 10").env("PROFILER_METRICS", path).run();
        assert!(only_warning(&run.succeeded().stderr).contains("cannot write the metrics"));
        assert_eq!(run.log().counts("frame").ended(), 10);
    }
}
