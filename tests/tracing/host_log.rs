//! The host's own log is the same with the feature off and on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use profiler_tests::{Run, Scenario};

/// The program `logging` with the feature off and on. Cargo would unify features in this build, so
/// it gets a folder of its own.
fn builds(feature: &str) -> [PathBuf; 2] {
    static FOLDER_IN_USE: Mutex<()> = Mutex::new(());
    let _in_use = FOLDER_IN_USE.lock();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("host-log");
    [("off", ""), ("on", "profiler-tracing/profiler")].map(|(name, recording)| {
        let output = Command::new(env!("CARGO"))
            .args(["build", "--offline", "--package", env!("CARGO_PKG_NAME"), "--bin=logging"])
            .arg(format!("--features=logging {feature} {recording}"))
            .env("CARGO_TARGET_DIR", &folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let program = folder.join(format!("logging-{feature}-{name}"));
        let _ = fs::remove_file(&program);
        fs::hard_link(folder.join("debug/logging"), &program).unwrap();
        program
    })
}

/// The run with the feature on, which must print the same as with it off, and as when switched off.
#[track_caller]
fn run_alike([off, on]: &[PathBuf; 2], set_up: &str) -> Run {
    let expected = Scenario::new(off).arg(set_up).run();
    assert!(!expected.succeeded_quietly().log_folder().exists());
    let [_, recorded] = ["0", "1"].map(|switch| {
        let run = Scenario::new(on).arg(set_up).env("PROFILER_ENABLE", switch).run();
        assert_eq!(run.succeeded_quietly().stdout, expected.stdout, "{set_up}, {switch}");
        run
    });
    recorded
}

fn has_every_error(run: &Run) -> bool {
    (1..=4).all(|number| run.stdout.contains(&format!("error {number}")))
}

fn has_verbose_spans(run: &Run) -> bool {
    let log = run.log();
    ["request", "query", "parse"].iter().all(|name| log.counts(name).ended() > 0)
}

#[test]
fn the_layer_changes_no_line_and_still_records_every_span() {
    let builds = builds("");
    let filtered = ["layer", "targets", "two_loggers", "filtered_layer", "reload", "first"];
    for set_up in filtered.into_iter().chain(["no_filter"]) {
        let run = run_alike(&builds, set_up);
        assert!(has_every_error(&run) && has_verbose_spans(&run), "{set_up}: {}", run.stdout);
    }
    // A filter on the whole subscriber holds for us too.
    for set_up in ["global_filter", "fmt"] {
        let run = run_alike(&builds, set_up);
        assert!(has_every_error(&run) && run.log().counts("query").ended() == 1, "{set_up}");
    }
    for set_up in ["before_verbose", "before_targets", "before_global", "before_unfiltered"] {
        assert!(run_alike(&builds, set_up).stdout.contains("a detail from log"), "{set_up}");
    }
    let run = run_alike(&builds, "init");
    assert!(!has_every_error(&run), "without its feature, `tracing` writes nothing to `log`");
}

#[test]
fn after_init_events_and_spans_reach_log_as_before() {
    let builds = builds("to-log");
    for set_up in ["init", "init_at_trace", "layer"] {
        let run = run_alike(&builds, set_up);
        assert!(has_every_error(&run) && has_verbose_spans(&run), "{set_up}: {}", run.stdout);
    }
}

#[test]
fn no_event_is_logged_twice_if_tracing_always_writes_to_log() {
    // With that feature, `tracing` itself words the records of spans otherwise once they have ids.
    let [off, on] = builds("to-log-always").map(|program| {
        let run = Scenario::new(program).arg("init").run();
        let events = run.succeeded().stdout.lines().filter(|line| !line.contains(';'));
        events.map(str::to_owned).collect::<Vec<_>>()
    });
    assert!(off.len() > 4);
    assert_eq!(on, off);
}
