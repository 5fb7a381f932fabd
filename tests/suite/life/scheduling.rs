//! The writer's priority and processors, and threads that cannot start it.

use profiler_tests::Scenario;

use super::{complete_log, life, life_program, run_privileged};

/// Three lines that say how threads are scheduled: the process at its launch, the thread that
/// starts the writer, and the writer.
fn schedulings(scenario: Scenario) -> Option<[String; 3]> {
    let run = run_privileged(scenario)?;
    let lines: Vec<_> = run.succeeded_quietly().stdout.lines().map(str::to_owned).collect();
    Some(lines.try_into().unwrap())
}

#[test]
fn the_writer_inherits_neither_pinning_nor_priority() {
    for (thread, changes) in [
        ("main", "pin,raise"),
        ("main", "pin,fifo"),
        ("main", "round-robin"),
        ("side", "pin,fifo"),
        ("side", "raise"),
        ("side", "lower"),
        ("side", "idle"),
    ] {
        let scenario = life("scheduled").args([thread, changes]);
        let Some([launch, starter, writer]) = schedulings(scenario) else { return };
        assert_eq!(writer, launch, "{changes} on {thread}");
        if changes == "lower" && launch.contains("nice 19") {
            profiler_tests::skip("a priority above the lowest");
        } else {
            assert_ne!(starter, launch, "{changes} on {thread} was undone");
        }
    }
}

#[test]
fn the_writer_keeps_what_the_whole_process_was_given() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.split_once("Cpus_allowed_list:").unwrap().1.lines().next().unwrap();
    let last = allowed.rsplit(['-', ',', '\t']).next().unwrap();
    let launcher = Scenario::new("taskset").args(["-c", last, "nice", "-n", "2"]);
    let scenario = launcher.arg(life_program()).args(["scheduled", "main", "pin"]);
    let [launch, _, writer] = schedulings(scenario).unwrap();
    assert!(writer == launch && writer.ends_with(&format!("[{last}]")), "{launch}\n{writer}");

    for change in ["lower", "batch"] {
        let Some([_, main, writer]) = schedulings(life("scheduled main").arg(change)) else {
            return;
        };
        assert_eq!(writer, main, "the writer must not outrank a main thread that steps back");
    }
}

#[test]
fn scopes_of_a_deadline_thread_are_written_by_a_later_writer_or_at_exit() {
    for (then, frames) in [("another-thread", 101), ("nobody", 100)] {
        let Some(run) = run_privileged(life("deadline").arg(then)) else { return };
        assert_eq!(complete_log(&run).counts("frame").written, frames);
        assert!(run.stdout.starts_with("cannot start the writer: a SCHED_DEADLINE"), "{then}");
    }
}

#[test]
fn a_limit_on_threads_only_delays_the_writer() {
    for then in ["record", "flush", "exit"] {
        let run = life("no-threads").arg(then).run();
        let lines: Vec<_> = run.succeeded().stdout.lines().collect();
        let [failure, frames] = lines[..] else { panic!("{lines:?}") };
        assert!(failure.starts_with("cannot start the writer: "), "{failure}");
        assert_eq!(complete_log(&run).counts("frame").written.to_string(), frames, "{then}");
    }
}
