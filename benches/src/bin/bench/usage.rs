//! What thread states, locks and counted allocations cost.

use std::io;

use crate::programs::{Program, Variables};
use crate::table;

const COMPACT: Variables = &[("PROFILER_FORMAT", "compact")];

pub(crate) fn states() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    table(&[
        "each scope",
        "thread's time in begins and ends, states off",
        "states on",
        "difference",
    ]);
    for (label, task) in [
        ("computes for 10 µs", "spin 10"),
        ("computes for 300 µs", "spin 300"),
        ("computes for 2 ms", "spin 2000"),
        ("sleeps for 50 µs", "sleep 50"),
        ("sleeps for 300 µs", "sleep 300"),
        ("sleeps for 1 ms", "sleep 1000"),
        ("sleeps for 10 ms", "sleep 10000"),
        ("waits for another thread's 50 µs", "handoff 50"),
    ] {
        let percent = |states| {
            let variables = [COMPACT[0], ("PROFILER_THREAD_STATES", states)];
            probe.run(&format!("states {task}"), &variables).map(|it| 100.0 * it["share"])
        };
        let (off, on) = (percent("0")?, percent("1")?);
        println!("| {label} | {off:.2}% | {on:.2}% | {:.2}% |", on - off);
    }
    println!();
    table(&["10,000 scopes after a sleep of", "ratio to the floor, states off", "states on"]);
    for (label, micros) in [("1 ms", 1000), ("10 ms", 10_000)] {
        let ratio = |states| {
            let variables = [COMPACT[0], ("PROFILER_THREAD_STATES", states)];
            probe.run(&format!("states burst {micros}"), &variables).map(|it| it["ratio"])
        };
        println!("| {label} | {:.2} | {:.2} |", ratio("0")?, ratio("1")?);
    }
    Ok(())
}

pub(crate) fn locks() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    table(&["a free `Mutex` is taken", "with `perf_lock!`, ns", "in a `perf_block!`, ns", "ratio"]);
    for (label, task) in
        [("many times in one scope", "many"), ("once in each of many scopes", "once")]
    {
        let figures = probe.run(&format!("lock {task}"), COMPACT)?;
        let [ns, baseline_ns, ratio] = ["ns", "baseline_ns", "ratio"].map(|name| figures[name]);
        println!("| {label} | {ns:.1} | {baseline_ns:.1} | {ratio:.2} |");
    }
    Ok(())
}

pub(crate) fn allocations() -> io::Result<()> {
    let arguments = "-p profiler-benches --bin allocating --features profiler";
    let program = Program::build(arguments, "allocating")?;
    table(&["with `profiler::Allocator`", "ns", "baseline, ns", "more, ns", "whole process, ns"]);
    for (label, task) in [
        ("an allocation and its free, 99 in a scope, against `System`", "many"),
        ("a scope with one allocation, against the floor", "one"),
        ("a scope without any, against the floor", "none"),
    ] {
        let figures = program.run(task, COMPACT)?;
        let [ns, baseline_ns, extra_ns, process_ns] =
            ["ns", "baseline_ns", "extra_ns", "process_ns"].map(|name| figures[name]);
        println!("| {label} | {ns:.1} | {baseline_ns:.1} | {extra_ns:.1} | {process_ns:.1} |");
    }
    Ok(())
}
