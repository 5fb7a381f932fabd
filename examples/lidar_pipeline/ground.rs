//! Finds the road by RANSAC.

use profiler::{perf_block, perf_function};

use crate::geometry::{Point, Random};

const TRIALS: usize = 100;
const TOLERANCE: f32 = 0.15;

struct Plane {
    normal: Point,
    offset: f32,
}

impl Plane {
    /// `None` if the points are in a line or the plane is too steep for a road.
    fn through([a, b, c]: [Point; 3]) -> Option<Self> {
        let normal = (b - a).cross(c - a);
        let normal = normal * normal.length().recip();
        (normal.z.abs() > 0.95).then(|| Self { normal, offset: normal.dot(a) })
    }

    fn holds(&self, point: Point) -> bool {
        (self.normal.dot(point) - self.offset).abs() < TOLERANCE
    }
}

/// Leaves only the points that are off the road.
pub(crate) fn remove(points: &mut Vec<Point>, frame: u32) {
    perf_function!();
    if let Some(road) = fit(points, Random(frame.into())) {
        points.retain(|&point| !road.holds(point));
    }
}

fn fit(points: &[Point], mut random: Random) -> Option<Plane> {
    perf_block!("fit plane");
    let mut pick = || points.get(random.below(points.len().max(1))).copied();
    let planes = (0..TRIALS).filter_map(|_| Plane::through([pick()?, pick()?, pick()?]));
    planes.max_by_key(|plane| points.iter().filter(|&&point| plane.holds(point)).count())
}
