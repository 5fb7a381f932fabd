//! Thins a stream of calls to a bounded number without losing a spike or a dip.

use std::cmp::Reverse;

use super::point::Point;

/// A bounded sample of points. While they are few, it has them all. Beyond its limit it keeps the
/// slowest, and the longest and the shortest of each stretch of time.
#[derive(Clone, Debug)]
pub struct Extremes {
    points: Vec<Point>,
    /// Stretches are `1 << shift` long, and `shift` only grows. A later stretch is thus made of
    /// whole earlier ones, so thinning twice loses no extreme.
    shift: u32,
    /// Whether any point has been dropped.
    thinned: bool,
    limit: usize,
    /// The shortest and the longest of the latest stretch, once points are dropped. Most points lie
    /// between the two, and need not be stored at all.
    latest: Option<Box<[Point; 2]>>,
    /// A point that is no longer than this is not among the slowest.
    slow_above_ns: u64,
}

impl Extremes {
    pub fn new(limit: usize) -> Self {
        Self { points: Vec::new(), shift: 0, thinned: false, limit, latest: None, slow_above_ns: 0 }
    }

    /// Whether [`Self::add`] would do nothing with such a point.
    #[inline(always)]
    pub(super) fn would_drop(&self, at: u64, ns: u64) -> bool {
        self.latest.as_deref().is_some_and(|[shortest, longest]| {
            ((at ^ shortest.at) >> self.shift == 0)
                & (shortest.busy_ns <= ns)
                & (ns <= longest.busy_ns.min(self.slow_above_ns))
        })
    }

    /// Adds a point. Call [`Self::finish`] after the last.
    pub(super) fn add(&mut self, point: Point) {
        if !self.thinned || point.busy_ns > self.slow_above_ns {
            return self.store(point);
        }
        match self.latest.as_deref_mut().filter(|it| (point.at ^ it[0].at) >> self.shift == 0) {
            Some([shortest, _]) if point.busy_ns < shortest.busy_ns => *shortest = point,
            Some([_, longest]) if point.busy_ns > longest.busy_ns => *longest = point,
            Some(_) => {}
            None => {
                self.end_stretch();
                self.latest = Some(Box::new([point; 2]));
            }
        }
    }

    pub(super) fn finish(&mut self) {
        self.end_stretch();
        self.points.shrink_to_fit();
    }

    fn end_stretch(&mut self) {
        if let Some([shortest, longest]) = self.latest.take().as_deref() {
            self.store(*shortest);
            if longest.position != shortest.position || longest.busy_ns != shortest.busy_ns {
                self.store(*longest);
            }
        }
    }

    /// Holds at most twice the limit.
    fn store(&mut self, point: Point) {
        if self.points.is_empty() {
            // Where names are many, most have a single call.
            self.points.reserve_exact(1);
        }
        self.points.push(point);
        if self.points.len() >= 2 * self.limit {
            self.thin_to(self.limit);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.thinned |= other.thinned;
        for point in &other.points {
            self.store(*point);
        }
    }

    /// Restores those of `points` that thinning has dropped, even beyond the limit.
    pub fn put_back(&mut self, points: impl IntoIterator<Item = Point>) {
        for point in points {
            if !self.points.contains(&point) {
                self.points.insert(self.points.partition_point(|kept| kept.at <= point.at), point);
            }
        }
    }

    /// Leaves at most `limit` points, in order, and makes that the limit. The slowest is always one of them.
    pub fn thin_to(&mut self, limit: usize) {
        debug_assert!(limit > 0);
        self.limit = limit;
        let points = &mut self.points;
        points.sort_by_cached_key(|point| point.at);
        if points.len() <= limit {
            return;
        }
        self.thinned = true;
        // An eighth of the room is for the slowest points. The rest holds two for each stretch.
        let slowest = (limit / 8).max(1);
        let stretches = limit.saturating_sub(slowest) / 2;
        let mut ranked: Vec<usize> = (0..points.len()).collect();
        ranked.select_nth_unstable_by_key(slowest, |&index| Reverse(points[index].busy_ns));
        self.slow_above_ns = points[ranked[slowest]].busy_ns;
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

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The points that would be left at a lower limit.
    pub fn at_most(&self, limit: usize) -> Vec<Point> {
        let mut thinner = self.clone();
        thinner.thin_to(limit);
        thinner.points
    }

    /// The `count` slowest points, the slowest first.
    pub fn slowest(&self, count: usize) -> Vec<Point> {
        let mut points = self.points.clone();
        points.sort_by_key(|point| Reverse(point.busy_ns));
        points.truncate(count);
        points
    }

    pub fn is_thinned(&self) -> bool {
        self.thinned
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::{call::Position, point::Shape, point::Spot};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn point(at: u64, busy_ns: u64) -> Point {
        let name = profiler_log::Catalog::default().add_name("scope");
        let spot = Spot { path: profiler_log::PathId::EMPTY, frame_name: None };
        let (start_ns, end_ns, position) = (at, at, Position { frame: at, node: 0 });
        let (key, key_as_parent) = (None, None);
        Point {
            at,
            name,
            spot,
            busy_ns,
            start_ns,
            end_ns,
            shape: Shape::Call,
            position,
            key,
            key_as_parent,
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 64, ..Config::default() })]
        #[test]
        fn no_spike_or_dip_is_lost(
            calls in prop::collection::vec((0..1_000_000u64, 0..1_000_000u64), 1..600),
            limit in 3..80usize,
        ) {
            let mut extremes = Extremes::new(limit);
            for &(at, ns) in &calls {
                if !extremes.would_drop(at, ns) {
                    extremes.add(point(at, ns));
                }
            }
            extremes.finish();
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
