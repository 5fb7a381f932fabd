//! `snapshot`, `reset` and the table at exit.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use profiler::{perf_block, perf_future, perf_guard, snapshot};

use crate::futures::{block_on, pending_once};
use crate::plain::{Programs, panic_quietly, spin};

pub(crate) const ALL: Programs =
    &[("afresh", afresh), ("racing", racing), ("on_a_terminal", on_a_terminal)];

/// Prints a line of JSON, with the keys of `perfinfo summary --json`, after `label`.
pub(crate) fn print_snapshot(label: &str) {
    let snapshot = snapshot();
    let scopes = snapshot.iter().map(|scope| {
        let ns = |duration: std::time::Duration| duration.as_nanos() as u64;
        serde_json::json!({
            "name": scope.name(), "count": scope.count(), "panics": scope.panics(),
            "total_ns": ns(scope.total()), "self_ns": ns(scope.self_time()),
            "wall_ns": ns(scope.wall()), "min_ns": ns(scope.min()), "max_ns": ns(scope.max()),
            "mean_ns": ns(scope.mean()), "median_ns": ns(scope.percentile(50.0)),
            "p90_ns": ns(scope.percentile(90.0)), "p99_ns": ns(scope.percentile(99.0)),
        })
    });
    let scopes: Vec<_> = scopes.collect();
    println!("{label} {}", serde_json::json!({"dropped": snapshot.dropped(), "scopes": scopes}));
}

fn recurse(levels: u32) {
    perf_block!("recursive");
    if levels > 0 {
        recurse(levels - 1);
    } else {
        profiler::flush().unwrap();
    }
}

fn workload(rounds: u64) {
    perf_block!("workload");
    recurse(3);
    for round in 0..rounds {
        perf_block!("round");
        block_on(perf_future!("future", pending_once()));
        let _ = std::panic::catch_unwind(|| {
            perf_block!("risky");
            spin(round % 7);
            if round % 100 == 0 {
                panic_quietly();
            }
        });
    }
}

/// Warms up on a thread `first`, resets, and runs again on two threads `second`.
fn afresh() {
    let start = |name: &str, rounds| {
        std::thread::Builder::new().name(name.into()).spawn(move || workload(rounds)).unwrap()
    };
    assert!(snapshot().iter().next().is_none());
    start("first", 300).join().unwrap();
    print_snapshot("first");
    profiler::reset();
    for thread in [start("second", 1500), start("second", 500)] {
        thread.join().unwrap();
    }
    print_snapshot("second");
    println!("allocations {:?}", snapshot()["round"].allocations());
}

/// Holds each snapshot between what three busy threads had certainly and had possibly ended.
fn racing() {
    let (begun, ended, stop) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let record = |in_a_root: bool| {
        let _root = perf_guard!("root", when = in_a_root);
        while !stop.load(SeqCst) {
            begun.fetch_add(1, SeqCst);
            drop((perf_guard!("tick"), spin(30)));
            ended.fetch_add(1, SeqCst);
        }
    };
    let mut bounds = Vec::new();
    std::thread::scope(|scope| {
        for in_a_root in [true, true, false] {
            scope.spawn(move || record(in_a_root));
        }
        for _ in 0..30 {
            let ended_before_reset = ended.load(SeqCst);
            profiler::reset();
            let begun_after_reset = begun.load(SeqCst);
            while ended.load(SeqCst) < begun_after_reset + 50 {
                std::thread::yield_now();
            }
            let at_least = ended.load(SeqCst) - begun_after_reset;
            let count = snapshot().get("tick").map_or(0, |tick| tick.count());
            bounds.push((at_least, count, begun.load(SeqCst) - ended_before_reset));
        }
        stop.store(true, SeqCst);
    });
    bounds.iter().for_each(|(least, count, most)| println!("{least} {count} {most}"));
}

/// Runs the program that the further arguments name with a terminal as its stderr, and prints that.
fn on_a_terminal() {
    use std::io::Read;
    use std::os::fd::FromRawFd;
    use std::ptr::{null, null_mut};

    let (mut screen, mut terminal) = (0, 0);
    assert_eq!(unsafe { libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()) }, 0);
    let [mut screen, terminal] =
        [screen, terminal].map(|fd| unsafe { std::fs::File::from_raw_fd(fd) });
    let program = std::env::current_exe().unwrap();
    let arguments = std::env::args().skip(2);
    let mut child =
        std::process::Command::new(program).args(arguments).stderr(terminal).spawn().unwrap();
    let mut shown = Vec::new();
    // Reading ends with an error once the other side is closed.
    let _ = screen.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    print!("{}", String::from_utf8(shown).unwrap());
}
