fn send(_: impl Send) {}

fn guard() {
    send(profiler::perf_guard!("a"));
}

fn main() {
    send(async {
        profiler::perf_block!("a");
        std::future::ready(()).await;
    });
}
