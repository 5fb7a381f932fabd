//! `perf_lock!`.

use profiler_log::Node;
use profiler_tests::Log;

use crate::support::{assert_paths, program};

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
fn each_form_gives_its_value_and_ends_its_scope() {
    let log = program("lock_forms").run().succeeded_quietly().log();
    let once = ["main", "main/temporary", "main/named", "main/generic"].map(|path| (path, 1));
    assert_paths(&log, &[&once[..], &[("main/early", 2)]].concat());
}
