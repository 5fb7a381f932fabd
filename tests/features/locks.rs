//! `perf_lock!`.

use profiler_log::Node;
use profiler_tests::{Log, wait_until};
use serde_json::{Value, json};

use crate::support::{assert_paths, perfinfo, program};

/// For each long wait for the lock `name`, its holder as `thread: path`.
fn holders(log: &Log, name: &str) -> Vec<Option<String>> {
    let holder = |wait: &Node| {
        let holder = wait.holder()?;
        assert!(holder.taken_ns <= wait.start_ns);
        let thread = log.frames.iter().find(|frame| frame.thread.id == holder.thread_id).unwrap();
        assert_eq!(thread.thread.name, holder.thread_name);
        let path = log.catalog.path(holder.path).into_iter().map(|name| log.catalog.name(name));
        Some(format!("{}: {}", holder.thread_name, path.collect::<Vec<_>>().join("/")))
    };
    let was_blocked = |node: &&Node| node.usage(Default::default()).blocked_ns > 5_000_000;
    log.named(name).filter(was_blocked).map(holder).collect()
}

#[test]
fn a_long_wait_names_the_holder_and_its_scope() {
    for format in ["text", "compact"] {
        let log = program("locks").env("PROFILER_FORMAT", format).run().succeeded_quietly().log();
        for (lock, thread, waits) in [
            ("mutex", "first, = holder", 3),
            ("rw", "writer", 1),
            ("lot mutex", "parker", 1),
            ("lot rw", "reader", 1),
            ("shard", "zero", 1),
        ] {
            assert_eq!(holders(&log, lock), vec![Some(format!("{thread}: job/hold")); waits]);
            assert!(log.named(lock).all(|wait| log.catalog.site(wait.site).is_lock));
        }
        assert_eq!(holders(&log, "unseen"), [None]);
    }
}

#[test]
fn a_deadlock_is_named_while_it_lasts_and_after_a_kill() {
    let shared = tempfile::tempdir().unwrap();
    for setting in [("PROFILER_FORMAT", "text"), ("PROFILER_PRESET", "production")] {
        let program = program("deadlock").env(setting.0, setting.1);
        let running = program.env("PROFILER_RECORDER_DIR", shared.path()).start();
        wait_until("there is a log", || {
            !profiler_tests::log_files(&running.folder().join("perf-logs")).is_empty()
        });
        wait_until("all waits are written", || {
            let log = running.log();
            let mut seen = Vec::from_iter(log.glimpses.iter().map(|frame| frame.thread.key));
            seen.sort();
            seen.dedup();
            seen.len() == 3 && log.gaps.unfinished == 5
        });
        let live = perfinfo(running.folder(), &["stacks", "--json"]);
        let run = running.kill();
        for answer in [live, perfinfo(&run, &["stacks", "--json"])] {
            let Some(answer) = answer.map(|it| it.parse::<Value>().unwrap()) else { return };
            let cycles = [json!([["left", "right"]]), json!([["right", "left"]])];
            assert!(cycles.contains(&answer["deadlocks"]), "{answer}");
            for thread in answer["threads"].as_array().unwrap() {
                let (wait, holder) =
                    (&thread["waits_for"], if thread["name"] == "left" { "right" } else { "left" });
                assert_eq!(wait["holder"]["thread_name"], holder, "{thread}");
                assert_eq!(wait["holder"]["path"], json!(["transfer"]));
                assert_eq!(wait["holder_certainty"], "held");
            }
        }
    }
}

#[test]
fn a_thread_that_had_let_go_is_not_named_as_the_only_holder() {
    let run = program("innocents").run();
    let Some(answer) = perfinfo(run.succeeded_quietly(), &["slowest", "update"]) else { return };
    for (lock, holder) in [("table", "scanner"), ("queue", "consumer")] {
        let unsure = format!("waited for the lock {lock}, probably held by");
        assert!(answer.lines().any(|it| it.contains(&unsure) && it.contains(holder)), "{answer}");
    }
}

#[test]
fn each_form_gives_its_value_and_ends_its_scope() {
    let log = program("lock_forms").run().succeeded_quietly().log();
    let once = ["main", "main/temporary", "main/named", "main/generic"].map(|path| (path, 1));
    assert_paths(&log, &[&once[..], &[("main/early", 2)]].concat());
}
