//! Seccomp filters, and the host's descriptors.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use profiler_tests::{Scenario, skip};
use tempfile::TempDir;

use super::{complete_log, life, life_program, only_warning, run_privileged};

fn output_of(command: &str) -> Option<String> {
    let output = Command::new("sh").args(["-c", command]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// The system calls in one of systemd's groups.
fn group(name: &str) -> Option<BTreeSet<String>> {
    let listing = output_of(&format!("systemd-analyze syscall-filter {name}"))?;
    let mut calls = BTreeSet::new();
    for line in listing.lines().skip(1).map(str::trim).filter(|line| !line.starts_with('#')) {
        calls.extend(if line.starts_with('@') { group(line)? } else { [line.to_owned()].into() });
    }
    Some(calls)
}

/// The first arguments for a program that is to be killed for any call that a hardened unit lacks.
fn hardened() -> Option<String> {
    let numbers = || {
        let allowed =
            &(&group("@system-service")? - &group("@resources")?) - &group("@privileged")?;
        let macros = output_of("cc -E -dM -include sys/syscall.h -xc /dev/null")?;
        let numbers: HashMap<_, _> = macros
            .lines()
            .filter_map(|it| it.strip_prefix("#define __NR_")?.split_once(' '))
            .collect();
        let known = allowed.iter().filter_map(|call| numbers.get(call.as_str()).copied());
        Some(format!("filtered only {}", Vec::from_iter(known).join(",")))
    };
    numbers().or_else(|| {
        skip("systemd-analyze and cc");
        None
    })
}

/// Adds the settings that make the profiler use every kind of file.
fn with_all_files(scenario: Scenario, recorders: &TempDir) -> Scenario {
    scenario
        .env("PROFILER_MAX_DIR_SIZE", "1G")
        .env("PROFILER_MAX_FILE_SIZE", "16K")
        .env("PROFILER_MAX_FILES", "0")
        .env("PROFILER_METRICS", "metrics/app.prom")
        .env("PROFILER_RECORDER", "1M")
        .env("PROFILER_RECORDER_DIR", recorders.path())
        .env("PROFILER_OVERFLOW", "block")
}

fn shared_memory() -> TempDir {
    TempDir::new_in("/dev/shm").unwrap()
}

#[test]
fn a_hardened_unit_records_with_any_setting() {
    let Some(hardened) = hardened() else { return };
    let recorders = shared_memory();
    let frames = || life(&format!("{hardened} frames 3000"));
    for scenario in [
        frames(),
        with_all_files(frames(), &recorders),
        frames().env("PROFILER_FORMAT", "compact").env("PROFILER_KEEP", "slow"),
        frames().env("PROFILER_COUNTER", "0").env("PROFILER_FENCE", "1"),
    ] {
        assert_eq!(complete_log(&scenario.run()).counts("frame").ended(), 3000);
    }
    let run = frames().env("PROFILER_SUMMARY", "1").env("PROFILER_SYNC", "perhaps").run();
    let stderr = &run.succeeded().stderr;
    assert!(stderr.contains("PROFILER_SYNC") && stderr.contains("log: /"), "{stderr}");
    assert_eq!(complete_log(&life(&format!("{hardened} fork")).run()).files.len(), 4);

    let crash = with_all_files(life(&format!("{hardened} die abort 7")), &recorders).run();
    let next = with_all_files(frames(), &recorders).env("PROFILER_DIR", crash.log_folder());
    next.run().succeeded_quietly();
    assert_eq!(crash.log().counts("frame").ended(), 3007);
}

#[test]
fn a_hardened_unit_is_killed_by_its_own_call_but_not_for_how_it_was_launched() {
    let Some(hardened) = hardened() else { return };
    let pinning = life(&format!("{hardened} scheduled main pin")).run();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&pinning.status), Some(libc::SIGSYS));
    for launcher in
        ["nice -n 3", "chrt --batch 0", "chrt --fifo 1", "nice chrt --reset-on-fork --rr 1"]
    {
        let script =
            format!("{launcher} true || exit 77; exec {launcher} \"$0\" {hardened} frames 9");
        let scenario = Scenario::new("sh").args(["-c", &script]).arg(life_program());
        let Some(run) = run_privileged(scenario) else { return };
        assert_eq!(complete_log(&run).counts("frame").ended(), 9, "{launcher}");
    }
}

#[test]
fn a_thread_may_change_its_scheduling_and_then_forbid_that() {
    for thread in ["main", "side"] {
        for changes in ["forbid", "pin,lower,forbid", "pin,raise,fifo,forbid"] {
            let Some(run) = run_privileged(life("scheduled").args([thread, changes])) else {
                return;
            };
            assert_eq!(complete_log(&run).counts("frame").ended(), 1, "{changes} on {thread}");
        }
    }
}

#[test]
fn under_a_filter_that_let_a_thread_pin_itself_the_writer_is_still_unpinned() {
    let Some(run) = run_privileged(life("filtered missing 9999 scheduled side pin,fifo")) else {
        return;
    };
    let lines = Vec::from_iter(run.succeeded_quietly().stdout.lines());
    assert!(lines[2] == lines[0] && lines[1] != lines[0], "{lines:?}");
}

#[test]
fn a_hardened_unit_leaves_the_metrics_file_to_its_owner() {
    let Some(hardened) = hardened() else { return };
    for prefix in [String::new(), hardened + " "] {
        let scenario = life(&format!("{prefix}frames 3")).env("PROFILER_METRICS", "app.prom");
        let file = scenario.folder().join("app.prom");
        fs::write(&file, "#\n".repeat(50_000)).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        if chown(&file, Some(65_534), Some(65_533)).is_err() {
            return skip("root's right to give a file away");
        }
        let run = scenario.run();
        run.succeeded_quietly();
        let (now, text) = (file.metadata().unwrap(), fs::read_to_string(file).unwrap());
        assert_eq!((now.uid(), now.gid(), now.mode() & 0o777), (65_534, 65_533, 0o640));
        assert!(text.contains("scope=\"frame\"} 3\n") && !text.contains("#\n"), "{text}");
    }
}

/// The `scenario` on a current kernel, on one before `close_range`, and in a container.
fn with_each_way_to_a_private_table(scenario: &str) -> [Scenario; 3] {
    let without = |call| life(&format!("filtered missing {call} {scenario}"));
    [life(scenario), without(libc::SYS_close_range), without(libc::SYS_unshare)]
}

#[test]
fn the_profilers_files_and_the_hosts_are_in_different_tables() {
    let recorders = shared_memory();
    for scenario in with_each_way_to_a_private_table("watch-descriptors") {
        let run = with_all_files(scenario, &recorders).run();
        assert_eq!(complete_log(&run).counts("frame").ended(), 1);
    }
}

#[test]
fn a_host_that_keeps_closing_all_descriptors_loses_no_byte_and_no_scope() {
    let recorders = shared_memory();
    for scenario in with_each_way_to_a_private_table("close-and-reuse 500") {
        let run = with_all_files(scenario, &recorders).run();
        assert_eq!(complete_log(&run).counts("frame").ended(), 25_000);
    }
}

#[test]
fn without_a_private_table_the_log_is_opened_again_and_warnings_arrive() {
    let calls = format!("{},{}", libc::SYS_close_range, libc::SYS_unshare);
    let mut running = life(&format!("filtered missing {calls} close-descriptors"))
        .env("PROFILER_SYNC", "?")
        .start();
    running.wait_for_line("closed");
    let run = running.wait();
    assert!(only_warning(&run.succeeded().stderr).contains("PROFILER_SYNC"));
    assert!(run.log().gaps.is_complete() && run.log().counts("frame").ended() == 1);
}
