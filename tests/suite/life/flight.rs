//! `PROFILER_RECORDER`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use profiler_log::flight::Pointer;
use profiler_log::{Datum, Kind, Number};
use profiler_tests::{Log, Run, Scenario, perfinfo, perfinfo_output, wait_until};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tempfile::TempDir;

use super::overflow::assert_flood_is_counted;
use super::{complete_log, life, only_warning, with_logger};

thread_local! {
    /// The usual temporary folder may be on a file system that does not support a recorder.
    static SHARED_MEMORY: TempDir = TempDir::new_in("/dev/shm").unwrap();
}

/// The folder for the recorders of the runs in a scenario's `folder`.
fn recorder_dir(folder: &Path) -> PathBuf {
    SHARED_MEMORY.with(|it| it.path().join(folder.file_name().unwrap()))
}

/// A scenario with the smallest flight recorder, which makes checkpoints most often.
fn recorded(arguments: &str) -> Scenario {
    let scenario = life(arguments).env("PROFILER_RECORDER", "1M");
    let dir = recorder_dir(scenario.folder());
    scenario.env("PROFILER_RECORDER_DIR", dir)
}

fn in_folders_of(run: &Run, scenario: Scenario) -> Scenario {
    let recorders = recorder_dir(run.folder());
    scenario.env("PROFILER_DIR", run.log_folder()).env("PROFILER_RECORDER_DIR", recorders)
}

fn recorders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(recorder_dir(folder)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Starts the program again so that it recovers the `dead` run, and returns that run's log.
#[track_caller]
fn recovered(dead: &Run) -> Log {
    in_folders_of(dead, recorded("roots 1")).run().succeeded_quietly();
    assert_eq!(recorders(dead.folder()), [] as [PathBuf; 0]);
    let is_of_dead_run =
        |file: &PathBuf| file.extension().is_some_and(|id| *id == *dead.id.to_string());
    Log::read(&Vec::from_iter(dead.log().files.into_iter().filter(is_of_dead_run)))
}

#[track_caller]
fn summary_count(summary: &str, name: &str) -> u64 {
    let summary: serde_json::Value = serde_json::from_str(summary).unwrap();
    let scopes = summary["scopes"].as_array().unwrap();
    scopes.iter().find(|it| it["name"] == name).map_or(0, |it| it["count"].as_u64().unwrap())
}

/// Kills a busy program `after` some time, and compares the recovered log with the program's own
/// counts.
fn kill_and_compare(settings: &[(&str, &str)], after: Duration) {
    let scenario = recorded("work-for-ever").env("PROFILER_OVERFLOW", "block");
    let running = settings.iter().fold(scenario, |it, (name, value)| it.env(name, value)).start();
    let counts = running.folder().join("counts");
    wait_until("it has begun", || fs::read(&counts).is_ok_and(|it| it.iter().any(|&b| b > 0)));
    std::thread::sleep(after);
    let dead = running.kill();
    let log = recovered(&dead);

    let counts = fs::read(counts).unwrap();
    let count = |at: usize| u64::from_ne_bytes(counts[at * 8..][..8].try_into().unwrap());
    // For each kind of work, the program counts how often it has begun and completed it.
    let (begun, completed) = (|kind| count(2 * kind), |kind| count(2 * kind + 1));
    const TICKS: usize = 1;
    for (name, kind) in [("frame", 0), ("step", 0), ("tick", TICKS), ("request", 2), ("visit", 3)] {
        let (certain, ended) = (completed(kind)..=begun(kind), log.counts(name).ended());
        assert!(certain.contains(&ended), "{settings:?}: {ended} of {name}, not {certain:?}");
    }
    let values: u64 = log.frames.iter().map(|frame| frame.value_count()).sum();
    let two_for_each_tick = 2 * completed(TICKS)..=2 * begun(TICKS);
    assert!(two_for_each_tick.contains(&values), "{settings:?}: {values} values");
    let (mut numbers, mut latest) = (BTreeSet::new(), 0);
    for value in log.frames.iter().flat_map(|frame| &frame.values) {
        if let Datum::Number(Number::Int(number)) = value.datum {
            assert!(numbers.insert(number), "{settings:?}: the value {number} is there twice");
            latest = latest.max(number as u64 + 1);
        }
    }
    // If a thread has been idle for two checkpoints, its last values are in the log and not in the
    // recorder, so they may only be summarised.
    let ranges = log.frames.iter().flat_map(|frame| &frame.summaries).filter_map(|it| it.range);
    let latest = ranges.map(|[_, greatest]| greatest.to_f64() as u64 + 1).fold(latest, u64::max);
    assert!(latest >= completed(TICKS), "{settings:?}: the last value is missing");
    let gaps = &log.gaps;
    assert!(gaps.dropped.is_empty() && gaps.missing_parts == 0, "{settings:?}: {gaps:?}");
    assert_eq!((gaps.skipped_lines, gaps.damaged_blocks), (0, 0), "{settings:?}");
}

/// `KILLS=4000` makes this a long test.
#[test]
fn a_kill_at_any_instant_leaves_each_scope_exactly_once() {
    let kills = std::env::var("KILLS").map_or(200, |kills| kills.parse().unwrap());
    let compact = ("PROFILER_FORMAT", "compact");
    let settings: [&[_]; 4] = [
        &[compact],
        &[],
        &[compact, ("PROFILER_KEEP", "slow")],
        &[compact, ("PROFILER_MAX_FILE_SIZE", "64K"), ("PROFILER_MAX_FILES", "0")],
    ];
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for settings in settings.iter().cycle().take(kills) {
        // Every order of magnitude is equally likely, from the first scope to many checkpoints
        // later.
        let longest_us = 64 << (random.next_u64() % 11);
        kill_and_compare(settings, Duration::from_micros(random.next_u64() % longest_us));
    }
}

#[test]
fn an_abort_and_a_segfault_keep_the_last_scope_the_last_value_and_the_stack() {
    for (how, setting) in [("abort", "FORMAT=text"), ("segfault", "KEEP=slow"), ("abort", "LOG=0")]
    {
        let dead = recorded(&format!("die {how} 900")).arg(setting).run();
        let (summary, stacks) =
            (perfinfo(&dead, &["summary", "--json"]), perfinfo(&dead, &["stacks"]));
        assert!(summary.is_none_or(|it| summary_count(&it, "frame") == 900));
        assert!(stacks.is_none_or(|it| it.contains("died") && it.contains("inner")));
        let log = recovered(&dead);
        assert_eq!(log.counts("step").written, 900, "the last moments are there in full");
        let last = log.frames.last().unwrap();
        let stack = Vec::from_iter(last.nodes.iter().map(|it| (log.name(it.site), it.kind)));
        assert_eq!(stack, [("inner", Kind::Open), ("outer", Kind::Open)]);
        assert_eq!(last.values[0].datum, Datum::Number(Number::Int(42)));
    }
}

#[test]
fn perfinfo_gives_the_same_before_and_after_it_recovers() {
    for format in ["text", "compact"] {
        let settings = [format!("FORMAT={format}"), "OVERFLOW=block".into()];
        let dead = recorded("die abort 200000").args(settings).run();
        let Some(before) = perfinfo(&dead, &["summary", "--json"]) else { return };
        assert_eq!(summary_count(&before, "step"), 200_000);
        assert!(perfinfo(&dead, &["recover"]).unwrap().contains("recovered into"));
        assert!(recorders(dead.folder()).is_empty());
        assert_eq!(perfinfo(&dead, &["summary", "--json"]).unwrap(), before);
        assert!(perfinfo(&dead, &["recover"]).unwrap().contains("no run has left"));
    }
}

#[test]
fn recovered_files_rotate_at_the_same_size_as_the_writers() {
    const CAP: u64 = 800_000;
    let dead = recorded(&format!("die abort 2000 MAX_DIR_SIZE={CAP} MAX_FILES=0")).run();
    let log = recovered(&dead);
    assert_eq!(log.counts("frame").written, 2000);
    let sizes = Vec::from_iter(log.files.iter().map(|file| file.metadata().unwrap().len()));
    assert!(sizes.len() > 2 && sizes.iter().all(|&size| size <= CAP / 8), "{sizes:?}");
}

#[test]
fn counts_stay_exact_through_a_death_under_overload() {
    let busy = recorded("flood 8 200 abort FORMAT=compact");
    for scenario in [busy, with_logger(recorded("flood 2 800 abort"), "stall")] {
        let log = recovered(&scenario.run());
        assert_flood_is_counted(&log, 1600);
        assert!(log.counts("tick").untimed > 0);
    }
}

#[test]
fn folds_that_only_a_checkpoint_holds_are_recovered_once() {
    // The folds are first written after 0.8 s, so one run dies before that and one after.
    for (count, format) in [(14, "compact"), (30, "text")] {
        let dead = recorded(&format!("trickle {count} KEEP=slow FORMAT={format}")).run();
        assert_flood_is_counted(&recovered(&dead), count);
    }
}

fn open_scopes(log: &Log) -> u64 {
    let last = log.frames.last().into_iter().flat_map(|frame| &frame.nodes);
    last.filter(|node| node.kind == Kind::Open).count() as u64
}

#[test]
fn the_recommended_recorder_has_room_for_thousands_of_threads() {
    let scenario = recorded("burst 5000 FORMAT=compact").env("PROFILER_RECORDER", "16M");
    let run = scenario.env("PROFILER_KEEP", "slow").run();
    assert_eq!(complete_log(&run).counts("tick").ended(), 2_000_000);
}

#[test]
fn a_live_recorder_is_private_and_is_left_alone_and_a_clean_exit_leaves_nothing() {
    use std::os::unix::fs::PermissionsExt;
    let mut running = recorded("die never 50000 OVERFLOW=block").start();
    running.wait_for_line("waiting");
    let [recorder] = &recorders(running.folder())[..] else { panic!("not one recorder") };
    assert_eq!(recorder.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    if let Some(summary) = perfinfo(running.folder(), &["summary", "--json"]) {
        assert_eq!(summary_count(&summary, "frame"), 50_000);
        let stacks = perfinfo(running.folder(), &["stacks"]).unwrap();
        assert!(stacks.contains("running") && stacks.contains("inner"), "{stacks}");
        assert!(perfinfo(running.folder(), &["recover"]).unwrap().contains("still running"));
    }
    let neighbour = recorded("frames 1").env("PROFILER_DIR", running.folder().join("perf-logs"));
    neighbour.run().succeeded_quietly();
    let run = running.wait();
    assert_eq!(complete_log(&run).counts("frame").ended(), 50_001);
    assert!(recorders(run.folder()).is_empty());
    assert_eq!(fs::read_dir(run.log_folder()).unwrap().count(), 3, "two logs and the symlink");
}

#[test]
fn a_crash_loop_leaves_one_recorder_and_loses_nothing() {
    let first = recorded("die abort 10").run();
    for _ in 0..9 {
        assert_eq!(in_folders_of(&first, recorded("die abort 10")).run().stderr, "");
        assert_eq!(recorders(first.folder()).len(), 1);
    }
    recovered(&first);
    assert_eq!(first.log().counts("frame").ended(), 100);
}

#[test]
fn a_recovery_that_never_ended_is_left_to_perfinfo_and_other_files_stay() {
    use std::os::unix::fs::PermissionsExt;
    let dead = recorded("die abort 10").run();
    let recorder = recorders(dead.folder()).remove(0);
    fs::set_permissions(&recorder, fs::Permissions::from_mode(0o400)).unwrap();
    let notes = recorder.with_file_name("profiler-recorder.txt");
    fs::write(&notes, "").unwrap();
    let next = in_folders_of(&dead, recorded("roots 1")).run();
    assert!(only_warning(&next.succeeded().stderr).ends_with("run `perfinfo recover`"));
    assert!(recorder.exists() && notes.exists());
    if perfinfo(&dead, &["recover"]).is_some() {
        assert_eq!(dead.log().counts("frame").ended(), 10);
    }
}

#[test]
fn a_forked_child_has_a_recorder_of_its_own() {
    let dead = recorded("die fork 5").run();
    assert_eq!(recorders(dead.folder()).len(), 2);
    assert_eq!(recovered(&dead).counts("frame").ended(), 6);
    assert_eq!(dead.log().counts("frame").ended(), 6 + 7);
}

#[test]
fn the_child_of_a_raw_clone_leaves_its_parents_recorder_alone() {
    let dead = recorded("die clone 5").run();
    assert_eq!(dead.stdout, "0\n", "the child ends well");
    let bytes = fs::read(&recorders(dead.folder())[0]).unwrap();
    assert!(!bytes.windows(8).any(|text| text == b"only in "));
    let log = recovered(&dead);
    assert_eq!((log.counts("frame").ended(), open_scopes(&log)), (5, 2));
}

fn pointers(folder: &Path) -> usize {
    Pointer::all_in(&folder.join("perf-logs")).len()
}

#[test]
fn a_recorder_is_recovered_although_the_log_folder_was_deleted() {
    for is_alive in [true, false] {
        let mut running = recorded("die never 5").start();
        running.wait_for_line("waiting");
        // A rename cannot race with the writer, as deleting file by file would.
        let delete = |at: &Path| fs::rename(at.join("perf-logs"), at.join("deleted")).unwrap();
        if is_alive {
            delete(running.folder());
            wait_until("the pointer is back", || pointers(running.folder()) == 1);
        }
        let dead = running.kill();
        if !is_alive {
            delete(dead.folder());
        }
        let log = recovered(&dead);
        assert_eq!((log.counts("frame").ended(), open_scopes(&log)), (5, 2), "{is_alive}");
    }
}

#[test]
fn a_recorder_that_is_gone_is_reported_by_its_run_by_perfinfo_and_by_the_next_start() {
    let mut running = recorded("die never 5").start();
    running.wait_for_line("waiting");
    wait_until("there is a log", || running.log().counts("frame").ended() == 5);
    fs::remove_file(&recorders(running.folder())[0]).unwrap();
    let stderr = running.folder().join("stderr");
    wait_until("it warns", || fs::read_to_string(&stderr).unwrap().ends_with('\n'));
    let dead = running.kill();
    assert!(only_warning(&dead.stderr).contains("RemoveIPC"));
    if let Some(recovery) = perfinfo(&dead, &["recover"]) {
        assert!(recovery.contains("RemoveIPC"), "{recovery}");
        let summary = perfinfo_output(&dead, &["summary"]).unwrap();
        assert!(String::from_utf8_lossy(&summary.stderr).contains("RemoveIPC"));
    }
    let next = in_folders_of(&dead, recorded("roots 1")).run();
    let warning = only_warning(&next.succeeded().stderr);
    assert!(warning.contains(&format!("process {}", dead.id)) && warning.contains("RemoveIPC"));
    assert_eq!(pointers(dead.folder()), 0, "it is reported once");
}

#[test]
fn a_recorder_that_is_unavailable_or_too_small_costs_one_warning_and_no_scope() {
    let run = recorded("frames 100").env("PROFILER_RECORDER_DIR", "stdout/no").run();
    assert!(only_warning(&run.succeeded().stderr).ends_with("going on without"));
    assert_eq!(run.log().counts("frame").ended(), 100);

    let run = recorded("crowd 600 OVERFLOW=block").run();
    assert!(only_warning(&run.succeeded().stderr).contains("too small"));
    assert_eq!(run.log().counts("step").ended(), 600);
}

#[test]
fn a_damaged_recorder_harms_neither_the_next_start_nor_perfinfo() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for damages in [1, 10, 100, 1000, 10_000].repeat(6) {
        let dead = recorded("die abort 30000 OVERFLOW=block FORMAT=compact").run();
        let recorder = recorders(dead.folder()).remove(0);
        let mut bytes = fs::read(&recorder).unwrap();
        for _ in 0..damages {
            // Half of the damage goes to the start of the file, which describes the rest.
            let reach = bytes.len() >> (random.next_u64() % 2 * 12);
            bytes[random.next_u64() as usize % reach] = random.next_u64() as u8;
        }
        fs::write(&recorder, bytes).unwrap();
        perfinfo(&dead, &["summary"]);
        let next = in_folders_of(&dead, recorded("frames 1")).run();
        assert!(next.succeeded().stderr.lines().count() <= 1, "{}", next.stderr);
    }
}

#[test]
fn a_zeroed_page_that_changes_the_totals_is_noticed() {
    let dead = recorded("die abort 30000 OVERFLOW=block FORMAT=compact").run();
    let recorder = recorders(dead.folder()).remove(0);
    let whole = fs::read(&recorder).unwrap();
    let replay = |bytes: &[u8]| {
        fs::write(&recorder, bytes).unwrap();
        let recording = profiler_log::flight::Recording::read(&fs::File::open(&recorder).unwrap());
        let (log, is_damaged) = recording.and_then(|it| it.to_compact()).ok()?;
        let path = dead.folder().join("replayed");
        fs::write(&path, log).unwrap();
        let log = Log::read(&[path]);
        assert_eq!(is_damaged, !log.gaps.dropped.is_empty());
        (!is_damaged).then(|| ["frame", "step"].map(|name| log.counts(name).ended()))
    };
    let right = replay(&whole).expect("a whole recorder is not called damaged");
    let mut noticed = 0;
    for page in (0..whole.len()).step_by(4096) {
        let mut bytes = whole.clone();
        bytes[page..][..4096].fill(0);
        match replay(&bytes) {
            Some(counts) => assert_eq!(counts, right, "the page at {page}"),
            None => noticed += 1,
        }
    }
    assert!(noticed > 3, "{noticed}");
}

#[test]
fn a_live_recorder_counts_as_written_although_its_log_is_old() {
    let mut running = recorded("die never 10").start();
    running.wait_for_line("waiting");
    let long_ago = std::time::SystemTime::now() - Duration::from_secs(3600);
    wait_until("it says that the run has written within a minute", || {
        for entry in fs::read_dir(running.folder().join("perf-logs")).unwrap() {
            fs::File::open(entry.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
        }
        let Some(stacks) = perfinfo(running.folder(), &["stacks", "--json"]) else { return true };
        let stacks: serde_json::Value = stacks.parse().unwrap();
        stacks["processes"][0]["written_ago_ns"].as_u64().unwrap() < 60_000_000_000
    });
}
