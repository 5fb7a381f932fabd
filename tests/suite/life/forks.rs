//! Forking and daemonizing.

use std::fs;

use profiler_log::FileState;
use profiler_tests::{Log, header_of, wait_until};

use super::{complete_log, life, numbers};

/// For each file, how many calls of each of `names` it holds.
fn by_file<const N: usize>(log: &Log, names: [&str; N]) -> Vec<[u64; N]> {
    let alone = log.files.chunks(1).map(Log::read);
    alone.map(|log| names.map(|name| log.counts(name).ended())).collect()
}

#[test]
fn a_child_writes_its_own_file_and_nothing_appears_twice() {
    let run = life("fork").run();
    let log = complete_log(&run);
    let expected = [[1, 30, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]];
    assert_eq!(by_file(&log, ["across", "frame", "child", "grandchild"]), expected);
}

#[test]
fn forking_while_other_threads_record_neither_hangs_nor_repeats() {
    // Short runs, because only a run's first fork can race with its first scope.
    for children in [2; 20].into_iter().chain([60]) {
        let run = life(&format!("fork-storm {children}")).env("PROFILER_OVERFLOW", "block").run();
        let mut files = by_file(&complete_log(&run), ["tick", "child"]);
        files.sort();
        let mut expected = vec![[0, 1]; children];
        expected.push([numbers(&run.stdout)[0], 0]);
        expected.sort();
        assert_eq!(files, expected);
    }
}

#[test]
fn a_child_ends_when_the_thread_that_forked_returns() {
    let run = life("fork-from-thread").run();
    let log = complete_log(&run);
    assert_eq!(by_file(&log, ["frame", "child"]), [[1, 0], [0, 1]]);
}

#[test]
fn a_daemon_keeps_its_log_its_parents_scopes_and_its_own_files() {
    let run = life("daemon").run();
    let printed = |file| fs::read_to_string(run.folder().join(file)).unwrap();
    let has_ended = || run.log().files.iter().any(|file| header_of(file).state == FileState::Done);
    wait_until("the daemon has ended", has_ended);
    assert_eq!(printed("stdout") + &printed("stderr"), "flushed\nflushed\ndaemon done\n");
    assert_eq!(by_file(&run.succeeded().log(), ["frame", "tick"]), [[10, 0], [0, 10]]);
}
