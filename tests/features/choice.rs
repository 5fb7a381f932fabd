//! Choosing what to record: by setting, by condition, and by the switch.

use std::path::PathBuf;
use std::process::Command;

use profiler_log::Kind;
use profiler_tests::{Log, Scenario};

use crate::support::*;

fn names(log: &Log) -> String {
    let calls = log.nodes().filter(|node| node.kind == Kind::Call);
    calls.map(|node| log.name(node.site)).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_and_depth_choose_scopes() {
    for (variable, value, expected) in [
        ("ONLY", "", "wait send reread callback decode read top"),
        ("ONLY", "io", "reread decode read"),
        ("ONLY", "-io", "wait send callback top"),
        ("ONLY", "features::choice::net", "wait send"),
        ("ONLY", "wait,top", "wait top"),
        ("ONLY", "-io,decode", "decode"),
        ("ONLY", "features::choice::net::poll::wait", "wait"),
        (
            "ONLY",
            "io,features::choice::net,-features::choice::net::poll",
            "send reread decode read",
        ),
        ("ONLY", "-features::choice,features::choice::net", "wait send"),
        ("DEPTH", "0", "wait send reread callback decode read top"),
        ("DEPTH", "1", "top"),
        ("DEPTH", "2", "send read top"),
        ("DEPTH", "io=1", "wait send callback read top"),
        ("DEPTH", "io=2,features=2", "send callback decode read top"),
        ("DEPTH", "2,io=3", "send read top"),
    ] {
        let run = program("layers").env(&format!("PROFILER_{variable}"), value).run();
        let log = run.succeeded_quietly().log();
        assert_eq!((&*names(&log), log.dropped()), (expected, 0), "{variable}={value}");
    }
}

#[test]
fn only_takes_names_as_they_are_shown() {
    for (only, expected) in [
        ("-Tree::index,-job 1", "job 0 job 2 features::choice::named"),
        ("job 2,Tree::index", "features::choice::Tree<u8>::index job 2"),
        ("-features,choice::named", "features::choice::named"),
    ] {
        let run = program("named").env("PROFILER_ONLY", only).run();
        assert_eq!(names(&run.succeeded_quietly().log()), expected);
    }
}

#[test]
fn an_item_that_matches_nothing_is_named() {
    let run = program("layers").env("PROFILER_ONLY", "io,features::choice::ne,-x").run();
    assert!(run.succeeded().stderr.contains("PROFILER_ONLY: features::choice::ne,-x matched no"));
    assert_eq!(names(&run.log()), "reread decode read");
}

#[test]
fn init_gives_the_settings_and_the_environment_overrides_them() {
    let run = program("configured").run();
    let log = Log::in_folder(&run.succeeded_quietly().folder().join("elsewhere"));
    assert_eq!(names(&log), "callback read top");
    assert_eq!(run.stdout.trim(), log.files[0].canonicalize().unwrap().to_str().unwrap());

    let run =
        program("configured").env("PROFILER_DIR", "perf-logs").env("PROFILER_DEPTH", "3").run();
    assert_eq!(names(&run.succeeded_quietly().log()), "decode read top");
}

#[test]
fn children_beyond_the_limit_are_folded_and_still_counted() {
    /// The names that draw on it, and its limit.
    type Quota = (&'static [&'static str], u64);
    let cases: [(&str, &[Quota]); _] = [
        ("", &[(&["plain", "read"], 1000)]),
        ("0", &[(&["plain", "read"], 6000)]),
        ("10", &[(&["plain", "read"], 10)]),
        ("io=7", &[(&["plain"], 1000), (&["read"], 7)]),
        ("5,io=0", &[(&["plain"], 5), (&["read"], 3000)]),
    ];
    for (setting, quotas) in cases {
        let run = program("children").env("PROFILER_MAX_CHILDREN", setting).run();
        let log = run.succeeded_quietly().log();
        let many = ["parent/plain", "parent/read", "parent/read/below"].map(|path| (path, 3000));
        assert_paths(&log, &[&many[..], &[("parent", 1), ("parent/slow", 1)]].concat());
        assert_eq!(log.counts("slow").written, 1, "a long call is never folded");
        let parent = only_call(&log, "parent");
        assert_eq!(
            log.nodes().filter(|n| n.calls() > 0).map(|n| n.self_ns).sum::<u64>(),
            parent.wall_ns()
        );
        for &(names, limit) in quotas {
            let calls = || names.iter().flat_map(|n| log.named(n)).filter(|n| n.kind == Kind::Call);
            let short = calls().filter(|call| call.wall_ns() <= 1_000_000 && !call.resumed);
            let seconds = 1 + parent.wall_ns() / 1_000_000_000;
            assert!(calls().count() as u64 >= limit, "{setting}: {names:?}");
            assert!(short.count() as u64 <= limit * seconds, "{setting}: {names:?}");
        }
    }
}

#[test]
fn when_decides_for_each_call() {
    let run = program("conditions").env("PROFILER_ONLY", "-hidden").run();
    let log = run.succeeded_quietly().log();
    let calls = [("", 1), ("/inside", 7), ("/large", 3), ("/large/inside", 3)];
    let calls = calls.map(|(path, count)| (format!("features::choice::conditions{path}"), count));
    assert_eq!(tally(paths(&log)), calls.into());
    assert_eq!(crate::values::numbers(&log, "size"), [0, 5].map(profiler_log::Number::Int));
}

#[test]
fn switched_off_there_is_no_thread_and_no_file() {
    let run = program("dormant").env("PROFILER_ENABLE", "0").run();
    assert_eq!(run.succeeded_quietly().stdout, "false 1 false\ntrue 3 true\n");
    assert_eq!(run.log().counts("top").written, 1);
}

#[test]
fn the_switch_is_safe_in_the_middle_of_a_scope() {
    let log = program("toggle").run().succeeded_quietly().log();
    assert!(log.gaps.is_complete());
    let mut paths = tally(paths(&log));
    paths.retain(|path, _| !["a", "b", "a/b"].contains(&path.as_str()));
    assert_eq!(paths, tally(["began on", "began on/inner"]));
}

#[test]
fn ten_million_names_take_no_more_memory_than_a_few() {
    let [few, many] = ["100000", "10000000"].map(|count| {
        let scenario = Scenario::new(release("optimised")).args(["many_names", count]);
        scenario.env("PROFILER_OVERFLOW", "block").env("PROFILER_BUFFER", "4M").run()
    });
    let log = many.succeeded_quietly().log();
    assert_eq!(log.all_counts().ended(), 10_000_001);
    assert_eq!(log.counts("request 4095").ended(), 1);
    assert_eq!(log.counts("(too many names)").ended(), 10_000_000 - 4096);
    assert!(many.peak_rss < 32 << 20, "{} bytes", many.peak_rss);
    assert!(many.peak_rss < few.succeeded().peak_rss + (16 << 20));
}

#[test]
fn the_documented_gdb_command_switches_a_running_process() {
    if !(has("gdb") && has("nm")) {
        return;
    }
    let page = include_str!("../../docs/reference/settings.md");
    let blocks = page.split("```sh\n").filter_map(|rest| Some(rest.split_once("```")?.0));
    let script =
        blocks.last().filter(|block| block.contains("gdb") && block.contains("= 1")).unwrap();
    for build in [PathBuf::from(DEBUG), release("optimised"), with_lto()] {
        let mut running = Scenario::new(&build).arg("serve").env("PROFILER_ENABLE", "0").start();
        running.wait_for_line("ready");
        for (line, switch) in [None, Some(1), Some(0), Some(1)].into_iter().enumerate() {
            if let Some(switch) = switch {
                let script = script.replace("= 1", &format!("= {switch}"));
                let mut shell = Command::new("sh");
                shell.args(["-ec", &script]).env("PID", running.id().to_string());
                output(shell.env_remove("DEBUGINFOD_URLS"));
            }
            running.resume();
            running.wait_for_line(&format!("{line} {}", switch == Some(1)));
        }
        assert_eq!(paths(&running.wait().succeeded_quietly().log()), ["line 1", "line 3"]);
    }
}
