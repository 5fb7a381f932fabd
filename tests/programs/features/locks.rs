//! Waits for locks of each kind.

use std::sync::mpsc::channel;
use std::sync::{Barrier, Condvar, Mutex, RwLock};
use std::thread::{self, Scope};
use std::time::Duration;

use profiler::{perf_block, perf_lock};

use crate::plain::Programs;

pub(crate) const ALL: Programs = &[
    ("locks", locks),
    ("lock_forms", lock_forms),
    ("deadlock", deadlock),
    ("innocents", innocents),
];

const HOLD: Duration = Duration::from_millis(150);

/// Starts the thread `name`, and returns once that has taken a lock in the scopes `job > hold`.
fn hold<'s, Guard>(
    threads: &'s Scope<'s, '_>,
    name: &str,
    take: impl FnOnce() -> Guard + Send + 's,
) {
    let (sender, has_taken) = channel();
    let work = move || {
        perf_block!("job");
        perf_block!("hold");
        let _guard = take();
        sender.send(()).unwrap();
        thread::sleep(HOLD);
    };
    thread::Builder::new().name(name.into()).spawn_scoped(threads, work).unwrap();
    has_taken.recv().unwrap();
}

fn locks() {
    let (mutex, rw) = (Mutex::new(()), RwLock::new(()));
    let (lot_mutex, lot_rw) = (parking_lot::Mutex::new(()), parking_lot::RwLock::new(()));
    let shards = [Mutex::new(()), Mutex::new(())];
    thread::scope(|threads| {
        hold(threads, "first, = holder", || perf_lock!("mutex", mutex.lock()));
        // Of several waiters all but one get the lock from another waiter.
        for _ in 0..3 {
            threads.spawn(|| drop(perf_lock!("mutex", mutex.lock())));
        }
        hold(threads, "writer", || perf_lock!("rw", rw.write()));
        threads.spawn(|| drop(perf_lock!("rw", rw.read())));

        hold(threads, "parker", || perf_lock!("lot mutex", lot_mutex.lock()));
        assert!(perf_lock!("lot mutex", lot_mutex.try_lock()).is_none());
        assert!(!perf_lock!("lot mutex", lot_mutex.try_lock().is_some()));
        threads.spawn(|| drop(perf_lock!("lot mutex", lot_mutex.lock())));

        hold(threads, "reader", || perf_lock!("lot rw", lot_rw.read()));
        threads.spawn(|| drop(perf_lock!("lot rw", lot_rw.write())));

        hold(threads, "zero", || perf_lock!("shard", shards[0].lock(), id = 0));
        hold(threads, "one", || perf_lock!("shard", id = 1usize, shards[1].lock()));
        assert!(perf_lock!("shard", shards[0].try_lock(), id = 0).is_err());
        assert!(perf_lock!("shard", shards[0].try_lock().map_err(drop), id = 0).is_err());
        threads.spawn(|| drop(perf_lock!("shard", shards[0].lock(), id = 0)));
    });
    thread::scope(|threads| {
        drop(perf_lock!("unseen", mutex.lock()));
        hold(threads, "unmarked", || mutex.lock());
        drop(perf_lock!("unseen", mutex.lock()));
    });
}

/// Each of two threads waits for the other's shard, and a third waits for one of them.
fn deadlock() {
    let (shards, barrier) = ([Mutex::new(()), Mutex::new(())], Barrier::new(3));
    thread::scope(|threads| {
        for (name, own) in [("left", 0), ("right", 1)] {
            let (shards, barrier) = (&shards, &barrier);
            let work = move || {
                perf_block!("transfer");
                let _own = perf_lock!("shard", shards[own].lock(), id = own);
                barrier.wait();
                let _other = perf_lock!("shard", shards[1 - own].lock(), id = 1 - own);
            };
            thread::Builder::new().name(name.into()).spawn_scoped(threads, work).unwrap();
        }
        barrier.wait();
        drop(perf_lock!("shard", shards[0].lock(), id = 0));
    });
}

/// Waits for two locks whose latest taker has let go, but is still in its scope.
fn innocents() {
    let (table, queue, wakeup) = (RwLock::new(()), Mutex::new(false), Condvar::new());
    let update = |take: &dyn Fn()| {
        perf_block!("update");
        take();
    };
    (0..10).for_each(|_| update(&|| ()));
    thread::scope(|threads| {
        hold(threads, "scanner", || perf_lock!("table", table.read()));
        hold(threads, "bystander", || drop(perf_lock!("table", table.read())));
        update(&|| drop(perf_lock!("table", table.write())));
    });
    let (sender, steps) = channel();
    thread::scope(|threads| {
        let consume = || {
            perf_block!("consume");
            let guard = perf_lock!("queue", queue.lock()).unwrap();
            sender.send(()).unwrap();
            let _guard = wakeup.wait_while(guard, |has_work| !*has_work);
            sender.send(()).unwrap();
            thread::sleep(HOLD);
        };
        thread::Builder::new().name("consumer".into()).spawn_scoped(threads, consume).unwrap();
        steps.recv().unwrap();
        hold(threads, "producer", || {
            *perf_lock!("queue", queue.lock()).unwrap() = true;
            wakeup.notify_one();
        });
        steps.recv().unwrap();
        update(&|| drop(perf_lock!("queue", queue.lock())));
    });
}

fn lock_forms() {
    fn leaves_early(lock: Option<&Mutex<u32>>) -> Option<u32> {
        Some(*perf_lock!("early", lock?.lock()).ok()?)
    }
    fn generic<T>(take: impl FnOnce() -> T) -> T {
        perf_lock!("generic", take(), category = "locks")
    }
    perf_block!("main");
    let shared = std::sync::Arc::new(Mutex::new(1));
    // The clone is a temporary, which has to outlive the guard.
    *perf_lock!("temporary", shared.clone().lock()).unwrap() += 1;
    *perf_lock!(dynamic = String::from("named"), shared.lock()).unwrap() += 1;
    *perf_lock!("skipped", shared.lock(), when = false).unwrap() += 1;
    *generic(|| shared.lock()).unwrap() += 1;
    assert_eq!((leaves_early(None), leaves_early(Some(&shared))), (None, Some(5)));
}
