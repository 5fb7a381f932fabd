//! More scopes than the writer can take, with a few that must not suffer from that.

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

use profiler::{perf_block, perf_block_end, perf_lock, perf_value};

use super::{logger, ticks};

/// Each frame has a value, a wait for a lock, a long `plan`, and 1,000 short steps. A `step` has a
/// `part` that is ended by hand, and then a `tick`.
fn frames(count: u64) {
    static LOCK: Mutex<()> = Mutex::new(());
    for n in 0..count {
        perf_block!("frame");
        perf_value!("n", n);
        drop(perf_lock!("lock", LOCK.lock()));
        for _ in 0..1000 {
            perf_block!("step");
            perf_block!("part");
            perf_block_end!();
            ticks(1);
        }
        perf_block!("plan");
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(30) {}
        perf_block_end!();
        perf_block!("act");
    }
}

/// Prints the name, the count and the untimed calls of each scope in the snapshot, or else aborts.
pub(super) fn flood(threads: u64, count: u64, ending: &str) {
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(|| frames(count))));
    if ending == "abort" {
        std::process::abort();
    }
    logger::release();
    for scope in profiler::snapshot().iter() {
        println!("{} {} {}", scope.name(), scope.count(), scope.untimed());
    }
}

/// The same frames, at a pace that leaves time between a small recorder's checkpoints. It aborts.
pub(super) fn trickle(count: u64) {
    perf_block!("main");
    for _ in 0..count {
        frames(1);
        std::thread::sleep(Duration::from_millis(45));
    }
    std::process::abort();
}

/// Floods the writer while it is stalled, and then records slowly until ticks are timed again.
pub(super) fn flood_and_calm_down() {
    frames(300);
    logger::release();
    let untimed = || profiler::snapshot().get("tick").unwrap().untimed();
    loop {
        let before = untimed();
        ticks(20_000);
        if untimed() == before {
            return println!("{before}");
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Threads that each record a burst and then stay alive.
pub(super) fn burst(threads: u64) {
    let all = Barrier::new(threads as usize);
    let work = || {
        ticks(400);
        all.wait();
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            std::thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, work).unwrap();
        }
    });
}
