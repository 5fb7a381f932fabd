//! The rows that have plots: filling them within one bound on their points, and looking them up.

use std::cmp::Reverse;

use profiler_log::read::MISSING_SCOPE;
use profiler_log::{Distribution, Extent, NameId, OTHER_PATHS, UNTIMED};

use super::extremes::Extremes;
use super::plot::{LINE_POINTS, Plot};
use super::point::{Group, Origin};
use super::row::{Row, Rows};
use super::tree::upwards;
use crate::dense::slot;
use crate::input::Piece;

/// With more points than this in all, the names that took least time give some up.
const POINTS_HELD: usize = 1 << 18;
/// This many groups then keep all their points. Below them, the limit falls with the rank.
const WHOLE_LINES: usize = 30;

/// A row that has a plot.
#[derive(Clone, Copy, Debug)]
pub struct PlottedRow<'a> {
    pub row: &'a Row,
    pub plot: &'a Plot,
}

impl<'a> PlottedRow<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        Some(Self { row, plot: row.plot.as_deref()? })
    }

    /// The busy times of the ended calls.
    pub fn times(self) -> &'a Distribution {
        &self.row.totals.times
    }

    /// How many calls were timed.
    pub fn count(self) -> u64 {
        self.times().count()
    }

    pub fn deviation_ns(self) -> u64 {
        self.plot.deviation_ns()
    }
}

impl Rows {
    #[inline(never)]
    pub(super) fn plot_scopes(&mut self, piece: Piece<'_>) {
        let (Piece { frame, catalog, .. }, plotted) = (piece, &mut self.plotted);
        for (index, node) in frame.nodes.iter().enumerate() {
            let name = catalog.name_of(node.site);
            let row = slot(&mut self.scopes, name.index()).get_or_insert_default();
            let plot = row.plot.get_or_insert_with(|| Plot::new(Group::Scope(name), name).into());
            plot.add(node, &frame.thread, || Origin::of(piece, index));
            if node.depth < plot.called_at_depth && node.depth > 1 {
                let caller = caller_of(piece, index);
                // Below a stand-in the depth is unknown, and any real caller says more.
                if caller.is_none_or(|name| !is_stand_in(catalog.name(name))) {
                    (plot.caller, plot.called_at_depth) = (caller, node.depth);
                } else if plot.caller.is_none() {
                    plot.caller = caller;
                }
            }
        }
        frame.values.iter().for_each(|value| plotted.extent.include(value.at_ns, value.at_ns));
        plotted.values += frame.values.len() as u64;
        *plotted.nodes_by_thread.entry(frame.thread.key).or_default() += frame.nodes.len() as u64;
        plotted.nodes_since_limit_check += frame.nodes.len();
        if plotted.nodes_since_limit_check > POINTS_HELD.max(self.scopes.len()) {
            plotted.nodes_since_limit_check = 0;
            self.limit_points();
        }
    }

    /// Lowers the groups' limits if together they hold more than [`POINTS_HELD`] points.
    fn limit_points(&mut self) {
        let mut ranked = Vec::from_iter(self.scopes.iter_mut().chain(&mut self.frames).flatten());
        let samples = ranked.iter_mut().flat_map(|row| &mut row.plot).flat_map(|it| it.samples());
        if samples.map(|it| it.points().len()).sum::<usize>() > POINTS_HELD {
            ranked.sort_by_key(|row| Reverse(row.totals.times.sum()));
            for (rank, plot) in ranked.into_iter().filter_map(|row| row.plot.as_mut()).enumerate() {
                let limit = (WHOLE_LINES * LINE_POINTS / (rank + 1)).clamp(3, LINE_POINTS);
                plot.samples().for_each(|it| it.thin_to(limit));
            }
        }
    }

    pub(super) fn finish_plots(&mut self) {
        let rows = self.scopes.iter_mut().chain(&mut self.frames).flatten();
        for plot in rows.filter_map(|row| row.plot.as_mut()) {
            plot.samples().for_each(Extremes::finish);
            self.plotted.extent.include(plot.first_ns, plot.last_ns);
        }
    }

    pub fn plot(&self, group: Group) -> Option<PlottedRow<'_>> {
        PlottedRow::of(self.get(group)?)
    }

    /// The [`Group::Scope`]s, which between them hold each call once.
    pub fn scope_plots(&self) -> impl Iterator<Item = PlottedRow<'_>> {
        self.scopes.iter().flatten().filter_map(|row| PlottedRow::of(row))
    }

    pub(crate) fn frame_plots(&self) -> impl Iterator<Item = PlottedRow<'_>> {
        self.frames.iter().flatten().filter_map(|row| PlottedRow::of(row))
    }

    /// The [`Group::Scope`]s, starting with the one that took most time.
    pub fn scopes_by_time(&self) -> Vec<PlottedRow<'_>> {
        let mut scopes = Vec::from_iter(self.scope_plots());
        scopes.sort_by_key(|it| Reverse(it.times().sum()));
        scopes
    }

    /// The earliest start and the latest end of what passed the filters.
    pub fn extent(&self) -> (u64, u64) {
        let Extent { first_ns, last_ns, .. } = self.plotted.extent;
        (first_ns.min(last_ns), last_ns)
    }

    pub fn value_count(&self) -> u64 {
        self.plotted.values
    }

    pub fn thread_count(&self) -> u64 {
        self.plotted.nodes_by_thread.len() as u64
    }

    /// How many nodes the frames of the thread with this key have.
    pub(crate) fn node_count(&self, thread: u64) -> u64 {
        self.plotted.nodes_by_thread.get(&thread).copied().unwrap_or(0)
    }
}

/// Whether `name` is no scope of the program, but stands for callers that the log lacks.
pub(crate) fn is_stand_in(name: &str) -> bool {
    [MISSING_SCOPE, OTHER_PATHS, UNTIMED].contains(&name)
}

/// The name of the scope around a node on its own thread.
#[cold]
fn caller_of(piece: Piece<'_>, index: usize) -> Option<NameId> {
    let (nodes, catalog) = (&piece.frame.nodes, piece.catalog);
    match nodes[index].link() {
        None => upwards(piece.paths[index], catalog).nth(1).map(|(_, name)| name),
        Some(_) => Some(
            catalog.name_of(nodes[index..].iter().find(|it| it.depth < nodes[index].depth)?.site),
        ),
    }
}
