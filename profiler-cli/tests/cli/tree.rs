use std::process::Stdio;

use profiler_log::{Frame, Kind, Node};

use crate::support::{Log, call, command};

#[test]
fn a_worker_stands_under_its_caller() {
    let mut log = Log::new(1);
    log.thread(2, "pool").root(call("work", 20, 80).under(5, &["main", "spread"]));
    let children = [call("load", 0, 10), call("spread", 10, 90).id(5)];
    log.thread(1, "main").root(call("main", 0, 100).with(children));
    let shown = log.perfinfo(&["tree"]);
    let expected = "\
scope       count   total   self    mean   share
main            1  100 ns  10 ns  100 ns  100.0%
├ spread        1   80 ns  80 ns   80 ns   87.5%
│ └ » work      1   60 ns  60 ns   60 ns   37.5%
└ load          1   10 ns  10 ns   10 ns    6.2%
";
    assert!(shown.text().starts_with(expected), "{}", shown.text());
    assert!(shown.text().contains("a parent's includes its workers'"));
    let rows = &log.perfinfo(&["tree", "--json"]).json()["scopes"];
    assert_eq!(rows[2]["parent"], rows[1]["id"]);
    assert!(!log.perfinfo(&["tree", "--depth", "2"]).text().contains("└ » work"));
}

#[test]
fn the_mean_is_rounded_as_in_the_summary() {
    let mut log = Log::new(1);
    log.root(call("a", 0, 1)).root(call("a", 1, 3)).root(call("a", 3, 5));
    for command in ["tree", "summary"] {
        assert_eq!(log.perfinfo(&[command, "--json"]).json()["scopes"][0]["mean_ns"], 2);
    }
}

fn deep_recursion(levels: u32) -> Log {
    let (mut log, mut frame) = (Log::new(1), Frame::default());
    let site = log.site("dive", "app");
    for depth in (1..=levels).rev() {
        let mut node =
            Node::new(Kind::Call, site, depth, depth.into(), (2 * levels + 2 - depth).into());
        node.self_ns = 2;
        frame.nodes.push(node);
    }
    log.frame(frame);
    log
}

#[test]
fn deep_recursion_takes_neither_stack_nor_quadratic_room() {
    let log = deep_recursion(40_000);
    assert_eq!(log.perfinfo(&["summary", "--json"]).json()["scopes"][0]["total_ns"], 80_000);
    for args in [
        "tree",
        "summary --by path --top 9",
        "export --format folded",
        "export --format speedscope",
    ] {
        let outcome = log.perfinfo(&args.split(' ').collect::<Vec<_>>());
        assert!(outcome.text().len() < 10_000_000, "{args}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = tempfile::tempdir().unwrap();
    let path = deep_recursion(3000).save(folder.path());
    for args in
        ["tree", "tree --json", "tree --csv", "export --format csv", "export --format perfetto"]
    {
        let mut child = command(args.split(' ')).arg(&path).stdin(Stdio::null()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]), "{args}");
    }
}
