//! The system calls of a recording thread.

use tempfile::TempDir;

use crate::support::program;

#[test]
fn after_the_first_scope_a_thread_makes_only_the_listed_system_calls() {
    let shared = TempDir::new_in("/dev/shm").unwrap();
    let recorders = shared.path().to_str().unwrap();
    let all_settings: [&[_]; 4] = [
        &[],
        &[("PROFILER_BUFFER", "64K"), ("PROFILER_OVERFLOW", "block")],
        &[("PROFILER_BUFFER", "1M"), ("PROFILER_COUNTER", "0")],
        &[("PROFILER_RECORDER", "16M"), ("PROFILER_RECORDER_DIR", recorders)],
    ];
    for settings in all_settings {
        let scenario = program("only_listed_calls");
        let scenario = settings.iter().fold(scenario, |it, (name, value)| it.env(name, value));
        let run = scenario.env("PROFILER_SYNC", "1").run();
        let log = run.succeeded().log();
        assert!(run.stderr.contains("was ended without its `sync`"), "{}", run.stderr);
        assert_eq!(log.counts("sandboxed").ended(), 2, "{settings:?}");
        assert!(log.frames.iter().all(|frame| frame.thread.measures.states));
    }
}

#[test]
fn the_writer_samples_no_thread_under_a_filter_that_was_put_on_it_later() {
    let log = program("no_files_for_any_thread").run().succeeded_quietly().log();
    let workers = log.totals("worker");
    assert_eq!((log.counts("worker").ended(), workers.usage.states(workers.total_ns)), (10, None));
}
