use profiler_log::{FileState, Kind, Measures, Number};
use serde_json::{Value, json};

use crate::support::{Log, MS, Outcome, Scope, call, command, fold, named, perfinfo, run};

fn diff(args: &[&str], old: &Log, new: &Log) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] =
        [(old, "old"), (new, "new")].map(|(log, to)| log.save(&folder.path().join(to)));
    perfinfo(&[&["diff"], args].concat(), &[&old, &new])
}

fn timed(run: u32, scopes: &[(&str, u64)]) -> Log {
    let mut log = Log::new(run);
    for n in 0..30 {
        for (name, ns) in scopes {
            let outlier = if n == u64::from(run) { 20 } else { 1 };
            log.root(call(name, 0, (ns + n * 7 % 30 * ns / 1000) * outlier));
        }
    }
    log
}

#[test]
fn each_scope_gets_a_verdict() {
    let old = timed(1, &[("a", 10 * MS), ("b", 100 * MS), ("c", 2 * MS), ("gone", MS)]);
    let new = timed(2, &[("a", 12 * MS), ("b", 106 * MS), ("c", MS), ("new", MS)]);
    let outcome = diff(&["--json"], &old, &new);
    let scopes = &outcome.json()["scopes"];
    let verdicts = ["a", "b", "c", "gone", "new"].map(|name| &named(scopes, name)["verdict"]);
    assert_eq!(verdicts, ["slower", "same", "faster", "vanished", "appeared"]);
    assert_eq!((outcome.status, &named(scopes, "a")["change"]), (1, &json!(0.2)));
    assert!(diff(&["--fail-over", "25%"], &old, &new).text().contains("PASS"));
    diff(&["--fail-over", "0.1"], &old, &new).assert_refused("0.1% or 10%");
    diff(&["--tolerance", "0.1"], &old, &new).assert_refused("--values");
    diff(&[], &old, &timed(2, &[("z", MS)])).assert_refused("nothing to compare");
}

const US: u64 = 1000;

/// A run that measures thread states, with `count` roots.
fn frames(count: u64, root: impl Fn(u64) -> Scope) -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::new(true, false));
    (0..count).for_each(|n| _ = log.root(root(n)));
    log
}

/// The row of the one scope, and the exit status.
fn only_row(args: &[&str], old: &Log, new: &Log) -> (Value, i32) {
    let outcome = diff(&[&["--json"], args].concat(), old, new);
    (outcome.json()["scopes"][0].clone(), outcome.status)
}

#[test]
fn a_change_in_the_tail_is_never_the_same_and_stat_makes_it_the_test() {
    let steady = frames(400, |n| call("frame", 0, 200 * US + n));
    let spiky = frames(400, |n| call("frame", 0, if n % 20 == 7 { 20 * MS } else { 200 * US + n }));
    for (old, new, verdict, status) in
        [(&steady, &spiky, "slower", 1), (&spiky, &steady, "faster", 0)]
    {
        let (row, by_median) = only_row(&[], old, new);
        assert_eq!((&row["doubt"], by_median), (&json!("some_calls"), 0));
        assert!(diff(&[], old, new).text().contains("try --stat p99"));
        for stat in ["p99", "mean"] {
            let (row, by_stat) = only_row(&["--stat", stat], old, new);
            assert_eq!((&row["verdict"], by_stat), (&json!(verdict), status), "{stat}");
        }
    }
    assert_eq!(only_row(&["--stat=p99"], &spiky, &spiky).0["verdict"], "same");
}

#[test]
fn a_range_beyond_the_threshold_is_never_the_same() {
    let scattered = |step: u64| frames(30, move |n| call("a", 0, MS + n * step % 30 * 100 * US));
    let (row, status) = only_row(&[], &scattered(7), &scattered(11));
    assert!(row["change"].as_f64().unwrap().abs() < 0.1 && row["change_high"].as_f64() > Some(0.1));
    assert_eq!((&row["verdict"], status), (&json!("unsure"), 0));
}

#[test]
fn calls_that_tripled_fail_although_many_old_ones_had_to_wait() {
    let waiting = |ns: u64, wait_ns: u64| call("a", 0, ns + wait_ns).runnable(wait_ns);
    let old =
        frames(30, |n| waiting(3 * MS, if n > 18 || n == 6 { 4 * MS + n % 3 * 3 * MS } else { 0 }));
    assert_eq!(only_row(&[], &old, &frames(30, |n| waiting(9 * MS, n % 4 * 200 * US))).1, 1);
}

#[test]
fn the_text_lists_only_what_changed() {
    let names = Vec::from_iter((0..35).map(|n| format!("scope{n:02}")));
    let [old, new] = [1, 2].map(|run| {
        let ns = |n: usize| if run == 2 && n >= 33 { 2 * MS } else { MS + n as u64 };
        timed(run, &Vec::from_iter(names.iter().enumerate().map(|(n, name)| (&name[..], ns(n)))))
    });
    let rows = |args| {
        let text = diff(args, &old, &new).stdout;
        assert!(text.ends_with("FAIL: 2 scopes more than 10% slower; 33 same\n"), "{text}");
        names.iter().filter(|name| text.contains(*name)).count()
    };
    assert_eq!([rows(&[]), rows(&["--all"])], [2, 35]);
}

#[test]
fn cpu_compares_running_time_and_is_suggested_where_it_is_sure() {
    let loaded = |ns: u64, step: u64| {
        frames(60, move |n| {
            call("a", 0, ns + n * step % 11 * 3 * MS).runnable(n * step % 11 * 3 * MS)
        })
    };
    let (old, new) = (loaded(5 * MS, 3), loaded(6 * MS, 7));
    let (row, status) = only_row(&[], &old, &new);
    assert_eq!(
        (&row["verdict"], &row["cpu_verdict"], status),
        (&json!("unsure"), &json!("slower"), 0)
    );
    assert!(diff(&[], &old, &new).text().contains("(1 slower); try --cpu"));
    let (row, status) = only_row(&["--cpu"], &old, &new);
    assert_eq!((&row["change"], &row["new_median_ns"], status), (&json!(0.2), &json!(6 * MS), 1));
    diff(&["--cpu"], &timed(1, &[("a", MS)]), &new).assert_refused("needs thread states");
}

#[test]
fn a_longer_wait_for_a_cpu_is_not_slower_code() {
    let waiting =
        |wait_ns: u64| frames(60, move |_| call("a", 0, 5 * MS + wait_ns).runnable(wait_ns));
    assert_eq!(only_row(&[], &waiting(MS), &waiting(20 * MS)).0["doubt"], "machine");
    assert_eq!(only_row(&["--cpu"], &waiting(MS), &waiting(20 * MS)).0["verdict"], "same");
}

#[test]
fn folded_calls_get_their_running_time_from_the_sum_of_their_waits() {
    let folded = |ns: u64, waits: u64| {
        let times = Vec::from_iter((0..1000).map(|n| ns + if n < waits { 4 * MS } else { 0 }));
        frames(10, move |_| fold("a", 0, &times).runnable(waits * 4 * MS))
    };
    for stat in ["median", "mean"] {
        let verdict = |new| {
            only_row(&["--cpu", "--stat", stat], &folded(20 * US, 2), new).0["verdict"].clone()
        };
        let new = [folded(20 * US, 9), folded(24 * US, 1)];
        assert_eq!(new.each_ref().map(verdict), ["same", "slower"], "{stat}");
    }
    let waking = |ns: u64| frames(60, move |_| call("a", 0, MS + ns).blocked(MS));
    assert_eq!(only_row(&["--cpu"], &waking(14 * US), &waking(19 * US)).0["doubt"], "tiny");
    let sleeping = |ns: u64| frames(60, move |_| call("a", 0, ns).blocked(50 * US));
    assert_eq!(only_row(&["--cpu"], &sleeping(100 * US), &sleeping(200 * US)).0["doubt"], "rough");
}

#[test]
fn in_markdown_names_stay_text() {
    let name = "<b>@all|*x*";
    let outcome = diff(&["--markdown"], &timed(1, &[(name, MS)]), &timed(2, &[(name, 2 * MS)]));
    let lines = Vec::from_iter(outcome.stdout.lines());
    assert_eq!((outcome.status, lines[0]), (1, "**FAIL: 1 scope more than 10% slower**"));
    assert!(lines[4].starts_with("| `<b>@all\\|*x*` | SLOWER | +100% |"), "{outcome:?}");
    assert!(lines[5..].iter().all(|line| line.is_empty() || line.starts_with('`')), "{outcome:?}");
}

#[test]
fn a_renamed_scope_fails_on_request() {
    let (old, new) = (timed(1, &[("a", MS), ("b", MS)]), timed(2, &[("a", MS), ("c", MS)]));
    assert_eq!(diff(&[], &old, &new).status, 0);
    for new in [new, timed(2, &[("c", MS)])] {
        let outcome = diff(&["--fail-on-vanished"], &old, &new);
        assert!(outcome.status == 1 && outcome.stdout.contains(" vanished;"), "{outcome:?}");
    }
    assert_eq!(diff(&["--fail-on-vanished"], &timed(2, &[("a", MS)]), &old).status, 0);
}

#[test]
fn without_files_it_takes_the_last_two_runs_of_one_program() {
    let folder = tempfile::tempdir().unwrap();
    let status_after = |number: u32, program: &str, ns: u64| {
        let mut log = timed(number, &[("a", ns)]);
        log.header.program = program.to_owned();
        log.save(&folder.path().join("perf-logs"));
        run(command(["diff"]).current_dir(&folder), "").status
    };
    assert_eq!(status_after(1, "app", MS), 2);
    assert_eq!(status_after(2, "app", 2 * MS), 1);
    assert_eq!(status_after(3, "tool", MS), 2);
    assert_eq!(status_after(4, "app", 2 * MS), 0);
}

/// Each is a thread, a name and a number, in the order of time.
fn recorded(values: impl IntoIterator<Item = (u64, &'static str, Number)>) -> Log {
    let mut log = Log::new(1);
    for ((thread, name, number), at) in values.into_iter().zip(0..) {
        let step = call("step", at, at + 1).value(name, number);
        log.thread(thread, "").root(call("solve", at, at + 1).with([step]));
    }
    log
}

fn ints(values: &[(u64, &'static str, i128)]) -> Log {
    recorded(values.iter().map(|&(thread, name, value)| (thread, name, Number::Int(value))))
}

fn divergence(args: &[&str], old: &Log, new: &Log) -> Value {
    let outcome = diff(&[&["--values", "--json"], args].concat(), old, new);
    let found = outcome.json()["divergence"].clone();
    assert_eq!(outcome.status, i32::from(!found.is_null()));
    found
}

#[test]
fn the_first_departure_in_time_is_described() {
    let old = ints(&[(1, "z", 1), (1, "a", 1), (1, "z", 2), (1, "a", 2)]);
    let new = ints(&[(9, "z", 1), (9, "a", 1), (9, "z", 3), (9, "a", 3)]);
    let side = |value| {
        let path = ["solve", "step"];
        json!({"value": value, "occurrence": 2, "path": path, "file": "src/main.rs", "line": 7})
    };
    let expected = json!({"name": "z", "occurrence": 2, "old": side(2), "new": side(3)});
    assert_eq!(divergence(&[], &old, &new), expected);
    assert_eq!(divergence(&["--ignore", "z"], &old, &new)["name"], "a");
}

#[test]
fn a_missing_value_is_a_divergence_that_precedes_its_effects() {
    let old = ints(&[(1, "x", 1), (1, "x", 2), (1, "sum", 3)]);
    let mut new = ints(&[(1, "x", 1), (1, "sum", 1)]);
    let found = divergence(&[], &old, &new);
    assert_eq!((&found["name"], &found["occurrence"]), (&json!("x"), &json!(2)));
    assert!(found["new"].is_null());
    assert!(diff(&["--values"], &old, new.lose(0, 1)).stdout.contains("new run: 1 value dropped"));
}

#[test]
fn a_pool_may_spread_the_same_work_differently() {
    let old = ints(&[(1, "x", 1), (2, "x", 2), (1, "x", 3), (2, "x", 3)]);
    let new = ints(&[(7, "x", 3), (7, "x", 2), (8, "x", 3), (9, "x", 1)]);
    assert!(diff(&["--values"], &old, &new).text().contains("order any"));
    assert_eq!(divergence(&["--order", "time"], &old, &new)["occurrence"], 1);
    let wrong = ints(&[(7, "x", 3), (7, "x", 2), (8, "x", 4), (9, "x", 1)]);
    let found = divergence(&[], &old, &wrong);
    assert_eq!([&found["old"]["value"], &found["new"]["value"], &found["occurrence"]], [3, 4, 3]);
}

#[test]
fn one_thread_must_keep_its_order() {
    let [old, new] = [[1, 2], [2, 1]].map(|[a, b]| ints(&[(1, "x", a), (1, "x", b)]));
    let outcome = diff(&["--values"], &old, &new);
    assert!(outcome.status == 1 && outcome.stdout.contains("same values in another order"));
    assert!(divergence(&["--order", "any"], &old, &new).is_null());
}

#[test]
fn floats_are_exact_unless_given_a_tolerance() {
    let (relative, absolute) = (["--tolerance", "1e-6"], ["--abs-tolerance", "1e-6"]);
    for (a, b, args, agree) in [
        (f64::NAN, -f64::NAN, &[][..], true),
        (0.0, -0.0, &[], false),
        (1.0, 1.0 + f64::EPSILON, &[], false),
        (0.0, -0.0, &relative, true),
        (-1e9, -1e9 - 1.0, &relative, true),
        (1e-9, 2e-9, &relative, false),
        (1e-9, 2e-9, &absolute, true),
        (f64::INFINITY, 1.0, &relative, false),
        (f64::NAN, 1.0, &relative, false),
    ] {
        for threads in [[1, 1], [1, 2]] {
            let log = |x: f64| recorded(threads.map(|id| (id, "x", Number::F64(x.to_bits()))));
            assert_eq!(divergence(args, &log(a), &log(b)).is_null(), agree, "{a} {b} {args:?}");
        }
    }
    let [old, new] = [0, 1].map(|n| ints(&[(1, "x", (1 << 60) + n)]));
    assert!(!divergence(&relative, &old, &new).is_null());
}

#[test]
fn a_divergence_has_its_call_path_in_whole_names() {
    let [outer, inner] = ["sparse::Matrix::largest_eigenvalue", "sparse::Matrix::multiply"];
    let [old, new] = [0.5, 1.5].map(|x: f64| {
        let mut log = Log::new(1);
        let inner = call(inner, 1, 2).value("x", Number::F64(x.to_bits()));
        log.root(call(outer, 0, 3).with([inner]));
        log
    });
    assert!(diff(&["--values"], &old, &new).stdout.contains(&format!("in {outer} > {inner}\n")));
}

#[test]
fn a_run_that_died_fails_unless_the_old_one_died_too() {
    let ending = |end: fn(&mut Log)| {
        let mut log = timed(1, &[("a", MS)]);
        end(log.root(call("a", 0, MS).value("x", Number::Int(1))));
        log
    };
    let well = ending(|_| {});
    for (dead, cause) in [
        (ending(|log| log.header.state = FileState::Open), "no proper end"),
        (
            ending(|log| {
                _ = log.root(call("a", 90 * MS, 91 * MS).edit(|node| node.panicked = true))
            }),
            "panic",
        ),
        (ending(|log| _ = log.root(call("a", 90 * MS, 91 * MS).kind(Kind::Unfinished))), "exited"),
    ] {
        let outcome = diff(&[], &well, &dead);
        assert!(outcome.status == 1 && outcome.stdout.contains(cause), "{outcome:?}");
        assert_eq!(diff(&["--values"], &well, &dead).status, 1);
        assert_eq!([diff(&[], &dead, &dead).status, diff(&[], &dead, &well).status], [0, 0]);
    }
}

#[test]
fn test_runs_are_compared_test_by_test() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..24 {
        let (test_run, test) = (number / 12, number % 12);
        let factor = if number == 17 { 10 } else { 1 };
        let mut log = timed(number + 1, &[("parse", u64::from(test + 1) * MS * factor)]);
        (log.header.test_run, log.header.test) = (test_run.to_string(), format!("app t{test}"));
        log.save(folder.path());
    }
    let outcome = perfinfo(&["diff", "--json"], &[folder.path()]);
    let scopes = outcome.json()["scopes"].clone();
    assert_eq!(
        [&scopes[0]["test"], &scopes[0]["verdict"], &scopes[1]["verdict"]],
        ["app t5", "slower", "same"]
    );
    assert_eq!((outcome.status, scopes.as_array().unwrap().len()), (1, 12));
}

#[test]
fn with_several_runs_a_side_the_run_is_the_unit() {
    let verdict = |sides: [[u64; 4]; 2]| {
        let folders = sides.map(|runs| {
            let folder = tempfile::tempdir().unwrap();
            (1..)
                .zip(runs)
                .for_each(|(run, ms)| _ = timed(run, &[("a", ms * MS)]).save(folder.path()));
            folder
        });
        let outcome =
            perfinfo(&["diff", "--json"], &folders.each_ref().map(|folder| folder.path()));
        outcome.json()["scopes"][0]["verdict"].clone()
    };
    assert_eq!(verdict([[100, 130, 80, 100], [130, 100, 130, 125]]), "unsure");
    assert_eq!(verdict([[100, 103, 98, 100], [120, 118, 123, 121]]), "slower");
}
