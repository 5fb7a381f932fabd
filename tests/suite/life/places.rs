//! Scopes in awkward places: destructors, around `main`, allocators and loggers.

use profiler_tests::Platform;

use super::{complete_log, is_portable, life, with_logger};

#[test]
fn thread_local_destructors_record_in_either_order_and_on_the_main_thread() {
    let run = life("thread-locals").run();
    let log = run.succeeded_quietly().log();
    // Only glibc runs the main thread's destructors before the log ends.
    let runs_main_destructors = !matches!(Platform::current(), Platform::Musl | Platform::Windows);
    assert_eq!(
        ["destructor", "inside"].map(|it| log.counts(it).written),
        [if runs_main_destructors { 5 } else { 3 }; 2]
    );
    // The portable code ends a thread's recording in an ordinary destructor, which may run before
    // the host's.
    let kept = log.counts("kept");
    assert_eq!(kept.written + if is_portable() { kept.unfinished } else { 0 }, 1);
}

#[test]
fn destructors_that_run_after_rusts_record() {
    let log = complete_log(&life("thread-keys").run());
    assert_eq!(log.counts("destructor").written, if is_portable() { 2 } else { 4 });
    assert_eq!(&*log.frames[0].thread.name, "a-thread-with-a-long-name");
}

#[test]
fn scopes_around_main_are_recorded_and_those_after_shutdown_are_harmless() {
    let small = |scenario| life(scenario).env("PROFILER_BUFFER", "64K");
    let run = small("around-main").env("PROFILER_OVERFLOW", "block").run();
    let log = complete_log(&run);
    assert_eq!(run.stdout, "main\nflushed after shutdown: false\n");
    assert_eq!(log.counts("before main").written, 1);
    // The portable code shuts down in an ordinary `atexit` handler, which runs before these.
    let late = ["at exit", "after main"].map(|name| log.counts(name).written);
    assert_eq!(late, [u64::from(!is_portable()); 2]);

    let run = small("only-after-shutdown").run();
    assert_eq!(run.succeeded_quietly().log().files.len(), usize::from(is_portable()));
}

#[test]
fn a_global_allocator_can_record() {
    let run = life("allocator").env("PROFILER_OVERFLOW", "block").run();
    let log = complete_log(&run);
    assert_eq!(run.stdout, "flushed\n5000\n");
    assert_eq!(log.counts("marked").ended(), 5000);
    // Neither the profiler's own allocations nor the writer's are recorded.
    assert!(log.named("alloc").all(|node| node.depth == 1));
    assert!(log.counts("other").ended() < 500, "{:?}", log.counts("other"));
    // With the portable code, std allocates while it starts the writer's thread.
    assert!(
        is_portable() || log.frames.iter().all(|frame| &*frame.thread.name != "profiler-writer")
    );
}

#[test]
fn a_logger_can_record_and_gets_the_diagnostics() {
    let run = with_logger(life("logger"), "print").run();
    let log = complete_log(&run);
    let (ours, hosts): (Vec<_>, Vec<_>) = run.stdout.lines().partition(|l| l.starts_with("WARN"));
    assert_eq!(hosts, ["INFO host: first", "INFO host: second"]);
    assert!(matches!(ours[..], [it] if it.starts_with("WARN profiler: ignoring PROFILER_SYNC")));
    assert_eq!((log.counts("log").written, log.counts("outer").written), (2, 1));
}

#[test]
fn a_logger_that_panics_does_not_end_the_writer() {
    let log = complete_log(&with_logger(life("frames 10"), "panic").run());
    assert_eq!(log.counts("frame").written, 10);
}

#[test]
fn recording_does_not_allocate_in_steady_state() {
    for scenario in [life("steady"), with_logger(life("steady stalled"), "stall")] {
        assert_eq!(scenario.run().succeeded_quietly().stdout, "0 calls of the allocator\n");
    }
}

#[test]
fn errno_is_kept() {
    let run = life("errno")
        .env("PROFILER_BUFFER", "64K")
        .env("PROFILER_OVERFLOW", "block")
        .env("TZ", "No/Such_Zone")
        .run();
    assert_eq!(complete_log(&run).counts("frame").ended(), 100_000);
}
