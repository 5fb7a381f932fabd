//! Futures, on tokio's multi-threaded runtime and polled by hand.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use profiler::{perf_block, perf_future, perf_guard, perf_value};
use tokio::runtime::{Builder, Runtime};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::plain::{Programs, now_ns, panic_quietly, spin};
use crate::statistics::print_snapshot;

pub(crate) const ALL: Programs = &[
    ("service", service),
    ("swarm", swarm),
    ("relay", relay),
    ("crowd", crowd),
    ("crowd_at_exit", crowd_at_exit),
    ("moves_after_crowd", moves_after_crowd),
    ("switched_futures", switched_futures),
];

type Boxed = Pin<Box<dyn Future<Output = ()> + Send>>;

fn poll(future: Pin<&mut (impl Future + ?Sized)>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

pub(crate) fn block_on(future: impl Future) {
    let mut future = pin!(future);
    while !poll(future.as_mut()) {}
}

pub(crate) fn pending_once() -> impl Future<Output = ()> {
    let mut polled = false;
    std::future::poll_fn(move |_| match std::mem::replace(&mut polled, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
}

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(4).enable_time().build().unwrap()
}

async fn work_and_wait() {
    for _ in 0..3 {
        drop((perf_guard!("work"), spin(1000)));
        sleep(Duration::from_millis(10)).await;
    }
}

fn recurse(levels: u32) -> Boxed {
    Box::pin(perf_future!("recursive", async move {
        yield_now().await;
        if levels > 0 {
            recurse(levels - 1).await;
        }
    }))
}

/// One future of each kind. Prints the monotonic time that `request` took.
fn service() {
    let runtime = runtime();
    let spawn = |future: Boxed| runtime.block_on(runtime.spawn(future));
    let start = now_ns();
    spawn(Box::pin(perf_future!("request", work_and_wait()))).unwrap();
    println!("request {}", now_ns() - start);
    let both = async {
        tokio::join!(perf_future!("left", work_and_wait()), perf_future!("right", work_and_wait()));
    };
    spawn(Box::pin(perf_future!("join", both))).unwrap();
    let hopeless = perf_future!("timed out", std::future::pending::<()>());
    spawn(Box::pin(async { drop(timeout(Duration::from_millis(5), hopeless).await) })).unwrap();
    let failing = async {
        yield_now().await;
        perf_future!("panics", async { panic_quietly() }).await;
    };
    assert!(spawn(Box::pin(perf_future!("awaits panic", failing))).unwrap_err().is_panic());
    spawn(recurse(4)).unwrap();
    drop(perf_future!("never polled", async {}));

    let (started, has_started) = std::sync::mpsc::channel();
    let aborted = runtime.spawn(perf_future!("aborted", async move {
        started.send(()).unwrap();
        std::future::pending::<()>().await;
    }));
    has_started.recv().unwrap();
    aborted.abort();
    assert!(runtime.block_on(aborted).unwrap_err().is_cancelled());

    let mut leaked = Box::pin(perf_future!("leaked", pending_once()));
    poll(leaked.as_mut());
    std::mem::forget(leaked);
    print_snapshot("end");
}

/// Spawns 5,000 futures; with the argument `lossy`, again until some are dropped. Prints how many.
fn swarm() {
    let (runtime, mut spawned) = (runtime(), 0);
    let lossy = std::env::args().any(|argument| argument == "lossy");
    while spawned == 0 || lossy && profiler::snapshot().dropped() == 0 {
        let task = |_| {
            runtime.spawn(perf_future!("task", async {
                for _ in 0..3 {
                    perf_future!("step", yield_now()).await;
                    perf_block!("leaf");
                }
            }))
        };
        let tasks: Vec<_> = (0..5000).map(task).collect();
        spawned += tasks.len();
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    }
    println!("spawned {spawned}");
    print_snapshot("end");
}

/// Hands 3,000 futures along four threads that each poll them once, under a scope that folds.
fn relay() {
    let job = |number: u32| -> Boxed {
        Box::pin(perf_future!("job", async move {
            for _ in 0..3 {
                drop(perf_guard!("leg"));
                pending_once().await;
            }
            perf_value!("number", number);
        }))
    };
    std::thread::scope(|scope| {
        let (first, mut inbox) = std::sync::mpsc::channel::<Boxed>();
        for _ in 0..4 {
            let (next, next_inbox) = std::sync::mpsc::channel();
            let inbox = std::mem::replace(&mut inbox, next_inbox);
            scope.spawn(move || {
                perf_block!("station");
                for mut job in inbox {
                    if !poll(job.as_mut()) {
                        next.send(job).unwrap();
                    }
                }
            });
        }
        (0..3000).for_each(|number| first.send(job(number)).unwrap());
    });
    print_snapshot("end");
}

/// Suspends more futures than the writer keeps with a small buffer, and completes them in order.
fn complete_a_crowd() {
    let mut crowd: Vec<_> =
        (0..3700).map(|_| Box::pin(perf_future!("member", pending_once()))).collect();
    for is_last in [false, true] {
        crowd.iter_mut().for_each(|member| assert_eq!(poll(member.as_mut()), is_last));
    }
}

fn crowd() {
    complete_a_crowd();
    drop(perf_guard!("after"));
    print_snapshot("end");
}

fn crowd_at_exit() {
    let mut crowd: Vec<_> =
        (0..3700).map(|_| Box::pin(perf_future!("member", pending_once()))).collect();
    crowd.iter_mut().for_each(|member| assert!(!poll(member.as_mut())));
    std::mem::forget(crowd);
}

/// Prints how many futures the crowd lost. One future stays suspended throughout, as a server does.
fn moves_after_crowd() {
    let mut server = pin!(perf_future!("server", pending_once()));
    poll(server.as_mut());
    complete_a_crowd();
    println!("lost {}", profiler::snapshot().dropped());
    for _ in 0..30 {
        let mut jobs: Vec<_> =
            (0..100).map(|_| Box::pin(perf_future!("job", pending_once()))).collect();
        std::thread::scope(|scope| {
            scope.spawn(|| jobs.iter_mut().for_each(|job| _ = poll(job.as_mut())));
        });
        // Backwards, so that the writer meets last polls before first ones.
        jobs.iter_mut().rev().for_each(|job| _ = poll(job.as_mut()));
    }
    poll(server);
}

fn switched_futures() {
    let mut began_on = pin!(perf_future!("began on", pending_once()));
    let mut began_off = pin!(perf_future!("began off", pending_once()));
    poll(began_on.as_mut());
    profiler::set_enabled(false);
    poll(began_off.as_mut());
    assert!(poll(began_on));
    profiler::set_enabled(true);
    assert!(poll(began_off));
    block_on(perf_future!("unwanted", pending_once(), when = false));
}
