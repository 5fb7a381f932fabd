//! A parser, a codec and a spatial index at work. `CRATE` says which.

use std::hint::black_box;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec;
use profiler_benches::trees::Random;
use pulldown_cmark::{Options, Parser, html};
use rstar::RTree;

const TEXT: &str = include_str!("../../../docs/internals/log-format.md");

pub struct Workload {
    /// Calls the function that gets more work, and nothing else.
    pub changed: Box<dyn Fn()>,
    /// Other work of the same crate.
    pub other: Box<dyn Fn()>,
    /// How many times a run does both.
    pub rounds: usize,
}

pub fn workload() -> Workload {
    match &*std::env::var("CRATE").expect("set CRATE") {
        "pulldown-cmark" => Workload {
            changed: Box::new(|| drop(black_box(Parser::new_ext(TEXT, Options::empty())))),
            other: Box::new(|| {
                html::push_html(&mut String::new(), Parser::new_ext(TEXT, Options::empty()))
            }),
            rounds: 30,
        },
        "miniz_oxide" => {
            let packed = compress_to_vec(TEXT.as_bytes(), 6);
            Workload {
                changed: Box::new(|| drop(black_box(compress_to_vec(TEXT.as_bytes(), 6)))),
                other: Box::new(move || drop(black_box(decompress_to_vec(&packed)))),
                rounds: 20,
            }
        }
        "rstar" => {
            let mut random = Random::default();
            let mut points = |count| {
                Vec::from_iter((0..count).map(|_| [(); 3].map(|()| random.below(1000) as f32)))
            };
            let (tree, wanted, added) = (RTree::bulk_load(points(2000)), points(50), points(20));
            Workload {
                changed: Box::new(move || {
                    wanted.iter().for_each(|point| _ = black_box(tree.nearest_neighbor(point)));
                }),
                other: Box::new(move || {
                    let mut tree = RTree::new();
                    added.iter().for_each(|point| tree.insert(*point));
                }),
                rounds: 20,
            }
        }
        other => panic!("there is no workload for {other}"),
    }
}
