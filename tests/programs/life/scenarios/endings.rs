//! Returning, exiting and panicking.

use std::sync::Barrier;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{process, thread};

use profiler::perf_block;

use super::{frames, park_for_ever, ticks};

/// How many ticks [`tick_for_ever`] has completed, on all threads.
static SPUN: AtomicU64 = AtomicU64::new(0);

pub(super) fn tick_for_ever() -> ! {
    loop {
        ticks(1);
        SPUN.fetch_add(1, Release);
    }
}

pub(super) fn wait_for_ticks(count: u64) {
    while SPUN.load(Acquire) < count {
        thread::yield_now();
    }
}

/// Ends the program while two threads are parked in scopes and two are still recording.
pub(super) fn end_among_threads(how: &str) {
    static STARTED: Barrier = Barrier::new(5);
    perf_block!("main");
    for _ in 0..2 {
        thread::spawn(|| {
            perf_block!("parked");
            frames(10);
            perf_block!("waiting");
            STARTED.wait();
            park_for_ever()
        });
        thread::spawn(|| {
            perf_block!("busy");
            STARTED.wait();
            tick_for_ever()
        });
    }
    STARTED.wait();
    wait_for_ticks(20_000);
    frames(5);
    std::fs::write("ticks", SPUN.load(Acquire).to_string()).unwrap();
    print!("no newline");
    match how {
        "return" => {}
        "exit" => process::exit(3),
        "exit-on-thread" => thread::spawn(|| process::exit(4)).join().unwrap(),
        _ => panic!("as asked"),
    }
}

pub(super) fn spin() {
    loop {
        frames(100);
    }
}
