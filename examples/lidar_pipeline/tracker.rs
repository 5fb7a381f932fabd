//! Follows objects from frame to frame with an alpha-beta filter.

use profiler::{perf_block, perf_block_end};

use crate::geometry::Point;

/// How far from its predicted place an object may turn up.
const GATE: f32 = 3.0;
const HITS_TO_CONFIRM: u32 = 10;
const MISSES_TO_FORGET: u32 = 8;

#[derive(Default)]
struct Track {
    position: Point,
    /// Metres per frame.
    velocity: Point,
    hits: u32,
    misses: u32,
}

#[derive(Default)]
pub(crate) struct Tracker {
    tracks: Vec<Track>,
    confirmed: u32,
}

impl Tracker {
    pub(crate) fn update(&mut self, objects: &[Point]) {
        perf_block!("predict");
        self.tracks.retain_mut(|track| {
            track.position = track.position + track.velocity;
            track.misses += 1;
            track.misses <= MISSES_TO_FORGET
        });
        perf_block_end!();

        perf_block!("associate");
        for &object in objects {
            let distance = |track: &Track| (object - track.position).length();
            let near = self.tracks.iter_mut().filter(|track| distance(track) < GATE);
            match near.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                // Another part of an object that this frame has already placed.
                Some(track) if track.misses == 0 => {}
                Some(track) => {
                    let surprise = object - track.position;
                    track.position = track.position + surprise * 0.6;
                    track.velocity = track.velocity + surprise * 0.2;
                    track.misses = 0;
                    track.hits += 1;
                    self.confirmed += u32::from(track.hits == HITS_TO_CONFIRM);
                }
                None => self.tracks.push(Track { position: object, ..Track::default() }),
            }
        }
    }

    /// How many objects have been followed for long enough to be believed.
    pub(crate) fn confirmed(&self) -> u32 {
        self.confirmed
    }
}
