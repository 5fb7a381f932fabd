fn main() {
    let name = "made at run time";
    profiler::perf_block!(name);
    profiler::perf_block!("a", when = 1);
    profiler::perf_block!("a", parent = 1);
    profiler::perf_value!("a", missing);
}
