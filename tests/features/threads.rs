//! `current()` and `parent =`.

use profiler_log::{Kind, Node};
use profiler_tests::Log;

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
