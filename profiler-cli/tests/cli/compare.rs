//! `compare`, with shell commands that hand in prepared logs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Log, MS, Outcome, call, command, run};

/// A working directory with the logs `10ms`, `11ms`, `20ms` and `40ms`, and with `tmp` for temporary files.
fn workplace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for ms in [10, 11, 20, 40] {
        let mut log = Log::new(1);
        (0..30).for_each(|_| _ = log.root(call("step", 0, ms * MS)));
        log.save(&folder.path().join(format!("{ms}ms")));
    }
    fs::create_dir(folder.path().join("tmp")).unwrap();
    folder
}

/// A command that notes its turn, and hands in `log`.
fn build(log: &str) -> String {
    format!("echo {log} >>turns; echo output; cp -R {log} \"$PROFILER_DIR\"")
}

fn compare_command(folder: &TempDir, args: &[&str]) -> Command {
    let mut compare = command([&["compare"], args].concat());
    compare.current_dir(folder).env("TMPDIR", folder.path().join("tmp"));
    compare
}

#[track_caller]
fn assert_tidy(folder: &TempDir) {
    assert_eq!(fs::read_dir(folder.path().join("tmp")).unwrap().count(), 0);
}

fn compare(folder: &TempDir, args: &[&str]) -> Outcome {
    let outcome = run(&mut compare_command(folder, args), "");
    assert_tidy(folder);
    outcome
}

#[test]
fn it_stops_once_it_is_sure_and_answers_like_diff() {
    let folder = workplace();
    for (new, verdict, status) in [("11ms", "slower", 1), ("10ms", "same", 0)] {
        let outcome = compare(&folder, &[&build("10ms"), &build(new), "--fail-over=3%", "--json"]);
        let answer = outcome.json();
        assert_eq!((&answer["scopes"][0]["verdict"], outcome.status), (&json!(verdict), status));
        assert_eq!([&answer["runs"], &answer["new"]["file"]], [&json!([5, 5]), &json!(build(new))]);
        assert!(outcome.stderr.contains("1 run each"), "{outcome:?}");
    }
    assert!(!folder.path().join("perf-logs").exists());
}

#[test]
fn the_order_within_each_pair_is_random() {
    let folder = workplace();
    (0..6).for_each(|_| assert_eq!(compare(&folder, &[&build("20ms"), &build("10ms")]).status, 0));
    let turns = fs::read_to_string(folder.path().join("turns")).unwrap();
    let turns = Vec::from_iter(turns.lines());
    assert!(turns.len() == 60 && turns.chunks(2).all(|pair| pair[0] != pair[1]));
    assert!(turns.chunks(2).any(|pair| pair[0] != turns[0]));
}

#[test]
fn when_the_time_is_up_it_says_what_it_knows() {
    let folder = workplace();
    // It alternates between being faster and slower by the same factor, which never settles.
    let hand_in = |log| format!("cp -R {log} \"$PROFILER_DIR\"");
    let [quick, slow] = ["10ms", "40ms"].map(hand_in);
    let unsteady = format!("if rm flag; then {slow}; else touch flag; {quick}; fi");
    let answer = compare(&folder, &[&build("20ms"), &unsteady, "--max-time=2s", "--json"]).json();
    assert!(answer["runs"][0] == 1 || answer["scopes"][0]["verdict"] == "unsure", "{answer}");
    let one_pair = compare(&folder, &[&build("10ms"), &build("20ms"), "--max-time=0s", "--json"]);
    assert_eq!((&one_pair.json()["runs"], one_pair.status), (&json!([1, 1]), 1));
}

#[test]
fn a_command_that_fails_hangs_or_writes_no_log_is_an_error() {
    let (folder, old) = (workplace(), build("10ms"));
    fs::rename(folder.path().join("20ms"), folder.path().join("perf-logs")).unwrap();
    let only_once = format!("test -e ran || {{ touch ran; {old}; }}");
    for (new, reason) in [
        (
            &*format!("{old}; echo broken >&2; exit 3"),
            "failed with exit status: 3\n  output\n  broken",
        ),
        ("no-such-program", "failed with exit status: 127"),
        ("true", "the new command, `true`, wrote no log"),
        (&only_once, "wrote no log"),
    ] {
        compare(&folder, &[&old, new]).assert_refused(reason);
    }
    compare(&folder, &[&old, "sleep 600", "--max-time=1s"]).assert_refused("has not ended");
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_stops_all_that_a_command_has_started() {
    let wait_for = |condition: &dyn Fn() -> bool| {
        assert!(
            (0..6000)
                .any(|_| condition() || (std::thread::sleep(Duration::from_millis(10)), false).1)
        );
    };
    for signal in [Signal::INT, Signal::TERM] {
        let folder = workplace();
        let stubborn = "(trap '' TERM; sleep 600) & echo $! >new; mv new pid; wait";
        let mut compare = compare_command(&folder, &[stubborn, stubborn]);
        let mut compare = compare.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for(&|| folder.path().join("pid").exists());
        kill_process(Pid::from_child(&compare), signal).unwrap();
        assert_eq!(compare.wait().unwrap().signal(), Some(signal.as_raw()));
        let pid = fs::read_to_string(folder.path().join("pid")).unwrap();
        let status = || fs::read_to_string(format!("/proc/{}/status", pid.trim()));
        wait_for(&|| !status().is_ok_and(|status| !status.contains("zombie")));
        assert_tidy(&folder);
    }
}
