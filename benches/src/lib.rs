//! The workloads that every profiler is measured on, and the clocks that measure them.
//!
//! A subject runs in a process of its own and prints `name value` lines, which `bench` collects.

pub mod clocks;
mod rounds;
mod steady;
pub mod trees;

use std::hint::black_box;

use clocks::{counter, monotonic};
pub use rounds::{cost, measure, measure_named};

/// A regular frame is a root and its children.
pub const SCOPES_PER_FRAME: usize = 100;

/// A way to time a scope.
pub trait Subject: Sync {
    /// Runs `body` in a scope.
    fn scope(&self, body: impl FnOnce());

    /// Runs `body` in a root scope.
    #[inline(always)]
    fn frame(&self, body: impl FnOnce()) {
        self.scope(body);
    }

    /// Hands a round's scopes on to the background work, for which the caller then waits. It counts
    /// towards the whole process's time only.
    fn settle(&self) {}
}

/// Two bare counter reads: the least that a scope can cost.
pub struct Floor;

impl Subject for Floor {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        black_box(counter());
        body();
        black_box(counter());
    }
}

/// Two bare reads of the monotonic clock: the floor where there is no counter.
pub struct MonotonicFloor;

impl Subject for MonotonicFloor {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        black_box(monotonic());
        body();
        black_box(monotonic());
    }
}

/// The loop without any scope.
pub struct Nothing;

impl Subject for Nothing {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        body();
    }
}

/// Runs `count` regular frames.
#[inline(never)]
pub fn frames(subject: &impl Subject, count: usize) {
    for _ in 0..count {
        subject.frame(|| {
            for child in 1..SCOPES_PER_FRAME {
                subject.scope(|| _ = black_box(child));
            }
        });
    }
}

/// The pages of our manual, as text for published crates to work on.
pub fn manual() -> Vec<String> {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let folders =
        ["", "internals", "reference"].map(|it| docs.join(it).read_dir().expect("no manual"));
    let mut paths: Vec<_> = folders.into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).expect("a page cannot be read")).collect()
}

/// The middle one of `values`.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints one figure for `bench`.
pub fn report(name: &str, value: f64) {
    println!("figure {name} {value}");
}

/// Reports how many scopes `profiler` has counted, how many of those it has not timed, their total time,
/// and how many it has dropped.
pub fn report_counts() {
    let snapshot = profiler::snapshot();
    report("counted", snapshot.iter().map(|scope| scope.count()).sum::<u64>() as f64);
    report("untimed", snapshot.iter().map(|scope| scope.untimed()).sum::<u64>() as f64);
    report("total_ns", snapshot.iter().map(|scope| scope.total().as_nanos()).sum::<u128>() as f64);
    report("dropped", snapshot.dropped() as f64);
}
