//! Programs with more scopes than a budget allows, and one that is told what to do while it runs.

use std::hint::black_box;
use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Waker};
use std::time::Duration;

use profiler::{perf, perf_block, perf_block_end, perf_future, perf_guard, perf_lock, perf_value};

use crate::futures::pending_once;
use crate::plain::Programs;

pub(crate) const ALL: Programs = &[
    ("hot", hot),
    ("hot_then_rare", hot_then_rare),
    ("latencies", latencies),
    ("modest", modest),
    ("rounds", rounds),
    ("rounds_in_a_daemon", rounds_in_a_daemon),
];

#[perf(name = "function")]
fn function(n: u32) -> u32 {
    black_box(n)
}

#[perf(name = "future")]
async fn future() {}

/// 200 frames on each of two threads. A frame has 1,000 calls of each kind of scope.
fn hot() {
    let frame = || {
        static LOCK: Mutex<()> = Mutex::new(());
        perf_block!("frame");
        for n in 0..1000 {
            function(n);
            perf_block!("block");
            perf_block_end!();
            drop(perf_guard!(dynamic = "dynamic"));
            let _ = pin!(future()).poll(&mut Context::from_waker(Waker::noop()));
            drop(perf_guard!("limited"));
        }
        for n in 0..100 {
            drop(perf_lock!("lock", LOCK.lock()));
            perf_block!("valued");
            perf_value!("n", n);
        }
        std::thread::sleep(Duration::from_micros(200));
    };
    std::thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(|| (0..200).for_each(|_| frame())))
    });
}

/// Ends once ten rare calls in a row have been timed, after many that were not.
fn hot_then_rare() {
    let untimed = || profiler::snapshot().get("function").map_or(0, |scope| scope.untimed());
    while untimed() == 0 {
        (0..100_000).for_each(|n| _ = function(n));
    }
    loop {
        let before = untimed();
        for n in 0..10 {
            std::thread::sleep(Duration::from_millis(10));
            function(n);
        }
        if untimed() == before {
            return;
        }
    }
}

/// 100,000 futures whose polls are short and frequent, but which each wait for a millisecond or more.
fn latencies() {
    let mut context = Context::from_waker(Waker::noop());
    for _ in 0..100 {
        let mut requests =
            Vec::from_iter((0..1000).map(|_| Box::pin(perf_future!("request", pending_once()))));
        requests.iter_mut().for_each(|request| _ = request.as_mut().poll(&mut context));
        std::thread::sleep(Duration::from_millis(1));
        requests.iter_mut().for_each(|request| _ = request.as_mut().poll(&mut context));
        (0..5000).for_each(|n| _ = function(n));
    }
}

/// Short calls, but few.
fn modest() {
    for n in 0..300 {
        perf_block!("frame");
        (0..20).for_each(|_| _ = function(n));
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// For each line of input it makes a round of scopes, inside one that stays open. It prints the
/// number of rounds so far.
fn rounds() {
    perf_block!("main");
    println!("0");
    for (_, round) in std::io::stdin().lines().zip(1..) {
        // A thread notices a lower limit on depth when it next leaves the fast path.
        std::thread::sleep(Duration::from_millis(250));
        {
            perf_block!("round");
            perf_value!("round", round);
            for _ in 0..100 {
                perf_block!("step", category = "steps");
                perf_block!(dynamic = "inner", category = "steps");
            }
        }
        profiler::flush().unwrap();
        println!("{round}");
    }
}

/// The same in a child of `fork`, which this process waits for. It prints the child's id first.
fn rounds_in_a_daemon() {
    drop(perf_guard!("parent"));
    match unsafe { libc::fork() } {
        0 => {
            println!("child {}", std::process::id());
            rounds();
        }
        child => _ = unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) },
    }
}
