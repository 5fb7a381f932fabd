//! Which names get a line in the cost chart or a lane in the timeline, and their colours.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use profiler_log::{NameId, Node, readable_ns};

use super::axis::{Axis, Measure};
use super::cut;
use super::extremes::Extremes;
use super::palette::{Colour, GREY, PALETTE};
use super::survey::{Calls, Group, LINE_POINTS, Survey};
use crate::error::Result;
use crate::input::{Piece, Run};
use crate::names::ShortNames;
use crate::output::{counted, grouped};

/// Names are cut to this many columns, so that none can bloat a picture.
const LONGEST_NAME: usize = 160;
/// Up to this factor between their medians, lines can be told apart on a linear axis of pixels.
pub(super) const LINEAR_RANGE: u64 = 40;

/// An input after its first pass.
pub(super) struct Surveyed {
    pub(super) run: Run,
    pub(super) survey: Survey,
    short: ShortNames,
    /// The stretch of the monotonic clock that pictures show.
    pub(super) window: (u64, u64),
}

/// A line or a lane.
#[derive(Debug)]
pub(super) struct Series {
    pub(super) label: String,
    pub(super) colour: Colour,
    pub(super) figures: Figures,
    pub(super) extremes: Extremes,
}

/// Nanoseconds, but for the count.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) count: u64,
    pub(super) mean: u64,
    pub(super) deviation: u64,
    pub(super) median: u64,
    pub(super) p99: u64,
    pub(super) max: u64,
    /// The calls have several names: only count, mean and maximum hold.
    pub(super) mixed: bool,
}

/// The series of a picture.
#[derive(Debug, Default)]
pub(super) struct Selection {
    pub(super) series: Vec<Series>,
    /// Why they are not simply the frame names.
    pub(super) note: Option<String>,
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
    pub(super) fn new(run: Run, mut survey: Survey) -> Self {
        survey.finish();
        let (first, last) = survey.extent();
        let bound = |ns: &u64| (*ns).clamp(first, last);
        let window = (bound(run.window.start()), bound(run.window.end()));
        Self { short: ShortNames::new(&run.catalog), run, survey, window }
    }

    pub(super) fn name(&self, name: NameId) -> String {
        cut(self.short.get(name), LONGEST_NAME)
    }

    /// A moment as `--from` and `--to` count it. Unlike the clock's, it fits a float.
    pub(super) fn since_origin(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.run.origin_ns)
    }

    pub(super) fn time_axis(&self) -> Axis {
        let (from, to) = self.window;
        Axis::new(Measure::Time, self.since_origin(from) as f64, self.since_origin(to) as f64)
    }

    /// As in `2,000 calls on 3 threads over 1.20 s`.
    pub(super) fn describe_extent(&self) -> String {
        let calls = self.survey.all().filter(|calls| matches!(calls.group, Group::Scope(_)));
        let calls = counted(calls.map(Calls::count).fold(0, u64::saturating_add), "call");
        let threads = counted(self.survey.threads.len() as u64, "thread");
        match self.run.has_start_times {
            true => {
                format!("{calls} on {threads} over {}", readable_ns(self.window.1 - self.window.0))
            }
            false => format!("{calls} on {threads}"),
        }
    }

    /// The one scope or frame that the user means.
    pub(super) fn named(&self, typed: &str) -> Result<Selection> {
        let name = self.run.find(typed)?;
        let groups = [Group::Scope(name), Group::Frame(name)].map(|group| self.survey.get(group));
        // In Apollo's logs a frame may share its name with a scope in it, and aperf means the frame.
        let chosen = match groups {
            [_, Some(frame)] if frame.scope != name => Some(frame),
            [scope, frame] => scope.or(frame),
        };
        Ok(self.select(Vec::from_iter(chosen), 1))
    }

    /// The frame names, with what a run-long scope such as `main` calls in its place.
    pub(super) fn for_cost(&self) -> Selection {
        let (mut repeated, mut lasting) = self.frames_and_lasting_scopes();
        // What a filter has left out needs no excuse.
        lasting.retain(|calls| calls.longest_ns > 0);
        repeated.retain(|calls| calls.count() > 0);
        let mut selection = self.select(repeated, PALETTE.len());
        let mut names: Vec<_> = lasting.iter().take(4).map(|c| self.name(c.group.name())).collect();
        if lasting.len() > names.len() {
            names.push(format!("{} more", lasting.len() - names.len()));
        }
        selection.note = (!lasting.is_empty()).then(|| {
            format!(
                "The chart shows what {} calls: a scope that lasts most of the run or never ends makes no line.",
                names.join(", ")
            )
        });
        selection
    }

    /// The same, and the run-long scopes too.
    pub(super) fn for_lanes(&self, most: usize) -> Selection {
        let (repeated, lasting) = self.frames_and_lasting_scopes();
        self.select([lasting, repeated].concat(), most)
    }

    fn frames_and_lasting_scopes(&self) -> (Vec<&Calls>, Vec<&Calls>) {
        let mut below: HashMap<NameId, Vec<&Calls>> = HashMap::new();
        for calls in self.survey.all() {
            if let (_, Some(above)) = calls.highest {
                below.entry(above).or_default().push(calls);
            }
        }
        let (first, last) = self.survey.extent();
        let is_long = |calls: &Calls| calls.count() == 0 || calls.longest_ns > (last - first) / 2;
        let threads = self.survey.threads.len() as u64;
        let mut waiting: Vec<&Calls> =
            self.survey.all().filter(|calls| matches!(calls.group, Group::Frame(_))).collect();
        let (mut repeated, mut lasting) = (Vec::new(), Vec::new());
        while let Some(calls) = waiting.pop() {
            let is_lasting = is_long(calls) && calls.count() <= threads && {
                calls.count() == 0 || repeats_below(calls, &below, is_long)
            };
            match below.remove(&calls.scope).filter(|_| is_lasting) {
                Some(children) => {
                    waiting.extend(children);
                    lasting.push(calls);
                }
                None => repeated.push(calls),
            }
        }
        // A name that is both a root and called by a lasting scope gets one series.
        let groups: HashSet<Group> = repeated.iter().map(|calls| calls.group).collect();
        repeated.retain(|c| {
            c.group != Group::Frame(c.scope) || !groups.contains(&Group::Scope(c.scope))
        });
        (repeated, lasting)
    }

    /// At most `most` series, in order of first appearance. The last may stand for many groups.
    fn select(&self, mut groups: Vec<&Calls>, most: usize) -> Selection {
        groups.sort_by_key(|calls| {
            (Reverse(calls.totals.total_ns.max(calls.longest_ns)), calls.group)
        });
        let others = if groups.len() > most { groups.split_off(most - 1) } else { Vec::new() };
        groups.sort_by_key(|calls| (calls.first_ns, calls.group));

        let mut selection = Selection::default();
        let mut palette = PALETTE.into_iter().cycle();
        for (calls, colour) in groups.into_iter().zip(&mut palette) {
            selection.members.insert(calls.group, selection.series.len());
            selection.colours.entry(calls.scope).or_insert(colour);
            let (figures, extremes) = (figures_of(calls), calls.extremes.clone());
            selection.series.push(Series {
                label: self.name(calls.group.name()),
                colour,
                figures,
                extremes,
            });
        }
        if !others.is_empty() {
            selection.members.extend(others.iter().map(|calls| (calls.group, most - 1)));
            selection.series.push(merged(&others));
        }
        for calls in self.survey.scopes_by_time().into_iter().take(2 * PALETTE.len()) {
            selection.colours.entry(calls.scope).or_insert_with(|| palette.next().unwrap_or(GREY));
        }
        selection.series.iter_mut().for_each(|series| series.extremes.thin_to(LINE_POINTS));
        selection
    }
}

/// Whether something is called again and again in `calls`, or in a long scope below it.
fn repeats_below(
    calls: &Calls,
    below: &HashMap<NameId, Vec<&Calls>>,
    is_long: impl Fn(&Calls) -> bool,
) -> bool {
    const REPEATS: u64 = 3;
    const LOOKED_AT: usize = 100;
    let mut waiting = vec![calls];
    for _ in 0..LOOKED_AT {
        let Some(above) = waiting.pop() else { break };
        let children = below.get(&above.scope).into_iter().flatten().copied();
        if children.clone().any(|child| child.count() / REPEATS >= calls.count()) {
            return true;
        }
        waiting.extend(children.filter(|child| is_long(child)));
    }
    false
}

fn figures_of(calls: &Calls) -> Figures {
    let times = &calls.totals.times;
    Figures {
        count: times.count(),
        mean: times.mean(),
        deviation: calls.deviation_ns(),
        median: times.percentile(50.0),
        p99: times.percentile(99.0),
        max: times.max(),
        mixed: false,
    }
}

fn merged(groups: &[&Calls]) -> Series {
    let mut figures = Figures { mixed: true, ..Figures::default() };
    let (mut extremes, mut total_ns) = (Extremes::default(), 0u64);
    for calls in groups {
        figures.count = figures.count.saturating_add(calls.count());
        figures.max = figures.max.max(calls.totals.times.max());
        total_ns = total_ns.saturating_add(calls.totals.total_ns);
        extremes.absorb(&calls.extremes, LINE_POINTS);
    }
    figures.mean = total_ns / figures.count.max(1);
    figures.median = figures.mean;
    let label = format!("{} other names", grouped(groups.len() as u64));
    Series { label, colour: GREY, figures, extremes }
}
