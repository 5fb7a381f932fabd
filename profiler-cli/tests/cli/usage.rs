//! Thread states, page faults and allocations in `summary`, `tree`, `check` and `diff`.

use profiler_log::{Kind, Measures};
use serde_json::{Value, json};

use crate::check::assert_result;
use crate::support::{Log, MS, Outcome, Scope, call, command, fold, named, perfinfo, run};

const KEYS: [&str; 6] =
    ["running_ns", "runnable_ns", "blocked_ns", "page_faults", "allocations", "allocated_bytes"];

fn measured(run: u32, roots: impl IntoIterator<Item = Scope>) -> Log {
    let mut log = Log::new(run);
    log.measuring(Measures::ALL);
    for root in roots {
        log.root(root);
    }
    log
}

fn usage_of(answer: &Value, name: &str) -> Value {
    KEYS.map(|key| named(&answer["scopes"], name)[key].clone()).into()
}

fn names_in(answer: &Value) -> Vec<&str> {
    let rows = answer["scopes"].as_array().unwrap().iter();
    rows.map(|row| row["name"].as_str().unwrap()).collect()
}

/// A step of 100 ms in which each child leads in another measure.
fn step() -> Scope {
    call("step", 0, 100 * MS).allocating(1, 8).with([
        call("compute", 0, 40 * MS),
        call("preempted", 40 * MS, 60 * MS).runnable(15 * MS).allocating(2, 1 << 20),
        call("sleep", 60 * MS, 90 * MS).blocked(29 * MS),
        call("touch", 90 * MS, 95 * MS).page_faults(700, 4 * MS),
        fold("push", 95 * MS, &[1000; 50]).allocating(50, 400),
    ])
}

#[test]
fn summary_and_tree_include_children_and_folds() {
    let log = measured(1, [step(), step()]);
    for args in [&["summary"][..], &["summary", "--by=path"], &["tree"]] {
        let answer = log.perfinfo(&[args, &["--json"]].concat()).json();
        let step = json!([112 * MS, 30 * MS, 58 * MS, 1400, 106, (2 << 20) + 816]);
        assert_eq!(usage_of(&answer, "step"), step);
        assert_eq!(usage_of(&answer, "push"), json!([100_000, 0, 0, 0, 100, 800]));
        let is_rough = |name| named(&answer["scopes"], name)["rough_states"].clone();
        assert_eq!([is_rough("push"), is_rough("step")], [true, false]);
    }
}

#[test]
fn sorting_by_a_measure_shows_its_group() {
    let log = measured(1, [step()]);
    for (key, leader, title) in [
        ("running", "compute", "runnable"),
        ("runnable", "preempted", "runnable"),
        ("blocked_ns", "sleep", "blocked"),
        ("page-faults", "touch", "faults"),
        ("page_faults", "touch", "faults"),
        ("faults", "touch", "faults"),
        ("allocations", "push", "allocs"),
        ("allocs", "push", "allocs"),
        ("allocated-bytes", "preempted", "bytes"),
        ("allocated_bytes", "preempted", "1.00 MiB"),
    ] {
        for command in ["summary", "tree"] {
            let answer = log.perfinfo(&[command, "--sort", key, "--json"]).json();
            assert_eq!(names_in(&answer).into_iter().find(|it| *it != "step"), Some(leader));
            assert!(log.perfinfo(&[command, "--sort", key]).text().contains(title), "{key}");
            assert!(!log.perfinfo(&[command]).text().contains(title), "{key}");
        }
    }
}

#[test]
fn tree_ranks_an_open_root_by_its_children() {
    let main = call("main", 0, 9).kind(Kind::Unfinished).with([call("a", 0, 1).allocating(9, 9)]);
    let log = measured(1, [call("other", 0, 900).allocating(5, 5), main]);
    let answer = log.perfinfo(&["tree", "--sort=allocations", "--json"]).json();
    assert_eq!(names_in(&answer), ["main", "a", "other"]);
    assert_eq!(usage_of(&answer, "main"), json!([null, null, null, null, null, null]));
}

#[test]
fn tables_with_usage_fit_80_columns_and_mark_rough_states() {
    let log = measured(1, [step()]);
    for name in ["summary", "tree"] {
        let args = [name, "--show", "states,allocations", "-"];
        let outcome = run(command(args).env("COLUMNS", "80"), log.text());
        let (table, notes) = outcome.text().split_once("\n\n").unwrap();
        assert!(table.lines().all(|line| line.chars().count() <= 80), "{table}");
        assert!(table.contains("blocked") && table.contains("allocs"), "{table}");
        let line = |name| table.lines().find(|line| line.contains(name)).unwrap();
        assert!(line("push").contains("~50.0 µs") && !line("sleep").contains('~'), "{table}");
        assert!(notes.contains("~ rough"), "{notes}");
    }
}

#[test]
fn states_are_rough_if_a_tenth_of_their_time_is_in_short_calls() {
    let short = |name, count| (0..count).map(move |n| call(name, n * MS, (n + 1) * MS));
    let recursion = call("walk", 0, 10 * MS).with(short("walk", 10));
    let one_stall = short("lock", 5).chain([call("lock", 0, 60 * MS).blocked(59 * MS)]);
    let half_short = short("mixed", 10).chain([call("mixed", 0, 30 * MS)]);
    let folds = [fold("few", 0, &[MS, 60 * MS]), fold("many", 0, &[MS, MS, 9 * MS])];
    let log = measured(1, one_stall.chain(half_short).chain(folds).chain([recursion]));
    let answer = log.perfinfo(&["summary", "--json"]).json();
    for (name, is_rough) in
        [("walk", false), ("lock", false), ("mixed", true), ("few", false), ("many", true)]
    {
        assert_eq!(named(&answer["scopes"], name)["rough_states"], is_rough, "{name}");
        let checked = log.perfinfo(&["check", "--budget", &format!("{name}:blocked<1s")]);
        assert_eq!(checked.text().contains("~ rough"), is_rough, "{name}");
    }
}

#[test]
fn recursion_counts_once_even_across_slices() {
    let inner = |start| call("walk", start, start + 10 * MS).blocked(4 * MS).allocating(3, 30);
    let first = call("walk", 0, 20 * MS).kind(Kind::Open).with([inner(0)]);
    // The call's own line has all its usage, that of its first slice included.
    let last = call("walk", 0, 50 * MS).blocked(5 * MS).allocating(4, 40).with([inner(30 * MS)]);
    let log = measured(1, [first, last.edit(|node| node.resumed = true)]);
    let answer = log.perfinfo(&["summary", "--json"]).json();
    assert_eq!(usage_of(&answer, "walk"), json!([41 * MS, 0, 9 * MS, 0, 7, 70]));
}

#[test]
fn a_futures_states_divide_its_busy_time_even_with_wall() {
    let poll = call("fetch", 0, 6 * MS).poll_of(1).blocked(5 * MS).allocating(2, 20);
    let last = call("fetch", 0, 100 * MS).future(1, 2, 10 * MS, 4 * MS);
    let last = last.blocked(5 * MS).allocating(2, 20).in_earlier_polls().allocating(1, 1);
    let log = measured(1, [poll, last]);
    for (flag, total_ns) in [("--by=name", 10 * MS), ("--wall", 100 * MS)] {
        let answer = log.perfinfo(&["summary", "--json", flag]).json();
        assert_eq!(usage_of(&answer, "fetch"), json!([5 * MS, 0, 5 * MS, 0, 3, 21]));
        assert_eq!(named(&answer["scopes"], "fetch")["total_ns"], total_ns);
    }
}

#[test]
fn filters_and_live_views_choose_the_calls_that_are_summed() {
    let tick = |second: u64| {
        let (start, end) = (second * 1000 * MS, (second * 1000 + 10) * MS);
        let child = call("io", start, start + 5 * MS).category("io").blocked(4 * MS);
        call("tick", start, end).allocating(second, 0).with([child])
    };
    let folder = tempfile::tempdir().unwrap();
    let path = measured(1, (1..=5).map(tick)).save(folder.path());
    for flags in [&["--last=1.5s"][..], &["--from=2.5s"], &["--follow", "--last=1.5s"]] {
        let outcome = perfinfo(&[&["summary", "--json"], flags].concat(), &[&path]);
        let answers = serde_json::Deserializer::from_str(outcome.text()).into_iter::<Value>();
        let answer = answers.last().unwrap().unwrap();
        assert_eq!(usage_of(&answer, "tick"), json!([12 * MS, 0, 8 * MS, 0, 9, 0]), "{flags:?}");
    }
    let answer = perfinfo(&["summary", "--json", "--only=-io"], &[&path]).json();
    assert_eq!(usage_of(&answer, "tick"), json!([30 * MS, 0, 20 * MS, 0, 15, 0]));
}

#[test]
fn what_was_not_measured_is_null_and_says_how_to_get_it() {
    let mut old = Log::new(1);
    // The inner call is covered by a poll, and so adds nothing of its own to the sums.
    old.root(call("step", 0, MS)).root(call("f", 0, 9).poll_of(1).with([call("f", 1, 2)]));
    for command in ["summary", "tree"] {
        let outcome = old.perfinfo(&[command, "--json", "--sort=allocations"]);
        for name in ["step", "f"] {
            assert_eq!(
                usage_of(&outcome.json(), name),
                json!([null, null, null, null, null, null])
            );
        }
        assert!(outcome.stderr.contains("profiler::Allocator"), "{outcome:?}");
        assert!(
            old.perfinfo(&[command, "--show=states"]).text().contains("PROFILER_THREAD_STATES")
        );
    }

    let folder = tempfile::tempdir().unwrap();
    old.save(folder.path());
    measured(2, [step(), call("lost", 0, 10 * MS).unknown(5 * MS)]).save(folder.path());
    let both = perfinfo(&["summary", "--json"], &[folder.path()]).json();
    assert_eq!(usage_of(&both, "step"), json!([null, null, null, null, null, null]));
    assert_eq!(usage_of(&both, "lost"), json!([null, null, null, null, 0, 0]));
    assert_eq!(usage_of(&both, "sleep"), json!([MS, 0, 29 * MS, 0, 0, 0]));
}

#[test]
fn budgets_on_usage_are_on_the_sum_the_mean_or_the_worst_call() {
    let ticks = (0..1000).map(|n| call("tick", 0, 9).allocating(u64::from(n == 500), 4));
    let log = measured(1, [step(), step()].into_iter().chain(ticks));
    for (budget, result) in [
        ("compute:allocations<=0", "ok"),
        ("step:allocations<=106", "ok"),
        ("step:allocations<106", "broken"),
        ("step:allocations.mean<=53", "ok"),
        ("step:allocations.max<53", "broken"),
        ("tick:allocations<=0", "broken"),
        ("tick:allocations.mean<=0", "broken"),
        ("tick:allocations.mean<=0.001", "ok"),
        ("tick:allocations.max<=1", "ok"),
        ("tick:allocated_bytes<4K", "ok"),
        ("preempted:allocated-bytes<2M", "broken"),
        ("touch:page_faults<=1400", "ok"),
        ("step:blocked<58ms", "broken"),
        ("step:blocked.max<=29ms", "ok"),
        ("step:runnable<31ms", "ok"),
        ("step:running>=112ms", "ok"),
        // Each fold has 50 allocations in 50 calls.
        ("push:allocations.max<1", "broken"),
        ("push:allocations.max<=1", "undecided"),
        ("push:allocations.max<=50", "ok"),
        ("push:allocations.mean<=1", "ok"),
    ] {
        assert_result(&log, budget, result);
    }
    let outcome = log.perfinfo(&["check", "--budget", "tick:allocations.mean<=0"]);
    assert!(outcome.stdout.contains(" 0.001 "), "{outcome:?}");
    assert!(log.perfinfo(&["check", "--budget", "push:blocked<1ms"]).text().contains("~ rough"));
    let bounded = log.perfinfo(&["check", "--budget", "push:allocations.max<=60"]);
    assert!(
        bounded.text().contains(" ~50 ") && bounded.text().contains("~ a bound"),
        "{bounded:?}"
    );
}

#[test]
fn a_budget_on_what_was_not_measured_never_passes() {
    let mut log = Log::new(1);
    log.root(call("tick", 0, 9));
    for (budget, advice) in [
        ("tick:allocations<=0", "profiler::Allocator"),
        ("tick:allocated_bytes.max<1G", "profiler::Allocator"),
        ("tick:blocked<1s", "PROFILER_THREAD_STATES"),
        ("tick:page_faults.mean>=0", "PROFILER_THREAD_STATES"),
    ] {
        assert_result(&log, budget, "undecided");
        assert!(log.perfinfo(&["check", "--budget", budget]).stdout.contains(advice), "{budget}");
    }
}

fn diff(args: &[&str], old: &Log, new: &Log) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let paths = [old, new].map(|log| log.save(&folder.path().join(log.header.run.to_string())));
    perfinfo(&[&["diff"], args].concat(), &[&paths[0], &paths[1]])
}

/// `calls` calls of `tick`, of which the nth allocates `allocations(n)` times.
fn ticks(run: u32, calls: u64, allocations: fn(u64) -> u64) -> Log {
    measured(run, (0..calls).map(|n| call("tick", 0, MS).allocating(allocations(n), 0)))
}

fn folded_ticks(run: u32, calls: usize, allocations: u64) -> Log {
    measured(run, [fold("tick", 0, &vec![MS; calls]).allocating(allocations, 0)])
}

#[test]
fn diff_tells_changed_allocations_from_a_longer_run() {
    let warm_up = |n| if n == 0 { 100 } else { 2 };
    let worse = |n| if n == 0 { 101 } else { 3 };
    for (index, (old, new, expected)) in [
        (ticks(1, 50, |_| 3), ticks(2, 80, |_| 3), "same"),
        (ticks(1, 50, |_| 3), ticks(2, 80, |_| 4), "more"),
        (ticks(1, 50, |_| 3), ticks(2, 20, |_| 0), "fewer"),
        (ticks(1, 50, |_| 0), ticks(2, 50, |n| u64::from(n == 7)), "more"),
        (ticks(1, 50, warm_up), ticks(2, 200, warm_up), "same"),
        (ticks(1, 200, warm_up), ticks(2, 50, warm_up), "same"),
        (ticks(1, 200, warm_up), ticks(2, 50, worse), "more"),
        (ticks(1, 50, |n| n), ticks(2, 80, |n| n), "unsure"),
        (ticks(1, 50, |n| n % 3), ticks(2, 51, |n| n % 3), "unsure"),
        (folded_ticks(1, 50, 150), folded_ticks(2, 80, 320), "more"),
        (folded_ticks(1, 50, 100), folded_ticks(2, 100, 100), "unsure"),
        (folded_ticks(1, 50, 200), folded_ticks(2, 200, 500), "unsure"),
    ]
    .into_iter()
    .enumerate()
    {
        let answer = diff(&["--json"], &old, &new).json();
        assert_eq!(answer["scopes"][0]["allocations"], expected, "case {index}");
        assert_eq!(answer["allocates_more"], expected == "more", "case {index}");
    }
}

#[test]
fn more_allocations_fail_a_diff_only_on_request() {
    let (old, new) = (ticks(1, 50, |_| 3), ticks(2, 80, |_| 4));
    let outcome = diff(&[], &old, &new);
    let is_listed = |line: &str| line.split_whitespace().take(4).eq(["tick", "more", "3", "4"]);
    assert!(outcome.text().lines().any(is_listed), "{outcome:?}");
    assert!(outcome.text().ends_with("; more allocations in 1 scope\n"), "{outcome:?}");
    assert_eq!(diff(&["--fail-on-allocations"], &old, &new).status, 1);
    diff(&["--fail-on-allocations"], &new, &old).text();

    let mut uncounted = Log::new(3);
    uncounted.root(call("tick", 0, MS));
    let row = &diff(&["--json"], &uncounted, &new).json()["scopes"][0];
    let keys = ["allocations", "old_allocations_per_call", "new_allocations_per_call"];
    assert_eq!(Value::from(keys.map(|key| row[key].clone())), json!([null, null, 4.0]));
    assert!(diff(&[], &uncounted, &new).text().contains("only the new run counted"));
    diff(&["--fail-on-allocations"], &uncounted, &new).assert_refused("profiler::Allocator");
}

#[test]
fn diff_says_which_allocations_it_could_not_compare() {
    let old = measured(1, [call("tick", 0, MS), call("load", 0, MS)]);
    let mut new = measured(2, [call("tick", 0, MS)]);
    new.thread(2, "other").measuring(Measures::default()).root(call("load", 0, MS));
    let outcome = diff(&[], &old, &new);
    assert!(outcome.text().contains("allocations of 1 scope are not compared"), "{outcome:?}");
    assert!(!outcome.text().contains("unchanged"), "{outcome:?}");
}
