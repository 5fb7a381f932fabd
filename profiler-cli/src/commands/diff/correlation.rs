//! Estimates how much less evidence a series of calls holds than as many independent calls would.
//!
//! Neighbouring calls are alike, because caches, clock speed, other programs and the work itself
//! change slowly. So a run of 200 calls may hold no more evidence than 10 independent ones.

/// With fewer blocks than this, their correlation cannot be measured.
const FEWEST_BLOCKS: usize = 5;

/// How many calls in a row are worth one independent call; at least 1.
///
/// The calls are averaged in blocks of 1, 2, 4 and so on, because a slow drift that is hidden by
/// quick jitter shows only in large blocks. The result is the greatest estimate of any block size.
/// It uses ranks instead of durations, so that outliers hide nothing.
pub(super) fn calls_per_independent(series: &[&[f64]]) -> f64 {
    let mut blocks: Vec<Vec<f64>> = series.iter().map(|calls| ranks(calls)).collect();
    let (mut size, mut variance_of_calls, mut most) = (1.0, None, 1.0f64);
    while blocks.iter().all(|blocks| blocks.len() >= FEWEST_BLOCKS) {
        let (mut squares, mut neighbours, mut count) = (0.0, 0.0, 0.0);
        for blocks in &blocks {
            let mean = blocks.iter().sum::<f64>() / blocks.len() as f64;
            squares += blocks.iter().map(|block| (block - mean).powi(2)).sum::<f64>();
            neighbours +=
                blocks.windows(2).map(|two| (two[0] - mean) * (two[1] - mean)).sum::<f64>();
            count += blocks.len() as f64;
        }
        if squares < 1e-12 {
            break;
        }
        let (per_series, freedom) = (count / series.len() as f64, count - series.len() as f64);
        let (correlation, variance) = (neighbours / squares, squares / freedom);
        // This is 1 for independent calls, because the variance of their mean falls in proportion
        // to their number.
        let excess = size * variance / *variance_of_calls.get_or_insert(variance);
        let neighbours_are_alike = (correlation + 1.0 / per_series) * count.sqrt() > 2.0;
        let blocks_vary_too_much = excess > 1.0 + 2.0 * (2.0 / freedom).sqrt();
        if neighbours_are_alike {
            // A short series understates the correlation, by about this much (Kendall, 1954).
            let bias = (1.0 + 3.0 * correlation.max(0.0)) / per_series;
            let correlation = (correlation + bias).clamp(0.0, 0.95);
            most = most.max(excess * (1.0 + correlation) / (1.0 - correlation));
        } else if blocks_vary_too_much {
            most = most.max(excess);
        }
        for blocks in &mut blocks {
            *blocks = blocks.chunks_exact(2).map(|two| (two[0] + two[1]) / 2.0).collect();
        }
        size *= 2.0;
    }
    most
}

/// Each value's rank, scaled to lie between 0 and 1. Equal values get the same rank.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        let ends = sorted.partition_point(|other| other < value)
            + sorted.partition_point(|other| other <= value);
        ends as f64 / (2 * values.len()) as f64
    };
    values.iter().map(rank).collect()
}
