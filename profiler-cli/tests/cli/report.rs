//! `report`: its data, and the page in a real browser.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use profiler_log::{Kind, Measures, Note, Number, Overhead};
use serde_json::Value;

use crate::pictures::{AWKWARD, UNTIMED};
use crate::support::{Log, MS, call, fold, piped, required};

const US: u64 = 1000;

pub(crate) fn data_of(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_page_works_in_chromium() {
    run_scenarios(&["chromium", "chromium-browser", "google-chrome"]);
}

#[test]
fn the_page_works_in_firefox() {
    run_scenarios(&["firefox-esr", "firefox"]);
}

/// Runs the scenarios in `tests/page` in the first of these programs that is installed.
fn run_scenarios(programs: &[&str]) {
    static REPORTS: LazyLock<PathBuf> = LazyLock::new(write_reports);
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let on_path = |name: &&str| {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let installed = root.join("node_modules/playwright-core").exists();
    let tools = on_path(&"node").zip(programs.iter().find_map(on_path)).filter(|_| installed);
    let what = format!("node, {} or `npm ci` in profiler-cli", programs[0]);
    let Some((node, browser)) = required(&what, tools) else { return };
    let mut node = Command::new(node);
    let output =
        node.arg(root.join("tests/report.js")).arg(browser).arg(&*REPORTS).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Writes the reports that the scenarios open. They stay in `target/tmp/reports`, to be looked at
/// when a scenario fails.
fn write_reports() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reports");
    std::fs::create_dir_all(&folder).unwrap();
    let write = |name: &str, log: &str, filters: &[&str]| {
        let page = folder.join(name).with_extension("html");
        piped(&[&["report", "-o", page.to_str().unwrap()], filters].concat(), log).text();
        assert!(page.metadata().unwrap().len() < 10_000_000);
    };
    write("spike", &a_million_scopes().text(), &[]);
    write("awkward", &awkward_run().text(), &[]);
    write("busy", &busy_run().text(), &[]);
    let filters = ["--from=617ms", "--to=620ms", "--thread=w4", "--thread=<i>", "--only=app"];
    write("filtered", &busy_run().text(), &filters);
    write("folds", &crate::pictures::overlapping_folds().text(), &[]);
    write("untimed", UNTIMED, &[]);
    write("hung", &Log::new(1).root(call("main", 0, 5 * MS).kind(Kind::Open)).text(), &[]);
    write("flow", &crate::flow::stalling_pipeline().text(), &[]);
    write("latency", &crate::latency::slow_service().text(), &[]);
    write("kept", &crate::pictures::mostly_folded(&[4, 7]).text(), &[]);
    write("folded", &crate::pictures::mostly_folded(&[]).text(), &[]);
    write("budget", &over_budget().text(), &[]);
    write("twins", &crate::pictures::twins().text(), &[]);
    write("million", &a_million_calls_of_one_name().text(), &[]);
    write("waits", &many_requests().text(), &[]);
    crate::endings::write_cases(&folder);
    crate::verdicts::write_cases(&folder);
    folder
}

/// Counting `leaf` alone takes more than the budget, and the settings change halfway.
fn over_budget() -> Log {
    let mut log = Log::new(1);
    (0..10).for_each(|n| _ = log.root(call("tick", n * MS, n * MS + US)));
    let mut spent = Overhead::default();
    (spent.program_ns, spent.allowed_ns, spent.own_ns, spent.counting_ns) = (1000, 20, 400, 300);
    log.note_at(0, Note::Overhead(spent)).note_at(5 * MS, Note::Settings("depth=3".to_owned()));
    let untimed = fold("leaf", 0, &[5; 900])
        .edit(|it| it.detail_mut().fold.as_mut().unwrap().is_untimed = true);
    log.root(fold(profiler_log::UNTIMED, 0, &[]).with([untimed]));
    log
}

fn a_million_calls_of_one_name() -> Log {
    let mut log = Log::new(1);
    log.root(fold("tick", 0, &vec![US; 1_200_000])).root(call("tick", 2000 * MS, 2001 * MS));
    log
}

/// More futures than a page holds. Number 77,777 is as busy as any, and waits longest.
fn many_requests() -> Log {
    let mut log = Log::new(1);
    for n in 0..110_000 {
        let (busy, wall) = if n == 77_777 { (7 * US, 80 * MS) } else { ((5 + n % 5) * US, MS) };
        log.root(call("request", n * MS, n * MS + wall).future(n + 1, 2, busy, busy - US));
    }
    log
}

/// Twenty frame names on five threads, for which `main` only waits. Only two calls are spikes:
/// one of the slowest name, and one of a name too quick to get a line of its own.
pub(crate) fn busy_run() -> Log {
    let mut log = Log::new(1);
    log.measuring(Measures::ALL);
    for stage in 0..20 {
        log.thread(2 + stage % 5, &format!("w{}", stage % 5));
        for round in 0..30 {
            let start = round * 30 * MS + stage / 5 * 5 * MS + MS + stage % 5 * US;
            let taking = |ns| call(&format!("stage{stage}"), start, start + ns);
            log.root(match (stage, round) {
                (2, 7) => taking(900 * US),
                (19, 20) => taking(12 * MS)
                    .runnable(2 * MS)
                    .blocked(6 * MS)
                    .page_faults(70, 0)
                    .allocating(3, 4096),
                _ => taking((stage + 1).pow(2) * 10 * US),
            });
        }
    }
    log.thread(7, "pool");
    for round in 0..30 {
        let (parent, ns) = if round % 3 == 0 { ("stage1", 5 * MS) } else { ("stage0", 10 * US) };
        let start = round * 30 * MS + 2 * MS;
        log.root(call("job", start, start + ns).under(0, &[parent]));
    }
    let lidar = |method: &str| format!("apollo::perception::LidarDetectionComponent::{method}");
    log.thread(8, "io").measuring(Measures::default());
    log.root(call(&lidar("InternalInit"), 3 * MS, 4 * MS).edit(|node| node.panicked = true));
    log.root(fold(&lidar("InternalProc"), 5 * MS, &[5 * US, 5 * US, 6 * US]));
    log.root(call("<app::Grid<f32> as app::Filter>::apply", 6 * MS, 15 * MS));
    log.root(call("fetch", 20 * MS, 90 * MS).future(1, 2, 2 * MS, MS));
    log.thread(1, "main").root(call("main", 0, 1000 * MS));
    log
}

/// Frames of 20 scopes, of which number 31,337 is slow in `neighbours`.
fn a_million_scopes() -> Log {
    let mut log = Log::new(1);
    for frame in 0..50_000u64 {
        let start = (1 << 60) + frame * 10 * MS;
        let delay = if frame == 31_337 { 6 * MS } else { frame * 7919 % 200 * US };
        let (ground, cluster, end) = (start + MS, start + 2 * MS, start + 3 * MS + delay);
        let tiles = (0..16).map(|n| call("tile", start + n * 50 * US, start + n * 50 * US + 40));
        let stages = [
            call("filter", start, ground).with(tiles),
            call("cluster", cluster, end).with([call("neighbours", cluster + 500 * US, end)]),
        ];
        log.root(call("detect", start, end).with(stages).value("frame", Number::Int(frame.into())));
    }
    log
}

/// Slices, linked work, a future, a fold, a loss, an unfinished `main` and a name full of markup.
fn awkward_run() -> Log {
    let mut log = Log::new(1);
    let job = |n: u64, length: u64| call("job", n * 10 * MS, n * 10 * MS + length).id(n + 1);
    let work = |n: u64, length: u64| {
        call("work", n * 10 * MS, n * 10 * MS + length).under(n + 1, &["main", "job"])
    };
    log.thread(2, "pool");
    for n in 0..6 {
        log.root(work(n, if n == 4 { 7 * MS } else { MS }));
    }
    log.root(call(AWKWARD, 60 * MS, 61 * MS).value(AWKWARD, Number::Int(u64::MAX.into())));
    log.root(call("fetch", 62 * MS, 63 * MS).poll_of(9));
    log.root(call("fetch", 62 * MS, 70 * MS).future(9, 2, 2 * MS, MS));
    // The slow job begins in one slice and ends in the next.
    let early = call("load", 40 * MS, 41 * MS).value("bytes", Number::Int(512));
    let begun = job(4, 2 * MS).kind(Kind::Open).with([early]);
    let jobs = (0..4).map(|n| job(n, 2 * MS));
    log.thread(1, "main").root(call("main", 0, 42 * MS).kind(Kind::Open).with(jobs).with([begun]));
    let ended = job(4, 8 * MS).self_ns(7 * MS).edit(|node| node.resumed = true);
    let rest = [ended, job(5, 2 * MS), fold("tick", 60 * MS, &[US, 2 * US, 9 * US])];
    let main = call("main", 0, 80 * MS).kind(Kind::Unfinished).edit(|node| node.resumed = true);
    log.root(main.with(rest)).lose(12, 0);
    log
}

#[test]
fn a_huge_frame_and_long_names_stay_within_the_size() {
    let mut log = Log::new(1);
    let children = (0..60_000).map(|n| {
        let name = format!("{n} {}", "<".repeat(40));
        call(&name, n * MS, n * MS + if n == 777 { 900 * US } else { US })
    });
    log.root(call("main", 0, 60_000 * MS).with(children));
    let report = log.perfinfo(&["report", "-o", "-"]);
    assert!(report.text().len() < 10_000_000);
    let data = data_of(report.text());
    assert!(data["segments"].as_array().unwrap().iter().any(|segment| segment[4] == 900 * US));
    assert!(data["notes"].to_string().contains("Thinned"));
}

#[test]
fn a_short_run_is_whole() {
    let mut log = Log::new(1);
    let values = (0..100).fold(call("b", 5, 9), |scope, n| scope.value("n", Number::Int(n)));
    log.root(call("a", 0, 10).with([values]));
    let data = data_of(log.perfinfo(&["report", "-o", "-"]).text());
    assert_eq!(data["segments"][1][10]["values"].as_array().unwrap().len(), 100);
    assert_eq!(format!("{} {}", data["notes"], data["cells"]), "[] []");
    assert!(data["caveats"].is_null() && data["ending"].is_null());
}

#[cfg(unix)]
#[test]
fn open_hands_the_default_file_to_the_browser() {
    use crate::support::{command, run};
    let (mut log, folder) = (Log::new(1), tempfile::tempdir().unwrap());
    log.root(call("a", 0, 10));
    let mut report = command(["report", "--open", "-"]);

    run(report.current_dir(&folder).env("BROWSER", "no-such-browser"), log.text()).text();
    assert!(folder.path().join("perf-report.html").exists());
    // A "browser" that leaves a trace. It has ended once it has closed the standard error.
    run(report.env("BROWSER", "rm"), log.text()).text();
    assert!(!folder.path().join("perf-report.html").exists());
}
