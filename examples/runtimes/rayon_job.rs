//! Zooms into the Mandelbrot set on rayon's thread pool.
//!
//! ```sh
//! cargo run --release --features profiler --example rayon_job
//! perfinfo tree
//! ```
//!
//! `parent =` puts each band under the picture that it belongs to, whichever worker draws it.

use profiler::{perf, perf_block, perf_value};
use rayon::prelude::*;

const SIDE: usize = 512;
const ROWS_PER_BAND: usize = 16;
const MAX_STEPS: u16 = 400;
const CENTRE: (f64, f64) = (-0.743_643_887, 0.131_825_904);

#[perf]
fn render(zoom: i32) -> Vec<u16> {
    perf_value!("zoom", zoom);
    let offset = |pixel: usize| (pixel as f64 / SIDE as f64 - 0.5) * 3.0 / 2_f64.powi(zoom);
    let mut pixels = vec![0; SIDE * SIDE];

    let picture = profiler::current();
    pixels.par_chunks_mut(SIDE * ROWS_PER_BAND).enumerate().for_each(|(band, pixels)| {
        perf_block!("band", parent = picture);
        perf_value!("band", band);
        for (index, pixel) in (band * SIDE * ROWS_PER_BAND..).zip(pixels) {
            *pixel =
                steps_to_escape(CENTRE.0 + offset(index % SIDE), CENTRE.1 + offset(index / SIDE));
        }
    });
    pixels
}

fn steps_to_escape(real: f64, imaginary: f64) -> u16 {
    let (mut x, mut y) = (0.0, 0.0);
    let escapes = |_: &u16| {
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
        x * x + y * y > 4.0
    };
    (0..MAX_STEPS).find(escapes).unwrap_or(MAX_STEPS)
}

fn main() {
    for zoom in 0..8 {
        let inside = render(zoom).into_iter().filter(|&steps| steps == MAX_STEPS).count();
        println!("zoom {zoom}: {inside} of {} pixels in the set", SIDE * SIDE);
    }
    if let Some(path) = profiler::log_path() {
        println!("log: {}", path.display());
    }
}
