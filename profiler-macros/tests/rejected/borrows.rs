fn main() {
    let text = String::new();
    let mut device = Vec::<u8>::new();
    profiler::perf_block!("a", sync = || device.len());
    device.push(1);
    drop(text);
    profiler::perf_value!("a", text.len());
}
