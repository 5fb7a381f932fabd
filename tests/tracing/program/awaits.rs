//! Requests that wait in different ways, as `perf_future!` or as spans. One is late by [`DELAY`].

use std::future::pending;
use std::pin::Pin;
use std::thread;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tracing::Instrument;

const DELAY: Duration = Duration::from_millis(400);
const USUAL: Duration = Duration::from_millis(2);

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

macro_rules! recorded {
    ($is_span:expr, $name:literal, $future:expr) => {{
        let task: Task = match $is_span {
            true => Box::pin($future.instrument(tracing::info_span!($name))),
            false => Box::pin(profiler::perf_future!($name, $future)),
        };
        task
    }};
}

fn child_task(is_span: bool, time: Duration) -> tokio::task::JoinHandle<()> {
    match is_span {
        true => tokio::spawn(sleep(time).instrument(tracing::info_span!("slow"))),
        false => {
            tokio::spawn(profiler::perf_future!("slow", parent = profiler::current(), sleep(time)))
        }
    }
}

fn hog(is_span: bool, time: Duration) -> Task {
    recorded!(is_span, "hog", async move { thread::sleep(time) })
}

async fn request(case: String, is_span: bool, is_late: bool) {
    let time = if is_late { DELAY } else { USUAL };
    let slow = move || recorded!(is_span, "slow", sleep(time));
    let never = || recorded!(is_span, "never", pending::<()>());
    match &*case {
        "join" => {
            let outer = recorded!(is_span, "outer", async move { slow().await });
            tokio::join!(outer, recorded!(is_span, "sooner", sleep(time * 3 / 4)));
            recorded!(is_span, "after", sleep(USUAL)).await;
        }
        "select" => tokio::select! { () = slow() => {}, () = never() => {} },
        "timeout" => _ = timeout(time, never()).await,
        "spawned" => child_task(is_span, time).await.unwrap(),
        "detached" => {
            child_task(is_span, time * 3 / 5);
            sleep(time).await;
        }
        "usual_hog" | "unscoped" => sleep(USUAL).await,
        _ => slow().await,
    }
}

/// Takes a lock so often that a budget switches it over. Once, the lock is held.
#[tokio::main(flavor = "current_thread")]
pub(crate) async fn rare_wait() {
    static LOCK: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    for n in 0..24 {
        let request = async {
            sleep(USUAL).await;
            for round in 0..5000 {
                if (n, round) == (20, 4000) {
                    let held = LOCK.try_lock().unwrap();
                    tokio::spawn(async move { (sleep(DELAY * 2).await, drop(held)) });
                }
                drop(profiler::perf_future!("lock", tokio::task::unconstrained(LOCK.lock())).await);
            }
        };
        profiler::perf_future!("request", request).await;
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(case: &str, is_span: bool) {
    for n in 0..24 {
        let is_late = n == 20;
        match case {
            "usual_hog" if n < 9 => hog(is_span, DELAY / 3).await,
            _ if !is_late => {}
            "usual_hog" => drop(tokio::spawn(hog(is_span, DELAY / 2))),
            "idle_after_hog" => drop(tokio::spawn(hog(is_span, DELAY / 2))),
            "hog_elsewhere" => {
                let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
                thread::spawn(move || runtime.block_on(hog(is_span, DELAY)));
            }
            "unscoped" => drop(tokio::spawn(async {
                let started = Instant::now();
                while started.elapsed() < DELAY {}
            })),
            _ => {}
        }
        recorded!(is_span, "request", request(case.to_owned(), is_span, is_late)).await;
    }
}
