//! Pictures of runs that die, hang, or are cut off. `tests/page/endings.js` opens their reports.

use std::fs::File;
use std::path::Path;

use profiler_log::{FileState, Kind, Number, UNTIMED};
use serde_json::Value;

use crate::report::data_of;
use crate::support::{Log, MS, Scope, call, command, fold, lock, perfinfo, piped, run};

const US: u64 = 1000;

/// Writes the reports that the scenarios open.
pub(crate) fn write_cases(folder: &Path) {
    let write = |name: &str, page: &str| std::fs::write(folder.join(name), page).unwrap();
    let logs = tempfile::tempdir().unwrap();
    write("died.html", perfinfo(&["report", "-o-"], &[&aborted().save(logs.path())]).text());
    write("hang.html", hanging().perfinfo(&["report", "-o-"]).text());
    write("awaiting.html", awaiting().perfinfo(&["report", "-o-"]).text());
    write("cut.html", piped(&["report", "-o-"], cut_in_a_frame()).text());

    let recorded = crate::released::unpack("recorder-3-budget");
    let ask = |args: &[&str]| {
        run(command(args).arg(recorded.path()).env("PROFILER_RECORDER_DIR", recorded.path()), "")
    };
    write("recorded.html", ask(&["report", "-o-"]).text());
    write("recorded.json", ask(&["stacks", "--json"]).text());
}

/// A log without an end, as a writer that takes a lock on its file leaves it.
fn unended_log() -> Log {
    let mut log = Log::new(1);
    (log.header.state, log.header.takes_lock) = (FileState::Open, true);
    log
}

/// Frames of 2 ms every 10 ms, of which number 40 takes 9 ms.
fn tick(n: u64) -> Scope {
    let (start, took) = (n * 10 * MS, if n == 40 { 9 * MS } else { 2 * MS });
    let children = [call("read", start, start + MS), call("plan", start + MS, start + took)];
    call("tick", start, start + took).with(children).value("frame", Number::Int(n.into()))
}

/// Far more scopes than a page holds. The last are the shortest, and so the first to be thinned out.
fn aborted() -> Log {
    let mut log = unended_log();
    log.thread(2, "idle").root(call("listen", 0, 30_002 * MS).kind(Kind::Open));
    log.thread(1, "main");
    for n in 0..3000 {
        let cells =
            (0..40).map(|at| call("cell", n * 10 * MS + at * US, n * 10 * MS + at * US + 900));
        let start = n * 10 * MS;
        let took = if n == 40 { 9 * MS } else { 2 * MS };
        let frame = call("tick", start, start + took).with(cells);
        log.root((0..15).fold(frame, |frame, _| frame.value("frame", Number::Int(n.into()))));
    }
    let (start, end) = (30_000 * MS, 30_002 * MS);
    let probes = (0..30).map(|at| call("probe", start + at * 100, start + at * 100 + 10));
    let merge = call("merge", start + MS, end).kind(Kind::Open).value("source", Number::Int(7));
    let merge =
        (0..100).fold(merge, |it, n| it.value_at("row", start + MS + n, Number::Int(n.into())));
    let last = call("tick", start, end).kind(Kind::Open).value("frame", Number::Int(3000));
    log.root(last.with(probes).with([merge]));
    log
}

/// Frame 100 waits for a lock from then on, for 3 s, while the program ends in good order.
fn hanging() -> Log {
    let mut log = Log::new(1);
    (0..100).for_each(|n| _ = log.root(tick(n)));
    let wait = lock("map", 1001 * MS, 4000 * MS).kind(Kind::Unfinished);
    let plan = call("plan", 1001 * MS, 4000 * MS).kind(Kind::Unfinished).with([wait]);
    let hung = call("tick", 1000 * MS, 4000 * MS).kind(Kind::Unfinished).with([plan]);
    log.root(hung.value("frame", Number::Int(100)));
    log
}

/// Requests take 5 ms, but one has been suspended for 3 s. The last has only just begun.
fn awaiting() -> Log {
    let mut log = Log::new(1);
    for n in 0..20 {
        log.root(call("request", n * 10 * MS, (n * 10 + 5) * MS).future(n + 1, 2, 2 * US, US));
    }
    log.thread(2, "suspended futures");
    for (id, start) in [(30, 200 * MS), (31, 3196 * MS)] {
        let waiting = call("request", start, 3200 * MS).poll_of(id).kind(Kind::Unfinished);
        log.root(waiting.value("id", Number::Int(id.into())));
    }
    log
}

/// The last frame has the lines of its children, but not its own.
fn cut_in_a_frame() -> String {
    let mut log = Log::new(1);
    (0..50).for_each(|n| _ = log.root(tick(n)));
    let text = log.text();
    text[..text.rfind("1,tick,").unwrap()].to_owned()
}

fn ending_of(report: &str) -> Value {
    data_of(report)["ending"].clone()
}

#[cfg(unix)]
#[test]
fn a_running_program_a_dead_one_and_a_pipe_are_told_apart() {
    let (mut log, folder) = (unended_log(), tempfile::tempdir().unwrap());
    log.root(tick(0)).root(call("tick", 10 * MS, 11 * MS).kind(Kind::Open));
    let path = log.save(folder.path());
    let said = |life: &str, words: &str| {
        assert_eq!(ending_of(perfinfo(&["report", "-o-"], &[&path]).text())["life"], life);
        for command in ["cost", "timeline"] {
            let drawn = perfinfo(&[command], &[&path]);
            assert!(drawn.text().contains(words), "{}", drawn.text());
        }
    };
    let writer = File::open(&path).unwrap();
    writer.lock().unwrap();
    said("running", "the program is running");
    writer.unlock().unwrap();
    said("died", "the program has died");

    assert_eq!(ending_of(log.perfinfo(&["report", "-o-"]).text())["life"], "unknown");
    assert!(log.perfinfo(&["cost"]).text().contains("no proper end"));
    assert_eq!(ending_of(log.perfinfo(&["report", "-o-", "--to=5ms"]).text()), Value::Null);
}

#[test]
fn a_call_that_never_ends_is_the_worst_spike_and_in_no_figure() {
    let cost = hanging().perfinfo(&["cost"]);
    let cost = cost.text();
    assert!(cost.contains("Worst spike: tick, ≥ 3.00 s at 1.000 s, not ended"), "{cost}");
    assert!(
        cost.contains('↑') && cost.contains("log scale") && cost.contains("9.00 ms\n"),
        "{cost}"
    );
    let plan = hanging().perfinfo(&["cost", "-t", "plan", "-o-"]);
    assert!(plan.text().contains("≥ 3.00 s at 1.001 s, not ended"));
    let timeline = hanging().perfinfo(&["timeline", "-o-"]);
    let after_hang = timeline.text().split_once("tick: ≥ 3.00 s").unwrap().1;
    assert!(after_hang.lines().nth(1).unwrap().contains("flag"), "{after_hang}");
    assert!(
        hanging().perfinfo(&["cost", "--to=900ms"]).text().contains("Worst spike: tick, 9.00 ms")
    );
}

#[test]
fn what_is_only_open_when_the_log_ends_is_no_spike() {
    let mut log = Log::new(1);
    (0..100).for_each(|n| _ = log.root(tick(n)));
    log.root(call("tick", 1000 * MS, 1005 * MS).kind(Kind::Unfinished));
    log.thread(2, "server").root(call("serve", MS, 1005 * MS).kind(Kind::Unfinished));
    let waiting = call("tick", 0, 1005 * MS).poll_of(7).kind(Kind::Unfinished);
    log.thread(3, "suspended futures").root(waiting);
    let cost = log.perfinfo(&["cost"]);
    assert!(cost.text().contains("Worst spike: tick, 9.00 ms"), "{}", cost.text());
    assert!(!cost.text().contains("serve"));

    // This one has no usual time either, but the thread has left its work for it.
    log.thread(4, "loader").root(call("load", 500 * MS, 1005 * MS).kind(Kind::Unfinished));
    assert!(log.perfinfo(&["cost"]).text().contains("Worst spike: load, ≥ 505 ms"));
}

#[test]
fn calls_without_a_known_caller_make_no_lines() {
    for command in ["cost", "timeline"] {
        let drawn = piped(&[command], cut_in_a_frame());
        let drawn = drawn.text().replace('\n', " ");
        assert!(
            drawn.contains("cut in the middle of a frame") && drawn.contains("tick"),
            "{drawn}"
        );
        assert!(!drawn.contains("plan") && !drawn.contains("what (missing)"), "{drawn}");
    }

    let mut log = Log::new(1);
    log.root(call("main", 0, 100 * MS).with((0..10).map(tick)));
    let untimed = fold("plan", 0, &[5; 9])
        .edit(|it| it.detail_mut().fold.as_mut().unwrap().is_untimed = true);
    log.root(fold(UNTIMED, 0, &[]).with([untimed]));
    assert!(!log.perfinfo(&["cost"]).text().contains("plan"));
    assert!(!log.perfinfo(&["timeline", "--by=thread"]).text().contains(UNTIMED));
}
