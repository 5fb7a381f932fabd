//! The report: one HTML file with the data, the style and the script in it.
//!
//! `segments`, `tables`, `flows`, `ending` and `verdicts` each work out one part of the data. `data`
//! puts them together, in the types of `shape`. `page` writes that into the HTML.

mod data;
mod ending;
mod flows;
mod numbering;
mod page;
mod room;
mod segments;
mod shape;
mod tables;
mod verdicts;

use log::warn;
use profiler_analysis::cause::latency::slowest_futures;
use profiler_analysis::chart::cells::Cells;
use profiler_analysis::chart::ending::{RunEnd, is_suspended};
use profiler_analysis::chart::plan::{Lanes, Plan};
use profiler_analysis::chart::series::Lineup;
use profiler_analysis::chart::shortlist::Shortlist;
use profiler_analysis::chart::thinning::thin;
use profiler_analysis::chart::verdicts::TypicalCalls;
use profiler_analysis::flow::FlowAnswer;
use profiler_analysis::index::Wanted;
use profiler_analysis::index::plot::{LINE_POINTS, SCOPE_POINTS};
use profiler_analysis::{Error, Result};

use super::palette::PALETTE;
use super::scene::Scene;
use crate::arguments::InputArgs;
use data::Findings;
use ending::LastWords;
use room::Room;

/// The most points in the cost chart, over all its lines.
const CHART_POINTS: usize = 10_000;
/// Any scope can be plotted on its own. The one that took the n-th most time gets an n-th of this
/// many points.
const SAMPLE_POINTS: usize = 2400;
/// Of a run that ends within scopes, the n-th thread keeps an n-th of this many of its last scopes.
const LAST_SCOPES: u64 = 3000;

pub(crate) fn html(input_args: &InputArgs) -> Result<Vec<u8>> {
    let input = input_args.open()?.rereadable()?;

    // The first pass counts every call.
    let wanted = Wanted { tree: true, values: true, workers: true, ..Wanted::for_pictures() };
    let (index, ending) = RunEnd::read(&input, wanted)?;
    let flows = flows::find(&input, &index)?;
    let lineup = Lineup::for_cost(&index, &ending, PALETTE.len());
    let scene = Scene::new(index, ending, lineup);
    let last_words = LastWords::find(&input, &scene)?;

    // The second pass picks the scopes of the timeline, and the typical call of each name.
    let (index, mut typical) = (&scene.index, TypicalCalls::new(&scene.index));
    let mut room = Room::beside(index.run.scope_names.len());
    let shortlist = Shortlist::new(room.segments, Cells::new(scene.window_ns(), room.cells()));
    let mut shortlist =
        thin(&input, index, &plan(&scene, &flows), &scene.lineup, shortlist, Some(&mut typical))?;
    let verdicts = or_none(typical.judge(&input, index, &shortlist))?;
    let latency = verdicts::latencies(&or_none(slowest_futures(&input, index))?, &scene);
    let findings = Findings { flows: flows::rows(&flows, &scene), latency, verdicts, last_words };

    // Long names and many values can make the page too large. It is then built again with less.
    loop {
        match page::html(&data::of(&scene, &findings, &shortlist, room))? {
            Ok(html) => return Ok(html),
            Err(size) => room = room.scaled(0.9 * page::MOST_BYTES as f64 / size as f64),
        }
        shortlist.shrink_to(room.segments, 0.0, room.cells());
    }
}

/// The rest of the page is still worth having if its causes exceed the limit on memory.
fn or_none<T>(causes: Result<Vec<T>>) -> Result<Vec<T>> {
    match causes {
        Err(Error::Message(why)) => {
            warn!("the report names no causes: {why}");
            Ok(Vec::new())
        }
        causes => causes,
    }
}

/// The calls that the page's charts show, and that its timeline must therefore have.
fn plan(Scene { index, ending, lineup, .. }: &Scene, flows: &[FlowAnswer]) -> Plan {
    let mut plan = Plan::new(Lanes::Threads);
    plan.keep_slowest_whole(lineup);
    for item in flows.iter().flat_map(|flow| &flow.items) {
        let start_ns = index.run.origin_ns + item.start_ns;
        plan.keep_time(start_ns..start_ns + item.bounds.map_or(0, |bounds| bounds.least_ns));
    }
    if index.run.gaps.end_missing || ending.stacks.iter().any(|it| !it.open.is_empty()) {
        let threads = ending.stacks.iter().filter(|it| !is_suspended(&it.thread));
        for (stack, rank) in threads.take(2 * ending::MOST_THREADS).zip(1..) {
            plan.keep_last(index, stack, LAST_SCOPES / rank);
        }
    }
    for series in &lineup.series {
        let limit = (CHART_POINTS / lineup.series.len()).min(LINE_POINTS);
        plan.keep(&series.extremes.at_most(limit), series.figures.median);
    }
    let scopes = index.rows.scopes_by_time().into_iter().take(Room::FULL.summary_rows());
    for (rank, calls) in scopes.enumerate() {
        plan.keep_sample(index, ending, calls, (SAMPLE_POINTS / (rank + 1)).clamp(3, SCOPE_POINTS));
    }
    plan
}
