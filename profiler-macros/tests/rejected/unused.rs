#![deny(unused)]

#[profiler::perf]
async fn unused_argument(size: u8, mut text: &str) -> usize {
    text.len()
}

#[profiler::perf]
fn never_called() {}

fn main() {
    profiler::perf_guard!("a");
    profiler::perf_loop!("a", 0..1);
    profiler::perf_future!("a", unused_argument(1, ""));
}
