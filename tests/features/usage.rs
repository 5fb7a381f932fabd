//! Thread states, page faults and allocations.

use profiler_log::{Kind, Measures, Node, States};
use profiler_tests::{Log, Run, Scenario};
use tempfile::TempDir;

use crate::support::{only_call, printed, program, reserve_cpus};

const MS: u64 = 1_000_000;
const FORMATS: [&str; 2] = ["text", "compact"];

fn states(node: &Node) -> Option<States> {
    node.usage(Measures::ALL).states(node.busy_ns())
}

/// The count and the bytes of all calls of `name`.
fn allocated(log: &Log, name: &str) -> Option<(u64, u64)> {
    log.totals(name).usage.allocated().map(|it| (it.count, it.bytes))
}

/// How far each call of `name` is from what the program printed, beyond a tenth or 0.5 ms. `None`
/// for a call whose states are unknown.
fn excess_errors_ns(run: &Run, log: &Log, name: &str) -> Vec<Option<u64>> {
    let accounts = run.stdout.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    assert_eq!(accounts.clone().count() as u64, log.counts(name).written);
    let calls = log.named(name).filter(|node| node.kind == Kind::Call);
    let excess_ns = |(account, call): (&str, &Node)| {
        let numbers: Vec<u64> = account.split(' ').map(|it| it.parse().unwrap()).collect();
        let [wall_ns, running_ns, runnable_ns] = numbers[..] else { panic!("{account}") };
        // The account is of a slightly longer time, in which the thread may have lost its CPU.
        let tolerance_ns = (call.wall_ns() / 10).max(MS / 2) + wall_ns.abs_diff(call.wall_ns());
        // The kernel does not say what a hypervisor took, which we may count as runnable.
        let other_ns = wall_ns.saturating_sub(running_ns + runnable_ns);
        let ours = states(call)?;
        let error_ns = (ours.running_ns.abs_diff(running_ns))
            .max(runnable_ns.saturating_sub(ours.runnable_ns))
            .max(ours.blocked_ns.saturating_sub(other_ns));
        Some(error_ns.saturating_sub(tolerance_ns))
    };
    accounts.zip(calls).map(excess_ns).collect()
}

/// The log of a run of `states` in which the calls agree with the kernel.
///
/// A busy machine can space a thread's readings up to 2 ms apart. States may then be unknown or out
/// by that much more, but no further. That strikes calls at random, whereas a wrong rule strikes the
/// same ones again and again. So each call must be right in most of the runs.
fn log_that_agrees_with_the_kernel(format: &str) -> Log {
    let (_cpus, mut leads, mut best) = (reserve_cpus(), Vec::<i32>::new(), None);
    for _ in 0..9 {
        let run = program("states").env("PROFILER_FORMAT", format).run();
        let log = run.succeeded_quietly().log();
        let errors_ns = ["computing", "sleeping", "mixed", "faulting", "nested", "preempted"]
            .map(|name| excess_errors_ns(&run, &log, name))
            .concat();
        assert!(errors_ns.iter().flatten().all(|&ns| ns <= 2 * MS), "{errors_ns:?}");
        leads.resize(errors_ns.len(), 0);
        for (lead, error_ns) in leads.iter_mut().zip(&errors_ns) {
            *lead += if *error_ns == Some(0) { 1 } else { -1 };
        }
        best = errors_ns.iter().all(Option::is_some).then_some(log).or(best);
        if let Some(log) = best.take_if(|_| leads.iter().all(|lead| *lead >= 2)) {
            return log;
        }
    }
    panic!("by call, the runs that agreed with the kernel less those that did not: {leads:?}");
}

#[test]
fn states_agree_with_the_kernel_and_a_stall_lands_on_its_scope() {
    for format in FORMATS {
        let log = log_that_agrees_with_the_kernel(format);
        let of = |name| states(only_call(&log, name)).unwrap();
        assert!(of("stalled").blocked_ns > 29 * MS && of("nested").blocked_ns > 29 * MS);
        assert!(of("before").blocked_ns < MS / 2 && of("after").blocked_ns < MS / 2);
        assert!((5000..5200).contains(&of("faulting").page_faults), "{:?}", of("faulting"));
        assert!(of("faulting").faulting_ns > of("faulting").running_ns / 8);
        let total = |name| log.totals(name).usage;
        assert!(total("sleeping").blocked_ns > 12 * MS && total("preempted").runnable_ns > 20 * MS);
        assert!(of("main").blocked_ns >= of("nested").blocked_ns + total("sleeping").blocked_ns);
    }
}

/// Runs `attempt` until it succeeds. On a busy machine the writer can be too late for a sample.
fn eventually(mut attempt: impl FnMut() -> bool) {
    let _cpus = reserve_cpus();
    assert!((0..10).any(|_| attempt()), "the states were unknown in every run");
}

#[test]
fn the_wait_after_a_wake_up_is_runnable_and_not_blocked() {
    eventually(|| {
        let run = program("late_wake_ups").run();
        let log = run.succeeded_quietly().log();
        let errors_ns = excess_errors_ns(&run, &log, "woken");
        assert!(errors_ns.iter().flatten().all(|&ns| ns <= 2 * MS), "{errors_ns:?}");
        let right = errors_ns.iter().filter(|&&ns| ns == Some(0)).count();
        right >= errors_ns.len() * 9 / 10 && log.totals("woken").usage.runnable_ns > 10 * MS
    });
}

#[test]
fn the_last_sleep_of_a_thread_has_its_states() {
    eventually(|| {
        let log = program("last_sleeps").run().succeeded_quietly().log();
        let is_blocked = |call: &&Node| states(call).is_some_and(|it| it.blocked_ns > 19 * MS);
        log.named("last").filter(is_blocked).count() == 5
    });
}

/// A run of `name` with a flight recorder in `shared`.
fn recorded(name: &str, shared: &TempDir) -> Scenario {
    program(name).env("PROFILER_RECORDER", "16M").env("PROFILER_RECORDER_DIR", shared.path())
}

#[test]
fn a_recovered_sleep_has_its_states() {
    eventually(|| {
        let shared = TempDir::new_in("/dev/shm").unwrap();
        let dead = recorded("killed_after_a_sleep", &shared).run();
        let written = states(only_call(&dead.log(), "sleeping"));
        recorded("last_sleeps", &shared).env("PROFILER_DIR", dead.log_folder()).run().succeeded();
        assert_eq!(shared.path().read_dir().unwrap().count(), 0, "a recorder is left");
        let recovered = states(only_call(&dead.log(), "sleeping"));
        assert_eq!(recovered.is_some(), written.is_some());
        written.zip(recovered).is_some_and(|(written, recovered)| {
            assert!(recovered.runnable_ns.abs_diff(written.runnable_ns) < MS / 100);
            recovered.blocked_ns > 19 * MS
        })
    });
}

#[test]
fn states_that_are_switched_off_are_unknown() {
    let log = program("states").env("PROFILER_THREAD_STATES", "0").run().succeeded_quietly().log();
    assert_eq!(log.frames[0].thread.measures, Measures::new(false, false));
    let sleeping = log.totals("sleeping");
    assert_eq!(
        (sleeping.usage.states(sleeping.total_ns), sleeping.usage.allocated()),
        (None, None)
    );
}

#[test]
fn a_future_has_the_usage_of_its_polls_and_each_parent_that_of_its_own_poll() {
    let log = program("states_in_futures").run().succeeded_quietly().log();
    let task = only_call(&log, "task");
    assert!((19 * MS..task.busy_ns()).contains(&states(task).unwrap().blocked_ns), "{task:?}");
    assert_eq!(task.local_usage(Measures::ALL).blocked_ns, 0);
    assert_eq!(task.local_usage(Measures::ALL).allocated_bytes, 4);
    let allocations = ["task", "first", "second"].map(|name| allocated(&log, name));
    assert_eq!(allocations, [Some((2, 12)), Some((1, 8)), Some((1, 4))]);
}

#[test]
fn many_threads_keep_no_descriptor() {
    let run = program("many_sleepers").run();
    run.succeeded_quietly();
    assert_eq!(printed::<usize>(&run, "during"), 0);
    assert_eq!(printed::<usize>(&run, "after"), 0);
}

#[test]
fn a_descriptor_that_the_host_has_taken_is_neither_trusted_nor_closed() {
    let log = program("closed_descriptors").run().succeeded().log();
    assert!(states(only_call(&log, "sleeping")).unwrap().blocked_ns > 19 * MS);
}

#[test]
fn without_a_free_descriptor_the_states_are_unknown_and_not_guessed() {
    let log = program("no_descriptors").run().succeeded_quietly().log();
    assert_eq!(states(only_call(&log, "without")), None);
    assert!(states(only_call(&log, "with")).unwrap().blocked_ns > 19 * MS);
}

#[test]
fn allocations_are_exact_however_calls_are_written() {
    for settings in [
        [("PROFILER_FORMAT", "text"), ("PROFILER_MAX_CHILDREN", "1000")],
        [("PROFILER_FORMAT", "compact"), ("PROFILER_MAX_CHILDREN", "0")],
        [("PROFILER_KEEP", "slow"), ("PROFILER_THREAD_STATES", "0")],
        [("PROFILER_MAX_FILE_SIZE", "256K"), ("PROFILER_MAX_FILES", "1000")],
        [("PROFILER_BUFFER", "256K"), ("PROFILER_OVERFLOW", "block")],
    ] {
        let scenario =
            settings.iter().fold(program("allocations"), |it, (name, value)| it.env(name, value));
        let run = scenario.env("PROFILER_SYNC", "1").run();
        let log = run.succeeded_quietly().log();
        for (name, count, bytes) in [
            ("tick", 9000, 3000 * 207),
            ("child", 3000, 3000 * 7),
            ("clean", 0, 0),
            ("many", 100_000, 300_000),
            ("huge", 0, 0),
            ("synced", 0, 0),
            ("grown", 2, 16 + 64),
            ("recursive", 100, 1000),
            ("task", 2, 11),
            ("worker", 3, 3000),
        ] {
            assert_eq!(allocated(&log, name), Some((count, bytes)), "{name} with {settings:?}");
            assert_eq!(printed::<String>(&run, name), format!("Some(({count}, {bytes}))"));
        }
        // Starting a thread allocates a little too.
        assert!((109_104..109_120).contains(&allocated(&log, "main").unwrap().0));
    }
}

#[test]
fn the_profilers_own_allocations_are_charged_to_no_scope() {
    let shared = TempDir::new_in("/dev/shm").unwrap();
    let log = recorded("own_allocations", &shared).run().succeeded_quietly().log();
    assert_eq!(log.counts("outer").ended(), 200);
    assert_eq!(allocated(&log, "outer"), Some((0, 0)));
}

#[test]
fn under_overload_a_count_is_exact_or_marked_as_unknown() {
    let scenario = program("allocations_under_overload").env("PROFILER_BUFFER", "64K");
    let log = scenario.run().succeeded().log();
    for (name, each) in [("outer", 3), ("inner", 2)] {
        assert!(log.counts(name).ended() > 0);
        for node in log.named(name).filter(|node| node.calls() > 0) {
            let count = node.usage(Measures::ALL).allocated().map(|it| it.count);
            assert!(count.is_none_or(|count| count == each * node.calls()), "{node:?}");
        }
    }
}
