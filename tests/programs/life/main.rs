//! Hosts that start, end, fork and fail in every way. The first argument picks one.

fn main() {
    profiler::perf_block!("hello");
}
