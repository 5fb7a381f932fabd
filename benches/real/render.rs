//! Renders our manual to HTML. `bench` makes this the main program of an instrumented copy of
//! pulldown-cmark, in `target/real-code`.

#[cfg(feature = "tracy-client")]
mod tracy;

use std::hint::black_box;
use std::time::Instant;

use profiler_benches::clocks::{process_cpu, thread_cpu, wait_until_quiet};
use profiler_benches::{report, report_counts};
use pulldown_cmark::{Options, Parser, html};

const PASSES: usize = 30;

fn main() {
    #[cfg(feature = "tracy-client")]
    tracy::with_reader(render);
    #[cfg(not(feature = "tracy-client"))]
    render();
}

fn pages() -> Vec<String> {
    let docs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs"));
    let mut paths: Vec<_> = docs.expect("no manual").flatten().map(|it| it.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).expect("a page cannot be read")).collect()
}

fn render() {
    let pages = pages();
    let mut output = String::new();

    let (started, thread_before, process_before) = (Instant::now(), thread_cpu(), process_cpu());
    for page in pages.iter().cycle().take(PASSES * pages.len()) {
        output.clear();
        html::push_html(&mut output, Parser::new_ext(page, Options::ENABLE_TABLES));
        black_box(&output);
    }
    let (wall, thread) = (started.elapsed(), thread_cpu() - thread_before);
    profiler::flush().expect("the log cannot be written");
    let before_waiting = thread_cpu();
    wait_until_quiet();
    let waiting = thread_cpu() - before_waiting;

    report("process_ns", (process_cpu() - process_before - waiting).as_nanos() as f64);
    report("thread_ns", thread.as_nanos() as f64);
    report("wall_ns", wall.as_nanos() as f64);
    report("markdown_bytes", (PASSES * pages.iter().map(String::len).sum::<usize>()) as f64);
    report_counts();
}
