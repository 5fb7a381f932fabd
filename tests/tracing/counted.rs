//! Spans of each kind in a program that counts its allocations. It makes exactly one of its own.

use std::alloc::System;

use tracing::field::Empty;
use tracing::info_span;

#[global_allocator]
static ALLOCATOR: profiler::Allocator<System> = profiler::Allocator::new(System);

fn nest(levels: u32) {
    if levels > 0 {
        nest(levels - 1);
    }
}

fn main() {
    profiler_tracing::init().unwrap();
    profiler::perf_block!("main");
    nest(20);
    let span = info_span!("fields", text = "a text", list = ?[1, 2], late = Empty);
    span.record("late", "later");
    let (outer, inner) = (span.enter(), info_span!("inner").entered());
    drop(outer);
    std::hint::black_box(Box::new(0u64));
    drop(inner);
}
