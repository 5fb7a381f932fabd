//! By what factor calls became slower, with a range that allows for chance.
//!
//! Both estimates use ranks, so rare outliers of any size do not move them.

/// A factor from old to new durations, and the range that the data supports.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    pub(super) factor: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Shift {
    pub(super) fn inverse(self) -> Self {
        Self { factor: 1.0 / self.factor, low: 1.0 / self.high, high: 1.0 / self.low }
    }

    pub(super) fn width(self) -> f64 {
        self.high / self.low
    }
}

/// `new / old`, where a call too short for the clock counts as 1 ns.
pub(super) fn ratio(old: u64, new: u64) -> f64 {
    new.max(1) as f64 / old.max(1) as f64
}

/// How many standard deviations a normal variable exceeds with this small probability.
pub(super) fn normal_quantile(tail: f64) -> f64 {
    // Abramowitz and Stegun 26.2.23, good to 0.0005.
    let t = (-2.0 * tail.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328))
        / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}

/// The median ratio of every new call to every old one (Hodges-Lehmann), with the Mann-Whitney
/// range. Takes ascending durations with their counts.
pub(super) fn of_all_pairs(old: &[(u64, u64)], new: &[(u64, u64)], z: f64) -> Shift {
    let count = |side: &[(u64, u64)]| side.iter().map(|&(_, count)| count as f64).sum::<f64>();
    let (m, n) = (count(old), count(new));
    let reach = z * (m * n * (m + n + 1.0) / 12.0).sqrt();
    let outside = (m * n / 2.0 - reach).floor().max(0.0);
    let middle = [0.0, 1.0].map(|half| pair_ratio(old, new, ((m * n + half) / 2.0 + 0.5).floor()));
    Shift {
        factor: (middle[0] * middle[1]).sqrt(),
        low: pair_ratio(old, new, outside + 1.0),
        high: pair_ratio(old, new, m * n - outside),
    }
}

/// The `rank`-th smallest of all ratios, from 1, found by bisection so that none is stored.
fn pair_ratio(old: &[(u64, u64)], new: &[(u64, u64)], rank: f64) -> f64 {
    let pairs_up_to = |factor: f64| {
        let (mut pairs, mut below, mut rest) = (0.0, 0.0, new.iter().peekable());
        for &(old_ns, old_count) in old {
            while let Some((_, count)) = rest.next_if(|(ns, _)| ratio(old_ns, *ns) <= factor) {
                below += *count as f64;
            }
            pairs += below * old_count as f64;
        }
        pairs
    };
    // Wide enough for any two `u64`s.
    let (mut low, mut high) = (-45.0f64, 45.0f64);
    for _ in 0..48 {
        let middle = (low + high) / 2.0;
        *(if pairs_up_to(middle.exp()) >= rank { &mut high } else { &mut low }) = middle;
    }
    high.exp()
}

/// The median ratio of each new call to the old call in the same place, with the sign test's range.
///
/// Where both runs do the same series of unequal jobs, this is far sharper than all pairs.
pub(super) fn of_matched_calls(old: &[u64], new: &[u64], z: f64) -> Option<Shift> {
    let n = old.len();
    let outside = (n as f64 - 1.0 - z * (n as f64).sqrt()) / 2.0;
    if n != new.len() || outside < 0.0 {
        return None;
    }
    let mut ratios: Vec<f64> = old.iter().zip(new).map(|(&old, &new)| ratio(old, new)).collect();
    ratios.sort_by(f64::total_cmp);
    Some(Shift {
        factor: (ratios[(n - 1) / 2] * ratios[n / 2]).sqrt(),
        low: ratios[outside as usize],
        high: ratios[n - 1 - outside as usize],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_pairs_agree_with_listing_them() {
        let (old, new) = ([(10, 3), (12, 4), (17, 2)], [(11, 2), (15, 5), (90, 1)]);
        let each = |side: &[(u64, u64)]| -> Vec<u64> {
            side.iter().flat_map(|&(ns, count)| vec![ns; count as usize]).collect()
        };
        let mut ratios = Vec::new();
        for old_ns in each(&old) {
            ratios.extend(each(&new).into_iter().map(|new_ns| ratio(old_ns, new_ns)));
        }
        ratios.sort_by(f64::total_cmp);
        // For 9 and 8 samples, the Mann-Whitney tables leave 15 pairs outside at 95%.
        let shift = of_all_pairs(&old, &new, normal_quantile(0.025));
        for (found, listed) in [(shift.low, 15), (shift.factor, 35), (shift.high, 56)] {
            assert!((found / ratios[listed] - 1.0).abs() < 1e-9, "{shift:?}");
        }
    }

    #[test]
    fn normal_quantiles_match_the_tables() {
        for (tail, z) in [(0.025, 1.96), (0.001, 3.0902), (1e-6, 4.7534)] {
            assert!((normal_quantile(tail) - z).abs() < 0.001);
        }
    }
}
