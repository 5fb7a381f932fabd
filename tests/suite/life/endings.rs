//! Exit, panic and signals.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use profiler_log::{Format, Kind};
use profiler_tests::{Counts, Running, aperf, log_files, wait_until};

use super::{FORMAT, complete_log, life};

#[test]
fn every_ending_keeps_ended_scopes_and_marks_open_ones() {
    for (how, code) in [("return", 0), ("exit", 3), ("exit-on-thread", 4), ("panic", 101)] {
        let scenario = || life("end").arg(how).env("PROFILER_OVERFLOW", "block");
        let (run, plain) = (scenario().run(), scenario().env("PROFILER_ENABLE", "0").run());
        assert_eq!((run.status.code(), plain.status.code()), (Some(code), Some(code)));
        assert_eq!(run.stdout, plain.stdout);
        // A panic's message contains its thread's id, which differs between the runs.
        let without_id = |run: &profiler_tests::Run| run.stderr.replace(char::is_numeric, "");
        assert_eq!(without_id(&run), without_id(&plain));

        let log = run.log();
        assert!(!log.gaps.end_missing && log.dropped() == 0, "{how}: {:?}", log.gaps);
        assert_eq!((log.counts("frame").ended(), log.counts("step").ended()), (25, 25), "{how}");
        let ticks = fs::read_to_string(run.folder().join("ticks")).unwrap().parse().unwrap();
        assert!(log.counts("tick").ended() >= ticks, "{how}");
        for name in ["parked", "waiting", "busy"] {
            assert_eq!(log.counts(name), Counts { unfinished: 2, ..Counts::default() }, "{how}");
        }
        let main = log.named("main").last().unwrap();
        let kind = if how.starts_with("exit") { Kind::Unfinished } else { Kind::Call };
        assert_eq!((main.kind, main.panicked), (kind, how == "panic"));
    }
}

#[test]
fn exit_from_a_signal_handler_drains_the_log() {
    for _ in 0..10 {
        // Without the counter, a thread spends much of its time where the profiler is not reentrant.
        let run = life("exit-in-handler").env("PROFILER_COUNTER", "0").run();
        assert_eq!((run.status.code(), &*run.stderr), (Some(5), ""));
        let log = run.log();
        assert_eq!((log.counts("frame").ended(), log.counts("root").unfinished), (10, 1));
        assert!(log.counts("tick").ended() + log.dropped() >= 20_000 && !log.gaps.end_missing);
    }
}

#[test]
fn the_writer_does_not_outlive_the_last_thread() {
    assert_eq!(complete_log(&life("end-main-thread").run()).counts("frame").written, 5);
}

#[allow(unsafe_code)]
fn send(running: &Running, signal: i32) {
    // SAFETY: it touches no memory, and the id is that of our child, which has not been reaped.
    assert_eq!(unsafe { libc::kill(running.id() as i32, signal) }, 0);
}

/// The masks of the signals that the program has a handler for, and of those that it ignores.
fn dispositions(running: &Running) -> [u64; 2] {
    let status = fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
    ["SigCgt:", "SigIgn:"].map(|field| {
        let mask = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
        // The C library takes 32 and 33 for itself once there is a thread.
        u64::from_str_radix(mask, 16).unwrap() & !(0b11 << 31)
    })
}

#[test]
fn a_killed_program_leaves_a_log_that_shows_where_it_hung() {
    let mut plain = life("hang").env("PROFILER_ENABLE", "0").start();
    plain.wait_for_line("hanging");
    let signals = [libc::SIGKILL, libc::SIGINT, libc::SIGTERM, libc::SIGABRT];
    let runs = signals.map(|signal| (signal, life("hang").start())).map(|(signal, mut running)| {
        // The only thread is idle, so the writer has to write the open scopes by itself.
        wait_until("the hung scope is in the log", || running.log().named("hung").count() > 0);
        assert_eq!(dispositions(&running), dispositions(&plain));
        match signal {
            libc::SIGABRT => running.resume(),
            _ => send(&running, signal),
        }
        let run = running.wait();
        assert_eq!(run.status.signal(), Some(signal));
        assert_eq!((&*run.stdout, &*run.stderr), ("hanging\n", ""));

        let log = run.log();
        assert_eq!((log.counts("frame").written, log.counts("tick").written), (50, 20));
        let open = log.frames.last().unwrap().nodes.iter().filter(|node| node.kind == Kind::Open);
        assert_eq!(open.map(|node| log.name(node.site)).collect::<Vec<_>>(), ["hung", "root"]);
        assert_eq!((log.gaps.unfinished, log.gaps.end_missing), (2, true));
        run
    });
    let Some(files) = aperf(&runs.each_ref().map(|run| run.log().files.remove(0))) else { return };
    assert!(files.iter().all(|frames| frames["frame"].len() == 50));
}

#[test]
fn a_program_killed_at_full_speed_leaves_a_log_that_opens() {
    let running = life("spin").start();
    let size = || log_files(&running.folder().join("perf-logs")).pop()?.metadata().ok();
    let grown_bytes = if FORMAT == Format::Compact { 256 << 10 } else { 1 << 20 };
    wait_until("the log has grown", || size().is_some_and(|it| it.len() > grown_bytes));
    send(&running, libc::SIGKILL);
    let log = running.wait().log();
    assert!(log.counts("frame").ended() > 1000);
    assert!(log.gaps.end_missing && log.gaps.skipped_lines <= 1, "{:?}", log.gaps);
}

#[test]
fn the_writer_takes_none_of_the_hosts_signals() {
    let run = life("wait-for-signal").run();
    assert_eq!(run.succeeded_quietly().stdout, format!("flushed\nsignal {}\n", libc::SIGTERM));
}
