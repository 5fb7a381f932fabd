//! The workload that every profiler is measured on, and the clocks that measure it.
//!
//! A subject runs in a process of its own and prints `name value` lines, which `bench` collects.

pub mod clocks;

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use clocks::{counter, process_cpu, thread_cpu};

/// A frame is a root and its children.
pub const SCOPES_PER_FRAME: usize = 100;
const ROUNDS: usize = 31;
const WARM_UP_ROUNDS: usize = 3;
/// Over all threads. A round outlasts the writer's shortest sleep, so the writer runs during it.
const FRAMES_PER_ROUND: usize = 2000;

/// A way to time a scope.
pub trait Subject: Sync {
    /// Runs `body` in a scope.
    fn scope(&self, body: impl FnOnce());

    /// Runs `body` in a root scope.
    #[inline(always)]
    fn frame(&self, body: impl FnOnce()) {
        self.scope(body);
    }

    /// Lets background work finish between rounds. It counts towards the total CPU time only.
    fn settle(&self) {
        std::thread::sleep(Duration::from_millis(20));
    }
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

/// The loop without any scope.
pub struct Nothing;

impl Subject for Nothing {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        body();
    }
}

/// Runs `count` frames.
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

/// Reports a scope's cost in thread CPU time, from rounds that alternate with rounds of `baseline`.
pub fn cost(subject: &impl Subject, baseline: &impl Subject, threads: usize) {
    let frames_each = FRAMES_PER_ROUND / threads;
    let scopes_each = (frames_each * SCOPES_PER_FRAME) as f64;
    let barrier = Barrier::new(threads);
    let ns_per_scope = |work: &dyn Fn()| {
        barrier.wait();
        let before = thread_cpu();
        work();
        (thread_cpu() - before).as_nanos() as f64 / scopes_each
    };
    let round = |leads: bool| {
        let base = ns_per_scope(&|| frames(baseline, frames_each));
        barrier.wait();
        let before = process_cpu();
        let own = ns_per_scope(&|| frames(subject, frames_each));
        barrier.wait();
        if leads {
            subject.settle();
        }
        [own, base, (process_cpu() - before).as_nanos() as f64 / scopes_each / threads as f64]
    };
    let all_rounds = |leads: bool| {
        let rounds: Vec<[f64; 3]> = (0..WARM_UP_ROUNDS + ROUNDS).map(|_| round(leads)).collect();
        rounds[WARM_UP_ROUNDS..].to_vec()
    };
    let rounds: Vec<[f64; 3]> = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(|| all_rounds(false))).collect();
        let mut rounds = all_rounds(true);
        rounds.extend(others.into_iter().flat_map(|other| other.join().expect("a thread failed")));
        rounds
    });
    report("ns", median(rounds.iter().map(|round| round[0])));
    report("baseline_ns", median(rounds.iter().map(|round| round[1])));
    report("ratio", median(rounds.iter().map(|round| round[0] / round[1])));
    report("extra_ns", median(rounds.iter().map(|round| round[0] - round[1])));
    report(
        "total_cpu_ns",
        rounds[..ROUNDS].iter().map(|round| round[2]).sum::<f64>() / ROUNDS as f64,
    );
    report("scopes", scopes_each * (threads * (WARM_UP_ROUNDS + ROUNDS)) as f64);
}

/// Reports percentiles of the wall time of single scopes, the measuring counter read included.
pub fn tail(subject: &impl Subject) {
    let per_round = FRAMES_PER_ROUND * SCOPES_PER_FRAME;
    let mut ticks = vec![1u32; per_round * (WARM_UP_ROUNDS + 10)];
    let (started, first_tick) = (Instant::now(), counter());
    for round in ticks.chunks_mut(per_round) {
        for frame in round.chunks_mut(SCOPES_PER_FRAME) {
            // The root's begin and end are one sample: peers hand their data over there.
            let Some((root, children)) = frame.split_first_mut() else { continue };
            let (before, mut inside) = (counter(), 0);
            subject.frame(|| {
                let first = counter();
                let mut last = first;
                for child in children {
                    subject.scope(|| black_box(()));
                    let now = counter();
                    *child = (now - std::mem::replace(&mut last, now)) as u32;
                }
                inside = last - first;
            });
            *root = (counter() - before - inside) as u32;
        }
        subject.settle();
    }
    let ns_per_tick = started.elapsed().as_nanos() as f64 / (counter() - first_tick) as f64;
    let ticks = &mut ticks[per_round * WARM_UP_ROUNDS..];
    ticks.sort_unstable();
    for (name, share) in [("p50", 0.5), ("p99.9", 0.999), ("p99.99", 0.9999), ("max", 1.0)] {
        report(name, f64::from(ticks[((ticks.len() - 1) as f64 * share) as usize]) * ns_per_tick);
    }
}

/// Runs the measurement that all subjects share and `task` names: `tail`, or a number of threads.
pub fn measure(subject: &impl Subject, task: &str) {
    match task.parse() {
        Ok(threads) => cost(subject, &Floor, threads),
        Err(_) => tail(subject),
    }
}
