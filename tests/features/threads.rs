//! `current()`, `parent =`, and the names of threads.

use profiler_log::{Frame, Kind, Node};
use profiler_tests::{Log, Scenario};

use crate::support::*;

fn id(node: &Node) -> u64 {
    node.detail.as_ref().unwrap().id.unwrap()
}

fn parent_path(log: &Log, node: &Node) -> String {
    let names = log.catalog.path(node.link().unwrap().path).into_iter();
    names.map(|name| log.catalog.name(name)).collect::<Vec<_>>().join("/")
}

#[test]
fn rayons_workers_stand_under_their_job() {
    let run = program("rayon").run();
    let log = run.succeeded_quietly().log();
    let calls = |name| log.named(name).filter(|node| node.kind == Kind::Call);
    assert_eq!((calls("job").count(), calls("part").count()), (10, 500));
    for job in calls("job") {
        let parts: Vec<_> =
            calls("part").filter(|p| p.link().unwrap().parent_id == id(job)).collect();
        assert_eq!(parts.len(), 50);
        assert!(parts.iter().all(|part| parent_path(&log, part) == "job"));
        let on_its_thread = parts.iter().filter(|part| part.depth == 2).map(|part| part.wall_ns());
        assert_eq!(job.self_ns, job.wall_ns() - on_its_thread.sum::<u64>());
    }
    assert_perfinfo_agrees(&run, "end", &[]);
}

#[test]
fn folded_parts_keep_their_parents_path() {
    let log = program("rayon").env("PROFILER_MAX_CHILDREN", "1").run().succeeded_quietly().log();
    assert_eq!(log.counts("part").ended(), 500);
    assert!(log.named("part").all(|part| parent_path(&log, part) == "job"));
}

#[test]
fn parents_chain_across_scoped_threads_and_outlive_their_scope() {
    let log = program("scoped").run().succeeded_quietly().log();
    for (child, parent, path) in [
        ("part", "job", "main/job"),
        ("quarter", "half", "main/job/part/half"),
        ("late", "job", "main/job"),
    ] {
        let (child, parent) = (only_call(&log, child), only_call(&log, parent));
        assert_eq!(child.link().unwrap().parent_id, id(parent));
        assert_eq!(parent_path(&log, child), path);
        assert_eq!(parent.self_ns, parent.wall_ns(), "other threads take none of its self time");
    }
    assert_eq!(log.counts("orphan").written, 2);
    assert!(log.named("orphan").all(|orphan| orphan.link().is_none()));
}

/// The names of the threads on which `scope` ran in a scenario of `programs/life`, sorted.
fn threads_of(scenario: &str, scope: &str) -> Vec<String> {
    let run = Scenario::new(env!("CARGO_BIN_EXE_life")).arg(scenario).run();
    let log = run.succeeded_quietly().log();
    let has_scope = |frame: &&Frame| frame.nodes.iter().any(|node| log.name(node.site) == scope);
    let frames = log.frames.iter().filter(has_scope);
    let mut names: Vec<_> = frames.map(|frame| frame.thread.name.to_string()).collect();
    names.sort();
    names
}

const LONG: &str = "a-thread-with-a-long-name";

#[test]
fn a_thread_keeps_its_whole_name_in_its_destructors() {
    assert_eq!(threads_of("thread-locals", "destructor"), [LONG, LONG, LONG, "main", "main"]);
    // These run on two threads, but only one has a scope before std drops its name.
    assert!(threads_of("thread-keys", "destructor").ends_with(&[LONG.into(), LONG.into()]));
}

#[test]
fn an_unnamed_thread_does_not_take_its_spawners_name() {
    assert_eq!(threads_of("thread-names", "named"), [LONG]);
    assert_eq!(threads_of("thread-names", "unnamed"), [""]);
    assert_eq!(threads_of("thread-names", "destructor"), [""]);
    assert_eq!(threads_of("thread-names", "unnamed in C"), ["", ""]);
    let in_c = if cfg!(profiler_portable) { "" } else { "c-worker" };
    assert_eq!(threads_of("thread-names", "named in C"), [in_c]);
}
