//! Thins a stream of calls to a bounded number without losing a spike or a dip.

use std::cmp::Reverse;

use profiler_analysis::index::call_key::CallKey;
use profiler_analysis::index::call_paths::CallPath;
use profiler_log::NameId;

/// One call, or the longest or shortest of a fold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    /// The call's place along the chart: its start, or its number in a log without start times.
    pub(crate) at: u64,
    pub(crate) name: NameId,
    pub(crate) path: CallPath,
    pub(crate) busy_ns: u64,
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// Whether the point stands for a call of a fold. Its start and end are then the fold's.
    pub(crate) folded: bool,
    /// What the second pass recognises the call by, and its workers.
    pub(crate) key: CallKey,
    pub(crate) key_as_parent: Option<CallKey>,
}

/// A bounded sample of points. While they are few, it has them all. Beyond its limit it keeps the
/// slowest, and the longest and the shortest of each stretch of time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extremes {
    points: Vec<Point>,
    /// Stretches are `1 << shift` long, and `shift` only grows. A later stretch is thus made of
    /// whole earlier ones, so thinning twice loses no extreme.
    shift: u32,
    /// Whether any point has been dropped.
    thinned: bool,
}

impl Extremes {
    /// Adds a point, and holds at most twice `limit` of them.
    pub(crate) fn add(&mut self, point: Point, limit: usize) {
        if self.points.is_empty() {
            // Where names are many, most have a single call.
            self.points.reserve_exact(1);
        }
        self.points.push(point);
        if self.points.len() >= 2 * limit {
            self.thin_to(limit);
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self, limit: usize) {
        self.thinned |= other.thinned;
        for point in &other.points {
            self.add(*point, limit);
        }
    }

    /// Restores those of `points` that thinning has dropped, even beyond the limit.
    pub(crate) fn put_back(&mut self, points: impl IntoIterator<Item = Point>) {
        for point in points {
            if !self.points.contains(&point) {
                self.points.insert(self.points.partition_point(|kept| kept.at <= point.at), point);
            }
        }
    }

    /// Leaves at most `limit` points, in order. The slowest is always one of them.
    pub(crate) fn thin_to(&mut self, limit: usize) {
        debug_assert!(limit > 0);
        let points = &mut self.points;
        points.sort_by_key(|point| point.at);
        if points.len() <= limit {
            return;
        }
        self.thinned = true;
        // An eighth of the room is for the slowest points. The rest holds two for each stretch.
        let slowest = (limit / 8).max(1);
        let stretches = limit.saturating_sub(slowest) / 2;
        let mut ranked: Vec<usize> = (0..points.len()).collect();
        ranked.select_nth_unstable_by_key(slowest, |&index| Reverse(points[index].busy_ns));
        let mut kept = vec![false; points.len()];
        for &index in &ranked[..slowest] {
            kept[index] = true;
        }

        let in_one_stretch =
            |shift: u32| move |a: &Point, b: &Point| a.at >> shift == b.at >> shift;
        while self.shift < 63 && points.chunk_by(in_one_stretch(self.shift)).count() > stretches {
            self.shift += 1;
        }
        let mut first = 0;
        for stretch in points.chunk_by(in_one_stretch(self.shift)).take(stretches) {
            let indices = first..first + stretch.len();
            let busy = |index: &usize| points[*index].busy_ns;
            let ends = [indices.clone().min_by_key(busy), indices.max_by_key(busy)];
            for index in ends.into_iter().flatten() {
                kept[index] = true;
            }
            first += stretch.len();
        }
        let mut kept = kept.into_iter();
        points.retain(|_| kept.next() == Some(true));
        points.shrink_to(2 * limit);
        debug_assert!(points.len() <= limit);
    }

    pub(crate) fn points(&self) -> &[Point] {
        &self.points
    }

    /// The points that would be left at a lower limit.
    pub(crate) fn at_most(&self, limit: usize) -> Vec<Point> {
        let mut thinner = self.clone();
        thinner.thin_to(limit);
        thinner.points
    }

    /// The `count` slowest points, the slowest first.
    pub(crate) fn slowest(&self, count: usize) -> Vec<Point> {
        let mut points = self.points.clone();
        points.sort_by_key(|point| Reverse(point.busy_ns));
        points.truncate(count);
        points
    }

    pub(crate) fn is_thinned(&self) -> bool {
        self.thinned
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn point(at: u64, busy_ns: u64) -> Point {
        let key = CallKey([0, 0, at]);
        let name = profiler_log::Catalog::default().add_name("scope");
        let path = profiler_analysis::index::call_paths::CallPaths::default().add(None, name);
        let (start_ns, end_ns) = (at, at);
        Point { at, name, path, busy_ns, start_ns, end_ns, folded: false, key, key_as_parent: None }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 64, ..Config::default() })]
        #[test]
        fn no_spike_or_dip_is_lost(
            calls in prop::collection::vec((0..1_000_000u64, 0..1_000_000u64), 1..600),
            limit in 3..80usize,
        ) {
            let mut extremes = Extremes::default();
            calls.iter().for_each(|&(at, ns)| extremes.add(point(at, ns), limit));
            extremes.thin_to(limit);
            let kept = extremes.points();
            prop_assert!(kept.len() <= limit);
            prop_assert_eq!(extremes.is_thinned(), kept.len() < calls.len());
            for &(at, ns) in &calls {
                let near = || kept.iter().filter(|p| p.at >> extremes.shift == at >> extremes.shift);
                prop_assert!(near().any(|p| p.busy_ns >= ns) && near().any(|p| p.busy_ns <= ns));
            }
            let mut times: Vec<u64> = calls.iter().map(|call| call.1).collect();
            times.sort_by_key(|&ns| Reverse(ns));
            for ns in times.into_iter().take(limit / 8) {
                prop_assert!(kept.iter().any(|p| p.busy_ns == ns));
            }
        }
    }
}
