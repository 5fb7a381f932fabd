//! Built with the feature off, this must evaluate no argument and start no thread.
#![forbid(unsafe_code, warnings)]

use std::task::{Context, Waker};

use profiler::*;

#[global_allocator]
static ALLOCATOR: Allocator<std::alloc::System> = Allocator::new(std::alloc::System);

fn never<T>() -> T {
    panic!("an argument was evaluated")
}

#[perf(dynamic = never::<String>(), when = never(), parent = never(), sync = never::<fn()>())]
fn plain() {}

#[perf(when = never())]
async fn asynchronous() {}

fn main() {
    let (only_in_a_name, only_in_a_condition, only_in_a_value) = (String::new(), true, 1.5);
    init(Config::new()).unwrap();
    set_enabled(true);
    perf_function!(when = never());
    perf_block!(dynamic = only_in_a_name, when = only_in_a_condition);
    perf_block!(dynamic = never::<&str>(), parent = never(), sync = never::<fn()>());
    perf_block_end!();
    drop(perf_guard!("guard", when = never()));
    perf_value!("value", never::<f64>() + only_in_a_value);
    assert_eq!(perf_loop!("loop", 0..3, when = never()).sum::<u8>(), 3);
    assert_eq!(perf_lock!("lock", 7, id = never::<u8>(), when = never()), 7);
    plain();
    let future = std::pin::pin!(perf_future!("future", asynchronous(), when = never()));
    assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_ready());

    flush().unwrap();
    assert!(!is_enabled() && log_path().is_none() && snapshot().iter().next().is_none());
    if cfg!(target_os = "linux") {
        assert_eq!(std::fs::read_dir("/proc/self/task").unwrap().count(), 1);
    }
    println!("inert");
}
