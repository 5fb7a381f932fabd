//! A parser: renders our manual to HTML.

mod measure;

use std::hint::black_box;

use pulldown_cmark::{Options, Parser, html};

const PASSES: usize = 20;

fn main() {
    measure::run(prepare);
}

fn prepare() -> impl FnOnce() {
    let pages = profiler_benches::manual();
    move || {
        let mut output = String::new();
        for page in pages.iter().cycle().take(PASSES * pages.len()) {
            output.clear();
            html::push_html(&mut output, Parser::new_ext(page, Options::ENABLE_TABLES));
            black_box(&output);
        }
    }
}
