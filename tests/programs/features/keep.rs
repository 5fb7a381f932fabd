//! Loops of many ordinary calls and one that stalls, for `PROFILER_KEEP`.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::mpsc::channel;
use std::task::{Context, Poll, Waker};
use std::thread::{Builder, sleep};
use std::time::Duration;

use profiler::{current, perf, perf_block, perf_value};

pub(crate) const ALL: &[(&str, fn())] =
    &[("robot", robot), ("slow-request", slow_request), ("slow-worker", slow_worker)];

const STALL: Duration = Duration::from_millis(300);

/// Of 20,000 ticks, number 12,000 waits for the mapper and number 15,000 panics.
fn robot() {
    let ((ask, asked), (answer, answered)) = (channel(), channel());
    let mapper = move || {
        asked.recv().unwrap();
        {
            perf_block!("save map");
            sleep(STALL);
        }
        answer.send(()).unwrap();
    };
    let mut mapper = Builder::new().name("mapper".into()).spawn(mapper).ok();
    std::panic::set_hook(Box::new(|_| ()));
    perf_block!("main");
    for n in 0..20_000 {
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            perf_block!("tick");
            perf_value!("n", n);
            {
                perf_block!("sense");
                perf_value!("mode", if n == 12_000 { "lost" } else { "cruise" });
            }
            perf_block!("plan");
            assert_ne!(n, 15_000);
            if n == 12_000 {
                perf_block!("wait for map");
                ask.send(()).unwrap();
                answered.recv().unwrap();
                mapper.take().unwrap().join().unwrap();
            }
        }));
    }
    crate::statistics::print_snapshot("snapshot");
    std::process::exit(0);
}

async fn yield_once() {
    let mut is_first = true;
    poll_fn(|_| if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) }).await;
}

#[perf(name = "query")]
async fn query() {
    yield_once().await;
}

#[perf(name = "request")]
async fn request(n: u32) {
    perf_value!("n", n);
    {
        perf_block!("parse");
    }
    query().await;
    perf_block!("reply");
}

/// Of 5,000 futures, number 3,000 is left waiting between its polls.
fn slow_request() {
    perf_block!("main");
    for n in 0..5000 {
        let mut future = pin!(request(n));
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            if n == 3000 {
                sleep(STALL);
            }
        }
    }
}

/// Of 1,000 jobs, number 600 has a worker that stalls.
fn slow_worker() {
    let ((ask, asked), (answer, answered)) = (channel(), channel());
    let worker = std::thread::spawn(move || {
        for (n, job) in asked {
            {
                perf_block!("tile", parent = job);
                if n == 600 {
                    sleep(STALL);
                }
            }
            answer.send(()).unwrap();
        }
    });
    perf_block!("main");
    for n in 0..1000 {
        perf_block!("job");
        perf_value!("n", n);
        ask.send((n, current())).unwrap();
        answered.recv().unwrap();
    }
    drop(ask);
    worker.join().unwrap();
}
