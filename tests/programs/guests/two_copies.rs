//! An executable with two versions of the profiler.

fn main() {
    for _ in 0..100 {
        profiler::perf_block!("of the first");
        other_profiler::perf_block!("of the second");
    }
    std::process::exit(0);
}
