//! The timeline: when each frame or scope ran.

mod lanes;
mod svg;
mod terminal;

use profiler_analysis::Result;
use profiler_analysis::chart::cells::Cells;
use profiler_analysis::chart::ending::RunEnd;
use profiler_analysis::chart::plan::{Lanes, Plan};
use profiler_analysis::chart::series::Lineup;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::chart::thinning::thin;
use profiler_analysis::index::Wanted;

use super::PictureArgs;
use super::scene::Scene;
use crate::arguments::InputArgs;
use crate::status::ExitStatus;
pub(crate) use lanes::By;
use lanes::{MOST_LANES, Picture};

/// At most this many scopes are drawn one by one.
const SEGMENTS: usize = 6000;
/// The other scopes are merged into at most this many cells.
const CELLS: usize = 12_000;
/// Up to this many spikes of each series are kept and marked, however short they are in the picture.
const SPIKES: usize = 10;

pub(crate) fn draw(args: &PictureArgs, by: By, input_args: &InputArgs) -> Result<ExitStatus> {
    let input = input_args.open()?.rereadable()?;
    let (index, ending) = RunEnd::read(&input, Wanted::for_pictures())?;
    index.run.need_start_times("timeline")?;
    let lineup = match &args.task_name {
        Some(typed) => Lineup::named(&index, &ending, typed)?,
        None => Lineup::for_lanes(&index, &ending, MOST_LANES),
    };
    let scene = Scene::new(index, ending, lineup);
    let mut plan = Plan::new(match (by, &args.task_name) {
        (By::Frame, _) => Lanes::Series,
        (By::Thread, None) => Lanes::Threads,
        (By::Thread, Some(_)) => Lanes::ThreadsWithinSeries,
    });
    for series in &scene.lineup.series {
        let worst_ns = series.spikes.first().map_or(0, |spike| spike.excess_ns);
        // Beside a large spike, marks on much smaller ones would only distract.
        let marked = series.spikes.iter().filter(|spike| spike.excess_ns >= worst_ns / 10);
        let points = Vec::from_iter(marked.take(SPIKES).map(|spike| spike.point));
        plan.keep(&points, series.figures.median);
    }
    let shortlist = Shortlist::new(SEGMENTS, Cells::new(scene.window_ns(), CELLS));
    let mut shortlist = thin(&input, &scene.index, &plan, &scene.lineup, shortlist, None)?;
    if shortlist.cells.thinned > 0 {
        // Also merge the scopes that are under a pixel wide. Thousands of them would hide the spikes.
        shortlist.shrink_to(SEGMENTS, 1.0, CELLS);
    }
    let picture = Picture::new(&scene, &shortlist, by);
    args.write(|| svg::draw(&picture), || terminal::draw(&picture))
}
