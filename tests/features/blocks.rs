//! `perf_block_end!` and `sync`, which must not depend on what the optimiser does.

use profiler_tests::Scenario;

use crate::support::*;

#[test]
fn an_end_closes_only_its_own_calls_innermost_block() {
    let deep = "level/".repeat(201);
    let deep = ["a/b/", "a/", ""].map(|open| format!("{deep}{open}"));
    let deep_blocks = [201, 200, 200, 1, 0, 0].map(|levels| "level/".repeat(levels));
    // For each case, the scopes that are open at each of its probes.
    let cases: [(&str, &[&str]); _] = [
        ("nested", &["a/b/", "a/", ""]),
        ("none open", &[""]),
        ("callees", &["a/", ""]),
        ("recursion", &["a/a/", "a/", ""]),
        ("mutual recursion", &["a/"]),
        ("closures", &["a/own/", "a/", "a/sibling/"]),
        ("loop", &["a/", "a/b/"]),
        ("skipped", &["a/", "a/", "a/", "a/", ""]),
        ("skipped in callee", &["a/", ""]),
        ("switched", &["a/", ""]),
        ("guards", &["outer/"]),
        ("inlined stages", &["stage/stage/", "stage/"]),
        ("skipped stage", &["stage/", "stage/"]),
        ("inner braces", &["a/b/"]),
        ("no block in braces", &["a/"]),
        ("from a macro", &["a/", ""]),
        ("suspended futures", &["a/", ""]),
        ("across an await", &["a/", ""]),
        ("deep blocks", &deep_blocks.each_ref().map(String::as_str)),
        ("deep", &deep.each_ref().map(String::as_str)),
    ];
    let probes = |(case, open): &(&str, &[&str])| -> Vec<String> {
        open.iter().map(|open| format!("{case}/{open}probe")).collect()
    };
    let expected: Vec<_> = cases.iter().flat_map(probes).collect();
    for (counter, fence) in [("1", "0"), ("0", "0"), ("1", "1"), ("0", "1")] {
        let lto = Scenario::new(with_lto()).arg("block_ends");
        for (build, scenario) in in_both_builds("block_ends").into_iter().chain([lto]).enumerate() {
            let scenario = scenario.env("PROFILER_ONLY", "-hidden").env("PROFILER_DEPTH", "flat=1");
            let run = scenario.env("PROFILER_COUNTER", counter).env("PROFILER_FENCE", fence).run();
            let log = run.succeeded_quietly().log();
            let found: Vec<_> =
                paths(&log).into_iter().filter(|it| it.ends_with("probe")).collect();
            let wrong: Vec<_> = found.iter().zip(&expected).filter(|(a, b)| a != b).collect();
            assert!(wrong.is_empty() && found.len() == expected.len(), "build {build}: {wrong:?}");
            let mut gaps = log.gaps;
            assert_eq!(std::mem::take(&mut gaps.cut_short), 1, "the block across an await");
            assert!(gaps.is_complete(), "{gaps:?}");
        }
    }
}

#[test]
fn sync_runs_once_before_the_end_is_stamped() {
    for scenario in in_both_builds("block_syncs") {
        let run = scenario.env("PROFILER_SYNC", "1").run();
        let log = run.succeeded_quietly().log();
        assert_eq!(run.stdout, "guard 1 ended 2 outer 3 dropped\n");
        for name in ["guard", "ended", "outer", "dropped"] {
            assert!(only_call(&log, name).self_ns >= 1_990_000, "{name} waits for its device");
        }
        assert!(only_call(&log, "unwinding").panicked && only_call(&log, "failing").panicked);
        assert_eq!(only_call(&log, "probe").depth, 1);
    }
}

#[test]
fn sync_does_not_run_unless_asked_for() {
    assert_eq!(program("block_syncs").run().succeeded_quietly().stdout, "1 2 3\n");
    let off = program("block_syncs").env("PROFILER_SYNC", "1").env("PROFILER_ENABLE", "0").run();
    assert_eq!(off.succeeded_quietly().stdout, "1 2 3\n");
}

#[test]
fn an_end_runs_the_sync_of_its_own_call() {
    for scenario in in_both_builds("nested_syncs") {
        let run = scenario.env("PROFILER_SYNC", "1").run();
        assert_eq!(run.succeeded_quietly().stdout, "0 ended 1 ended 2 0 ended ended ");
    }
}

#[test]
fn only_its_own_future_runs_a_sync_closure() {
    for scenario in in_both_builds("unsafe_syncs") {
        let run = scenario.env("PROFILER_SYNC", "1").run();
        let ran = &run.succeeded().stdout;
        assert!(ran.lines().all(|line| line == "on the stack true"), "{ran}");
    }
}

#[test]
fn an_end_that_cannot_run_sync_warns_once() {
    for scenario in in_both_builds("syncs_in_closures") {
        let run = scenario.env("PROFILER_SYNC", "1").run();
        assert_eq!(run.succeeded().stdout, "guard\ndropped\n".repeat(2));
        assert_eq!(run.stderr.lines().count(), 1);
        assert!(run.stderr.contains("syncs_in_closures was ended without its `sync`"));
    }
}
