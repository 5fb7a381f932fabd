//! The timeline: when each frame or scope ran.

mod lanes;
mod svg;
mod terminal;

use profiler_analysis::Result;

use super::PictureArgs;
use super::cells::Cells;
use super::plan::{Lanes, Plan};
use super::series::Surveyed;
use super::shortlist::Shortlist;
use super::survey::Survey;
use crate::arguments::InputArgs;
use crate::status::ExitStatus;
use lanes::{MOST_LANES, Picture};

/// At most this many scopes are drawn one by one.
const SEGMENTS: usize = 6000;
/// The other scopes are merged into at most this many cells.
const CELLS: usize = 12_000;
/// Up to this many spikes of each series are kept and marked, however short they are in the picture.
const SPIKES: usize = 10;

/// What each lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum By {
    /// A frame name, as in aperf
    Frame,
    /// A thread, with its scopes nested
    Thread,
}

pub(crate) fn draw(args: &PictureArgs, by: By, input_args: &InputArgs) -> Result<ExitStatus> {
    let input = input_args.open()?.rereadable()?;
    let mut survey = Survey::default();
    let run = input.read(|piece| {
        survey.add(&piece);
        Ok(())
    })?;
    run.need_start_times("timeline")?;
    let surveyed = Surveyed::new(run, survey);
    let selection = match &args.task_name {
        Some(typed) => surveyed.named(typed)?,
        None => surveyed.for_lanes(MOST_LANES),
    };
    let mut plan = Plan::new(match (by, &args.task_name) {
        (By::Frame, _) => Lanes::Series,
        (By::Thread, None) => Lanes::Threads,
        (By::Thread, Some(_)) => Lanes::ThreadsWithinSeries,
    });
    for series in &selection.series {
        let worst_ns = series.spikes.first().map_or(0, |spike| spike.excess_ns);
        // Beside a large spike, marks on much smaller ones would only distract.
        let marked = series.spikes.iter().filter(|spike| spike.excess_ns >= worst_ns / 10);
        let points = Vec::from_iter(marked.take(SPIKES).map(|spike| spike.point));
        plan.keep(&points, series.figures.median);
    }
    let shortlist = Shortlist::new(SEGMENTS, Cells::new(surveyed.window_ns(), CELLS));
    let mut shortlist = plan.thin(&input, &surveyed, &selection, shortlist, |_, _| ())?;
    if shortlist.thinned > 0 {
        // Also merge the scopes that are under a pixel wide. Thousands of them would hide the spikes.
        shortlist.drop_below(1.0);
    }
    let picture = Picture::new(&surveyed, &selection, &shortlist, by);
    args.write(|| svg::draw(&picture), || terminal::draw(&picture))
}
