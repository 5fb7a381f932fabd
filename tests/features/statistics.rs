//! `snapshot`, `reset` and the table at exit.

use serde_json::Value;

use crate::support::*;

#[test]
fn after_a_reset_the_snapshot_holds_only_the_second_run() {
    for (variable, value) in [("MAX_CHILDREN", "0"), ("MAX_CHILDREN", "100"), ("LOG", "0")] {
        let run = program("afresh").env(&format!("PROFILER_{variable}"), value).run();
        run.succeeded_quietly();
        for (label, threads, rounds) in [("first", 1, 300), ("second", 2, 2000)] {
            let snapshot: Value = printed(&run, label);
            let scopes = by_name(&snapshot);
            let counts = ["workload", "recursive", "round", "future", "risky"]
                .map(|name| &scopes[name]["count"]);
            assert_eq!(counts.map(Value::clone), [threads, 4 * threads, rounds, rounds, rounds]);
            assert_eq!(scopes["risky"]["panics"], rounds / 100);
            assert_eq!(scopes["recursive"]["total_ns"], scopes["recursive"]["self_ns"]);
            match variable {
                "LOG" => assert!(!run.log_folder().exists()),
                _ => assert_perfinfo_agrees(&run, label, &["--thread", label]),
            }
        }
    }
}

#[test]
fn without_the_allocator_a_snapshot_has_no_allocations() {
    assert_eq!(printed::<String>(&program("afresh").run(), "allocations"), "None");
}

#[test]
fn snapshots_are_exact_while_other_threads_record() {
    let run = program("racing").run();
    let bounds = rows(run.succeeded_quietly());
    assert_eq!(bounds.len(), 30);
    for [at_least, count, at_most] in bounds {
        assert!((at_least..=at_most).contains(&count), "{at_least} <= {count} <= {at_most}");
    }
}

#[test]
fn the_table_is_printed_at_exit_on_a_terminal() {
    let run = program("on_a_terminal").arg("children").run();
    let log = run.succeeded_quietly().log();
    let lines: Vec<Vec<_>> =
        run.stdout.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(lines[0], ["self%", "self", "total", "count", "median", "p99", "scope"]);
    let (last, rows) = lines[1..].split_last().unwrap();
    assert_eq!(*last, ["log:", log.files[0].canonicalize().unwrap().to_str().unwrap()]);
    let totals: Vec<_> = rows.iter().map(|row| log.totals(row.last().unwrap())).collect();
    assert!(totals.len() == 5 && totals.is_sorted_by(|a, b| a.self_ns >= b.self_ns));
    for (row, totals) in rows.iter().zip(totals) {
        let [own, total] = [totals.self_ns, totals.total_ns].map(profiler_log::readable_ns);
        let expected = format!("{own} {total} {} ", totals.times.count());
        assert!(row[1..].join(" ").starts_with(&expected), "{row:?} is not {expected}");
    }
}

#[test]
fn elsewhere_the_table_is_printed_only_if_asked_for() {
    program("layers").run().succeeded_quietly();
    let quiet = program("on_a_terminal").arg("layers").env("PROFILER_SUMMARY", "0").run();
    assert_eq!(quiet.succeeded_quietly().stdout, "");
    let off = program("on_a_terminal").arg("layers").env("PROFILER_ENABLE", "0").run();
    assert_eq!(off.succeeded_quietly().stdout, "");

    let run = program("service").env("PROFILER_SUMMARY", "1").env("PROFILER_LOG", "0").run();
    let table = &run.succeeded().stderr;
    for remark in ["request (wall ", "(1 cancelled)", "(1 panicked)"] {
        assert!(table.contains(remark) && !table.contains("log:"), "{table}");
    }
}

#[test]
fn a_filter_that_matches_nothing_is_named_in_place_of_the_table() {
    let run = program("layers").env("PROFILER_SUMMARY", "1").env("PROFILER_ONLY", "nope").run();
    let expected = "profiler: PROFILER_ONLY=nope matched no scope; there is no log\n";
    assert_eq!(run.succeeded().stderr, expected);
}
