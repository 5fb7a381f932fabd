//! Measures a subject in rounds, between which its background work finishes.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use crate::clocks::{counter, process_cpu, thread_cpu, wait_until_quiet};
use crate::trees::{Named, Trees};
use crate::{Floor, SCOPES_PER_FRAME, Subject, frames, median, report, steady};

const ROUNDS: usize = 21;
/// For the measurements that need less precision.
const FEW_ROUNDS: usize = 7;
const WARM_UP_ROUNDS: usize = 2;
/// Over all threads. A round outlasts the writer's shortest sleep, so the writer runs during it.
const FRAMES_PER_ROUND: usize = 2000;

/// One thread's CPU time in one round.
struct Round {
    subject: Duration,
    baseline: Duration,
    /// Spent in looking whether the background work is done, which is not the subject's cost.
    waiting: Duration,
}

fn thread_cpu_of(work: impl FnOnce()) -> Duration {
    let before = thread_cpu();
    work();
    thread_cpu() - before
}

/// Reports what `work` costs a scope, from rounds that alternate with rounds of `baseline`. Each of
/// `threads` runs both, and they make `scopes` scopes a round on each.
fn compare(
    subject: &impl Subject,
    work: impl Fn() + Sync,
    baseline: impl Fn() + Sync,
    scopes: usize,
    threads: usize,
) {
    let count = if threads == 1 { ROUNDS } else { FEW_ROUNDS };
    let barrier = Barrier::new(threads);
    let round = |leads: bool| {
        barrier.wait();
        let baseline = thread_cpu_of(&baseline);
        barrier.wait();
        let own = thread_cpu_of(&work);
        barrier.wait();
        let mut waiting = Duration::ZERO;
        if leads {
            subject.settle();
            waiting = thread_cpu_of(wait_until_quiet);
        }
        Round { subject: own, baseline, waiting }
    };
    // The process's clock runs through all rounds, so no background work can fall between two.
    let all_rounds = |leads: bool| {
        (0..WARM_UP_ROUNDS).for_each(|_| _ = round(leads));
        let before = process_cpu();
        let rounds: Vec<Round> = (0..count).map(|_| round(leads)).collect();
        (rounds, process_cpu() - before)
    };
    let (rounds, process) = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(|| all_rounds(false).0)).collect();
        let (mut rounds, process) = all_rounds(true);
        rounds.extend(others.into_iter().flat_map(|other| other.join().expect("a thread failed")));
        (rounds, process)
    });

    let ns = |time: Duration| time.as_nanos() as f64 / scopes as f64;
    report("ns", median(rounds.iter().map(|it| ns(it.subject))));
    report("baseline_ns", median(rounds.iter().map(|it| ns(it.baseline))));
    report("ratio", median(rounds.iter().map(|it| ns(it.subject) / ns(it.baseline))));
    report("extra_ns", median(rounds.iter().map(|it| ns(it.subject) - ns(it.baseline))));
    report("scopes", (scopes * threads * (WARM_UP_ROUNDS + count)) as f64);
    if threads == 1 {
        let baseline: Duration = rounds.iter().map(|it| it.baseline).sum();
        let waiting: Duration = rounds.iter().map(|it| it.waiting).sum();
        let whole = process - baseline - waiting;
        report("process_ns", ns(whole) / count as f64);
        report("process_ratio", whole.div_duration_f64(baseline));
    }
}

/// Reports the cost of a scope in regular frames, beside that of `baseline`.
pub fn cost(subject: &impl Subject, baseline: &impl Subject, threads: usize) {
    let each = FRAMES_PER_ROUND / threads;
    let (work, baseline) = (|| frames(subject, each), || frames(baseline, each));
    compare(subject, work, baseline, each * SCOPES_PER_FRAME, threads);
}

/// Reports percentiles of the wall time of single scopes, the measuring counter read included.
fn tail(subject: &impl Subject) {
    let per_round = FRAMES_PER_ROUND * SCOPES_PER_FRAME;
    let mut ticks = vec![1u32; per_round * (WARM_UP_ROUNDS + FEW_ROUNDS)];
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
        wait_until_quiet();
    }
    let ns_per_tick = started.elapsed().as_nanos() as f64 / (counter() - first_tick) as f64;
    report("scopes", ticks.len() as f64);
    let ticks = &mut ticks[per_round * WARM_UP_ROUNDS..];
    ticks.sort_unstable();
    for (name, share) in [("p50", 0.5), ("p99.9", 0.999), ("p99.99", 0.9999), ("max", 1.0)] {
        report(name, f64::from(ticks[((ticks.len() - 1) as f64 * share) as usize]) * ns_per_tick);
    }
}

/// Takes the measurement that `task` names: one of `steady`, or else of regular frames: `tail`, or a
/// number of threads.
pub fn measure(subject: &impl Subject, task: &str) {
    match task.parse() {
        Ok(threads) => cost(subject, &Floor, threads),
        Err(_) => steady::measure(subject, task).unwrap_or_else(|| tail(subject)),
    }
}

/// Like [`measure`], with two more tasks on random trees: `irregular` for the cost of empty scopes,
/// and `working`, which only records scopes that do work, for the size of the output.
pub fn measure_named(subject: &impl Named, task: &str) {
    match task {
        "irregular" => {
            let trees = Trees::random(FRAMES_PER_ROUND);
            compare(subject, || trees.run(subject), || trees.run(&Floor), trees.scopes(), 1);
        }
        "working" => {
            let trees = Trees::random(FRAMES_PER_ROUND).with_work();
            trees.run(subject);
            subject.settle();
            wait_until_quiet();
            report("scopes", trees.scopes() as f64);
        }
        _ => measure(subject, task),
    }
}
