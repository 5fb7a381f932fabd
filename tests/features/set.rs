//! `perfinfo set`, and the processes that it talks to.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use profiler_log::control::FILE_PREFIX;
use profiler_tests::{Run, Running, Scenario, wait_until};

use crate::support::{DEBUG, output, program};

const DEFAULTS: &str = "enable=1\nonly=\ndepth=0\nkeep=all\noverhead=none\n";

/// The program `rounds`, and how many it has made.
struct Process {
    running: Running,
    rounds: u32,
}

fn perfinfo_path() -> PathBuf {
    Path::new(DEBUG).with_file_name("perfinfo")
}

fn perfinfo(folder: &Path, arguments: &[&str]) -> Run {
    Scenario::new(perfinfo_path()).args(arguments).env("PROFILER_DIR", folder).run()
}

fn control_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|it| it.file_name().to_str().unwrap().starts_with(FILE_PREFIX))
        .map(|it| it.path())
        .collect()
}

/// Asserts that `perfinfo` has ended with status 2, and has said `why`.
#[track_caller]
fn assert_refused(run: &Run, why: &str) {
    assert!(
        run.status.code() == Some(2) && run.stderr.contains(why),
        "{}: {}",
        run.status,
        run.stderr
    );
}

impl Process {
    /// Starts it, and waits until `listeners` processes have a file in `folder`, or else in its own.
    fn start_in(scenario: Scenario, folder: Option<&Path>, listeners: usize) -> Option<Self> {
        if !perfinfo_path().exists() {
            profiler_tests::skip("perfinfo (cargo build -p profiler-cli)");
            return None;
        }
        let folder = folder.map_or(scenario.folder().join("perf-logs"), Path::to_owned);
        let mut running = scenario.env("PROFILER_DIR", &folder).start();
        running.wait_for_line("0");
        let is_ready = |file: &&PathBuf| file.metadata().is_ok_and(|it| it.len() > 0);
        wait_until("it listens", || {
            control_files(&folder).iter().filter(is_ready).count() == listeners
        });
        Some(Self { running, rounds: 0 })
    }

    fn start(scenario: Scenario) -> Option<Self> {
        Self::start_in(scenario, None, 1)
    }

    fn folder(&self) -> PathBuf {
        self.running.folder().join("perf-logs")
    }

    fn try_set(&self, arguments: &[&str]) -> Run {
        perfinfo(&self.folder(), &[&["set"], arguments].concat())
    }

    /// The settings in force afterwards.
    #[track_caller]
    fn set(&self, arguments: &[&str]) -> String {
        self.try_set(arguments).succeeded_quietly().stdout.split_once('\n').unwrap().1.to_owned()
    }

    /// Makes a round, and returns how many more calls of `round`, `step` and `inner` the log then has.
    fn round(&mut self) -> [u64; 3] {
        let counts = |running: &Running| {
            let log = running.log();
            ["round", "step", "inner"].map(|name| log.counts(name).ended())
        };
        let before = if self.rounds == 0 { [0; 3] } else { counts(&self.running) };
        self.rounds += 1;
        self.running.resume();
        self.running.wait_for_line(&self.rounds.to_string());
        let after = counts(&self.running);
        [0, 1, 2].map(|at| after[at] - before[at])
    }
}

#[test]
fn each_filter_changes_in_both_directions_and_an_open_scope_ends_as_it_began() {
    for variable in [("PROFILER_FORMAT", "compact"), ("PROFILER_THREAD_STATES", "0")] {
        let Some(mut process) = Process::start(program("rounds").env(variable.0, variable.1))
        else {
            return;
        };
        assert_eq!((process.set(&[]).as_str(), process.round()), (DEFAULTS, [1, 100, 100]));
        for (settings, calls) in [
            ("only=-step", [1, 0, 100]),
            ("only=-inner,-main", [1, 100, 0]),
            ("only= depth=2", [1, 0, 0]),
            ("depth=steps=1", [1, 100, 0]),
            ("depth=0 enable=0", [0, 0, 0]),
            ("enable=1", [1, 100, 100]),
        ] {
            process.set(&Vec::from_iter(settings.split(' ')));
            assert_eq!(process.round(), calls, "{settings}");
        }
        process.set(&["enable=0"]);
        let run = process.running.wait();
        let log = run.succeeded_quietly().log();
        assert!(log.gaps.is_complete() && log.counts("main").written == 1);
        assert_eq!(log.gaps.changes[2].1, "only= depth=2");
        assert_eq!((log.gaps.changes.len(), control_files(&run.log_folder()).len()), (7, 0));
    }
}

#[test]
fn keep_changes_what_is_written_and_no_count_is_lost_on_the_way() {
    let scenario =
        program("rounds").env("PROFILER_PRESET", "production").env("PROFILER_KEEP", "step>1h");
    let Some(mut process) = Process::start(scenario) else { return };
    for (keep, is_written) in
        [("all", true), ("main>1h", false), ("round>1ns", true), ("all", true)]
    {
        process.set(&[&format!("keep={keep}")]);
        let before = process.running.log().counts("step").written;
        assert_eq!(process.round(), [1, 100, 100]);
        assert_eq!(
            process.running.log().counts("step").written - before,
            if is_written { 100 } else { 0 },
            "{keep}"
        );
    }
    let log = process.running.wait().succeeded_quietly().log();
    assert!(log.gaps.is_complete() && log.gaps.changes.len() == 4);
}

#[test]
fn a_change_is_still_in_the_log_after_a_kill_and_a_recovery() {
    let Some(mut process) = Process::start(program("rounds").env("PROFILER_PRESET", "production"))
    else {
        return;
    };
    process.round();
    process.set(&["only=-inner"]);
    process.round();
    let run = process.running.kill();
    perfinfo(&run.log_folder(), &["recover"]).succeeded();
    let log = run.log();
    assert_eq!(["step", "inner"].map(|name| log.counts(name).ended()), [200, 100]);
    assert!(matches!(&log.gaps.changes[..], [(_, text)] if text == "only=-inner"));
}

#[test]
fn standby_has_no_log_until_it_is_woken_and_goes_back_by_itself() {
    let Some(mut process) = Process::start(program("rounds").env("PROFILER_ENABLE", "standby"))
    else {
        return;
    };
    process.running.resume();
    process.running.wait_for_line("1");
    assert_eq!(fs::read_dir(process.folder()).unwrap().count(), 1);
    let settings = process.set(&["enable=1", "--for", "1h"]);
    assert!(settings.starts_with("enable=1  (for 3600 s, then enable=standby)\n"), "{settings}");
    process.rounds = 1;
    assert_eq!(process.round(), [1, 100, 100]);
    process.set(&["enable=1", "overhead=5%", "--for", "0.2s"]);
    wait_until("it goes back", || process.set(&[]) == DEFAULTS.replace("=1", "=standby"));
    assert_eq!(process.round(), [0, 0, 0]);
    let run = process.running.wait();
    perfinfo(&run.log_folder(), &["check", "--budget", "step:count>=100"]).succeeded();
}

#[test]
fn a_change_for_good_cancels_the_way_back_of_that_setting_alone() {
    let Some(process) = Process::start(program("rounds")) else { return };
    process.set(&["depth=3", "keep=slow", "--for", "1h"]);
    let settings = process.set(&["depth=4"]);
    assert!(settings.contains("depth=4\n") && settings.contains(", then keep=all)"), "{settings}");
}

#[test]
fn a_bad_request_is_refused_whole() {
    let Some(process) = Process::start(program("rounds")) else { return };
    for (bad, why) in [
        ("overhead=2", "it takes a share"),
        ("keep=fast", "it takes all, slow"),
        ("only=a::*", "it takes categories"),
        ("depth=-1", "it takes a whole number"),
        ("enable=maybe", "or standby"),
        ("dir=/tmp", "dir cannot be changed"),
        ("metrics=m", "metrics cannot be changed"),
        ("for=1", "use --for"),
    ] {
        assert_refused(&process.try_set(&["depth=1", bad]), why);
    }
    assert_refused(&process.try_set(&["--for", "1s"]), "--for needs");
    assert_eq!(process.set(&[]), DEFAULTS);
    assert_eq!(process.running.wait().log().gaps.changes, []);
}

#[test]
fn answers_that_span_a_change_say_so_and_give_no_verdict() {
    let Some(mut process) = Process::start(program("rounds")) else { return };
    process.round();
    process.set(&["only=-inner"]);
    process.round();
    let run = process.running.wait();
    let ask = |arguments: &[&str]| perfinfo(&run.log_folder(), arguments);
    assert!(
        ask(&["summary"])
            .succeeded()
            .stdout
            .contains("the settings were changed meanwhile (only=-inner at ")
    );
    let summary: serde_json::Value = ask(&["summary", "--json"]).stdout.parse().unwrap();
    let at = format!("{}ns", summary["settings_changes"][0]["at_ns"]);
    let check = ["check", "--budget", "step:max<1h"];
    assert!(ask(&check).status.code() == Some(1) && ask(&check).stdout.contains("undecided"));
    let folder = run.log_folder();
    let diff = ["diff", folder.to_str().unwrap(), folder.to_str().unwrap()];
    assert_refused(&ask(&diff), "no verdict: the settings were changed");
    for command in [check, diff] {
        for side in ["--from", "--to"] {
            assert!(
                !ask(&[&command[..], &[side, &at]].concat())
                    .succeeded()
                    .stdout
                    .contains("settings")
            );
        }
    }
    let exported = run.folder().join("exported");
    ask(&["export", "--format", "perf-info", "-o", exported.to_str().unwrap()]).succeeded();
    assert!(ask(&["tree", exported.to_str().unwrap()]).stdout.contains("only=-inner at "));
}

#[test]
fn several_processes_and_dead_ones_are_told_apart_and_a_stale_request_reaches_nobody() {
    let shared = tempfile::tempdir().unwrap();
    let (folder, set) = (shared.path(), |arguments: &[&str]| {
        perfinfo(shared.path(), &[&["set"], arguments].concat())
    });
    let Some(first) = Process::start_in(program("rounds"), Some(folder), 1) else { return };
    let second = Process::start_in(program("rounds"), Some(folder), 2).unwrap();
    let [first_id, second_id] = [&first, &second].map(|it| it.running.id().to_string());
    assert_refused(&set(&["enable=0"]), "choose one with --pid");
    assert_refused(&set(&["--pid", "1"]), "no process has that id");
    assert!(set(&["depth=1", "--pid", &first_id]).succeeded().stdout.contains("depth=1"));
    assert!(set(&["--pid", &second_id]).succeeded().stdout.ends_with(DEFAULTS));
    first.running.kill();
    assert_refused(&set(&["--pid", &first_id]), "is no longer running");
    set(&[]).succeeded();
    second.running.wait();
    assert_refused(&set(&[]), "is no longer running");
    let third = Process::start_in(program("rounds"), Some(folder), 1).unwrap();
    wait_until("the new process answers", || set(&[]).stdout.ends_with(DEFAULTS));
    third.running.wait();
    assert_eq!(control_files(folder), [] as [PathBuf; 0]);
    assert_refused(&set(&[]), "no running process listens");
}

#[test]
fn a_stopped_process_does_not_act_on_a_request_that_was_given_up() {
    let Some(process) = Process::start(program("rounds")) else { return };
    let signal = |name| {
        output(Command::new("sh").args(["-c", &format!("kill -{name} {}", process.running.id())]))
    };
    signal("STOP");
    assert_refused(&process.try_set(&["enable=0"]), "no answer");
    signal("CONT");
    assert_eq!(process.set(&[]), DEFAULTS);
}

#[test]
fn a_file_that_takes_the_place_of_its_own_is_not_obeyed() {
    let Some(process) = Process::start(program("rounds")) else { return };
    let (file, planted) =
        (control_files(&process.folder()).remove(0), process.folder().join("planted"));
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    let request = format!("ask 1 expires={} enable=0\n", u64::MAX);
    fs::write(&planted, fs::read_to_string(&file).unwrap() + &request).unwrap();
    fs::rename(planted, &file).unwrap();
    wait_until("it has a file of its own again", || {
        fs::read_to_string(&file).is_ok_and(|it| !it.contains(&request))
    });
    assert_eq!(process.set(&[]), DEFAULTS);
}

#[test]
fn another_user_is_refused() {
    let shared = tempfile::tempdir().unwrap();
    if shared.path().metadata().unwrap().uid() != 0 {
        return profiler_tests::skip("root's right to become another user");
    }
    fs::set_permissions(shared.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let Some(_process) = Process::start_in(program("rounds"), Some(shared.path()), 1) else {
        return;
    };
    let copy = shared.path().join("perfinfo");
    output(Command::new("cp").arg(perfinfo_path()).arg(&copy));
    let asked = Command::new(copy)
        .args(["set", "enable=0"])
        .arg(shared.path())
        .uid(65_534)
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&asked.stderr).contains("only its own user, or root"),
        "{asked:?}"
    );
    assert!(perfinfo(shared.path(), &["set"]).succeeded().stdout.ends_with(DEFAULTS));
}

#[test]
fn a_forked_child_on_standby_listens_too() {
    let scenario = program("rounds_in_a_daemon").env("PROFILER_ENABLE", "standby");
    let Some(mut process) = Process::start_in(scenario, None, 2) else { return };
    let printed = fs::read_to_string(process.running.folder().join("stdout")).unwrap();
    process.set(&[
        "enable=1",
        "--pid",
        printed.lines().next().unwrap().strip_prefix("child ").unwrap(),
    ]);
    assert_eq!(process.round(), [1, 100, 100]);
    let run = process.running.wait();
    assert_eq!(control_files(&run.succeeded_quietly().log_folder()).len(), 0);
}

#[test]
fn a_process_that_is_to_write_no_file_has_none() {
    for variable in ["PROFILER_LOG", "PROFILER_ENABLE"] {
        let mut running = program("rounds").env(variable, "0").start();
        running.resume();
        running.wait_for_line("1");
        assert!(!running.folder().join("perf-logs").exists());
    }
}
