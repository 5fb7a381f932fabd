//! The report: one HTML file with the data, the style and the script in it.
//!
//! `segments`, `tables`, `flows` and `verdicts` each work out one part of the data. `data` puts them
//! together, in the types of `shape`. `page` writes that into the HTML.

mod data;
mod flows;
mod numbering;
mod page;
mod room;
mod segments;
mod shape;
mod tables;
mod verdicts;

use log::warn;
use profiler_analysis::chart::cells::Cells;
use profiler_analysis::chart::plan::{Lanes, Plan};
use profiler_analysis::chart::series::Lineup;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::chart::thinning::thin;
use profiler_analysis::chart::verdicts::TypicalCalls;
use profiler_analysis::index::plot::LINE_POINTS;
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::{Error, Result};

use super::palette::PALETTE;
use super::scene::Scene;
use crate::arguments::InputArgs;
use room::Room;

/// The most points in the cost chart, over all its lines.
const CHART_POINTS: usize = 10_000;
/// Any scope can be plotted on its own. The one that took the n-th most time gets an n-th of this
/// many points.
const SCOPE_POINTS: usize = 2400;
/// The plot of a scope also keeps this many of its spikes.
const SCOPE_SPIKES: usize = 5;

pub(crate) fn html(input_args: &InputArgs) -> Result<Vec<u8>> {
    let input = input_args.open()?.rereadable()?;

    // The first pass counts every call.
    let wanted = Wanted { tree: true, values: true, workers: true, ..Wanted::for_pictures() };
    let index = Index::read(&input, wanted)?;
    let flows = flows::find(&input, &index)?;
    let lineup = Lineup::for_cost(&index, PALETTE.len());
    let scene = Scene::new(index, lineup);

    // The second pass picks the scopes of the timeline, and the typical call of each name.
    let (index, mut typical) = (&scene.index, TypicalCalls::new(&scene.index));
    let mut room = Room::beside(index.run.scope_names.len());
    let shortlist = Shortlist::new(room.segments, Cells::new(scene.window_ns(), room.cells()));
    let mut shortlist =
        thin(&input, index, &plan(&scene), &scene.lineup, shortlist, Some(&mut typical))?;
    let verdicts = match typical.judge(&input, index, &shortlist) {
        // The rest of the page is still worth having if the verdicts exceed the limit on memory.
        Err(Error::Message(why)) => {
            warn!("the report names no causes: {why}");
            Vec::new()
        }
        verdicts => verdicts?,
    };

    // Long names and many values can make the page too large. It is then built again with less.
    loop {
        match page::html(&data::of(&scene, &flows, &verdicts, &shortlist, room))? {
            Ok(html) => return Ok(html),
            Err(size) => room = room.scaled(0.9 * page::MOST_BYTES as f64 / size as f64),
        }
        shortlist.shrink_to(room.segments, 0.0, room.cells());
    }
}

/// The calls that the page's charts show, and that its timeline must therefore have.
fn plan(Scene { index, lineup, .. }: &Scene) -> Plan {
    let mut plan = Plan::new(Lanes::Threads);
    plan.keep_slowest_whole(lineup);
    for series in &lineup.series {
        let limit = (CHART_POINTS / lineup.series.len()).min(LINE_POINTS);
        plan.keep(&series.extremes.at_most(limit), series.figures.median);
    }
    let scopes = index.rows.scopes_by_time().into_iter().take(Room::FULL.summary_rows());
    for (rank, calls) in scopes.enumerate() {
        let limit = (SCOPE_POINTS / (rank + 1)).clamp(3, SCOPE_POINTS / 4);
        plan.keep_sample(index, calls, limit, limit.min(SCOPE_SPIKES));
    }
    plan
}
