//! Very many scopes, threads and levels.

use std::sync::Barrier;
use std::thread::{self, JoinHandle};

use profiler::perf_block;

use super::{frames, status_bytes, ticks};

/// Runs `work`, and prints how many scopes the statistics account for and the peak resident bytes.
pub(super) fn measured(work: impl FnOnce()) {
    work();
    let snapshot = profiler::snapshot();
    let scopes = snapshot.iter().map(|scope| scope.count()).sum::<u64>() + snapshot.dropped();
    println!("{scopes} {}", status_bytes("VmHWM:"));
}

pub(super) fn under_one_root(count: u64) {
    perf_block!("root");
    ticks(count);
}

fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new().stack_size(128 << 10).spawn(work).unwrap()
}

fn join_all(threads: impl Iterator<Item = JoinHandle<()>>) {
    threads.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
}

pub(super) fn in_parallel(threads: u64, count: u64) {
    join_all((0..threads).map(|_| spawn(move || frames(count))));
}

pub(super) fn short_threads(count: u64) {
    const AT_ONCE: u64 = 50;
    for _ in 0..count / AT_ONCE {
        join_all((0..AT_ONCE).map(|_| spawn(|| ticks(1))));
    }
}

/// Starts threads that all wait inside a scope until the writer has seen them.
pub(super) fn idle_threads(count: u64) {
    let barrier: &Barrier = Box::leak(Box::new(Barrier::new(count as usize + 1)));
    let idle = || {
        perf_block!("idle");
        ticks(3);
        barrier.wait();
        barrier.wait();
    };
    let threads: Vec<_> = (0..count).map(|_| spawn(idle)).collect();
    barrier.wait();
    profiler::flush().unwrap();
    barrier.wait();
    join_all(threads.into_iter());
}

fn descend(levels: u64, at_the_bottom: &dyn Fn()) {
    perf_block!("level");
    if levels > 1 { descend(levels - 1, at_the_bottom) } else { at_the_bottom() }
}

/// Starts threads that wait for each other, at the depth at which each holds the most chunks.
pub(super) fn deep_idle_threads(count: u64) {
    let barrier: &Barrier = Box::leak(Box::new(Barrier::new(count as usize)));
    let wait = || _ = barrier.wait();
    join_all((0..count).map(|_| spawn(move || descend(127, &wait))));
}

pub(super) fn recurse_deeply(levels: u64) {
    let recurse = move || descend(levels, &|| profiler::flush().unwrap());
    let thread = thread::Builder::new().stack_size(levels as usize * 512).spawn(recurse);
    thread.unwrap().join().unwrap();
}
