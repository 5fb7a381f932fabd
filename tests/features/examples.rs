//! Runs each program in `examples/`, and asks `perfinfo` what the program's own comment suggests.

use std::collections::BTreeSet;
use std::path::Path;

use profiler_log::{Kind, Node};
use profiler_tests::{Run, Scenario, wait_until};
use serde_json::Value;

use crate::support::{DEBUG, by_name, perfinfo, release, reserve_cpus};

/// The debug build of an example, which `cargo test --workspace` makes.
#[track_caller]
fn example(name: &str) -> Option<Scenario> {
    let program = Path::new(DEBUG).with_file_name("examples").join(name);
    if !program.exists() {
        profiler_tests::skip("the examples (cargo build --examples --features profiler)");
    }
    program.exists().then(|| Scenario::new(program))
}

#[track_caller]
fn json(run: &Run, arguments: &[&str]) -> Option<Value> {
    Some(perfinfo(run, &[arguments, &["--json"]].concat())?.parse().unwrap())
}

#[test]
fn every_example_has_a_test_here() {
    let manifests = [
        include_str!("../../examples/Cargo.toml"),
        include_str!("../../examples/runtimes/Cargo.toml"),
    ];
    let targets = manifests.iter().flat_map(|it| it.split("[[example]]\nname = \"").skip(1));
    let names: BTreeSet<_> = targets.filter_map(|it| it.split('"').next()).collect();
    let tested =
        ["async_service", "incident", "lidar_pipeline", "rayon_job", "sparse_bug", "stalls"];
    assert_eq!(names, BTreeSet::from(tested));
}

#[test]
fn stalls_has_each_planted_cause() {
    let (scenario, _cpus) = (Scenario::new(release("stalls")), reserve_cpus());
    let run = scenario.run();
    run.succeeded();
    let planted = [
        (20, "lock", "map: waited for the lock map, held by thread mapper in rebuild"),
        (35, "page_faults", "receive: took"),
        (50, "blocked", "save: blocked"),
        (65, "running", "plan: running on the CPU"),
        (80, "preempted", "ready to run, but had no CPU"),
        (90, "blocked", "step itself: blocked"),
    ];
    for (step, reason, words) in planted {
        let condition = format!("step={step}");
        let Some(answer) = json(&run, &["slowest", "step", "--where", &condition]) else { return };
        let (call, cause) = (&answer["calls"][0], &answer["calls"][0]["cause"]);
        // Other programs can take the CPU away for longer than the planted stall lasts. If the call's
        // states bear that out, the planted stall must be named right after it.
        let ns = |field: &str| call[field].as_u64().unwrap_or(0);
        let is_second =
            step != 80 && cause["reason"] == "preempted" && 3 * ns("runnable_ns") > ns("total_ns");
        let sentence = cause["sentences"][usize::from(is_second)].as_str().unwrap_or_default();
        assert!(
            (is_second || cause["reason"] == reason) && sentence.contains(words),
            "{step}: {call}"
        );
        if step == 90 && cfg!(target_arch = "x86_64") {
            assert!(sentence.contains("read_calibration (examples/stalls.rs:"), "{sentence}");
        }
    }
}

#[test]
fn incident_is_explained_once_its_hot_function_is_timed() {
    let Some(scenario) = example("incident") else { return };
    let _cpus = reserve_cpus();
    // With a recorder, the test would leave one behind when it ends the program.
    let running =
        scenario.env("PROFILER_PRESET", "production").env("PROFILER_RECORDER", "0").start();
    let lookups = || running.log().counts("incident::Cache::lookup");
    wait_until("there is a log", || running.folder().join("perf-logs/perf.compact").exists());
    wait_until("lookups are counted", || lookups().untimed > 0);
    let Some(_) = perfinfo(running.folder(), &["set", "keep=slow,lookup>1ms"]) else { return };
    let is_stall = |call: &Node| call.kind == Kind::Call && call.busy_ns() >= 40_000_000;
    wait_until("a stall is timed", || running.log().named("incident::Cache::lookup").any(is_stall));
    let slowest = perfinfo(running.folder(), &["slowest", "request", "--top", "100"]).unwrap();
    assert!(slowest.contains("request > Cache::lookup"), "{slowest}");
}

#[test]
fn lidar_pipeline_has_frames_that_flow_through_all_stages() {
    let run = Scenario::new(release("lidar_pipeline")).arg("12").run();
    let Some(flow) = json(run.succeeded(), &["flow", "frame"]) else { return };
    assert_eq!(flow["count"], 12);
    assert_eq!(flow["items"][0]["stages"].as_array().unwrap().len(), 4);
    assert!(json(&run, &["slowest", "detect"]).unwrap()["calls"][0].is_object());
}

#[test]
fn sparse_bug_is_found_by_its_values() {
    let Some(plain) = example("sparse_bug") else { return };
    let good = plain.arg("plain").run();
    let bad = example("sparse_bug").unwrap().arg("unrolled").run();
    assert_ne!(good.succeeded().stdout, bad.succeeded().stdout);
    let diff =
        Scenario::new(Path::new(DEBUG).with_file_name("perfinfo")).args(["diff", "--values"]);
    let diff = diff.args([good.log_folder(), bad.log_folder()]).run();
    assert_eq!(diff.status.code(), Some(1), "{}", diff.stderr);
    assert!(diff.stdout.contains("row"), "{}", diff.stdout);
}

#[test]
fn async_service_has_requests_that_mostly_wait() {
    let Some(run) = example("async_service").map(Scenario::run) else { return };
    assert!(run.succeeded().log().gaps.is_complete());
    let Some(summary) = json(&run, &["summary"]) else { return };
    let request = by_name(&summary)["request"];
    assert!(request["wall_ns"].as_u64() > request["total_ns"].as_u64(), "{request}");
}

#[test]
fn rayon_job_has_its_bands_under_their_pictures() {
    let Some(run) = example("rayon_job").map(Scenario::run) else { return };
    let Some(stacks) = perfinfo(run.succeeded(), &["export", "--format", "folded"]) else { return };
    let bands: Vec<_> = stacks.lines().filter(|line| line.contains("band")).collect();
    assert!(!bands.is_empty() && bands.iter().all(|line| line.contains(';')), "{stacks}");
}
