//! How much less a series of calls says than as many independent calls would.
//!
//! Neighbouring calls are alike, because caches, clock speed, other programs and the work itself
//! change slowly. So a run of 200 calls may hold no more evidence than 10 independent ones.

/// With fewer blocks than this, their likeness cannot be measured.
const FEWEST_BLOCKS: usize = 5;

/// How many calls in a row are worth one independent call; at least 1.
///
/// The calls are averaged in blocks of 1, 2, 4 and so on, because a slow drift under a quick jitter
/// shows only in large blocks. The size that shows most decides. Ranks stand in for durations, so
/// outliers do not hide anything.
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
        let (likeness, variance) = (neighbours / squares, squares / freedom);
        // 1 for independent calls, whose means vary less in proportion to their number.
        let excess = size * variance / *variance_of_calls.get_or_insert(variance);
        let neighbours_are_alike = (likeness + 1.0 / per_series) * count.sqrt() > 2.0;
        let blocks_vary_too_much = excess > 1.0 + 2.0 * (2.0 / freedom).sqrt();
        if neighbours_are_alike {
            // A short series understates the correlation, by about this much (Kendall, 1954).
            let bias = (1.0 + 3.0 * likeness.max(0.0)) / per_series;
            let likeness = (likeness + bias).clamp(0.0, 0.95);
            most = most.max(excess * (1.0 + likeness) / (1.0 - likeness));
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

/// Each value's place in the sorted series, from 0 to 1. Equal values share theirs.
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
