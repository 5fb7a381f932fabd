use profiler_log::{FileState, Kind};

use crate::support::{Log, MS, Outcome, call, fold, perfinfo, sample};

fn log_of(name: &str, times: impl IntoIterator<Item = u64>) -> Log {
    let mut log = Log::new(1);
    for ns in times {
        log.root(call(name, 0, ns));
    }
    log
}

#[track_caller]
pub(crate) fn assert_result(log: &Log, budget: &str, result: &str) {
    let outcome = log.perfinfo(&["check", "--json", "--budget", budget]);
    assert_eq!(outcome.json()["budgets"][0]["result"], result, "{budget}");
    assert_eq!(outcome.status, i32::from(result != "ok"), "{budget}");
}

#[test]
fn each_statistic_is_held_to_its_limit() {
    let name = "<Map<K, V> as Get>::get";
    let log = log_of(name, (1..=100).map(|n| n * MS));
    let facts = ["min 1ms", "median 50ms", "p99 99ms", "max 100ms", "mean 50.5ms", "count 100"];
    for fact in facts.into_iter().chain(["total 5.05s", "self 5.05s", "panics 0"]) {
        assert_result(&log, &format!("{name}:{}", fact.replace(' ', "<=")), "ok");
        assert_result(&log, &format!("{name}:{}", fact.replace(' ', "<")), "broken");
    }
    assert_result(&log, "other:p99<1s", "missing");
}

#[test]
fn incomplete_data_never_passes() {
    let spoilers: [fn(&mut Log); 4] = [
        |log| _ = log.lose(1, 0),
        |log| _ = log.root(call("b", 0, 9).kind(Kind::Unfinished)),
        |log| log.header.part = 1,
        |log| log.header.state = FileState::Open,
    ];
    for spoil in spoilers {
        let mut log = log_of("a", [MS]);
        spoil(&mut log);
        assert_result(&log, "a:max<1s", "incomplete");
    }
    let cut = log_of("a", [MS]).text() + "I0101 00:00:00.000001     1 src/main.rs:7] 1,a,20";
    assert_eq!(crate::support::piped(&["check", "--budget", "a:max<1s"], cut).status, 1);
}

#[test]
fn a_bucketed_percentile_does_not_pass_on_rounding() {
    let times: Vec<u64> = (0..2000).map(|n| MS + n * 100).collect();
    let log = log_of("a", times.clone());
    assert_result(&log, "a:median<=1099900ns", "ok");
    assert_result(&log, "a:median<1099900ns", "broken");
    assert_result(&log, "a:median>=1099900ns", "ok");
    assert_result(&log, "a:median>1099900ns", "broken");
    let mut folded = Log::new(1);
    folded.root(fold("a", 0, &times));
    assert_result(&folded, "a:median<1099900ns", "undecided");
    assert_result(&folded, "a:median<1.15ms", "ok");
}

#[test]
fn budgets_come_from_a_file_whose_errors_name_the_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let check = |text: &str| -> Outcome {
        std::fs::write(&file, text).unwrap();
        log_of("a", [MS]).perfinfo(&["check", "--budget-file", file.path().to_str().unwrap()])
    };
    assert!(
        check("\u{feff}# ours\r\n\r\na:max<2ms\r\na:count>0").text().contains("2 budgets kept")
    );
    check("\na:max<2").assert_refused(&format!("{}:2: `2` is no duration", file.path().display()));
    check("# none").assert_refused("no budgets");
}

#[test]
fn an_apollo_log_can_pass_by_frame_name() {
    let Some(log) = sample("apollo.perf.INFO") else { return };
    let args = ["check", "--json", "--budget", "LidarDetection:mean<52ms"];
    let found = perfinfo(&args, &[&log]).json();
    assert_eq!(found["passed"], true);
    assert_eq!(found["budgets"][0]["measured"], 51_917_648);
}
