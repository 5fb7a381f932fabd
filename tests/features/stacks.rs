//! The feature `stacks`, in an ordinary release build.

use std::fs;
use std::process::Command;

use profiler_log::{Backtrace, Glimpse};
use profiler_tests::{Log, Run, Scenario, aperf, wait_until};
use serde_json::Value;

use crate::support::{has, output, perfinfo, release, reserve_cpus};

fn unmarked(program: &str) -> Scenario {
    Scenario::new(release("unmarked")).arg(program)
}

fn backtraces(log: &Log) -> impl Iterator<Item = (&Glimpse, &Backtrace)> + Clone {
    let glimpses = log.glimpses.iter().flat_map(|frame| &frame.glimpses);
    glimpses.filter_map(|glimpse| Some((glimpse, glimpse.backtrace.as_ref()?)))
}

/// Whether this machine gives stacks of running threads. If not, that part of a test is skipped.
fn has_perf_events(log: &Log) -> bool {
    let is_refused = backtraces(log).any(|(_, it)| it.obstacle.contains("perf_event_open"));
    if is_refused {
        profiler_tests::skip("perf_event_open");
    }
    !is_refused
}

/// The whole answer about one call of `tick`, and the sentences of its cause.
fn tick(run: &Run, number: u32, options: &[&str]) -> Option<(Value, String)> {
    let condition = format!("tick={number}");
    let arguments = [&["slowest", "tick", "--json", "--where", &condition], options].concat();
    let answer: Value = perfinfo(run, &arguments)?.parse().unwrap();
    let sentences = answer["calls"][0]["cause"]["sentences"].to_string();
    Some((answer, sentences))
}

fn line_of(code: &str) -> usize {
    1 + include_str!("../programs/unmarked.rs").lines().position(|it| it.contains(code)).unwrap()
}

#[test]
fn a_stack_is_what_backtrace_says() {
    let (program, _cpus) = (unmarked("like_backtrace"), reserve_cpus());
    let run = program.run();
    let log = run.succeeded_quietly().log();
    assert_eq!(run.stdout.lines().count(), 18);
    for (name, callers) in run.stdout.lines().filter_map(|line| line.split_once(' ')) {
        let callers = Vec::from_iter(callers.split(' ').map(|it| it.parse::<u64>().unwrap()));
        let inside = backtraces(&log).filter(|(it, _)| it.scopes == [name]);
        let whole = Vec::from_iter(inside.clone().map(|(_, it)| it).filter(|it| it.is_whole));
        // A blocked thread's stack may have to stop at a frame whose size varies.
        let is_excused = match name.split_once('.').unwrap().1 {
            "aligned" => inside.into_iter().any(|(_, it)| it.addresses.len() == 2),
            "running" => !has_perf_events(&log),
            _ => false,
        };
        assert!(!whole.is_empty() || is_excused, "{name}");
        for backtrace in whole {
            let addresses = Vec::from_iter(backtrace.addresses.iter().map(|(_, address)| *address));
            assert!(addresses.ends_with(&callers), "{name}: {addresses:x?}, {callers:x?}");
        }
    }
}

#[test]
fn slowest_names_the_line_in_each_format_and_with_the_production_settings() {
    for (name, value) in [("PROFILER_FORMAT", "text"), ("PROFILER_PRESET", "production")] {
        let (program, _cpus) = (unmarked("ticks"), reserve_cpus());
        let run = program.env(name, value).env("PROFILER_RECORDER", "0").run();
        let Some((answer, blocked)) = tick(run.succeeded_quietly(), 10, &[]) else { return };
        let line = line_of("fifo.read_exact");
        let place = format!("/calibration, at read_calibration (programs/unmarked.rs:{line})");
        assert!(blocked.contains("blocked in read of /") && blocked.contains(&place), "{blocked}");
        let cause = &answer["calls"][0]["cause"];
        assert_eq!(
            (&cause["system_call"], &cause["stack_cut_short"]),
            (&"read".into(), &false.into())
        );
        assert!(cause["stack"].as_array().unwrap().iter().any(|frame| frame["line"] == line));
        for command in [&["report", "-o", "-"][..], &["export", "--format", "perfetto"]] {
            assert!(perfinfo(&run, command).unwrap().contains("read_calibration"), "{command:?}");
        }
        if has_perf_events(&run.log()) {
            for running in [tick(&run, 20, &[]).unwrap().1, tick(&run, 30, &[]).unwrap().1] {
                assert!(running.contains("rebuild_index (programs/unmarked.rs:"), "{running}");
            }
            let log = run.log();
            assert!(backtraces(&log).any(|(it, stack)| it.scopes == ["always"] && stack.is_whole));
        }
    }
}

#[test]
fn names_come_only_from_the_build_that_ran() {
    if !has("objcopy") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (copy, symbols) = (folder.path().join("app"), folder.path().join("symbols"));
    let objcopy = |option, to: &_| {
        output(Command::new("objcopy").arg(option).arg(release("unmarked")).arg(to))
    };
    fs::create_dir(&symbols).unwrap();
    objcopy("--strip-debug", &copy);
    objcopy("--only-keep-debug", &symbols.join("any name"));
    let run = Scenario::new(&copy).arg("ticks").run();
    let answer = |options| tick(&run, 10, options).map(|(answer, _)| answer.to_string());
    let Some(without_lines) = answer(&[]) else { return };
    assert!(without_lines.contains("at unmarked::ticks\""), "{without_lines}");
    assert!(without_lines.contains("line-tables-only"), "{without_lines}");

    fs::copy(release("stalls"), &copy).unwrap();
    let replaced = answer(&[]).unwrap();
    assert!(replaced.contains("at app+0x") && replaced.contains("another build"), "{replaced}");
    fs::remove_file(&copy).unwrap();
    assert!(answer(&[]).unwrap().contains("is gone"));
    let given = ["--binary", symbols.to_str().unwrap()];
    assert!(answer(&given).unwrap().contains("at read_calibration ("));
}

#[test]
fn a_run_that_was_killed_while_it_hung_has_the_stack() {
    let shared = tempfile::tempdir().unwrap();
    for recorder in ["0", "16M"] {
        let program = unmarked("hang").env("PROFILER_PRESET", "production");
        let program = program.env("PROFILER_RECORDER", recorder);
        let mut running = program.env("PROFILER_RECORDER_DIR", shared.path()).start();
        running.wait_for_line("hanging");
        wait_until("there is a log", || running.folder().join("perf-logs/perf.compact").exists());
        wait_until("the hang is written", || running.log().gaps.unfinished > 0);
        let run = running.kill();
        for _ in ["before the recovery", "after it"] {
            let Some(stacks) = perfinfo(&run, &["stacks"]) else { return };
            assert!(stacks.contains("nanosleep, at unmarked_sleep ("), "{stacks}");
            assert!(!stacks.contains("dropped"), "{stacks}");
            profiler_tests::perfinfo_output(&run, &["recover"]);
        }
    }
}

#[test]
fn a_held_worker_is_a_stall_and_an_idle_one_is_not() {
    let (program, _cpus) = (unmarked("worker"), reserve_cpus());
    let run = program.run();
    let log = run.succeeded_quietly().log();
    let idle = backtraces(&log).filter(|(_, it)| it.system_call == "futex").count();
    assert!(idle <= 2, "{idle} of 38 waits for work have a stack");
    let Some(answer) = perfinfo(&run, &["slowest", "--wall"]) else { return };
    assert!(answer.contains("nanosleep, at unmarked_sleep ("), "{answer}");
    assert!(answer.contains("rebuild_index") || !has_perf_events(&log), "{answer}");
}

#[test]
fn a_stall_in_a_scope_that_is_only_counted_has_a_stack() {
    let (program, _cpus) = (unmarked("counted"), reserve_cpus());
    let run = program.env("PROFILER_OVERHEAD", "2%").run();
    assert!(run.succeeded().log().counts("lookup").untimed > 0);
    let Some(answer) = perfinfo(&run, &["slowest"]) else { return };
    assert!(answer.contains("nanosleep, at unmarked_sleep ("), "{answer}");
}

#[test]
fn the_host_notices_nothing() {
    let (program, _cpus) = (unmarked("restless"), reserve_cpus());
    let log = program.run().succeeded_quietly().log();
    assert!(backtraces(&log).filter(|(_, it)| it.is_whole).count() > 5);
}

#[test]
fn under_a_seccomp_filter_only_blocked_threads_get_a_stack() {
    let (program, _cpus) = (unmarked("sandboxed"), reserve_cpus());
    let run = program.run();
    let Some((_, blocked)) = tick(run.succeeded_quietly(), 10, &[]) else { return };
    assert!(blocked.contains("at read_calibration"), "{blocked}");
    let (_, running) = tick(&run, 20, &[]).unwrap();
    assert!(running.contains("no stack, as a seccomp filter"), "{running}");
}

#[test]
fn aperf_reads_a_log_with_glimpses() {
    let (program, _cpus) = (unmarked("ticks"), reserve_cpus());
    let run = program.run();
    let log = run.succeeded_quietly().log();
    assert!(backtraces(&log).any(|(_, it)| !it.addresses.is_empty()));
    let Some(files) = aperf(&log.files) else { return };
    let calls = log.named("tick").filter(|node| node.calls() > 0);
    assert_eq!(files[0]["tick"], Vec::from_iter(calls.map(|it| it.wall_ns() as f64 / 1e6)));
}

#[test]
fn stacks_can_be_switched_off() {
    let log = unmarked("worker").env("PROFILER_STACKS", "0").run().succeeded_quietly().log();
    assert!(log.glimpses.is_empty());
}
