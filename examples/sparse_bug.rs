//! Finds where an optimised sparse-matrix product first departs from the plain one.
//!
//! ```sh
//! PROFILER_DIR=good cargo run --features profiler --example sparse_bug plain
//! PROFILER_DIR=bad cargo run --features profiler --example sparse_bug unrolled
//! perfinfo diff --values good bad
//! ```
//!
//! Both runs end in a plausible eigenvalue, but not the same one. `diff` names the first row whose
//! product is wrong. That row has seven entries, and `dot_unrolled` has a planted bug.

use std::process::ExitCode;

use profiler::{perf, perf_block, perf_value};

const SIZE: usize = 200;
const ITERATIONS: usize = 30;

/// The columns and values of a row that are not zero.
type Row = [(usize, f64)];
type Dot = fn(&Row, &[f64]) -> f64;

/// Compressed sparse rows.
struct Matrix {
    entries: Vec<(usize, f64)>,
    row_starts: Vec<usize>,
}

#[perf]
impl Matrix {
    /// Most rows have four to six entries, and a few have seven.
    fn generate() -> Self {
        let mut matrix = Self { entries: Vec::new(), row_starts: vec![0] };
        for row in 0..SIZE {
            let length = if row % 50 == 37 { 7 } else { 4 + row % 3 };
            let entry = |n: usize| ((row + n * n * 5) % SIZE, 1.0 / (1 + (row + n) % 4) as f64);
            matrix.entries.extend((0..length).map(entry));
            matrix.row_starts.push(matrix.entries.len());
        }
        matrix
    }

    fn multiply(&self, vector: &[f64], dot: Dot) -> Vec<f64> {
        let rows = self.row_starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]]);
        let products = rows.enumerate().map(|(number, row)| {
            perf_block!("row");
            perf_value!("row", number);
            perf_value!("entries", row.len());
            let product = dot(row, vector);
            perf_value!("product", product);
            product
        });
        products.collect()
    }

    /// By power iteration.
    fn largest_eigenvalue(&self, dot: Dot) -> f64 {
        let (mut vector, mut norm) = (vec![1.0; SIZE], 0.0);
        for _ in 0..ITERATIONS {
            vector = self.multiply(&vector, dot);
            norm = vector.iter().copied().fold(0.0, f64::max);
            perf_value!("norm", norm);
            vector.iter_mut().for_each(|element| *element /= norm);
        }
        norm
    }
}

fn dot_plain(row: &Row, vector: &[f64]) -> f64 {
    row.iter().fold(0.0, |sum, &(column, value)| sum + value * vector[column])
}

fn dot_unrolled(row: &Row, vector: &[f64]) -> f64 {
    let term = |&(column, value): &(usize, f64)| value * vector[column];
    let (fours, rest) = row.as_chunks();
    let sum =
        fours.iter().fold(0.0, |sum, [a, b, c, d]| sum + term(a) + term(b) + term(c) + term(d));
    match rest {
        [] => sum,
        [a] => sum + term(a),
        // The planted bug: a third entry is left out.
        [a, b, ..] => sum + term(a) + term(b),
    }
}

fn main() -> ExitCode {
    let dot = match std::env::args().nth(1).as_deref() {
        Some("plain") => dot_plain,
        Some("unrolled") => dot_unrolled,
        _ => {
            eprintln!("usage: sparse_bug plain|unrolled");
            return ExitCode::from(2);
        }
    };
    println!("largest eigenvalue: {:.6}", Matrix::generate().largest_eigenvalue(dot));
    ExitCode::SUCCESS
}
