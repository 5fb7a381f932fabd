use std::future::ready;

fn send(_: impl Send) {}

fn guard() {
    send(async {
        let _guard = profiler::perf_guard!("a");
        ready(()).await;
    });
}

fn main() {
    send(async {
        profiler::perf_block!("a");
        ready(()).await;
    });
}
