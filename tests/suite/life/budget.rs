//! `PROFILER_MAX_DIR_SIZE`, and the lock that shows which logs are being written.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use profiler_log::Format;
use profiler_tests::{Log, Scenario, log_files, wait_until};
use tempfile::TempDir;

use super::{both_ways, life, only_warning};

const CAP: u64 = 64 << 10;

fn uncapped(arguments: &str, folder: &Path) -> Scenario {
    life(arguments).env("PROFILER_DIR", folder).env("PROFILER_OVERFLOW", "block")
}

fn capped(arguments: &str, folder: &Path) -> Scenario {
    let scenario = uncapped(arguments, folder).env("PROFILER_MAX_FILES", "0");
    scenario.env("PROFILER_MAX_DIR_SIZE", CAP.to_string())
}

fn logs(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().flatten();
    let logs = entries.filter(|entry| Format::is_file_name(&entry.file_name().to_string_lossy()));
    logs.map(|entry| entry.path()).collect()
}

fn bytes(folder: &Path) -> u64 {
    logs(folder).iter().filter_map(|log| log.metadata().ok()).map(|it| it.len()).sum()
}

#[track_caller]
fn assert_nearly_full(folder: &Path) {
    assert!((CAP * 2 / 3..=CAP).contains(&bytes(folder)), "{}", bytes(folder));
}

#[test]
fn one_run_keeps_its_newest_files_though_the_cap_is_below_the_file_size() {
    let settings = ["MAX_DIR_SIZE=65536", "MAX_FILES=0", "OVERFLOW=block"];
    for run in both_ways(|| life("frames 3000"), &settings).map(Scenario::run) {
        let gaps = run.succeeded_quietly().log().gaps;
        assert!(gaps.start_missing && !gaps.end_missing && gaps.missing_parts == 0, "{gaps:?}");
        assert_nearly_full(&run.log_folder());
    }
}

#[test]
fn a_crash_loop_in_both_formats_stays_under_the_cap() {
    let folder = TempDir::new().unwrap();
    for (format, frames) in [("text", 40), ("compact", 2000)].repeat(8) {
        let scenario = capped(&format!("crash {frames}"), folder.path());
        let run = scenario.env("PROFILER_FORMAT", format).run();
        assert!(!run.status.success() && run.stdout.trim() == "flushed");
        assert!(bytes(folder.path()) <= CAP);
    }
    assert_nearly_full(folder.path());
}

#[test]
fn the_oldest_of_many_small_files_are_deleted_and_other_programs_files_stay() {
    let run = life("frames 1").run();
    let (folder, model) = (run.log_folder(), run.log().text());
    let apollos = model.split(" (profiler").next().unwrap().to_owned() + "\nI1030 a line\n";
    let save = |name: String, text: &str, seconds: u64| {
        fs::write(folder.join(&name), text).unwrap();
        let file = File::options().write(true).open(folder.join(&name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        folder.join(name)
    };
    // The files' names sort in the opposite order to their ages.
    let ours: Vec<PathBuf> = (0..500)
        .map(|age| save(format!("perf.log.INFO.20200101-000000.{}", 999 - age), &model, 9 + age))
        .collect();
    let others = [
        save("perf.log.INFO.20190101-000000.1".into(), &apollos, 1),
        save("perf.compact.20190101-000000.1".into(), "notes", 1),
        save("perf.log.INFO.20190101-000000.2.keep".into(), &model, 1),
    ];
    capped("frames 1", &folder).run().succeeded_quietly();
    assert!(others.iter().all(|other| fs::remove_file(other).is_ok()));
    assert!(ours.iter().map(|log| log.exists()).is_sorted());
    assert_nearly_full(&folder);
}

#[test]
fn processes_that_share_the_folder_share_the_cap() {
    let folder = TempDir::new().unwrap();
    let mut all = [(); 6].map(|()| capped("pause 500", folder.path()).start());
    all.iter_mut().for_each(|running| running.wait_for_line("flushed"));
    wait_until("the folder fits", || bytes(folder.path()) <= CAP);
    all.iter_mut().for_each(|running| running.resume());
    for running in all {
        running.wait().succeeded();
    }
    assert!((CAP / 2..=CAP).contains(&bytes(folder.path())), "{}", bytes(folder.path()));
}

#[test]
fn a_log_that_is_being_written_stays_even_over_the_cap() {
    let folder = TempDir::new().unwrap();
    let mut running = uncapped("pause 1000", folder.path()).start();
    running.wait_for_line("flushed");
    let live = log_files(folder.path());
    let run = capped("frames 1000", folder.path()).run();
    assert!(only_warning(&run.succeeded().stderr).contains("PROFILER_MAX_DIR_SIZE"));
    running.wait().succeeded_quietly();
    assert_eq!(Log::read(&live).counts("frame").ended(), 2000);
}

fn is_locked(log: &Path) -> bool {
    File::open(log).unwrap().try_lock_shared().is_err()
}

#[test]
fn a_daemon_that_closes_its_descriptors_gets_its_lock_back() {
    let mut running = life("close-descriptors").start();
    running.wait_for_line("closed");
    let folder = running.folder().join("perf-logs");
    let log = &log_files(&folder)[0];
    wait_until("it is locked again", || is_locked(log));
    capped("frames 2000", &folder).run().succeeded_quietly();
    assert!(log.exists());
}

#[test]
fn a_forked_child_does_not_keep_its_dead_parents_log_alive() {
    let running = life("orphan").start();
    let printed = || fs::read_to_string(running.folder().join("stdout")).unwrap();
    wait_until("the child runs", || printed().contains("orphan"));
    let folder = running.folder().join("perf-logs");
    let log = &log_files(&folder)[0];
    wait_until("the lock is gone", || !is_locked(log));
    capped("frames 2000", &folder).run().succeeded_quietly();
    assert!(!log.exists());
}
