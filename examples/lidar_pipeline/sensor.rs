//! A simulated spinning lidar beside a road.

use std::f32::consts::TAU;

use profiler::{perf_block, perf_block_end};

use crate::geometry::{Point, Random};

const BEAMS: u16 = 40;
const STEPS_PER_TURN: u16 = 1024;
const HEIGHT: f32 = 1.8;
const RANGE: f32 = 80.0;
const SECONDS_PER_FRAME: f32 = 0.1;
const ROAD_LENGTH: f32 = 90.0;
const HALF_CAR: Point = Point::new(2.2, 0.9, 0.8);
const LANES: [(f32, f32); 4] = [(-9.0, 11.0), (-5.0, 8.0), (5.0, -7.0), (9.0, -12.0)];
const CARS_PER_LANE: u8 = 3;

pub(crate) struct Lidar {
    rays: Vec<Point>,
}

impl Lidar {
    pub(crate) fn new() -> Self {
        let ray = |beam: u16, step: u16| {
            let up = (f32::from(beam) * 0.6 - 22.0).to_radians();
            let around = TAU * (f32::from(step) + 0.5) / f32::from(STEPS_PER_TURN);
            Point::new(up.cos() * around.cos(), up.cos() * around.sin(), up.sin())
        };
        let turn = |beam| (0..STEPS_PER_TURN).map(move |step| ray(beam, step));
        Self { rays: (0..BEAMS).flat_map(turn).collect() }
    }

    /// The echoes of one turn.
    pub(crate) fn scan(&self, frame: u32) -> Vec<Point> {
        let cars = cars_at(frame as f32 * SECONDS_PER_FRAME);
        let mut random = Random(frame.into());

        perf_block!("cast rays");
        let distances: Vec<f32> = self.rays.iter().map(|&ray| first_hit(ray, &cars)).collect();
        perf_block_end!();

        perf_block!("measure echoes");
        let dusty = frame % 71 == 50;
        let echoes = self.rays.iter().zip(distances).filter_map(|(&ray, distance)| {
            let dust = if dusty { random.between(3.0, 9.0) } else { f32::INFINITY };
            let distance = distance.min(dust) + random.between(-0.02, 0.02);
            (distance < RANGE).then(|| ray * distance)
        });
        echoes.collect()
    }
}

fn cars_at(seconds: f32) -> Vec<Point> {
    let lane = |(y, speed): (f32, f32)| {
        (0..CARS_PER_LANE).map(move |car| {
            let start = ROAD_LENGTH * f32::from(car) / f32::from(CARS_PER_LANE) + y;
            let x = (start + speed * seconds).rem_euclid(ROAD_LENGTH) - ROAD_LENGTH / 2.0;
            Point::new(x, y, HALF_CAR.z - HEIGHT)
        })
    };
    LANES.into_iter().flat_map(lane).collect()
}

/// How far a ray goes before it meets the road or a car.
fn first_hit(ray: Point, cars: &[Point]) -> f32 {
    let road = if ray.z < 0.0 { -HEIGHT / ray.z } else { f32::INFINITY };
    cars.iter().filter_map(|&car| hit_box(ray, car - HALF_CAR, car + HALF_CAR)).fold(road, f32::min)
}

fn hit_box(ray: Point, low: Point, high: Point) -> Option<f32> {
    let (mut enter, mut leave) = (0.0_f32, f32::INFINITY);
    for (step, low, high) in
        [(ray.x, low.x, high.x), (ray.y, low.y, high.y), (ray.z, low.z, high.z)]
    {
        let (a, b) = (low / step, high / step);
        enter = enter.max(a.min(b));
        leave = leave.min(a.max(b));
    }
    (enter <= leave).then_some(enter)
}
