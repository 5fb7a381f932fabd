//! Programs whose time is easily charged to the wrong scope.

use std::future::{Future, pending, poll_fn};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use profiler::{ScopeHandle, current, perf, perf_block, perf_value};

pub(crate) const ALL: &[(&str, fn())] = &[
    ("slow-among-folded", slow_among_folded),
    ("cancelled", cancelled),
    ("block-across-await", block_across_await),
    ("tiny-scopes", tiny_scopes),
    ("chain", chain),
    ("many-paths", many_paths),
];

fn spin(micros: u64) {
    let started = Instant::now();
    while started.elapsed() < Duration::from_micros(micros) {}
}

fn poll_once(future: impl Future) {
    let _ = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
}

fn slow_among_folded() {
    perf_block!("run");
    for round in 0..1300 {
        perf_block!("round");
        perf_value!("round", round);
        for _ in 0..if round == 1200 { 40 } else { 1 } {
            perf_block!("decode");
            spin(if round == 1200 { 50 } else { 0 });
        }
    }
}

#[perf(name = "query")]
async fn query() {
    spin(3000);
    pending::<()>().await;
}

#[perf(name = "request")]
async fn request() {
    query().await;
}

/// One future is dropped inside its parent, and one after that parent has ended.
fn cancelled() {
    {
        perf_block!("timeout");
        poll_once(request());
    }
    let mut kept = Box::pin(query());
    {
        perf_block!("first try");
        poll_once(&mut kept);
    }
    perf_block!("clean up");
    drop(kept);
}

#[perf(name = "task")]
async fn task() {
    perf_block!("held");
    let mut is_first = true;
    poll_fn(|_| if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) }).await;
}

fn block_across_await() {
    let mut future = Box::pin(task());
    poll_once(&mut future);
    poll_once(&mut future);
    println!("{}", profiler::snapshot().is_complete());
}

fn tiny_scopes() {
    for _ in 0..600 {
        perf_block!("frame");
        for _ in 0..500 {
            perf_block!("empty");
        }
    }
}

fn chain() {
    let mut previous = ScopeHandle::default();
    for _ in 0..2000 {
        perf_block!("hop", parent = previous);
        previous = current();
    }
}

fn many_paths() {
    let names: Vec<String> = (0..160).map(|number| number.to_string()).collect();
    for outer in &names {
        perf_block!(dynamic = outer);
        for inner in &names {
            perf_block!(dynamic = inner);
            current();
        }
    }
    perf_block!("render");
    let render = current();
    let tile = move || {
        perf_block!("tile", parent = render);
        perf_block!("pixel", parent = current());
    };
    std::thread::spawn(tile).join().unwrap();
}
