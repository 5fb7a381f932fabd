//! Which names get a line in the cost chart or a lane in the timeline, and their colours.

use std::cmp::Reverse;
use std::collections::HashMap;

use profiler_analysis::Result;
use profiler_analysis::input::{Piece, RunFacts};
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, grouped};
use profiler_log::{NameId, Node, readable_ns};

use super::axis::{Axis, AxisKind};
use super::cut;
use super::extremes::Extremes;
use super::palette::{Colour, GREY, PALETTE};
use super::run_long::{self, Roles};
use super::spikes::Spike;
use super::survey::{Calls, Group, LINE_POINTS, Survey};

/// Names are cut to this many columns, so that none can bloat a picture.
const LONGEST_NAME: usize = 160;
/// If the lines' medians differ by more than this factor, a linear axis would press some flat.
pub(super) const LINEAR_RANGE: u64 = 40;
/// A series keeps this many of its spikes, however much it is thinned.
const SPIKES_KEPT: usize = 20;

/// An input after its first pass.
pub(super) struct Surveyed {
    pub(super) run: RunFacts,
    pub(super) survey: Survey,
    short_names: ShortNames,
    /// The start and the end of what pictures show, on the monotonic clock.
    pub(super) window: (u64, u64),
}

/// The calls of one line of the cost chart, or of one lane of the timeline.
#[derive(Debug)]
pub(super) struct Series {
    pub(super) label: String,
    pub(super) colour: Colour,
    pub(super) figures: Figures,
    pub(super) extremes: Extremes,
    /// The worst first. `extremes` holds the point of each.
    pub(super) spikes: Vec<Spike>,
}

/// The statistics of a series. All but `count` are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) count: u64,
    pub(super) mean: u64,
    pub(super) deviation: u64,
    pub(super) median: u64,
    pub(super) p99: u64,
    pub(super) max: u64,
    /// Whether `median` and `p99` are exact, rather than within 1%.
    pub(super) is_exact: bool,
    /// The calls have several names, so only the count, the mean and the maximum are known.
    pub(super) has_several_names: bool,
}

/// The series of a picture.
#[derive(Debug, Default)]
pub(super) struct Selection {
    pub(super) series: Vec<Series>,
    /// Tells the user why the series are not simply the frame names.
    pub(super) note: Option<String>,
    /// The index in `series` of each group that is shown.
    members: HashMap<Group, usize>,
    colours: HashMap<NameId, Colour>,
}

impl Selection {
    /// The index of the series that `node` is in.
    pub(super) fn series_of(&self, piece: &Piece, node: &Node) -> Option<usize> {
        let name = piece.catalog.name_of(node.site);
        let frame = (node.depth == 1).then(|| Group::Frame(piece.frame_name.unwrap_or(name)));
        let mut groups = frame.into_iter().chain([Group::Scope(name)]);
        groups.find_map(|group| self.members.get(&group).copied())
    }

    pub(super) fn colour_of(&self, scope: NameId) -> Colour {
        self.colours.get(&scope).copied().unwrap_or(PALETTE[scope.index() % PALETTE.len()])
    }

    /// The factor between the highest and the lowest median.
    pub(super) fn range(&self) -> u64 {
        let medians = || self.series.iter().map(|series| series.figures.median.max(1));
        medians().max().zip(medians().min()).map_or(1, |(most, least)| most / least)
    }
}

impl Surveyed {
    pub(super) fn new(run: RunFacts, mut survey: Survey) -> Self {
        survey.finish();
        let (first, last) = survey.extent();
        let bound = |ns: &u64| (*ns).clamp(first, last);
        let window = (bound(run.window.start()), bound(run.window.end()));
        debug_assert!(first <= last);
        Self { short_names: ShortNames::new(&run.catalog), run, survey, window }
    }

    /// A name as pictures show it.
    pub(super) fn name(&self, name: NameId) -> String {
        cut(self.short_names.get(name), LONGEST_NAME)
    }

    /// A moment as `--from` and `--to` count it. A float holds such a time exactly, whereas a
    /// reading of the clock may be too large for that.
    pub(super) fn since_origin(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.run.origin_ns)
    }

    /// The length of the window, and at least 1.
    pub(super) fn window_ns(&self) -> u64 {
        (self.window.1 - self.window.0).max(1)
    }

    pub(super) fn time_axis(&self) -> Axis {
        let (from, to) = self.window;
        Axis::new(AxisKind::Time, self.since_origin(from) as f64, self.since_origin(to) as f64)
    }

    pub(super) fn has_futures(&self) -> bool {
        self.run.scope_names.iter().any(|name| self.run.is_future(*name))
    }

    /// As in `2,000 calls on 3 threads over 1.20 s`.
    pub(super) fn describe_extent(&self) -> String {
        let count = self.survey.scopes().map(Calls::count).fold(0, u64::saturating_add);
        let calls = counted(count, if self.run.gaps.untimed > 0 { "timed call" } else { "call" });
        let threads = counted(self.survey.threads.len() as u64, "thread");
        let (from, to) = self.window;
        match self.run.has_start_times {
            true => format!("{calls} on {threads} over {}", readable_ns(to - from)),
            false => format!("{calls} on {threads}"),
        }
    }

    /// The one scope or frame that the user means.
    pub(super) fn named(&self, typed: &str) -> Result<Selection> {
        let name = self.run.find(typed)?;
        let scope = self.survey.get(Group::Scope(name));
        // In Apollo's logs a frame may share its name with a scope in it, and aperf means the frame.
        let chosen = match self.survey.get(Group::Frame(name)) {
            Some(frame) if frame.scope != name => Some(frame),
            frame => scope.or(frame),
        };
        Ok(self.select(Vec::from_iter(chosen), 1))
    }

    /// The frame names, except that run-long scopes such as `main` give way.
    pub(super) fn for_cost(&self) -> Selection {
        let Roles { mut plotted, mut callers, waiters } = run_long::roles(&self.survey, &self.run);
        // A scope that a filter has left out has no length. The note need not explain its absence.
        callers.retain(|calls| calls.longest_ns > 0);
        plotted.retain(|calls| calls.count() > 0);
        let mut notes = Vec::new();
        if !callers.is_empty() {
            notes.push(format!(
                "The chart shows what {} calls: a scope that lasts most of the run or never ends \
                 makes no line.",
                self.list_of(&callers)
            ));
        }
        if !waiters.is_empty() {
            notes.push(format!(
                "The chart leaves out {}, which lasts most of the run while other threads work.",
                self.list_of(&waiters)
            ));
        }
        let note = (!notes.is_empty()).then(|| notes.join(" "));
        Selection { note, ..self.select(plotted, PALETTE.len()) }
    }

    /// The series of [`Surveyed::for_cost`], and the run-long scopes too.
    pub(super) fn for_lanes(&self, most: usize) -> Selection {
        let Roles { plotted, callers, waiters } = run_long::roles(&self.survey, &self.run);
        self.select([callers, waiters, plotted].concat(), most)
    }

    fn list_of(&self, groups: &[&Calls]) -> String {
        const LISTED: usize = 4;
        let listed = groups.iter().take(LISTED);
        let mut names = Vec::from_iter(listed.map(|calls| self.name(calls.group.name())));
        if groups.len() > LISTED {
            names.push(format!("{} more", groups.len() - LISTED));
        }
        names.join(", ")
    }

    /// At most `most` series, in order of first appearance. The last may stand for many groups.
    fn select(&self, mut groups: Vec<&Calls>, most: usize) -> Selection {
        groups.sort_by_key(|calls| (Reverse(calls.times.sum().max(calls.longest_ns)), calls.group));
        let others = if groups.len() > most { groups.split_off(most - 1) } else { Vec::new() };
        groups.sort_by_key(|calls| (calls.first_ns, calls.group));

        let mut selection = Selection::default();
        let mut palette = PALETTE.into_iter().cycle();
        for (calls, colour) in groups.into_iter().zip(&mut palette) {
            selection.members.insert(calls.group, selection.series.len());
            selection.colours.entry(calls.scope).or_insert(colour);
            selection.series.push(Series {
                label: self.name(calls.group.name()),
                colour,
                figures: figures_of(calls),
                extremes: calls.extremes.clone(),
                spikes: self.survey.worst_spikes(&[calls], SPIKES_KEPT),
            });
        }
        if !others.is_empty() {
            selection.members.extend(others.iter().map(|calls| (calls.group, most - 1)));
            selection.series.push(self.merged(&others));
        }
        // The scopes that fill most of a timeline take the next colours, so that few share one.
        for calls in self.survey.scopes_by_time().into_iter().take(2 * PALETTE.len()) {
            selection.colours.entry(calls.scope).or_insert_with(|| palette.next().unwrap_or(GREY));
        }
        for Series { extremes, spikes, .. } in &mut selection.series {
            extremes.thin_to(LINE_POINTS);
            extremes.put_back(spikes.iter().map(|spike| spike.point));
        }
        debug_assert!(selection.series.len() <= most);
        selection
    }

    /// One grey series for all of `groups`.
    fn merged(&self, groups: &[&Calls]) -> Series {
        let mut figures = Figures { has_several_names: true, ..Figures::default() };
        let (mut extremes, mut total_ns) = (Extremes::default(), 0u64);
        for calls in groups {
            figures.count = figures.count.saturating_add(calls.count());
            figures.max = figures.max.max(calls.times.max());
            total_ns = total_ns.saturating_add(calls.times.sum());
            extremes.absorb(&calls.extremes, LINE_POINTS);
        }
        figures.mean = total_ns / figures.count.max(1);
        // The median is never shown for this series, but the choice of an axis needs one.
        figures.median = figures.mean;
        let label = format!("{} other names", grouped(groups.len() as u64));
        let spikes = self.survey.worst_spikes(groups, SPIKES_KEPT);
        Series { label, colour: GREY, figures, extremes, spikes }
    }
}

fn figures_of(calls: &Calls) -> Figures {
    let times = &calls.times;
    Figures {
        count: times.count(),
        mean: times.mean(),
        deviation: calls.deviation_ns(),
        median: times.percentile(50.0),
        p99: times.percentile(99.0),
        max: times.max(),
        is_exact: times.is_exact(),
        has_several_names: false,
    }
}
