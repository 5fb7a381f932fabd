//! The report: one HTML file with the data, the style and the script in it.
//!
//! `segments`, `tables`, `flows` and `verdicts` each work out one part of the data. `data` puts them
//! together, in the types of `shape` and `rows`. `page` writes that into the HTML.

mod data;
mod flows;
mod page;
mod room;
mod rows;
mod segments;
mod shape;
mod tables;
mod verdicts;

use log::warn;
use profiler_analysis::input::Piece;
use profiler_analysis::{Error, Result};

use super::cells::Cells;
use super::plan::{Lanes, Plan};
use super::series::{Selection, Surveyed};
use super::shortlist::Shortlist;
use super::survey::{LINE_POINTS, Survey};
use crate::arguments::InputArgs;
use profiler_analysis::flow;
use room::Room;
use tables::Tables;
use verdicts::{Medians, Verdicts};

/// The page stays below this size.
const MOST_BYTES: usize = 9_500_000;
/// The most points in the cost chart, over all its lines.
const CHART_POINTS: usize = 10_000;
/// Any scope can be plotted on its own. The one that took the n-th most time gets an n-th of this
/// many points.
const SCOPE_POINTS: usize = 2400;
/// The plot of a scope also keeps this many of its spikes.
const SCOPE_SPIKES: usize = 5;

pub(crate) fn html(input_args: &InputArgs) -> Result<String> {
    let input = input_args.open()?.rereadable()?;

    // The first pass counts every call.
    let (mut survey, mut tables) = (Survey::default(), Tables::default());
    let (mut values, mut medians) = (flow::Survey::default(), Medians::default());
    let run = input.read(|piece| {
        survey.add(&piece);
        tables.add(&piece);
        values.add(&piece);
        medians.add(piece);
        Ok(())
    })?;
    let mut typical = medians.finish();
    tables.tree.connect();
    tables.flows = flows::find(&input, &values, &run)?;
    drop(values);
    let surveyed = Surveyed::new(run, survey);
    tables.add_latencies(&input, &surveyed)?;
    tables.choose_scopes(&surveyed.survey, Room::FULL.summary_rows());

    // The second pass picks the scopes of the timeline, and the typical call of each name.
    let selection = surveyed.for_cost();
    let plan = plan(&surveyed, &selection);
    let find_typical = |piece: Piece<'_>, number| typical.add(piece, number);
    let cells = Cells::new(surveyed.window_ns(), Room::FULL.cells());
    let shortlist = Shortlist::new(Room::FULL.segments, cells);
    let mut shortlist = plan.thin(&input, &surveyed, &selection, shortlist, find_typical)?;
    match Verdicts::find(&input, &surveyed, &shortlist, &typical) {
        Ok(verdicts) => tables.verdicts = verdicts,
        // The rest of the page is still worth having if the verdicts exceed the limit on memory.
        Err(Error::Message(why)) => warn!("the report names no causes: {why}"),
        Err(error) => return Err(error),
    }

    // Long names and many values can make the page too large. It is then built again with less.
    let mut room = Room::FULL;
    loop {
        let html = page::html(&data::of(&surveyed, &selection, &tables, &shortlist, room))?;
        if html.len() <= MOST_BYTES {
            return Ok(html);
        }
        room = room.scaled(0.9 * MOST_BYTES as f64 / html.len() as f64);
        shortlist.cells.shrink_to(room.cells());
        shortlist.shrink_to(room.segments);
    }
}

/// The calls that the page's charts show, and that its timeline must therefore have.
fn plan(surveyed: &Surveyed, selection: &Selection) -> Plan {
    let mut plan = Plan::new(Lanes::Threads);
    plan.keep_slowest_whole(selection);
    for series in &selection.series {
        let limit = (CHART_POINTS / selection.series.len()).min(LINE_POINTS);
        plan.keep(&series.extremes.at_most(limit), series.figures.median);
    }
    let scopes = surveyed.survey.scopes_by_time().into_iter().take(Room::FULL.summary_rows());
    for (rank, calls) in scopes.enumerate() {
        let limit = (SCOPE_POINTS / (rank + 1)).clamp(3, SCOPE_POINTS / 4);
        let mut points = calls.extremes.at_most(limit);
        let spikes = surveyed.survey.worst_spikes(&[calls], limit.min(SCOPE_SPIKES));
        points.extend(spikes.iter().map(|spike| spike.point));
        plan.keep(&points, calls.times.percentile(50.0));
    }
    plan
}
