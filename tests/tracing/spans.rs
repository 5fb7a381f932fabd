//! Spans are recorded as scopes, in the same way by the layer and by the subscriber.

use std::collections::BTreeSet;

use profiler_log::{Frame, Kind, Node};
use profiler_tests::{Log, Scenario};

const MS: u64 = 1_000_000;

fn both_ways(scenario: &str) -> [Scenario; 2] {
    ["layer", "subscriber"]
        .map(|way| Scenario::new(env!("CARGO_BIN_EXE_spans")).args([way, scenario]))
}

/// The logs of a scenario, which must have lost nothing and left nothing open.
fn logs(scenario: &str) -> [Log; 2] {
    both_ways(scenario).map(|scenario| {
        let log = scenario.run().succeeded_quietly().log();
        assert_eq!((log.dropped(), log.all_counts().unfinished), (0, 0));
        log
    })
}

/// Each node's path, such as `a/b`. It goes through the node's given parent, if there is one.
fn paths(log: &Log, frame: &Frame) -> Vec<String> {
    let mut above: Vec<String> = Vec::new();
    let path = |node: &Node| {
        above.truncate(node.depth as usize - 1);
        let mut steps = match node.link() {
            Some(link) => {
                log.catalog.path(link.path).iter().map(|&it| log.catalog.name(it)).collect()
            }
            None => Vec::from_iter(above.last().map(String::as_str)),
        };
        steps.push(log.name(node.site));
        let path = steps.join("/");
        above.push(path.clone());
        path
    };
    let mut paths: Vec<String> = frame.nodes.iter().rev().map(path).collect();
    paths.reverse();
    paths
}

#[track_caller]
fn assert_paths(log: &Log, expected: &[&str]) {
    let nodes = log.frames.iter().flat_map(|frame| frame.nodes.iter().zip(paths(log, frame)));
    let found: BTreeSet<String> = nodes.filter(|(it, _)| it.calls() > 0).map(|it| it.1).collect();
    assert_eq!(found, expected.iter().map(|path| path.to_string()).collect());
}

/// Each value as `path: name = value`.
fn values(log: &Log) -> Vec<String> {
    let of_frame = |frame: &Frame| -> Vec<String> {
        let paths = paths(log, frame);
        let values = frame.values.iter().map(|it| (&paths[it.node.unwrap() as usize], it));
        values.map(|(path, it)| format!("{path}: {} = {}", log.name(it.site), it.datum)).collect()
    };
    log.frames.iter().flat_map(of_frame).collect()
}

#[track_caller]
fn only_call<'a>(log: &'a Log, name: &str) -> &'a Node {
    let calls: Vec<_> = log.named(name).filter(|node| node.kind == Kind::Call).collect();
    assert_eq!(calls.len(), 1, "calls of {name}");
    calls[0]
}

#[test]
fn spans_and_scopes_nest_in_each_other_as_plain_calls() {
    const PROFILED: &str = "spans::scenarios::nesting::profiled";
    for log in logs("nesting") {
        let function = format!("outer/ours/inner/{PROFILED}");
        let part = format!("{function}/part");
        assert_paths(&log, &["outer", "outer/ours", "outer/ours/inner", &function, &part]);
        for name in ["outer", "ours", "inner", PROFILED, "part"] {
            assert_eq!(log.counts(name).ended(), 3000, "{name}");
        }
        // The writer may cut a frame between an exit and its close, which leaves one poll.
        assert!(log.nodes().filter(|node| node.kind == Kind::Poll).count() < 30);
        let site = log.catalog.site(log.named("outer").next().unwrap().site);
        assert_eq!([&site.category, &site.module], ["library::io"; 2]);
        assert!(site.file.ends_with("scenarios.rs"));
        assert_eq!(values(&log), vec![format!("{part}: tag = \"left\""); 3000]);
    }
}

#[test]
fn spans_with_nothing_inside_them_are_all_counted() {
    for log in logs("empty") {
        assert_paths(&log, &["root", "loop", "loop/even", "loop/odd"]);
        assert_eq!(["root", "even", "odd"].map(|name| log.counts(name).ended()), [5000; 3]);
    }
}

#[test]
fn under_overload_each_span_and_each_late_field_is_accounted_for() {
    for scenario in both_ways("flood") {
        let log = scenario.env("PROFILER_BUFFER", "64K").run().succeeded().log();
        assert_eq!(log.counts("hot").ended() + log.dropped(), 320_000);
        let values: u64 = log.frames.iter().map(Frame::value_count).sum();
        assert_eq!(values + log.gaps.dropped.values, 32);
    }
}

#[test]
fn the_logging_layer_keeps_its_events_and_its_filter() {
    let [layer, _] = both_ways("nesting");
    let printed = layer.run().stdout;
    assert!(printed.contains("an event") && !printed.contains("hidden"), "{printed}");
}

#[test]
fn the_filters_apply_to_spans() {
    for (setting, value, expected) in [
        ("PROFILER_ONLY", "library", &["outer"][..]),
        ("PROFILER_ONLY", "ours,inner", &["ours", "ours/inner"]),
        ("PROFILER_DEPTH", "2", &["outer", "outer/ours"]),
        ("PROFILER_DEPTH", "spans::scenarios=1", &["outer", "outer/ours", "outer/ours/inner"]),
    ] {
        for scenario in both_ways("nesting") {
            let run = scenario.env(setting, value).run();
            assert_paths(&run.succeeded().log(), expected);
        }
    }
}

#[test]
fn fields_become_values_of_their_span_whenever_they_are_recorded() {
    for log in logs("fields") {
        let (huge, long) = (format!("b = {}", u128::MAX), format!("c = \"{}…\"", "x".repeat(256)));
        let early = ["n = -3", "x = 0.5", "ok = true", "text = \"7\"", "list = \"[1, 2]\""];
        let expected = early.into_iter().chain(["a = 1", &huge, &long]);
        let (job, busy): (Vec<_>, Vec<_>) =
            values(&log).into_iter().partition(|it| it.starts_with("job"));
        assert_eq!(job, Vec::from_iter(expected.map(|value| format!("job: {value}"))));
        assert_eq!(busy, ["busy: id = 1", "busy: step = 999"]);
        assert_eq!(log.gaps.dropped.values, 0);
    }
}

#[test]
fn a_span_is_one_call_from_its_first_enter_to_its_last_exit() {
    for scenario in both_ways("moving") {
        let run = scenario.run();
        let log = run.succeeded_quietly().log();
        let (call, elapsed_ns) =
            (only_call(&log, "moving"), run.stdout.trim().parse::<u64>().unwrap());
        assert_eq!(call.future().unwrap().polls, 3);
        assert!(
            call.busy_ns() >= 59 * MS && call.wall_ns() >= call.busy_ns() + 39 * MS,
            "{call:?}"
        );
        assert!(call.wall_ns() <= elapsed_ns, "{call:?}");
        assert_paths(&log, &["moving", "once", "late", "meanwhile"]);
        assert!(only_call(&log, "late").end_ns <= only_call(&log, "meanwhile").start_ns);
        assert_eq!(log.dropped(), 0);
    }
}

#[test]
fn threads_that_are_in_a_span_at_once_add_up() {
    for log in logs("at_once") {
        let call = only_call(&log, "shared");
        assert!(call.busy_ns() >= 399 * MS && call.wall_ns() < call.busy_ns(), "{call:?}");
    }
}

#[test]
fn a_span_outlasts_the_one_that_it_was_entered_in() {
    for log in logs("out_of_order") {
        assert_paths(&log, &["first", "second", "second/inside second", "ours", "ours/outlives"]);
        let (first, second) = (only_call(&log, "first"), only_call(&log, "second"));
        assert!(second.busy_ns() >= 19 * MS && second.end_ns >= first.end_ns + 19 * MS);
        assert!(!second.cut_short && only_call(&log, "outlives").cut_short);
    }
}

#[test]
fn parents_are_kept_across_threads() {
    for log in logs("parents") {
        let below_unused = "ours/job/never entered/below unused";
        let paths =
            ["ours", "ours/job", "ours/job/given", "ours/job/spawned", below_unused, "root"];
        assert_paths(&log, &paths);
        let job = only_call(&log, "job").detail.as_ref().unwrap().id;
        for child in ["given", "spawned"] {
            assert_eq!(Some(only_call(&log, child).link().unwrap().parent_id), job);
        }
    }
}

#[test]
fn a_span_that_is_exited_on_another_thread_is_lost_and_does_not_stay_open() {
    for scenario in both_ways("stranded") {
        let log = scenario.run().succeeded().log();
        assert_paths(&log, &["after"]);
        assert_eq!((log.dropped(), log.all_counts().unfinished), (200, 0));
    }
}

#[test]
fn a_panic_marks_the_call() {
    for log in logs("panics") {
        assert!(only_call(&log, "once").panicked && only_call(&log, "again").panicked);
    }
}

#[test]
fn many_open_spans_are_all_recorded() {
    for scenario in both_ways("crowd") {
        let run = scenario.args(["2", "10000"]).env("PROFILER_OVERFLOW", "block").run();
        let log = run.succeeded_quietly().log();
        assert_eq!((log.counts("request").ended(), log.dropped()), (20_000, 0));
        assert_eq!(BTreeSet::from_iter(values(&log)).len(), 20_000);
    }
}

#[test]
fn memory_does_not_grow_with_spans_or_distinct_texts() {
    for scenario in both_ways("crowd") {
        let scenario = scenario.args(["1000", "100"]).env("PROFILER_BUFFER", "1M");
        let run = scenario.env("PROFILER_OVERFLOW", "block").run();
        // The texts alone are 20 MB, and the spans would be 12 MB.
        assert!(run.succeeded_quietly().peak_rss < 20 << 20, "{}", run.peak_rss);
    }
}

#[test]
fn texts_and_plain_spans_are_recorded_without_allocating() {
    let [_, subscriber] = both_ways("allocations");
    let run = subscriber.run();
    assert_eq!((run.succeeded().stdout.trim(), values(&run.log()).len()), ("0", 4000));
}

#[test]
fn the_subscribers_own_allocations_are_not_counted() {
    let log = Scenario::new(env!("CARGO_BIN_EXE_counted")).run().succeeded_quietly().log();
    let counts =
        ["main", "inner", "fields"].map(|name| log.totals(name).usage.allocated().unwrap().count);
    assert_eq!(counts, [1, 1, 0]);
}

#[test]
fn each_request_to_an_axum_service_is_one_call() {
    for log in logs("service") {
        assert_paths(&log, &["request", "request/query", "request/query/render"]);
        for name in ["request", "query"] {
            let calls: Vec<_> = log.named(name).filter(|node| node.kind == Kind::Call).collect();
            assert_eq!(calls.len(), 20, "{name}");
            assert!(calls.iter().all(|it| it.wall_ns() >= 49 * MS && it.busy_ns() < it.wall_ns()));
        }
        let request = log.catalog.site(log.named("request").next().unwrap().site);
        assert!(request.category.starts_with("tower_http::"));
        let values = values(&log);
        for id in 0..20 {
            assert!(values.contains(&format!("request: uri = \"/items/{id}\"")));
            assert!(values.contains(&format!("request/query: id = {id}")));
        }
    }
}

#[test]
fn under_a_budget_hot_spans_are_counted_once_and_only_timed_ones_have_their_fields() {
    for scenario in both_ways("hot") {
        let run = scenario.env("PROFILER_OVERHEAD", "2%").env("PROFILER_OVERFLOW", "block").run();
        let log = run.succeeded_quietly().log();
        let [outer, unused, twice] = ["outer", "unused", "twice"].map(|name| log.counts(name));
        assert_eq!([outer, unused, twice].map(|it| it.ended()), [200_000, 0, 200_000]);
        assert!(outer.untimed > 100_000 && twice.untimed > 100_000 && log.gaps.is_complete());
        let values: u64 = log.frames.iter().map(Frame::value_count).sum();
        assert_eq!(values, 200_000 - outer.untimed);
    }
}

#[test]
fn spans_of_one_name_from_different_modules_are_different_scopes() {
    for log in logs("same_name") {
        let counts = ["update", "engine::joint::update", "solve"].map(|it| log.counts(it).ended());
        assert_eq!(counts, [2, 4, 2]);
    }
}

#[test]
fn recording_a_field_replaces_its_value_in_any_poll() {
    for scenario in both_ways("overwritten") {
        let upload = ["upload: outcome = \"ok\"", "upload: part = 0", "upload: part = 1"];
        let expected = [&upload[..], &["fetch: tries = 3", "open: id = 7"]].concat();
        assert_eq!(values(&scenario.run().succeeded().log()), expected);
    }
}

#[test]
fn a_future_ends_when_it_completes_or_is_cancelled() {
    for scenario in both_ways("dropped_late") {
        let run = scenario.run();
        let (log, elapsed_ns) = (run.succeeded().log(), run.stdout.trim().parse::<u64>().unwrap());
        let done = log.named("done").filter(|node| node.kind == Kind::Call);
        assert!(done.map(Node::wall_ns).min().unwrap() <= elapsed_ns);
        for name in ["timed out", "abandoned"] {
            assert!(only_call(&log, name).wall_ns() >= 10 * MS, "{name}");
        }
    }
}

#[track_caller]
fn assert_linked(log: &Log, child: &str, parent: &str) {
    let id = log.named(parent).find_map(|node| node.detail.as_ref()?.id);
    assert_eq!(Some(only_call(log, child).link().unwrap().parent_id), id);
}

#[test]
fn a_span_that_is_left_out_hands_its_parent_on() {
    for scenario in both_ways("left_out") {
        let log = scenario.env("PROFILER_ONLY", "-batch").run().succeeded_quietly().log();
        assert_paths(&log, &["job", "job/decode", "job/decode/inner"]);
        assert_linked(&log, "decode", "job");
    }
}

#[test]
fn a_task_stands_under_the_request_that_made_it() {
    for log in logs("spawned") {
        let paths =
            ["main", "main/request", "main/request/render", "main/quick", "main/quick/audit"];
        assert_paths(&log, &paths);
        assert_linked(&log, "render", "request");
        assert_linked(&log, "audit", "quick");
    }
}

#[test]
fn a_span_that_a_child_holds_open_is_counted_or_said_to_be_missing() {
    let printed = both_ways("held_open").map(|it| it.run().succeeded().stdout.clone());
    assert_eq!(printed, ["0 false\n1 true\n", "1 true\n1 true\n"]);
}

#[test]
fn a_layer_that_is_reloaded_leaves_nothing_open() {
    let scenario = Scenario::new(env!("CARGO_BIN_EXE_spans")).args(["reloaded"]);
    let log = scenario.run().succeeded().log();
    assert_paths(&log, &["switch_off", "serve"]);
    assert_eq!((log.counts("switch_off").ended(), log.all_counts().unfinished), (3, 0));
}
