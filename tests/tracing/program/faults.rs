//! An axum service with one of four classic mistakes, which strikes once. It makes one request late
//! by [`DELAY`].

use std::net::SocketAddr;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use axum::extract::Path;
use axum::routing::get;
use tokio::time::sleep;
use tower_http::trace::TraceLayer;
use tracing::instrument;

const DELAY: Duration = Duration::from_millis(600);
const USUAL: Duration = Duration::from_millis(3);
const REQUESTS: u64 = 40;
const UNLUCKY: u64 = 30;

static PRICES: Mutex<u64> = Mutex::new(0);

#[instrument]
async fn db() {
    sleep(USUAL).await;
}

#[instrument(skip_all)]
async fn payments(is_slow: bool) {
    sleep(if is_slow { DELAY } else { USUAL }).await;
}

#[instrument(parent = None)]
async fn read_config() {
    thread::sleep(DELAY);
}

#[instrument(parent = None)]
async fn compress() {
    let started = Instant::now();
    while started.elapsed() < DELAY {}
}

/// Returns once another thread has the lock.
fn start_refresh() {
    let (locked, is_locked) = mpsc::channel();
    let refresh = move || {
        profiler::perf_block!("refresh");
        let _prices = profiler::perf_lock!("prices", PRICES.lock());
        locked.send(()).unwrap();
        thread::sleep(DELAY);
    };
    thread::Builder::new().name("refresher".to_owned()).spawn(refresh).unwrap();
    is_locked.recv().unwrap();
}

async fn handle(id: u64, fault: &str) -> String {
    let fault = if id == UNLUCKY { fault } else { "" };
    match fault {
        "blocking" => drop(tokio::spawn(read_config())),
        "computing" => drop(tokio::spawn(compress())),
        "mutex" => start_refresh(),
        _ => {}
    }
    db().await;
    payments(fault == "upstream").await;
    drop(profiler::perf_lock!("prices", PRICES.lock()));
    format!("item {id}")
}

pub(crate) fn run(fault: &str, workers: usize) {
    let fault: &'static str = fault.to_owned().leak();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(workers).enable_all().build().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address: SocketAddr = listener.local_addr().unwrap();
        let items = get(move |Path(id): Path<u64>| handle(id, fault));
        let app = axum::Router::new().route("/items/{id}", items).layer(TraceLayer::new_for_http());
        let client = move || (0..REQUESTS).for_each(|id| crate::service::fetch(address, id));
        let client = tokio::task::spawn_blocking(client);
        let answered = async { client.await.unwrap() };
        axum::serve(listener, app).with_graceful_shutdown(answered).await.unwrap();
    });
}
