//! What all programs share, and those that need nothing but `profiler`.

use std::ffi::{c_int, c_long};
use std::fmt::Write;
use std::time::Duration;

use profiler::{perf_block, perf_guard};

/// Programs by name.
pub(crate) type Programs = &'static [(&'static str, fn())];

const ALL: Programs = &[
    ("block_ends", crate::blocks::block_ends),
    ("block_syncs", crate::blocks::block_syncs),
    ("nested_syncs", crate::blocks::nested_syncs),
    ("syncs_in_closures", crate::blocks::syncs_in_closures),
    ("unsafe_syncs", crate::blocks::unsafe_syncs),
    ("clock", clock),
    ("many_names", many_names),
    ("serve", serve),
];

/// Runs the program that the first argument names.
pub(crate) fn run(others: impl FnOnce(&str) -> Option<fn()>) {
    let name = std::env::args().nth(1).expect("a program's name");
    let own = ALL.iter().find(|program| program.0 == name).map(|program| program.1);
    own.or_else(|| others(&name)).expect("a known program")();
}

/// `CLOCK_MONOTONIC`, read without the profiler's help.
pub(crate) fn now_ns() -> u64 {
    unsafe extern "C" {
        fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
    }
    let mut time = [0; 2];
    assert_eq!(unsafe { clock_gettime(1, &mut time) }, 0);
    time[0] as u64 * 1_000_000_000 + time[1] as u64
}

pub(crate) fn spin(micros: u64) {
    let end = now_ns() + micros * 1000;
    while now_ns() < end {}
}

/// Unwinds without a message.
pub(crate) fn panic_quietly() {
    std::panic::resume_unwind(Box::new(()));
}

/// Prints the readings on both sides of each scope's start and end.
fn clock() {
    let mut readings = String::new();
    for round in 0..300 {
        let before_start = now_ns();
        let scope = perf_guard!("timed");
        let after_start = now_ns();
        match round % 100 {
            50 => std::thread::sleep(Duration::from_millis(120)),
            micros => spin(micros * 5),
        }
        let before_end = now_ns();
        drop(scope);
        writeln!(readings, "{before_start} {after_start} {before_end} {}", now_ns()).unwrap();
    }
    print!("{readings}");
}

fn many_names() {
    let count: u64 = std::env::args().nth(2).unwrap().parse().unwrap();
    perf_block!("all");
    let mut name = String::new();
    for number in 0..count {
        name.clear();
        write!(name, "request {number}").unwrap();
        perf_block!(dynamic = name);
    }
}

/// A scope for each line of input.
fn serve() {
    println!("ready");
    for (number, _) in std::io::stdin().lines().enumerate() {
        drop(perf_guard!(dynamic = format!("line {number}")));
        println!("{number} {}", profiler::is_enabled());
    }
}
