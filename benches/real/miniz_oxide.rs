//! A codec: deflates our manual, and inflates it again.

mod measure;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec;

const PASSES: usize = 6;

fn main() {
    measure::run(prepare);
}

fn prepare() -> impl FnOnce() {
    let pages = profiler_benches::manual();
    move || {
        for page in pages.iter().cycle().take(PASSES * pages.len()) {
            let packed = compress_to_vec(page.as_bytes(), 6);
            assert!(decompress_to_vec(&packed).is_ok_and(|bytes| bytes == page.as_bytes()));
        }
    }
}
