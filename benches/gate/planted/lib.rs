//! The extra work that `run` plants in one function of each crate.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// How many steps of work there are for a thousand units of input. A file beside the program says
/// so, because then one build can run with them and without.
pub static STEPS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let file = std::env::current_exe().unwrap().with_file_name("steps");
    std::fs::read_to_string(file).map_or(0, |steps| steps.trim().parse().unwrap()).into()
});

#[inline(never)]
pub fn work(units: usize) {
    let steps = 0..units * STEPS.load(Relaxed) / 1000;
    steps.fold(1usize, |hash, step| black_box((hash ^ step).wrapping_mul(31)));
}
