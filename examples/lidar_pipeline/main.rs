//! A lidar pipeline with a thread for each stage: scan, filter, detect and track.
//!
//! ```sh
//! cargo run --release --features profiler --example lidar_pipeline [FRAMES]
//! perfinfo summary
//! perfinfo slowest detect
//! perfinfo flow frame
//! ```
//!
//! Now and then dust blows past the sensor, and clustering has far more points to deal with. Each
//! stage records the frame's number, so `flow` shows the frames that queue up behind such a one.

mod cluster;
mod filter;
mod geometry;
mod ground;
mod sensor;
mod tracker;

use std::process::ExitCode;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use profiler::{perf_block, perf_value};

const DEFAULT_FRAMES: u32 = 200;

/// What one turn of the sensor has become so far, and the turn's number.
type Frame<T> = (u32, T);

fn main() -> ExitCode {
    let Ok(frames) = std::env::args().nth(1).map_or(Ok(DEFAULT_FRAMES), |text| text.parse()) else {
        eprintln!("usage: lidar_pipeline [FRAMES]");
        return ExitCode::from(2);
    };

    let lidar = sensor::Lidar::new();
    let scans = stage("sensor", (0..frames).map(|frame| (frame, frame)), move |frame, _| {
        perf_block!("scan");
        perf_value!("frame", frame);
        let points = lidar.scan(frame);
        perf_value!("points", points.len());
        points
    });
    let clouds = stage("filter", scans, |frame, mut points| {
        perf_block!("filter");
        perf_value!("frame", frame);
        filter::crop(&mut points);
        let points = filter::downsample(&points);
        perf_value!("voxels", points.len());
        points
    });
    let detections = stage("detector", clouds, |frame, mut points| {
        perf_block!("detect");
        perf_value!("frame", frame);
        ground::remove(&mut points, frame);
        perf_value!("obstacle points", points.len());
        cluster::find_objects(&points)
    });

    let mut tracker = tracker::Tracker::default();
    let mut detected = 0;
    for (frame, objects) in detections {
        perf_block!("track");
        perf_value!("frame", frame);
        perf_value!("objects", objects.len());
        detected += objects.len();
        tracker.update(&objects);
    }

    println!("{frames} frames, {detected} detections, {} objects tracked", tracker.confirmed());
    match profiler::log_path() {
        Some(path) => println!("log: {}", path.display()),
        None if cfg!(feature = "profiler") => println!("no log was written"),
        None => println!("no log: build with `--features profiler` to record one"),
    }
    ExitCode::SUCCESS
}

/// Runs `work` on each frame of `input`, on a thread of its own.
fn stage<In, Out: Send + 'static>(
    name: &str,
    input: impl IntoIterator<Item = Frame<In>> + Send + 'static,
    work: impl Fn(u32, In) -> Out + Send + 'static,
) -> Receiver<Frame<Out>> {
    let (sender, output) = sync_channel(2);
    let run = move || {
        input.into_iter().try_for_each(|(frame, data)| sender.send((frame, work(frame, data))))
    };
    thread::Builder::new().name(name.into()).spawn(run).expect("the system has a thread to spare");
    output
}
