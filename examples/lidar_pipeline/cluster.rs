//! Groups points that are close together into objects.

use std::collections::HashMap;

use profiler::{perf_block, perf_function};

use crate::geometry::Point;

const REACH: f32 = 0.7;
/// Less is noise, and more is no vehicle.
const OBJECT_POINTS: std::ops::Range<usize> = 12..3000;

type Grid = HashMap<[i32; 3], Vec<usize>>;

/// The centre of each object.
pub(crate) fn find_objects(points: &[Point]) -> Vec<Point> {
    perf_function!();
    let grid = index(points);
    let mut taken = vec![false; points.len()];
    let mut objects = Vec::new();
    for seed in 0..points.len() {
        if !taken[seed] {
            let members = grow(seed, points, &grid, &mut taken);
            if OBJECT_POINTS.contains(&members.len()) {
                objects.push(Point::mean(members.iter().map(|&member| points[member])));
            }
        }
    }
    objects
}

fn index(points: &[Point]) -> Grid {
    perf_block!("build grid");
    let mut grid = Grid::new();
    for (number, point) in points.iter().enumerate() {
        grid.entry(point.cell(REACH)).or_default().push(number);
    }
    grid
}

/// Takes every point that a chain of neighbours joins to `seed`.
fn grow(seed: usize, points: &[Point], grid: &Grid, taken: &mut [bool]) -> Vec<usize> {
    perf_block!("grow cluster");
    taken[seed] = true;
    let mut members = vec![seed];
    let mut visited = 0;
    while let Some(&member) = members.get(visited) {
        visited += 1;
        let [x, y, z] = points[member].cell(REACH);
        let cells = (0..27).map(|n| [x + n % 3 - 1, y + n / 3 % 3 - 1, z + n / 9 - 1]);
        for &other in cells.filter_map(|cell| grid.get(&cell)).flatten() {
            if !taken[other] && (points[other] - points[member]).length() < REACH {
                taken[other] = true;
                members.push(other);
            }
        }
    }
    members
}
