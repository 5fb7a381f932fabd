//! Segments laid out as bars in lanes, for SVG and the terminal alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use console::measure_text_width as width_of;
use profiler_analysis::chart::cells::{TimeCell, stretch_of};
use profiler_analysis::chart::shortlist::{Segment, Shortlist};
use profiler_analysis::chart::thinning::POINT_PRIORITY;
use profiler_analysis::words::{counted, grouped};
use profiler_log::{Kind, NameId, readable_ns};

use crate::picture::axis::Axis;
use crate::picture::labels::{Caption, cut, cut_apart, holder_label, lane_label};
use crate::picture::palette::{Colour, GREY, PALETTE};
use crate::picture::scene::Scene;
use crate::picture::states::{self, StateShares};

pub(super) const MOST_LANES: usize = 32;
/// A thread's lane shows this many levels of scopes.
const MOST_LEVELS: usize = 10;
/// In a lane for a frame name, calls that overlap are spread over up to this many rows.
const MOST_ROWS: usize = 4;

/// What each lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum By {
    /// A frame name, as in aperf
    Frame,
    /// A thread, with its scopes nested
    Thread,
}

/// A timeline that is ready to be drawn.
pub(super) struct Picture {
    pub(super) caption: Caption,
    pub(super) axis: Axis,
    pub(super) lanes: Vec<Lane>,
    /// Empty if each lane has one colour, because the lanes' labels then serve as the legend.
    pub(super) legend: Vec<(String, Colour)>,
}

pub(super) struct Lane {
    pub(super) label: String,
    pub(super) rows: usize,
    /// In the order of drawing, so a later bar covers an earlier one.
    pub(super) bars: Vec<Bar>,
}

/// How a bar is drawn. A later look is drawn over an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Look {
    /// Many short scopes, merged into one bar.
    Thinned,
    /// A fold, or a scope that did not end: the bar's ends are not those of a call.
    Dashed,
    Plain,
}

pub(super) struct Bar {
    pub(super) row: usize,
    /// Where the bar starts and ends, as fractions of the axis: `0 <= from <= to <= 1`.
    pub(super) from: f64,
    pub(super) to: f64,
    /// The fraction of the bar's length that was spent in its scopes. It is below 1 for a fold and
    /// for merged scopes.
    pub(super) density: f64,
    pub(super) look: Look,
    pub(super) is_spike: bool,
    pub(super) colour: Colour,
    /// The tooltip.
    pub(super) tip: String,
    /// The thread states of the bar's call, if they can be shown.
    pub(super) states: Option<StateShares>,
    name: String,
    time: String,
}

impl Bar {
    /// As much of the bar's name and time as fits `room` columns.
    pub(super) fn text(&self, room: usize) -> String {
        let whole = format!("{} {}", self.name, self.time).trim().to_owned();
        match whole {
            _ if width_of(&whole) <= room => whole,
            _ if width_of(&self.name) <= room || room >= 5 => cut(&self.name, room),
            _ => String::new(),
        }
    }
}

/// The part of the shortlist that belongs to one lane.
#[derive(Default)]
struct LaneContent<'a> {
    segments: Vec<&'a Segment>,
    cells: Vec<TimeCell>,
}

/// Turns segments and cells into bars.
struct BarMaker<'a> {
    scene: &'a Scene,
    axis: Axis,
    by: By,
    /// The colour of each name in the legend. It is used only if lanes are threads.
    colours: HashMap<NameId, Colour>,
}

impl Picture {
    pub(super) fn new(scene: &Scene, shortlist: &Shortlist, by: By) -> Self {
        let mut contents: BTreeMap<u64, LaneContent> = BTreeMap::new();
        for segment in shortlist.segments.iter().filter(|segment| !segment.is_value) {
            contents.entry(segment.lane).or_default().segments.push(segment);
        }
        for cell in shortlist.cells.sorted() {
            contents.entry(cell.lane).or_default().cells.push(cell);
        }
        let title = if by == By::Frame { "Timeline by frame" } else { "Timeline by thread" };
        let mut caption = scene.caption(title.to_owned());
        caption.notes.extend(leave_out_lanes(&mut contents));
        caption.notes.extend(leave_out_levels(&mut contents));
        caption.notes.extend(notes_on(shortlist, &contents));

        let mut named = if by == By::Thread { names_by_time(&contents) } else { Vec::new() };
        let others = named.split_off(named.len().min(PALETTE.len())).len() as u64;
        let colours: Vec<(NameId, Colour)> = named.into_iter().zip(PALETTE).collect();
        let legend = colours.iter().map(|(name, colour)| (scene.name(*name), *colour));
        let legend =
            legend.chain((others > 0).then(|| (counted(others, "other name"), GREY))).collect();
        let (axis, colours) = (scene.time_axis(), colours.into_iter().collect());
        let layout = BarMaker { scene, axis, by, colours };
        let mut contents = Vec::from_iter(&contents);
        if by == By::Thread {
            contents.sort_by_cached_key(|(_, content)| content.first_ns());
        }
        let lanes = contents.into_iter().map(|(&lane, content)| {
            let label = match by {
                By::Frame => scene.look_of(lane as usize).0,
                By::Thread => lane_label(&shortlist.threads[&lane]),
            };
            layout.lane(label, content)
        });
        Self { caption, axis, lanes: lanes.collect(), legend }
    }

    /// The lanes' labels, each within `width` columns.
    pub(super) fn lane_labels(&self, width: usize) -> Vec<String> {
        cut_apart(self.lanes.iter().map(|lane| &*lane.label), width)
    }

    /// The caption, with one more note if there is one.
    pub(super) fn caption_with(&self, note: Option<&str>) -> Caption {
        let mut caption = self.caption.clone();
        caption.notes.extend(note.map(str::to_owned));
        caption
    }

    pub(super) fn has_states(&self) -> bool {
        self.lanes.iter().flat_map(|lane| &lane.bars).any(|bar| bar.states.is_some())
    }
}

/// Keeps the [`MOST_LANES`] lanes with the longest scopes. Returns a note if it left any out.
fn leave_out_lanes(contents: &mut BTreeMap<u64, LaneContent>) -> Option<String> {
    let longest = |content: &LaneContent| {
        content.segments.iter().map(|segment| segment.node.local_ns()).max()
    };
    let mut ranked: Vec<u64> = contents.keys().copied().collect();
    ranked.sort_by_cached_key(|lane| Reverse(longest(&contents[lane])));
    for lane in ranked.iter().skip(MOST_LANES) {
        contents.remove(lane);
    }
    (ranked.len() > MOST_LANES).then(|| {
        format!("Only the {MOST_LANES} threads with the longest scopes are shown; --thread picks others.")
    })
}

/// Keeps each lane's top [`MOST_LEVELS`] levels. Returns a note if it left any out.
fn leave_out_levels(contents: &mut BTreeMap<u64, LaneContent>) -> Option<String> {
    let mut too_deep = false;
    for content in contents.values_mut() {
        if let Some(&hidden) = content.depths().get(MOST_LEVELS) {
            content.segments.retain(|segment| segment.depth < hidden);
            content.cells.retain(|cell| cell.depth < hidden);
            too_deep = true;
        }
    }
    too_deep
        .then(|| format!("Only the top {MOST_LEVELS} levels are shown; -t starts further down."))
}

fn notes_on(shortlist: &Shortlist, contents: &BTreeMap<u64, LaneContent>) -> Vec<String> {
    let mut notes = Vec::new();
    if shortlist.cells.thinned > 0 {
        let thinned = counted(shortlist.cells.thinned, "short scope");
        notes.push(format!(
            "Thinned: {thinned} merged with their neighbours, paler where less busy. --from and \
             --to bring back full detail."
        ));
    }
    if shortlist.cells.unplaced > 0 {
        notes
            .push(format!("Of those, {} found no room at all.", grouped(shortlist.cells.unplaced)));
    }
    let segments = || contents.values().flat_map(|content| &content.segments).copied();
    if segments().any(is_marked_spike) {
        notes.push(
            "! marks the worst spikes of each name: calls that are slow for their path.".to_owned(),
        );
    }
    if segments().any(|segment| segment.node.calls() > 0 && segment.node.kind == Kind::Fold) {
        notes.push(
            "A dashed bar marked × stands for folded calls, which ran somewhere within it.".into(),
        );
    }
    notes.extend(states::unknown_note(segments()).map(str::to_owned));
    notes
}

/// The timeline's plan wants only the spikes that it marks, so their priority tells them apart.
fn is_marked_spike(segment: &Segment) -> bool {
    segment.priority.general >= POINT_PRIORITY
}

/// The names in the picture, those that cover most of it first.
fn names_by_time(contents: &BTreeMap<u64, LaneContent>) -> Vec<NameId> {
    let mut times: HashMap<NameId, u64> = HashMap::new();
    for LaneContent { segments, cells } in contents.values() {
        let segments = segments.iter().map(|segment| (segment.name, segment.node.local_ns()));
        for (name, ns) in segments.chain(cells.iter().map(|cell| (cell.name, cell.busy_ns))) {
            times.entry(name).and_modify(|sum| *sum = sum.saturating_add(ns)).or_insert(ns);
        }
    }
    let mut names: Vec<NameId> = times.keys().copied().collect();
    names.sort_by_key(|name| (Reverse(times[name]), *name));
    names
}

impl LaneContent<'_> {
    fn first_ns(&self) -> Option<u64> {
        let segments = self.segments.iter().map(|segment| segment.node.start_ns);
        segments.chain(self.cells.iter().map(|cell| cell.start_ns)).min()
    }

    /// The depths that have a segment or a cell, ascending.
    fn depths(&self) -> Vec<u32> {
        let segments = self.segments.iter().map(|segment| segment.depth);
        BTreeSet::from_iter(segments.chain(self.cells.iter().map(|cell| cell.depth)))
            .into_iter()
            .collect()
    }
}

impl BarMaker<'_> {
    fn lane(&self, label: String, content: &LaneContent) -> Lane {
        let depths = content.depths();
        let row_of = |depth: u32| depths.partition_point(|above| *above < depth);
        let mut bars =
            Vec::from_iter(content.cells.iter().map(|c| self.bar_of_cell(c, row_of(c.depth))));
        // Join neighbouring cells that look alike, which keeps the SVG small.
        bars.dedup_by(|next, kept| {
            let alike = (next.row, next.colour) == (kept.row, kept.colour)
                && (next.density - kept.density).abs() < 0.15
                && next.from - kept.to < 0.001;
            if alike {
                kept.to = kept.to.max(next.to);
            }
            alike
        });
        // For each row, when its latest bar ends.
        let mut taken_until = [0; MOST_ROWS];
        for segment in &content.segments {
            let mut row = row_of(segment.depth);
            if self.by == By::Frame && segment.node.kind != Kind::Fold {
                let (start_ns, end_ns) = stretch_of(&segment.node);
                row = taken_until.iter().position(|end| *end <= start_ns).unwrap_or(MOST_ROWS - 1);
                taken_until[row] = taken_until[row].max(end_ns);
            }
            bars.push(self.bar_of_segment(segment, row));
        }
        // Folds of several names can span the same stretch. The one with most time goes on top.
        bars.sort_by(|a, b| {
            (a.is_spike, a.look).cmp(&(b.is_spike, b.look)).then(a.density.total_cmp(&b.density))
        });
        debug_assert!(
            bars.iter().all(|bar| 0.0 <= bar.from && bar.from <= bar.to && bar.to <= 1.0)
        );
        Lane { label, rows: bars.iter().map(|bar| bar.row + 1).max().unwrap_or(1), bars }
    }

    /// A bar for merged scopes. [`Self::bar_of_segment`] starts from it too.
    fn bar(&self, row: usize, lane: u64, name: NameId, stretch: (u64, u64), busy_ns: u64) -> Bar {
        let share = |ns| self.axis.share(self.scene.since_origin(ns) as f64);
        Bar {
            row,
            from: share(stretch.0),
            to: share(stretch.1),
            density: (busy_ns as f64 / (stretch.1 - stretch.0).max(1) as f64).min(1.0),
            look: Look::Thinned,
            is_spike: false,
            colour: match self.by {
                By::Frame => self.scene.look_of(lane as usize).1,
                By::Thread => self.colours.get(&name).copied().unwrap_or(GREY),
            },
            tip: String::new(),
            states: None,
            name: String::new(),
            time: String::new(),
        }
    }

    fn bar_of_cell(&self, cell: &TimeCell, row: usize) -> Bar {
        self.bar(row, cell.lane, cell.name, (cell.start_ns, cell.end_ns), cell.busy_ns)
    }

    fn bar_of_segment(&self, segment: &Segment, row: usize) -> Bar {
        let (node, stretch) = (&segment.node, stretch_of(&segment.node));
        let took = readable_ns(node.local_ns());
        let (look, mut time) = match node.kind {
            Kind::Fold if node.calls() == 0 => (Look::Dashed, String::new()),
            Kind::Fold => (Look::Dashed, format!("×{} {took}", grouped(node.calls()))),
            Kind::Unfinished => (Look::Dashed, format!("≥ {took}, unfinished")),
            Kind::Open => (Look::Dashed, format!("≥ {took}")),
            _ if node.future().is_some() => (Look::Plain, format!("{took}, poll")),
            _ => (Look::Plain, took),
        };
        if node.panicked {
            time += ", panicked";
        }
        let name = self.scene.name(segment.name);
        let at = self.axis.moment(self.scene.since_origin(stretch.0) as f64);
        let mut tip = format!("{name}: {time} at {at}");
        let states = StateShares::of(segment);
        if let Some(states) = states {
            tip += &format!("; {}", states.describe());
        }
        if let Some(holder) = holder_label(&segment.node) {
            tip += &format!("; the lock was held by thread {holder}");
        }
        let name = if self.by == By::Thread { name } else { String::new() };
        Bar {
            look,
            is_spike: is_marked_spike(segment),
            tip,
            states,
            name,
            time,
            ..self.bar(row, segment.lane, segment.name, stretch, node.local_ns())
        }
    }
}
