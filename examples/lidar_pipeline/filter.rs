//! Thins a scan out.

use profiler::{perf_block, perf_block_end, perf_function};

use crate::geometry::Point;

const VOXEL: f32 = 0.12;

/// Keeps what is near enough to matter.
pub(crate) fn crop(points: &mut Vec<Point>) {
    perf_function!();
    points.retain(|point| point.x.abs() < 40.0 && point.y.abs() < 15.0);
}

/// Replaces the points of each small cube by their mean.
pub(crate) fn downsample(points: &[Point]) -> Vec<Point> {
    perf_function!();

    perf_block!("sort by voxel");
    let mut voxels: Vec<_> = points.iter().map(|&point| (point.cell(VOXEL), point)).collect();
    voxels.sort_by_key(|&(voxel, _)| voxel);
    perf_block_end!();

    perf_block!("average voxels");
    let groups = voxels.chunk_by(|a, b| a.0 == b.0);
    groups.map(|group| Point::mean(group.iter().map(|&(_, point)| point))).collect()
}
