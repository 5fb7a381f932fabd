//! A WebAssembly module that uses the profiler with the feature on. `wasm.mjs` runs it.

use std::alloc::System;
use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use profiler::{Config, perf, perf_block, perf_block_end, perf_guard, perf_lock, perf_value};

#[global_allocator]
static ALLOCATOR: profiler::Allocator<System> = profiler::Allocator::new(System);

#[perf(loops)]
fn sum(count: u32) -> u32 {
    let mut sum = 0;
    for number in 1..=count {
        perf_block!("add");
        perf_value!("number", number);
        sum += number;
        perf_block_end!();
    }
    sum
}

#[perf]
async fn double(number: u32) -> u32 {
    drop(perf_guard!(dynamic = "doubling"));
    let factor = Box::new(Mutex::new(2));
    number * *perf_lock!("factor", factor.lock()).unwrap()
}

/// Returns twice the sum of the numbers up to `count`. A failed assertion traps.
#[unsafe(no_mangle)]
extern "C" fn run(count: u32, calls_init: bool) -> u32 {
    if calls_init {
        profiler::init(Config::new().enable(true)).unwrap();
    }
    profiler::set_enabled(true);
    let future = pin!(double(sum(count)));
    let Poll::Ready(result) = future.poll(&mut Context::from_waker(Waker::noop())) else {
        panic!()
    };
    let _ = profiler::current();
    profiler::itt::pause();
    profiler::flush().unwrap();
    profiler::reset();
    assert!(!profiler::is_enabled() && profiler::log_path().is_none());
    assert_eq!(profiler::snapshot().iter().count(), 0);
    result
}
