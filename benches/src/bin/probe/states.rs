//! What asking for thread states costs a thread, in the patterns where it costs most.

use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

use profiler::perf_guard;
use profiler_benches::clocks::counter;
use profiler_benches::{Floor, SCOPES_PER_FRAME, frames, median, report};

use crate::forms::Block;

const WINDOWS: usize = 7;
const WINDOW: Duration = Duration::from_millis(300);

/// Reports the share of its time that a thread spends in begins and ends, if each scope does `work`.
fn share_in_events(mut work: impl FnMut()) {
    let mut window = || {
        let (started, first_tick, mut in_events) = (Instant::now(), counter(), 0);
        while started.elapsed() < WINDOW {
            let before = counter();
            let scope = perf_guard!("scope");
            let began = counter();
            work();
            let worked = counter();
            drop(scope);
            in_events += (began - before) + (counter() - worked);
        }
        in_events as f64 / (counter() - first_tick) as f64
    };
    // The first window uses up the time that a thread may save for readings.
    window();
    report("share", median((0..WINDOWS).map(|_| window())));
}

fn spin(time: Duration) {
    let started = Instant::now();
    while started.elapsed() < time {}
}

/// Reports what 10,000 scopes cost beside the floor, when each burst of them follows a sleep.
fn bursts(sleep: Duration) {
    const BURSTS: usize = 201;
    let after_sleep = |burst: &dyn Fn()| {
        thread::sleep(sleep);
        let started = Instant::now();
        burst();
        started.elapsed()
    };
    let count = 10_000 / SCOPES_PER_FRAME;
    let ratio = |_| {
        let ours = after_sleep(&|| frames(&Block, count));
        ours.div_duration_f64(after_sleep(&|| frames(&Floor, count)))
    };
    let _main = perf_guard!("main");
    report("ratio", median((0..BURSTS).map(ratio)));
}

/// `pattern` is `spin`, `sleep` or `handoff`, and each scope does that for `micros`. For `burst`,
/// that is the sleep before each.
pub(crate) fn measure(pattern: &str, micros: u64) {
    let time = Duration::from_micros(micros);
    match pattern {
        "burst" => bursts(time),
        "spin" => share_in_events(|| spin(time)),
        "sleep" => share_in_events(|| thread::sleep(time)),
        _ => {
            let ((ask, asked), (answer, answered)) = (sync_channel(1), sync_channel(1));
            let work = move |()| {
                spin(time);
                answer.send(())
            };
            thread::spawn(move || asked.iter().try_for_each(work));
            share_in_events(|| _ = ask.send(()).map(|()| answered.recv()));
        }
    }
}
