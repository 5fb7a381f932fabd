//! What pictures need of each group besides its totals, in bounded memory.

use std::cmp::Reverse;

use foldhash::HashSet;
use profiler_log::{Distribution, Extent, Kind, NameId, Node, PathId, Thread};

use super::call::Position;
use super::extremes::{Extremes, Point};
use super::row::{Group, Row, Rows};
use super::tree::upwards;
use super::usual::Spot;
use crate::dense::slot;
use crate::input::Piece;

/// The most points that a line of a chart has.
pub const LINE_POINTS: usize = 1500;
/// With more points than this in all, the names that took least time give some up.
const POINTS_HELD: usize = 1 << 18;
/// This many groups then keep all their points. Below them, the limit falls with the rank.
const WHOLE_LINES: usize = 30;

/// Where a node comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub(super) scope: NameId,
    pub(super) spot: Spot,
    pub(super) position: Position,
    has_start_times: bool,
}

impl Origin {
    pub(super) fn of(piece: Piece<'_>, node: usize) -> Self {
        Self {
            scope: piece.catalog.name_of(piece.frame.nodes[node].site),
            // Only a pass with plots is sure to have paths, and only they use the path.
            spot: Spot {
                path: *piece.paths.get(node).unwrap_or(&PathId::EMPTY),
                frame_name: piece.context.frame_name,
            },
            position: Position { frame: piece.number, node },
            has_start_times: piece.context.has_start_times,
        }
    }
}

/// Sums from which a deviation follows. As integers they stay exact where floats would cancel.
#[derive(Clone, Debug, Default)]
struct Moments {
    count: u64,
    sum: u64,
    squares: u128,
}

impl Moments {
    #[inline(always)]
    fn add(&mut self, ns: u64, count: u64) {
        self.count = self.count.saturating_add(count);
        self.sum = self.sum.saturating_add(ns.saturating_mul(count));
        self.squares =
            self.squares.saturating_add(u128::from(ns).pow(2).saturating_mul(count.into()));
    }

    /// The sample standard deviation, as aperf gives it.
    fn deviation_ns(&self) -> u64 {
        let of_mean = u128::from(self.sum).pow(2) / u128::from(self.count.max(1));
        (self.squares.saturating_sub(of_mean) as f64 / (self.count.max(2) - 1) as f64)
            .sqrt()
            .round() as u64
    }
}

#[derive(Clone, Debug)]
pub struct Plot {
    pub group: Group,
    /// The name of the group's first scope. For an Apollo frame it differs from the group's name.
    pub scope: NameId,
    pub extremes: Extremes,
    /// The earliest start and the latest end of the group's scopes.
    pub(crate) first_ns: u64,
    pub(crate) last_ns: u64,
    /// The longest time that one of the group's scopes, ended or not, was seen to run.
    pub(crate) longest_ns: u64,
    /// The scope that called this name nearest to a root. `None` if its scopes are all roots.
    pub(crate) caller: Option<NameId>,
    called_at_depth: u32,
    moments: Moments,
}

impl Plot {
    pub(super) fn new(group: Group, scope: NameId) -> Self {
        let (extremes, moments) = (Extremes::new(LINE_POINTS), Moments::default());
        let (first_ns, called_at_depth) = (u64::MAX, u32::MAX);
        Self {
            group,
            scope,
            extremes,
            first_ns,
            last_ns: 0,
            longest_ns: 0,
            caller: None,
            called_at_depth,
            moments,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, node: &Node, thread: &Thread, origin: impl Fn() -> Origin) {
        self.first_ns = self.first_ns.min(node.start_ns);
        self.last_ns = self.last_ns.max(node.end_ns);
        if node.kind != Kind::Fold {
            self.longest_ns = self.longest_ns.max(node.end_ns - node.start_ns);
        }
        if node.kind == Kind::Call {
            self.moments.add(node.busy_ns(), 1);
            if !self.extremes.would_drop(node.start_ns, node.busy_ns()) {
                self.add_point(node, thread, origin(), node.busy_ns());
            }
        // An estimate is not drawn as if it had been measured.
        } else if let Some(fold) = node.fold().filter(|fold| fold.count > 0 && !fold.is_untimed) {
            fold.histogram.buckets().for_each(|(ns, count)| self.moments.add(ns, count));
            self.add_point(node, thread, origin(), fold.max_ns);
            self.add_point(node, thread, origin(), fold.min_ns);
        }
    }

    #[inline(never)]
    fn add_point(&mut self, node: &Node, thread: &Thread, origin: Origin, busy_ns: u64) {
        let at = if origin.has_start_times { node.start_ns } else { self.moments.count };
        self.extremes.add(Point {
            at,
            name: self.group.name(),
            ..Point::new(node, thread, origin, busy_ns)
        });
    }
}

/// What the plots have in common.
#[derive(Clone, Debug, Default)]
pub(super) struct Plotted {
    nodes_since_limit_check: usize,
    extent: Extent,
    values: u64,
    threads: HashSet<u64>,
}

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
        self.plot.moments.deviation_ns()
    }
}

/// The deviation of any `times`, to the precision of their buckets.
pub fn deviation_of(times: &Distribution) -> u64 {
    let mut moments = Moments::default();
    times.sorted().into_iter().for_each(|(ns, count)| moments.add(ns, count));
    moments.deviation_ns()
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
                (plot.caller, plot.called_at_depth) = (caller_of(piece, index), node.depth);
            }
        }
        frame.values.iter().for_each(|value| plotted.extent.include(value.at_ns, value.at_ns));
        plotted.values += frame.values.len() as u64;
        plotted.threads.insert(frame.thread.key);
        plotted.nodes_since_limit_check += frame.nodes.len();
        if plotted.nodes_since_limit_check > POINTS_HELD.max(self.scopes.len()) {
            plotted.nodes_since_limit_check = 0;
            self.limit_points();
        }
    }

    /// Lowers the groups' limits if together they hold more than [`POINTS_HELD`] points.
    fn limit_points(&mut self) {
        if self.plots().map(|it| it.plot.extremes.points().len()).sum::<usize>() > POINTS_HELD {
            let mut ranked =
                Vec::from_iter(self.scopes.iter_mut().chain(&mut self.frames).flatten());
            ranked.sort_by_key(|row| Reverse(row.totals.times.sum()));
            for (rank, plot) in ranked.into_iter().filter_map(|row| row.plot.as_mut()).enumerate() {
                plot.extremes
                    .thin_to((WHOLE_LINES * LINE_POINTS / (rank + 1)).clamp(3, LINE_POINTS));
            }
        }
    }

    pub(super) fn finish_plots(&mut self) {
        let rows = self.scopes.iter_mut().chain(&mut self.frames).flatten();
        for plot in rows.filter_map(|row| row.plot.as_mut()) {
            plot.extremes.end_stretch();
            self.plotted.extent.include(plot.first_ns, plot.last_ns);
        }
    }

    pub fn plot(&self, group: Group) -> Option<PlottedRow<'_>> {
        PlottedRow::of(self.get(group)?)
    }

    fn plots(&self) -> impl Iterator<Item = PlottedRow<'_>> {
        self.frame_plots().chain(self.scope_plots())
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
        self.plotted.threads.len() as u64
    }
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
