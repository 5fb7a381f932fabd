//! A spatial index: puts points in an R*-tree one by one, and looks for the nearest neighbours of
//! others.

mod measure;

use std::hint::black_box;

use profiler_benches::trees::Random;
use rstar::RTree;

const POINTS: usize = 3000;

fn main() {
    measure::run(prepare);
}

fn prepare() -> impl FnOnce() {
    let mut random = Random::default();
    let points = (0..2 * POINTS).map(|_| [(); 3].map(|()| random.below(1000) as f32));
    let points: Vec<_> = points.collect();
    move || {
        let (mut tree, (stored, wanted)) = (RTree::new(), points.split_at(POINTS));
        stored.iter().for_each(|point| tree.insert(*point));
        wanted.iter().for_each(|point| _ = black_box(tree.nearest_neighbor(point)));
    }
}
