//! A full disk and an unwritable folder.

use profiler_log::Format;
use profiler_tests::{Log, Run, with_mount};

use super::{FORMAT, in_format, life, life_program, numbers, only_warning};

/// Checks that two flushes failed with `cause`, that the next worked, and that the log accounts for
/// all `scopes`.
#[track_caller]
fn assert_recovered(run: &Run, cause: &str, scopes: u64) {
    let lines: Vec<&str> = run.succeeded().stdout.lines().collect();
    let [.., first, second, "flushed"] = lines[..] else { panic!("{lines:?}") };
    for message in [first, second, only_warning(&run.stderr)] {
        assert!(message.starts_with("cannot write /") && message.contains(cause), "{message}");
    }
    let log = run.log();
    assert_eq!(log.counts("tick").written, 10);
    assert!(log.dropped() > if FORMAT == Format::Text { 7900 } else { 6000 }, "{}", log.dropped());
    assert_eq!(log.all_counts().ended() + log.dropped(), scopes);
    assert!(log.gaps.skipped_lines == 0 && !log.gaps.end_missing, "{:?}", log.gaps);
    let tick = log.named("tick").next().unwrap();
    assert_eq!(log.catalog.site(tick.site).category, "life", "sites are declared again");
}

#[test]
fn a_file_size_limit_is_survived() {
    assert_recovered(&life("full-disk limit").run(), "File too large", 8012);
}

/// Runs `commands`, in which `$0` is the program, with the log folder on a disk of `kib` KiB. Returns
/// `None` if this user cannot mount one.
fn on_small_disk(kib: u64, commands: &str) -> Option<Run> {
    let mount = format!("mkdir disk && mount -t tmpfs -o size={kib}k none disk");
    let scenario = with_mount(&mount, &format!("{commands} && cp -a disk/logs perf-logs"))?;
    Some(in_format(scenario.arg(life_program())).env("PROFILER_DIR", "disk/logs").run())
}

#[test]
fn a_full_disk_is_survived() {
    let Some(run) = on_small_disk(256, "\"$0\" full-disk fill") else {
        return;
    };
    assert_recovered(&run, "No space left", 8012);
}

#[test]
fn no_number_of_runs_takes_the_last_twentieth_of_a_disk() {
    const RUNS: usize = 12;
    let fill = "\"$0\" frames 300000 OVERFLOW=block";
    let again = format!("for _ in $(seq 2 {RUNS}); do \"$0\" frames 1000; done");
    let commands =
        format!("{fill} && ls disk/logs/perf.*.* && {again} && df --output=avail -k disk");
    let Some(run) = on_small_disk(1000, &commands) else { return };
    let lines = Vec::from_iter(run.succeeded().stdout.lines());
    let free_kib = numbers(lines.last().unwrap())[0];
    assert!((50..250).contains(&free_kib), "{free_kib} KiB are free");
    let warnings = Vec::from_iter(run.stderr.lines());
    assert!(
        warnings.len() <= RUNS && warnings.iter().all(|it| it.contains("last 5%")),
        "{warnings:?}"
    );
    let first = Log::read(&[run.log_folder().join(lines[0].strip_prefix("disk/logs/").unwrap())]);
    assert!(first.dropped() > 0 && !first.gaps.end_missing, "{:?}", first.gaps);
    assert_eq!(first.all_counts().ended() + first.dropped(), 600_000);
}

#[test]
fn an_unwritable_folder_is_survived() {
    assert_recovered(&life("unwritable permission").run(), "Permission denied", 8010);
    assert_recovered(&life("unwritable file").run(), "File exists", 8010);
}

#[test]
fn the_warning_goes_to_the_logger_if_there_is_one() {
    let run = life("unwritable file").env("LOGGER", "print").run();
    let lines = run.succeeded_quietly().stdout.lines();
    assert_eq!(lines.filter(|line| line.starts_with("WARN profiler: cannot write")).count(), 1);
}

#[test]
fn a_run_goes_on_in_a_new_file_if_its_log_is_deleted_or_emptied() {
    // Under Wine an open file stays in its folder until it is closed.
    for how in ["empty"].into_iter().chain((!super::is_windows()).then_some("delete")) {
        let log = life("remove-log").arg(how).run().succeeded_quietly().log();
        assert_eq!((log.counts("frame").written, log.counts("tick").written), (0, 10));
        assert!(log.gaps.start_missing && log.gaps.skipped_lines == 0, "{:?}", log.gaps);
    }
}
