//! The extra work that `run` plants in one function of each crate.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// How many steps of work there are for a thousand units of input.
pub static STEPS: LazyLock<AtomicUsize> =
    LazyLock::new(|| std::env::var("STEPS").map_or(0, |steps| steps.parse().unwrap()).into());

#[inline(never)]
pub fn work(units: usize) {
    let steps = 0..units * STEPS.load(Relaxed) / 1000;
    steps.fold(1usize, |hash, step| black_box((hash ^ step).wrapping_mul(31)));
}
