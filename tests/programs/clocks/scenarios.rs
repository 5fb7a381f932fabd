//! The scenarios, each of which does something else to the clocks.

#[path = "../config.rs"]
mod config;

use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use profiler::{perf_block, perf_future, perf_guard};

use crate::fake::{self, COUNTER_OFFSET, MANUAL_NS, SECOND, TICKS_PER_NS, WALL_OFFSET_NS};

const HOUR: i64 = 3600 * SECOND;

pub(crate) fn run() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments[0] == "fold" {
        // The clock is set far ahead, because otherwise every timeout that std computes from it
        // would already have passed.
        MANUAL_NS.store(now_ns() + HOUR, SeqCst);
        config::apply_settings(&arguments);
        return known_times();
    }
    fake::replace_counter();
    let step_counter = |ns: i64| _ = COUNTER_OFFSET.fetch_add(ns * TICKS_PER_NS, SeqCst);
    let step_wall = |ns: i64| _ = WALL_OFFSET_NS.fetch_add(ns, SeqCst);
    match arguments[0].as_str() {
        "ties" => {
            MANUAL_NS.store((now_ns() + HOUR) / 125 * 125, SeqCst);
            tied_scopes();
        }
        "counter-back" => around(|| step_counter(-HOUR)),
        "counter-back-a-little" => around(|| step_counter(-SECOND / 200)),
        "counter-reset" => around(|| step_counter(-fake::counter() / TICKS_PER_NS)),
        "wall-back" => around(|| step_wall(-24 * HOUR)),
        "wall-to-1970" => around(|| step_wall(-fake::true_ns(libc::CLOCK_REALTIME) - HOUR)),
        "wall-forward" => around(|| step_wall(24 * HOUR)),
        // While a machine sleeps, only the monotonic clock stands still.
        "suspend" => around(|| {
            step_counter(10 * HOUR);
            step_wall(10 * HOUR);
        }),
        "drift" => {
            fake::SPEEDING_UP_SINCE_NS.store(now_ns(), SeqCst);
            (0..6).for_each(|_| around(|| ()));
        }
        other => panic!("no such scenario: {other}"),
    }
    std::fs::write("counter-reads", fake::COUNTER_READS.load(SeqCst).to_string()).unwrap();
}

fn now_ns() -> i64 {
    fake::true_ns(libc::CLOCK_MONOTONIC)
}

/// Runs `work` in a scope. Prints the true times just before and after its begin, and just before
/// and after its end.
fn bracketed(work: impl FnOnce()) {
    let (before_begin, guard, after_begin) = (now_ns(), perf_guard!("timed"), now_ns());
    work();
    let before_end = now_ns();
    drop(guard);
    println!("{before_begin} {after_begin} {before_end} {}", now_ns());
}

/// Records scopes before `event`, across it and after it.
fn around(event: impl FnOnce()) {
    let nap = || std::thread::sleep(Duration::from_millis(10));
    let some = || (0..10).for_each(|_| bracketed(nap));
    for _ in 0..2 {
        bracketed(nap);
        profiler::flush().unwrap();
    }
    bracketed(|| {
        some();
        bracketed(event);
        some();
    });
}

/// Records 3,000 children with two descendants each. Prints each call's name, total time and self
/// time.
fn known_times() {
    let pass = |ns: i64| _ = MANUAL_NS.fetch_add(ns, SeqCst);
    perf_block!("parent");
    let mut children_ns = 0;
    for n in 0..3000 {
        let own = if n == 2500 { 1_000_001 } else { 50 + n * 37 % 1009 };
        let (middle, leaf) = (20 + n * 11 % 101, if n == 2700 { 3_000_000 } else { 1 + n % 997 });
        perf_block!("child", category = "many");
        {
            perf_block!("middle");
            pass(middle);
            perf_block!("leaf");
            pass(leaf);
        }
        pass(own);
        println!("leaf {leaf} {leaf}\nmiddle {} {middle}", middle + leaf);
        println!("child {} {own}", own + middle + leaf);
        children_ns += own + middle + leaf;
    }
    pass(77);
    println!("parent {} 77", children_ns + 77);
}

/// Records trees in which time mostly stands still, and futures whose polls on two threads all have
/// the same stamp.
fn tied_scopes() {
    /// Prints the depth and the time of each scope as it ends.
    fn tree(depth: u32, scopes: &mut u32) {
        let start_ns = MANUAL_NS.load(SeqCst);
        perf_block!("tied");
        *scopes += 1;
        if *scopes % 7 == 6 {
            MANUAL_NS.fetch_add(125, SeqCst);
        }
        (depth..4).for_each(|_| tree(depth + 1, scopes));
        println!("{depth} {}", MANUAL_NS.load(SeqCst) - start_ns);
    }
    let mut scopes = 0;
    for round in 0..20 {
        tree(1, &mut scopes);
        let mut polls = 0;
        let ready_at_third = std::future::poll_fn(move |_| {
            polls += 1;
            if polls < 3 { Poll::Pending } else { Poll::Ready(()) }
        });
        let mut future = Box::pin(perf_future!("future", ready_at_third));
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll().is_pending());
        assert!(
            std::thread::scope(|threads| threads.spawn(&mut poll).join()).unwrap().is_pending()
        );
        assert!(poll().is_ready());
        if round % 4 == 0 {
            profiler::flush().unwrap();
        }
    }
}
