//! Spans whose name, fields, end or parent are easy to get wrong.

use std::future::pending;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

const PAUSE: Duration = Duration::from_millis(20);

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

pub(crate) fn same_name() {
    for _ in 0..2 {
        info_span!(target: "engine::broad_phase", "update").in_scope(|| ());
        info_span!(target: "engine::joint", "update").in_scope(|| ());
        info_span!(target: "engine::joint", "update").in_scope(|| ());
        info_span!(target: "engine::joint", "solve").in_scope(|| ());
    }
}

pub(crate) fn overwritten() {
    let upload = info_span!("upload", outcome = "failed").entered();
    upload.record("outcome", "ok");
    (0..2).for_each(|part| profiler::perf_value!("part", part));
    drop(upload);
    let fetch = async {
        for tries in 1..=3 {
            sleep(PAUSE).await;
            // The earlier polls are in the log before the field changes.
            profiler::flush().unwrap();
            Span::current().record("tries", tries);
        }
    };
    block_on(fetch.instrument(info_span!("fetch", tries = 0)));
    let open = info_span!("open", id = 7);
    open.in_scope(|| ());
    std::mem::forget(open);
}

/// Prints how long it was until the first futures had completed.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn dropped_late() {
    let started = Instant::now();
    // One drop may be preempted, and then looks like work.
    let mut done =
        Vec::from_iter((0..3).map(|_| Box::pin(sleep(PAUSE).instrument(info_span!("done")))));
    for future in &mut done {
        future.await;
    }
    println!("{}", started.elapsed().as_nanos());
    timeout(PAUSE, pending::<()>().instrument(info_span!("timed out"))).await.unwrap_err();
    let mut abandoned = pin!(pending::<()>().instrument(info_span!("abandoned")));
    tokio::select! { biased; () = &mut abandoned => {}, () = async {} => {} }
    sleep(PAUSE).await;
}

pub(crate) fn left_out() {
    let _job = info_span!("job").entered();
    let batch = info_span!("batch");
    let work = move || {
        let _batches = (batch.entered(), info_span!("batch").entered());
        let _decode = info_span!("decode").entered();
        info_span!("batch").in_scope(|| info_span!("inner").in_scope(|| ()));
    };
    std::thread::spawn(work).join().unwrap();
}

pub(crate) fn spawned() {
    let _main = info_span!("main").entered();
    block_on(async {
        let awaits = async { tokio::spawn(async {}.instrument(info_span!("render"))).await };
        awaits.instrument(info_span!("request")).await.unwrap();
        let leaves = async { drop(tokio::spawn(async {}.instrument(info_span!("audit")))) };
        leaves.instrument(info_span!("quick")).await;
        yield_now().await;
    });
}

/// Prints the count and whether it is complete, while a child outlives its request and afterwards.
pub(crate) fn held_open() {
    let print = || {
        let seen = profiler::snapshot();
        println!("{} {}", seen.get("request").map_or(0, |it| it.count()), seen.is_complete());
    };
    let keepalive = info_span!("request").in_scope(|| info_span!("keepalive"));
    print();
    drop(keepalive);
    print();
}

pub(crate) fn reloaded() {
    let (layer, handle) = reload::Layer::new(Some(profiler_tracing::layer()));
    tracing_subscriber::registry().with(layer).init();
    for _ in 0..3 {
        info_span!("switch_off").in_scope(|| handle.reload(None).unwrap());
        handle.reload(Some(profiler_tracing::layer())).unwrap();
        info_span!("serve").in_scope(|| ());
    }
}
