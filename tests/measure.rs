//! `measure`, as users call it: in tests that run side by side in one process.
#![cfg(target_os = "linux")]

use std::alloc::System;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use profiler::{Allocator, Config, Snapshot, current, perf, perf_block, perf_future, perf_guard};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::new(System);

/// The small buffer is soon full, and the budget soon used up.
fn start() {
    let _ = profiler::init(Config::new().log(false).buffer(256 << 10).overhead(1.0));
}

fn measure(work: impl FnOnce()) -> Snapshot {
    start();
    profiler::measure(work).1
}

fn counts(snapshot: &Snapshot) -> Vec<(&str, u64)> {
    let mut counts = Vec::from_iter(snapshot.iter().map(|scope| (scope.name(), scope.count())));
    counts.sort();
    counts
}

#[perf]
fn step(allocations: u64) {
    (0..allocations).for_each(|_| drop(black_box(Box::new(0u64))));
}

#[test]
fn counts_and_allocations_are_exact_beside_a_flood_of_the_same_scope_and_resets() {
    start();
    let is_done = AtomicBool::new(false);
    let snapshots = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                (0..100_000).for_each(|_| step(1));
                profiler::reset();
            }
        });
        let test = |each| threads.spawn(move || measure(|| (0..50_000).for_each(|_| step(each))));
        let snapshots = [0, 2].map(test).map(|test| test.join());
        is_done.store(true, Relaxed);
        snapshots
    });
    for (snapshot, each) in snapshots.map(Result::unwrap).iter().zip([0, 2]) {
        assert_eq!(counts(snapshot), [("measure::step", 50_000)]);
        let step = &snapshot["step"];
        let allocated = [step.allocations(), step.allocated_bytes()];
        assert_eq!((step.untimed(), allocated), (0, [50_000 * each, 400_000 * each].map(Some)));
    }
}

#[test]
fn workers_of_a_shared_pool_count_for_the_measurement_of_their_parent() {
    start();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let job = |parts: u64| {
        let job = current();
        pool.install(|| {
            (0..parts).into_par_iter().for_each(|_| {
                perf_block!("part", parent = job);
                let part = current();
                (0..10).into_par_iter().for_each(|_| {
                    perf_block!("piece", parent = part);
                    step(0);
                    thread::yield_now();
                });
            })
        });
    };
    let together = Barrier::new(3);
    thread::scope(|threads| {
        for parts in [200, 300] {
            let (job, together) = (&job, &together);
            threads.spawn(move || {
                together.wait();
                let snapshot = measure(|| job(parts));
                let pieces = 10 * parts;
                let expected = [("measure::step", pieces), ("part", parts), ("piece", pieces)];
                assert_eq!(counts(&snapshot), expected, "{snapshot}");
            });
        }
        perf_block!("unmeasured");
        together.wait();
        job(300);
    });
}

#[test]
fn a_worker_is_measured_only_while_its_scope_is_open() {
    let snapshot = measure(|| {
        let parent = current();
        let worker = thread::spawn(move || {
            step(0);
            drop(perf_guard!("worker", parent = parent));
            step(0);
        });
        worker.join().unwrap();
    });
    assert_eq!(counts(&snapshot), [("worker", 1)]);
}

#[test]
fn a_future_is_one_call_on_whichever_threads_it_is_polled() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let snapshot = measure(|| {
        let task = || async {
            step(1);
            tokio::task::yield_now().await;
            step(1);
        };
        let spawn = |_| runtime.spawn(perf_future!("task", task(), parent = current()));
        let tasks = Vec::from_iter((0..50).map(spawn));
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    });
    assert_eq!(counts(&snapshot), [("measure::step", 100), ("task", 50)]);
    assert_eq!(snapshot["step"].allocations(), Some(100));
}

#[test]
fn an_inner_measurement_counts_for_the_outer_one_and_recursion_counts_once() {
    let mut inner = Snapshot::default();
    let outer = measure(|| {
        perf_block!("walk");
        step(1);
        (_, inner) = profiler::measure(|| {
            perf_block!("walk");
            step(2);
        });
    });
    assert_eq!(counts(&inner), [("measure::step", 1), ("walk", 1)]);
    assert_eq!(counts(&outer), [("measure::step", 2), ("walk", 2)]);
    assert_eq!([inner["walk"].allocations(), outer["walk"].allocations()], [Some(2), Some(3)]);
    assert_eq!(outer["walk"].total(), outer["walk"].max());
}

#[test]
fn a_panic_ends_the_measurement() {
    let outer = measure(|| {
        let fail = || {
            perf_block!("failing");
            std::panic::resume_unwind(Box::new(()))
        };
        assert!(catch_unwind(|| measure(fail)).is_err());
        step(0);
    });
    assert_eq!(counts(&outer), [("failing", 1), ("measure::step", 1)]);
    assert_eq!(outer["failing"].panics(), 1);
    assert_eq!(profiler::measure(|| 7).0, 7);
}

#[test]
fn names_are_taken_as_perfinfo_takes_them_and_a_miss_lists_them() {
    let snapshot = measure(|| {
        step(0);
        perf_block!("app::Lidar::read");
        perf_block!("app::Radar::read");
    });
    for (typed, name) in [("step", "measure::step"), ("Lidar::read", "app::Lidar::read")] {
        assert_eq!([snapshot[typed].name(), snapshot.get(typed).unwrap().name()], [name; 2]);
    }
    for (typed, listed) in [("read", "app::Radar::read"), ("stop", "measure::step")] {
        assert!(snapshot.get(typed).is_none());
        let panic = catch_unwind(AssertUnwindSafe(|| snapshot[typed].count())).unwrap_err();
        let message = panic.downcast::<String>().unwrap();
        assert!(message.contains(typed) && message.contains(listed), "{message}");
    }
}
