//! The log as Apollo's aperf sees it, and its times against the system's clock.

use std::collections::BTreeMap;
use std::process::Command;

use profiler_log::{Kind, readable_ns};
use profiler_tests::{Log, Run, Scenario, aperf, wait_until};
use serde_json::Value;

use crate::support::*;

type Series = BTreeMap<String, Vec<f64>>;

fn read_with_aperf(run: &Run) -> Option<Series> {
    aperf(&[run.log_folder().join("perf.INFO")])?.pop()
}

fn draw_with_aperf(run: &Run, task: &str) {
    for arguments in [&["cost"][..], &["cost", "-t", task], &["timeline"]] {
        let mut aperf = Command::new(std::env::var_os("APERF_PYTHON").unwrap_or("python3".into()));
        aperf.args(["-m", "aperf.main", "--file=perf-logs/perf.INFO"]).args(arguments);
        output(aperf.envs([("MPLBACKEND", "Agg"), ("PYTHONUTF8", "1")]).current_dir(run.folder()));
    }
}

fn ns(cost_ms: &f64) -> u64 {
    (cost_ms * 1e6).round() as u64
}

/// Asserts that aperf's series has the count and the sum that the program itself reported.
#[track_caller]
fn assert_series(run: &Run, name: &str, costs: &[f64]) {
    let snapshot: Value = printed(run, "end");
    let scope = by_name(&snapshot)[name];
    assert_eq!(scope["count"], costs.len(), "{name:?}");
    assert_eq!(scope["wall_ns"], costs.iter().map(ns).sum::<u64>(), "{name:?}");
}

fn durations(log: &Log, name: &str) -> Vec<u64> {
    log.named(name).filter(|node| node.kind == Kind::Call).map(|node| node.wall_ns()).collect()
}

#[test]
fn aperf_reads_the_lidar_example() {
    let run = Scenario::new(release("lidar_pipeline")).arg("12").env("PROFILER_SUMMARY", "1").run();
    let log = run.succeeded().log();
    assert!(log.gaps.is_complete());
    assert!(run.stdout.contains(log.files[0].file_name().unwrap().to_str().unwrap()));
    let Some(series) = read_with_aperf(&run) else { return };
    for stage in ["scan", "filter", "detect", "track"] {
        let costs: Vec<u64> = series[stage].iter().map(ns).collect();
        assert_eq!((costs.len(), &costs), (12, &durations(&log, stage)));
        let row = run.stderr.lines().find(|row| row.ends_with(&format!("  {stage}"))).unwrap();
        let total_and_count = format!("{} {:>9}", readable_ns(costs.iter().sum()), 12);
        assert!(row.contains(&total_and_count), "{row} lacks {total_and_count}");
    }
    draw_with_aperf(&run, "detect");
}

/// With what aperf calls their frames.
const AWKWARD: [(&str, &str); 16] = [
    ("Map<K, V>", "Map<K%2C V>"),
    ("[u8]", "%5Bu8%5D"),
    ("a::b", "a.b"),
    ("a:b", "a%3Ab"),
    ("\"quoted\" 'too' \\", "\"quoted\" 'too' \\"),
    ("two\nlines\r\tand a tab", "two%0Alines%0D%09and a tab"),
    ("点云地面检测", "点云地面检测"),
    ("Frame : fake", "Frame %3A fake"),
    ("] 1,forged,1,2,3", "%5D 1%2Cforged%2C1%2C2%2C3"),
    ("@lost", "%40lost"),
    ("100%2C", "100%252C"),
    ("$\\frac{$", "%24\\frac{%24"),
    (" padded ", "%20padded%20"),
    ("aNULb", "a%00b"),
    ("\u{2028}\u{85}", "%E2%80%A8%C2%85"),
    ("", "%-"),
];

#[test]
fn awkward_names_survive_and_aperf_reads_them() {
    let run = program("awkward_names").args(AWKWARD.map(|names| names.0)).run();
    let log = run.succeeded_quietly().log();
    assert!(log.gaps.is_complete() && log.gaps.skipped_lines == 0, "{:?}", log.gaps);
    let names = AWKWARD.map(|(name, frame)| (name.replace("NUL", "\0"), frame));
    let calls = names.iter().flat_map(|(n, _)| [n.clone(), format!("{n}/{n} child {n}")]);
    assert_eq!(tally(paths(&log)), calls.map(|path| (path, 20)).collect());
    let values = log.frames.iter().flat_map(|frame| &frame.values);
    let values = tally(values.map(|value| log.name(value.site)));
    assert_eq!(values, names.iter().map(|(name, _)| (name.clone(), 20)).collect());
    assert_eq!(log.catalog.site(log.named("[u8]").next().unwrap().site).category, "a, [b]=c");
    let threads = log.frames.iter().map(|frame| (frame.thread.name.to_string(), frame.thread.id));
    let threads: BTreeMap<_, _> = threads.collect();
    let expected = (0..4).map(|number| format!("工人 [{number}], a longer name"));
    assert_eq!(Vec::from_iter(threads.keys().cloned()), Vec::from_iter(expected));
    assert_eq!(tally(threads.values().map(u64::to_string)).len(), 4);
    assert_perfinfo_agrees(&run, "end", &[]);

    let Some(mut series) = read_with_aperf(&run) else { return };
    series.retain(|frame, _| !frame.ends_with(" @slice"));
    assert_eq!(series.len(), names.len(), "{:?}", series.keys());
    names.iter().for_each(|(name, frame)| assert_series(&run, name, &series[*frame]));
    draw_with_aperf(&run, "a.b");
}

#[test]
fn a_long_root_is_sliced_and_keeps_its_one_true_duration() {
    let mut running = program("long_root").start();
    for steps in 1..=2 {
        running.resume();
        wait_until("a slice has the step", || running.log().counts("step").written == steps);
    }
    let run = running.wait();
    let log = run.succeeded_quietly().log();
    assert_paths(&log, &[("app::long", 1), ("app::long/step", 2)]);
    assert!(log.named("app::long").filter(|node| node.kind == Kind::Open).count() >= 2);
    let root = only_call(&log, "app::long");
    assert_eq!(root.self_ns, root.wall_ns() - log.totals("step").total_ns);

    let site = log.catalog.site(root.site);
    assert_eq!(
        (&*site.file, site.line),
        ("tests/programs/features/apollo.rs", printed(&run, "line"))
    );
    assert_eq!((&*site.category, &*site.module), ("features", "features::apollo"));
    assert_eq!((&*log.frames[0].thread.name, log.frames[0].thread.id), ("main", run.id.into()));

    let Some(series) = read_with_aperf(&run) else { return };
    assert_eq!(Vec::from_iter(series.keys()), ["app.long", "app.long @slice"]);
    assert_series(&run, "app::long", &series["app.long"]);
}

#[test]
fn notes_do_not_disturb_a_roots_series() {
    let run =
        program("noisy").env("PROFILER_BUFFER", "64K").env("PROFILER_MAX_CHILDREN", "5").run();
    let log = run.succeeded_quietly().log();
    assert!(log.counts("child").folded > 0 && log.dropped() > 0);
    let Some(series) = read_with_aperf(&run) else { return };
    for frame in ["root @slice", "root @unfinished", "future @poll", "@lost"] {
        assert!(series.contains_key(frame), "no {frame} in {:?}", series.keys());
    }
    for root in ["root", "future"] {
        assert_eq!(series[root].len(), 10);
        assert_series(&run, root, &series[root]);
    }
    assert_eq!(Vec::from_iter(series["flood"].iter().map(ns)), durations(&log, "flood"));
}

#[test]
fn times_lie_between_readings_of_the_monotonic_clock() {
    // The counter is tied to the clock by readings that themselves take time.
    for (counter, slack_ns) in [("1", 5_000), ("0", 0)] {
        for scenario in in_both_builds("clock") {
            let run = scenario.env("PROFILER_COUNTER", counter).run();
            let log = run.succeeded_quietly().log();
            let calls: Vec<_> = log.nodes().filter(|node| node.kind == Kind::Call).collect();
            assert_eq!((calls.len(), rows::<4>(&run).len()), (300, 300));
            for (call, [a, b, c, d]) in calls.into_iter().zip(rows(&run)) {
                for (before, logged, after) in [(a, call.start_ns, b), (c, call.end_ns, d)] {
                    let range = before - slack_ns..=after + slack_ns;
                    assert!(range.contains(&logged), "counter {counter}: {logged} in {range:?}");
                }
            }
        }
    }
}
