//! Work that other threads do for a scope.

use profiler::{ScopeHandle, current, perf_block, perf_future};
use rayon::prelude::*;

use crate::futures::{block_on, pending_once};
use crate::plain::{Programs, spin};
use crate::statistics::print_snapshot;

pub(crate) const ALL: Programs = &[("rayon", rayon), ("scoped", scoped)];

fn rayon() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    for _ in 0..10 {
        // The job runs on a worker, which also takes some of its parts.
        pool.install(|| {
            perf_block!("job");
            let job = current();
            (0..50).into_par_iter().for_each(|_| {
                perf_block!("part", parent = job);
                spin(50);
            });
        });
    }
    print_snapshot("end");
}

fn scoped() {
    let on_a_thread = |work: &(dyn Fn() + Sync)| {
        std::thread::scope(|scope| scope.spawn(work).join().unwrap());
    };
    let nothing = current();
    let ended = {
        perf_block!("main");
        perf_block!("job");
        let job = current();
        on_a_thread(&|| {
            perf_block!("part", parent = job);
            perf_block!("half");
            let half = current();
            on_a_thread(&|| block_on(perf_future!("quarter", pending_once(), parent = half)));
        });
        job
    };
    on_a_thread(&|| {
        perf_block!("late", parent = ended);
    });
    for parent in [nothing, ScopeHandle::default()] {
        perf_block!("orphan", parent = parent);
    }
}
