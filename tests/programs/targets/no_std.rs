//! A library without std that uses every macro, with the feature off.
#![no_std]
#![deny(warnings)]

use profiler::{
    perf, perf_block, perf_block_end, perf_function, perf_future, perf_guard, perf_lock, perf_value,
};

pub struct Filter(pub [i32; 4]);

#[perf(category = "signal")]
impl Filter {
    #[perf(loops)]
    pub fn sum(&self) -> i32 {
        let mut sum = 0;
        for tap in self.0 {
            sum += tap;
        }
        sum
    }

    pub async fn settle(&self) -> i32 {
        perf_future!("wait", async { self.sum() }).await
    }
}

pub fn counting<Heap>(heap: Heap) -> profiler::Allocator<Heap> {
    profiler::Allocator::new(heap)
}

pub fn tap(filter: &core::cell::RefCell<Filter>) -> Option<i32> {
    Some(perf_lock!("filter", filter.try_borrow()).ok()?.0[0])
}

pub fn step(filter: &Filter, channel: &str) -> i32 {
    perf_function!();
    perf_block!("read", sync = || ());
    let sum = filter.sum();
    perf_block_end!();
    let _guard = perf_guard!(dynamic = channel, parent = profiler::current());
    perf_value!("sum", sum);
    perf_value!("channel", channel);
    sum
}
