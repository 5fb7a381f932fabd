//! The run that is read when the user names none.

use std::fs;
use std::path::Path;

use crate::support::{Log, MS, Outcome, call, command, named, perfinfo, run};

fn log_of(run: u32, name: &str) -> Log {
    let mut log = Log::new(run);
    log.root(call(name, 0, MS));
    log
}

fn bare(args: &str, folder: &Path) -> Outcome {
    run(command(args.split(' ')).env("PROFILER_DIR", folder), "")
}

#[test]
fn every_command_reads_the_newest_run_and_says_which() {
    let folder = tempfile::tempdir().unwrap();
    log_of(1, "earlier").save(folder.path());
    log_of(2, "later").save(folder.path());
    for args in [
        "summary --json",
        "summary --follow",
        "tree --csv",
        "slowest later",
        "check --budget later:count>0",
        "export --format folded",
        "cost",
        "timeline",
        "report -o -",
    ] {
        let outcome = bare(args, folder.path());
        assert!(outcome.text().contains("later") && !outcome.stdout.contains("process 102"));
        let said = "app, process 102, started 1970/01/01 00:00:00 UTC";
        assert!(outcome.stderr.contains(said), "{args}: {outcome:?}");
    }
}

#[test]
fn without_the_variable_the_folder_is_that_of_glog_or_else_perf_logs() {
    let folder = tempfile::tempdir().unwrap();
    let by_default = || run(command(["summary"]).current_dir(&folder).env("PROFILER_DIR", ""), "");
    by_default().assert_refused("--features profiler");
    log_of(1, "here").save(&folder.path().join("perf-logs"));
    assert!(by_default().text().contains("here"));
    log_of(2, "glog").save(&folder.path().join("other"));
    let by_glog = run(command(["summary"]).current_dir(&folder).env("GLOG_log_dir", "other"), "");
    assert!(by_glog.text().contains("glog"));
}

#[test]
fn a_test_run_is_one_run() {
    let folder = tempfile::tempdir().unwrap();
    for (number, test_run) in [(1, "first"), (2, "first"), (3, "second"), (4, "second")] {
        let mut log = log_of(number, test_run);
        log.header.test_run = test_run.to_owned();
        log.header.test = format!("app tests::case {}", number % 2);
        log.save(folder.path());
        if number == 2 {
            bare("diff", folder.path()).assert_refused("only one run of these tests");
        }
    }
    let outcome = bare("summary --json", folder.path());
    assert_eq!(outcome.json()["scopes"].as_array().unwrap().len(), 1);
    assert_eq!(named(&outcome.json()["scopes"], "second")["count"], 2);
    assert!(outcome.stderr.contains("a test run of 2 logs"), "{outcome:?}");
}

#[test]
fn what_logrotate_leaves_is_read() {
    for suffix in [".1", "-20260302"] {
        let folder = tempfile::tempdir().unwrap();
        log_of(1, "a").save(folder.path());
        let path = log_of(2, "a").save(folder.path());
        fs::rename(&path, format!("{}{suffix}", path.display())).unwrap();
        fs::write(&path, "").unwrap();
        assert!(bare("summary", folder.path()).stderr.contains("process 102"));
        assert!(bare("diff", folder.path()).text().contains("PASS"));
        let count =
            |path| perfinfo(&["summary", "--json"], &[path]).json()["scopes"][0]["count"].clone();
        assert_eq!([count(&path), count(folder.path())], [1, 2]);
    }
}

#[test]
fn an_unreadable_file_matters_only_if_it_may_be_the_newest() {
    let folder = tempfile::tempdir().unwrap();
    let packed = folder.path().join("perf.log.INFO.19700101-000000.5.1.xz");
    fs::write(&packed, b"\xfd7zXZ...").unwrap();
    let written = log_of(1, "a").save(folder.path()).metadata().unwrap().modified().unwrap();
    let set_time = |time| fs::File::options().write(true).open(&packed).unwrap().set_modified(time);
    let hour = std::time::Duration::from_secs(3600);
    set_time(written - hour).unwrap();
    assert_eq!(bare("summary", folder.path()).status, 0);
    set_time(written + hour).unwrap();
    bare("summary", folder.path()).assert_refused("xz archive");
}
