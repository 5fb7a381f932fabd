//! Programs whose logs Apollo's reader must understand.

use profiler::{perf_block, perf_future, perf_guard, perf_value};

use crate::futures::{block_on, pending_once};
use crate::plain::{Programs, spin};
use crate::statistics::print_snapshot;

pub(crate) const ALL: Programs =
    &[("awkward_names", awkward_names), ("long_root", long_root), ("noisy", noisy)];

/// Each further argument becomes a root, its child and a value, on four threads at once.
fn awkward_names() {
    let names: Vec<String> =
        std::env::args().skip(2).map(|name| name.replace("NUL", "\0")).collect();
    let work = || {
        for name in names.iter().cycle().take(5 * names.len()) {
            perf_block!(dynamic = name, category = "a, [b]=c");
            perf_value!(dynamic = name, 1);
            perf_block!(dynamic = format!("{name} child {name}"));
            spin(20);
        }
    };
    std::thread::scope(|scope| {
        for number in 0..4 {
            let name = format!("工人 [{number}], a longer name");
            std::thread::Builder::new().name(name).spawn_scoped(scope, work).unwrap();
        }
    });
    print_snapshot("end");
}

/// Keeps a root open until its input ends.
fn long_root() {
    let (root, line) = (perf_guard!("app::long"), line!());
    println!("line {line}");
    for _ in std::io::stdin().lines() {
        perf_block!("step");
    }
    drop(root);
    print_snapshot("end");
}

/// Ten calls each of a plain root and of a future, amid all that else a log can hold.
fn noisy() {
    for _ in 0..10 {
        perf_value!("root", 1);
        block_on(perf_future!("future", pending_once()));
        perf_block!("root");
        perf_value!("root", 2);
        for _ in 0..50 {
            perf_block!("child");
        }
        block_on(perf_future!("inner future", pending_once()));
        profiler::flush().unwrap();
    }
    print_snapshot("end");
    // This one is written, even if the writer folds all the others to catch up.
    drop(perf_guard!("flood"));
    while profiler::snapshot().get("flood").is_none_or(|flood| flood.untimed() == 0) {
        (0..20_000).for_each(|_| drop(perf_guard!("flood")));
    }
    // A small buffer has no room for this many levels, so some are lost.
    drop(Vec::from_iter((0..500).map(|_| perf_guard!("level"))));
    std::mem::forget(perf_guard!("root"));
}
