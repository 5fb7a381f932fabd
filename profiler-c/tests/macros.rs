//! Apollo's macros in C++, and the functions for C.

use std::path::PathBuf;

use profiler_tests::{Log, Scenario, aperf, perfinfo, wait_until};

use crate::support::{SHARED, STATIC, STRICT, compile, outline, rust_host, values};

/// `scopes.cpp` from both compilers, with and without inlining, and with both libraries.
fn builds() -> Vec<PathBuf> {
    let ways = [("g++ -O2", SHARED), ("g++ -O0", STATIC), ("clang++ -O2", SHARED)];
    let build =
        |(it, library)| compile(&format!("{it} -std=c++14 {STRICT}"), "scopes.cpp", library);
    ways.into_iter().filter_map(build).collect()
}

fn runs(scenario: &str) -> impl Iterator<Item = Scenario> {
    builds().into_iter().map(move |program| Scenario::new(program).arg(scenario))
}

fn logs(scenario: &str) -> impl Iterator<Item = Log> {
    runs(scenario).map(|it| it.run().succeeded_quietly().log())
}

const PAIRING: &str = "root(robot::Detector::Proc(filter) robot::Detector::Proc(filter cluster) \
    caught robot::Detector::Proc(filter cluster after) robot::spare_end(inside) \
    level(level(last) last) outer(inner in_outer) in_root) alone";

#[test]
fn returns_exceptions_and_spare_ends_pair_rightly() {
    logs("pairing").for_each(|log| assert_eq!(outline(&log), PAIRING));
}

#[test]
fn a_block_that_is_left_out_still_pairs_with_its_end() {
    for scenario in runs("pairing") {
        let log = scenario.env("PROFILER_ONLY", "robot,-inner,-robot::Detector").run().log();
        let expected = "root(caught after robot::spare_end(inside) level(level(last) last) \
            outer(in_outer) in_root) alone";
        assert_eq!(outline(&log), expected);
    }
    for scenario in runs("pairing") {
        let log = scenario.env("PROFILER_DEPTH", "1").run().log();
        assert_eq!(outline(&log), "root alone");
    }
}

#[test]
fn switched_off_it_writes_nothing() {
    for scenario in runs("pairing") {
        let run = scenario.env("PROFILER_ENABLE", "0").run();
        assert!(!run.succeeded_quietly().log_folder().exists());
    }
}

#[test]
fn compiled_out_it_needs_no_library() {
    for (compiler, source) in [("g++", "scopes.cpp"), ("clang++", "scopes.cpp"), ("gcc", "plain.c")]
    {
        let Some(program) = compile(&format!("{compiler} {STRICT}"), source, "") else { continue };
        assert!(!Scenario::new(&program).arg("pairing").run().succeeded().log_folder().exists());
        let bytes = std::fs::read(program).unwrap();
        assert!(!bytes.windows(9).any(|it| it == b"profiler_"));
    }
}

#[test]
fn names_may_be_made_at_run_time_or_be_broken() {
    for log in logs("names") {
        let expected = "robot::lookup robot::lookup a camera_a yes b camera_b no (null) caf\u{fffd} \
            \u{fffd}, ]\n";
        assert_eq!(outline(&log), expected);
        let instances: Vec<_> = log.nodes().take(2).map(|node| log.name(node.site)).collect();
        assert!(instances[0].contains("Value = char") && instances[1].contains("Value = bool"));
        let site = log.catalog.site(log.nodes().next().unwrap().site);
        assert_eq!((&*site.category, &*site.module), ("robot", "robot::lookup"));
        assert!(site.file.ends_with("scopes.cpp") && site.line > 1);
    }
}

#[test]
fn values_keep_their_types() {
    let expected = "int=-3 size=18446744073709551615 float=0.1 double=0.25 bool=true enum=-1 \
        literal=\"left\" string=\"ri\u{fffd}ght\" commas=1 (null)=\"(null)\"";
    logs("values").for_each(|log| assert_eq!(values(&log).join(" "), expected));
}

#[test]
fn large_and_deep_frames_nest() {
    let expected = format!("{}deep{}", "deep(".repeat(99), ")".repeat(99));
    logs("deep").for_each(|log| assert_eq!(outline(&log), expected));
}

#[test]
fn aperf_reads_every_threads_frames() {
    for scenario in runs("threads") {
        let run = scenario.env("PROFILER_MAX_CHILDREN", "0").run();
        let log = run.succeeded_quietly().log();
        assert_eq!(log.counts("cluster").written, 2000);
        let Some(files) = aperf(&log.files) else { return };
        let frames: Vec<_> = files[0].iter().filter(|it| it.0.contains("Detector.Proc")).collect();
        assert_eq!((frames.len(), frames[0].1.len()), (1, 2000));
        assert!(frames[0].1.iter().all(|cost| *cost > 0.0));
    }
}

#[test]
fn destructors_and_forked_children_are_recorded() {
    logs("exit").for_each(|log| assert_eq!(outline(&log), "destructor"));
    for log in logs("forks") {
        assert_eq!((log.files.len(), log.counts("child").written), (2, 1));
        assert_eq!(log.counts("parent").written, 1);
    }
}

#[test]
fn the_production_preset_counts_every_call_and_finds_a_sleep() {
    for scenario in runs("busy").take(2) {
        let run = scenario.env("PROFILER_PRESET", "production").run();
        let log = run.succeeded().log();
        assert_eq!((log.counts("tiny").ended(), log.counts("frame").ended()), (2_000_000, 100));
        assert!(log.counts("tiny").untimed > 1_000_000 && log.gaps.cut_short == 0);
    }
    for scenario in runs("busy").take(1) {
        let log = scenario.env("PROFILER_ONLY", "-tiny").run().log();
        let usage = log.totals("sleep").usage;
        assert!(usage.blocked_ns + usage.runnable_ns + usage.unknown_ns > 40_000_000, "{usage:?}");
        assert!(usage.blocked_ns > 0, "{usage:?}");
    }
}

#[test]
fn the_flight_recorder_shows_where_it_was_killed() {
    for scenario in runs("hang").take(2) {
        let mut running = scenario.env("PROFILER_RECORDER", "1M").start();
        running.wait_for_line("stuck");
        let run = running.kill();
        let Some(stacks) = perfinfo(&run, &["stacks"]) else { return };
        assert!(stacks.contains("robot::hang") && stacks.contains("stuck"), "{stacks}");
        perfinfo(&run, &["recover"]);
        assert_eq!(run.log().counts("before").written, 1);
    }
}

#[test]
fn perfinfo_set_wakes_it_from_standby() {
    let Some(scenario) = runs("hang").next() else { return };
    let mut running = scenario.env("PROFILER_ENABLE", "standby").start();
    running.wait_for_line("stuck");
    let is_listening =
        || std::fs::read_dir(running.folder().join("perf-logs")).is_ok_and(|it| it.count() > 0);
    wait_until("it listens", is_listening);
    if perfinfo(running.folder(), &["set", "enable=1"]).is_some() {
        assert_eq!(outline(&running.wait().succeeded().log()), "after");
    }
}

#[test]
fn c_has_functions_and_the_macros() {
    for compiler in ["gcc -std=c99", "clang -std=c11 -O2"] {
        let Some(program) = compile(&format!("{compiler} {STRICT}"), "plain.c", SHARED) else {
            continue;
        };
        let log = Scenario::new(program).run().succeeded_quietly().log();
        assert_eq!(outline(&log), "root((null) detect(filter) detect(filter) missed!)");
        assert_eq!(values(&log), ["points=0", "points=1", "share=0.5", "side=\"left\""]);
    }
}

#[test]
fn a_cpp_library_records_into_the_log_of_its_rust_host() {
    let Some(library) = compile("g++ -shared -fPIC", "scopes.cpp", SHARED) else { return };
    let log = rust_host().arg(library).run().succeeded_quietly().log();
    assert_eq!((log.files.len(), &*outline(&log)), (1, "rust(cpp(called_back))"));
}
