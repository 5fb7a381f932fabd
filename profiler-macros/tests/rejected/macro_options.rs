use profiler::*;

fn main() {
    perf_block!();
    perf_block!(category = "io");
    perf_block!("a", categroy = "io");
    perf_block!("a", when = true, when = false);
    perf_function!("name");
    perf_value!("a");
    perf_value!("a", 1, parent = current());
    perf_loop!("a");
    perf_future!("a", async {}, sync = || ());
    perf_lock!("a");
    perf_lock!("a", (), parent = current());
}
