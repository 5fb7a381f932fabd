//! Which names get a line in the cost chart or a lane in the timeline.

use std::cmp::Reverse;

use foldhash::HashSet;
use profiler_log::{Distribution, NameId, Node};

use super::ending::RunEnd;
use super::run_long::{Roles, roles};
use crate::Result;
use crate::dense::slot;
use crate::index::Index;
use crate::index::extremes::Extremes;
use crate::index::plot::LINE_POINTS;
use crate::index::plotted::PlottedRow;
use crate::index::point::{Group, Point, Shape};
use crate::index::usual::Spike;
use crate::input::Piece;

/// A series keeps this many of its spikes, however much it is thinned.
const SPIKES_KEPT: usize = 20;

/// The calls of one line of the cost chart, or of one lane of the timeline.
#[derive(Debug)]
pub struct Series {
    /// Several only in the last series, which stands for all that have none of their own.
    pub groups: Vec<Group>,
    /// See [`Plot::scope`](crate::index::plot::Plot::scope).
    pub scope: NameId,
    pub figures: Figures,
    pub extremes: Extremes,
    /// The worst first. `extremes` holds the point of each.
    pub spikes: Vec<Spike>,
}

/// The statistics of a series. All but `count` are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    pub count: u64,
    pub mean: u64,
    pub deviation: u64,
    pub median: u64,
    pub p99: u64,
    pub max: u64,
    /// Whether `median` and `p99` are exact, rather than within 1%.
    pub is_exact: bool,
    /// The calls have several names, so only the count, the mean and the maximum are known.
    pub has_several_names: bool,
}

/// The series of a picture.
#[derive(Debug, Default)]
pub struct Lineup {
    pub series: Vec<Series>,
    /// The run-long scopes that gave way to the scopes that they call, and to other threads' work.
    pub callers: Vec<NameId>,
    pub waiters: Vec<NameId>,
    /// By the index of a name, the series of its frames and that of its scopes.
    members: Vec<[Option<usize>; 2]>,
}

impl Lineup {
    /// The one scope or frame that the user means.
    pub fn named(index: &Index, ending: &RunEnd, typed: &str) -> Result<Self> {
        let name = index.run.find(typed)?;
        // In Apollo's logs a frame may share its name with a scope in it, and aperf means the frame.
        let chosen = match index.rows.plot(Group::Frame(name)) {
            Some(frame) if frame.plot.scope != name => Some(frame),
            frame => index.rows.plot(Group::Scope(name)).or(frame),
        };
        Ok(Self::new(index, ending, Vec::from_iter(chosen), 1))
    }

    /// The frame names, except that run-long scopes such as `main` give way.
    pub fn for_cost(index: &Index, ending: &RunEnd, most: usize) -> Self {
        let Roles { mut plotted, mut callers, waiters } = roles(index, ending);
        // A scope that a filter has left out has no length, and its absence needs no explaining.
        callers.retain(|it| it.plot.longest_ns > 0);
        let hangs = |point: &Point| index.baselines.spike(point).is_some();
        plotted.retain(|it| it.count() > 0 || ending.points_of(it.plot.group).iter().any(hangs));
        let [callers, waiters] =
            [callers, waiters].map(|all| all.iter().map(|it| it.plot.group.name()).collect());
        Self { callers, waiters, ..Self::new(index, ending, plotted, most) }
    }

    /// The series of [`Self::for_cost`], and the run-long scopes too.
    pub fn for_lanes(index: &Index, ending: &RunEnd, most: usize) -> Self {
        let Roles { plotted, callers, waiters } = roles(index, ending);
        Self::new(index, ending, [callers, waiters, plotted].concat(), most)
    }

    /// At most `most` series, in order of first appearance. The last may stand for many groups.
    fn new(index: &Index, ending: &RunEnd, mut rows: Vec<PlottedRow>, most: usize) -> Self {
        rows.sort_by_key(|it| (Reverse(it.times().sum().max(it.plot.longest_ns)), it.plot.group));
        let others = if rows.len() > most { rows.split_off(most - 1) } else { Vec::new() };
        rows.sort_by_key(|it| (it.plot.first_ns, it.plot.group));
        let parts = rows.chunks(1).chain((!others.is_empty()).then_some(&others[..]));
        let mut this = Self {
            series: parts.map(|rows| Series::of(index, ending, rows)).collect(),
            ..Self::default()
        };
        for (at, series) in this.series.iter().enumerate() {
            for group in &series.groups {
                slot(&mut this.members, group.name().index())
                    [usize::from(matches!(group, Group::Scope(_)))] = Some(at);
            }
        }
        this
    }

    /// The index of the series that `node` is in.
    #[inline(always)]
    pub(super) fn series_of(&self, piece: &Piece, node: &Node) -> Option<usize> {
        let name = piece.catalog.name_of(node.site);
        let frame = (node.depth == 1).then(|| piece.context.frame_name.unwrap_or(name));
        frame
            .and_then(|it| self.members.get(it.index())?[0])
            .or_else(|| self.members.get(name.index())?[1])
    }

    /// The factor between the highest and the lowest median. A hang counts like a median, because it
    /// has no bound, and would press the lines flat.
    pub fn range(&self) -> u64 {
        let ended = self.series.iter().filter(|series| series.figures.count > 0);
        let medians = ended.map(|series| series.figures.median.max(1));
        let spikes = self.series.iter().flat_map(|series| &series.spikes).map(|it| it.point);
        let hangs = spikes.filter(|it| it.shape == Shape::Unended).map(|it| it.busy_ns);
        medians
            .clone()
            .chain(hangs)
            .max()
            .zip(medians.min())
            .map_or(1, |(most, least)| most / least)
    }
}

impl Series {
    fn of(index: &Index, ending: &RunEnd, rows: &[PlottedRow]) -> Self {
        let (mut extremes, times) = (rows[0].plot.extremes.clone(), rows[0].times());
        rows[1..].iter().for_each(|it| extremes.absorb(&it.plot.extremes));
        extremes.thin_to(LINE_POINTS);
        let unended = rows.iter().flat_map(|it| ending.points_of(it.plot.group));
        extremes.put_back(unended.take(LINE_POINTS).copied());
        let spikes = worst_spikes(index, ending, rows, SPIKES_KEPT);
        extremes.put_back(spikes.iter().map(|spike| spike.point));
        let sum = |figure: fn(&Distribution) -> u64| {
            rows.iter().map(|it| figure(it.times())).fold(0, u64::saturating_add)
        };
        let (count, has_several_names) = (sum(Distribution::count), rows.len() > 1);
        let mean = sum(Distribution::sum).saturating_add(count / 2) / count.max(1);
        let figures = Figures {
            count,
            mean,
            deviation: rows[0].deviation_ns(),
            // The median of several names is never shown, but the choice of an axis needs one.
            median: if has_several_names { mean } else { times.percentile(50.0) },
            p99: times.percentile(99.0),
            max: rows.iter().map(|it| it.times().max()).max().unwrap_or(0),
            is_exact: times.is_exact(),
            has_several_names,
        };
        Self {
            groups: rows.iter().map(|it| it.plot.group).collect(),
            scope: rows[0].plot.scope,
            figures,
            extremes,
            spikes,
        }
    }
}

/// At most `most` spikes among the calls of `rows`, the worst first.
pub(super) fn worst_spikes(
    index: &Index,
    ending: &RunEnd,
    rows: &[PlottedRow],
    most: usize,
) -> Vec<Spike> {
    let mut spikes = Vec::new();
    for PlottedRow { plot, .. } in rows {
        let dropped = index.baselines.longest_spikes.get(&plot.group);
        let points = plot.extremes.points().iter().chain(dropped.into_iter().flatten());
        let points = points.chain(ending.points_of(plot.group));
        spikes.extend(points.filter_map(|point| index.baselines.spike(point)));
    }
    spikes.sort_by_key(|spike| (Reverse(spike.excess_ns), spike.point.at));
    let mut seen = HashSet::default();
    spikes.into_iter().filter(|spike| seen.insert(spike.point.position)).take(most).collect()
}
