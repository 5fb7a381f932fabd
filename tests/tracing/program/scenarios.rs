//! The ways in which programs use spans.

use std::sync::Barrier;
use std::thread::{self, sleep};
use std::time::Duration;

use profiler::perf_block;
use tracing::field::Empty;
use tracing::{Span, info_span};

const PAUSE: Duration = Duration::from_millis(20);

/// Runs `work` on another thread, and waits for it.
fn elsewhere(work: impl FnOnce() + Send) {
    thread::scope(|threads| threads.spawn(work).join().unwrap());
}

pub(crate) fn nesting() {
    fn profiled() {
        profiling::function_scope!();
        profiling::scope!("part", "left");
    }
    for _ in 0..3000 {
        let _outer = info_span!(target: "library::io", "outer").entered();
        perf_block!("ours");
        let inner = info_span!("inner").entered();
        let _again = Span::current().entered();
        assert_eq!(Span::current().id(), inner.id());
        profiled();
    }
    let _never_entered = info_span!("idle");
    tracing::info!("an event");
    tracing::debug!("a hidden event");
}

pub(crate) fn empty() {
    (0..5000).for_each(|_| info_span!("root").in_scope(|| ()));
    let _loop = info_span!("loop").entered();
    for _ in 0..5000 {
        info_span!("even").in_scope(|| ());
        info_span!("odd").in_scope(|| ());
    }
}

/// Prints how often texts, and spans without fields, allocate once their sites are known.
pub(crate) fn allocations() {
    let long = "é".repeat(500);
    let record = |round: u32| {
        let _span = info_span!("span").entered();
        profiler::perf_value!("borrowed", long);
        profiler::perf_value!("formatted", format_args!("{round}/{long}"));
    };
    record(0);
    println!("{}", allocation_counter::measure(|| (1..2000).for_each(record)).count_total);
}

pub(crate) fn fields() {
    let (text, list) = ("7", [1, 2]);
    let span =
        info_span!("job", n = -3, x = 0.5, ok = true, text, ?list, a = Empty, b = Empty, c = Empty);
    span.in_scope(|| {
        Span::current().record("a", 1);
        perf_block!("ours");
        span.record("b", u128::MAX);
    });
    span.record("c", "x".repeat(1000));
    let busy = info_span!("busy", id = 1, step = Empty);
    (0..1000).for_each(|step| _ = busy.record("step", step));
    busy.in_scope(|| ());
}

/// A span is entered on three threads with waits between, and closed on a fourth much later.
pub(crate) fn moving() {
    let span = info_span!("moving");
    let started = std::time::Instant::now();
    for _ in 0..3 {
        sleep(PAUSE);
        elsewhere(|| span.in_scope(|| sleep(PAUSE)));
    }
    println!("{}", started.elapsed().as_nanos());
    sleep(5 * PAUSE);
    elsewhere(|| drop(span));

    // The thread that entered this span records nothing more before another thread closes it.
    let once = info_span!("once");
    once.in_scope(|| ());
    elsewhere(|| drop(once));
    assert!(profiler::snapshot().get("once").is_some());

    let late = info_span!("late");
    late.in_scope(|| ());
    perf_block!("meanwhile");
    drop(late);
}

pub(crate) fn at_once() {
    let (span, all_inside) = (info_span!("shared"), Barrier::new(4));
    let work = || {
        let _entered = span.enter();
        all_inside.wait();
        sleep(5 * PAUSE);
    };
    thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(work)));
}

pub(crate) fn out_of_order() {
    let (first, second) = (info_span!("first").entered(), info_span!("second").entered());
    drop(first);
    info_span!("inside second").in_scope(|| sleep(PAUSE));
    drop(second);

    let ours = profiler::perf_guard!("ours");
    let outlives = info_span!("outlives").entered();
    drop(ours);
    drop(outlives);
}

pub(crate) fn parents() {
    perf_block!("ours");
    let _job = info_span!("job").entered();
    let (job, unused) = (Span::current(), info_span!("never entered"));
    elsewhere(|| info_span!(parent: &job, "given").in_scope(|| ()));
    elsewhere(|| info_span!(parent: &unused, "below unused").in_scope(|| ()));
    let (spawned, root) = (info_span!("spawned"), info_span!(parent: None, "root"));
    elsewhere(|| spawned.entered().in_scope(|| ()));
    elsewhere(|| root.entered().in_scope(|| ()));
}

/// Does what happens to a guard that a task holds across an `.await` while it changes threads.
pub(crate) fn stranded() {
    for _ in 0..200 {
        let span = info_span!("stranded");
        span.with_subscriber(|(id, subscriber)| {
            subscriber.enter(id);
            elsewhere(|| subscriber.exit(id));
        });
    }
    info_span!("after").in_scope(|| ());
}

pub(crate) fn panics() {
    let fail = || std::panic::resume_unwind(Box::new(()));
    let again = info_span!("again");
    again.in_scope(|| ());
    for span in [info_span!("once"), again] {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || span.in_scope(fail))).ok();
    }
}

/// Keeps `open` spans open at a time, each entered twice and with a text of its own.
pub(crate) fn crowd(rounds: usize, open: usize) {
    for round in 0..rounds {
        let span = |n| info_span!("request", url = format_args!("/{round}/{n:0200}"));
        let spans: Vec<Span> = (0..open).map(span).collect();
        spans.iter().chain(&spans).for_each(|span| span.in_scope(|| ()));
    }
}

/// More spans than a small buffer holds. A few get a field after they have been entered.
pub(crate) fn flood() {
    let work = || {
        for n in 1..=40_000 {
            let span = info_span!("hot", status = Empty).entered();
            if n % 10_000 == 0 {
                span.record("status", n);
            }
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(work)));
}

/// Far more spans than any budget pays for, each with a field, and some that are never entered.
pub(crate) fn hot() {
    for n in 0..200_000 {
        let _outer = info_span!("outer", n).entered();
        drop(info_span!("unused"));
        let twice = info_span!("twice");
        twice.in_scope(|| ());
        twice.in_scope(|| ());
    }
}
