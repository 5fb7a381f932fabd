//! The cost chart: how long each call took, over time.

mod svg;
mod terminal;

use std::cmp::Reverse;

use profiler_analysis::chart::ending::RunEnd;
use profiler_analysis::chart::series::{Figures, Lineup, Series};
use profiler_analysis::index::Wanted;
use profiler_analysis::index::point::Shape;
use profiler_analysis::input::{Input, NO_WALL_TIMES};
use profiler_analysis::words::grouped;
use profiler_analysis::{Error, Result};
use profiler_log::{NameId, readable_ns};

use super::PictureArgs;
use super::axis::{Axis, AxisKind};
use super::labels::{APPROXIMATE, Caption, TIME_AXIS, cut, cut_apart};
use super::palette::{Colour, PALETTE};
use super::scene::{LINEAR_RANGE, Scene};
use crate::status::ExitStatus;

/// The legend's columns.
const COLUMNS: [&str; 6] = ["calls", "mean", "deviation", "median", "p99", "max"];

/// How the axis of durations is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Scale {
    Linear,
    Log,
}

/// A cost chart that is ready to be drawn.
struct Chart {
    caption: Caption,
    lines: Vec<ChartLine>,
    x: Axis,
    y: Axis,
    x_title: &'static str,
    y_title: String,
}

/// The dots of one series.
struct ChartLine {
    label: String,
    colour: Colour,
    figures: Figures,
    is_thinned: bool,
    dots: Vec<Dot>,
}

struct Dot {
    /// Set if the dot's line has several names.
    name: Option<String>,
    /// Its place on the x axis: a time, or the call's number.
    at: f64,
    /// Where it ends on that axis. Only a fold has a width.
    until: f64,
    ns: u64,
    shape: Shape,
    /// Set on a spike: how much longer the call took than the median of its path.
    excess_ns: Option<u64>,
}

pub(crate) fn draw(args: &PictureArgs, scale: Option<Scale>, input: &Input) -> Result<ExitStatus> {
    let (index, ending) =
        RunEnd::read(input, Wanted { sums_roots: true, ..Wanted::for_pictures() })?;
    let lineup = match &args.task_name {
        Some(typed) => Lineup::named(&index, &ending, typed)?,
        None => Lineup::for_cost(&index, &ending, PALETTE.len()),
    };
    let scene = &Scene::new(index, ending, lineup);
    if scene.lineup.series.iter().all(|it| it.figures.count == 0 && it.spikes.is_empty()) {
        let (label, of) = (&scene.index.run.label, args.task_name.as_deref());
        let of = of.map(|name| format!(" of `{name}`")).unwrap_or_default();
        let hint = "`perfinfo timeline` shows what was running";
        return Err(Error::new(format!("{label}: no call{of} has ended; {hint}")));
    }
    if let Some(name) = plotted(scene).find(|name| !scene.index.run.has_spread(*name)) {
        let (label, name) = (&scene.index.run.label, scene.name(name));
        return Err(Error::new(format!(
            "{label}: the latency of `{name}` is unknown: {NO_WALL_TIMES}"
        )));
    }
    let linear_range = if args.output.is_some() { LINEAR_RANGE } else { terminal::ROWS as u64 / 2 };
    let is_log = scale.map_or(scene.lineup.range() > linear_range, |scale| scale == Scale::Log);
    let title = match args.task_name {
        Some(_) => format!("Cost of {}", cut(&scene.look_of(0).0, 80)),
        None => "Cost of each frame".to_owned(),
    };
    let chart = Chart::new(scene, title, is_log);
    args.write(|| svg::draw(&chart), || terminal::draw(&chart))
}

/// The name of each point.
fn plotted(scene: &Scene) -> impl Iterator<Item = NameId> {
    scene.lineup.series.iter().flat_map(|series| series.extremes.points()).map(|point| point.name)
}

/// A percentile of `figures` as text, marked if it is approximate.
fn percentile(ns: u64, figures: &Figures) -> String {
    let mark = if figures.is_exact { "" } else { "~" };
    format!("{mark}{}", readable_ns(ns))
}

impl Chart {
    fn new(scene: &Scene, title: String, is_log: bool) -> Self {
        let mut caption = scene.caption(title);
        let futures = scene.index.run.futures_note(plotted(scene));
        caption.notes.extend(futures.map(|note| format!("Here {note}.")));
        caption.notes.extend(scene.note());
        if scene.lineup.series.iter().any(|series| series.extremes.is_thinned()) {
            caption.notes.push(
                "Thinned to the slowest calls, and the longest and shortest of each stretch; the \
                 figures count every call. --from and --to bring back full detail."
                    .to_owned(),
            );
        }
        let lines: Vec<ChartLine> =
            (0..scene.lineup.series.len()).map(|series| ChartLine::new(scene, series)).collect();
        let dots = || lines.iter().flat_map(|line| &line.dots);
        if dots().any(Dot::is_fold) {
            let note = "A band stands for folded calls, from the shortest to the longest.";
            caption.notes.push(note.to_owned());
        }
        if dots().any(|dot| dot.shape == Shape::Unended) {
            let note = "↑ marks a call that has not ended. It took at least that long, and is in no figure.";
            caption.notes.push(note.to_owned());
        }
        if lines.iter().any(|line| !line.figures.is_exact && !line.figures.has_several_names) {
            caption.notes.push(APPROXIMATE.to_owned());
        }
        let highest = dots().map(|dot| dot.ns).max().unwrap_or(0) as f64;
        // A call that had only begun when the log ended must not stretch the axis.
        let ended = dots().filter(|dot| dot.shape != Shape::Unended);
        let lowest = ended.map(Dot::lowest_ns).min().map_or(highest, |ns| ns as f64);
        let y = match is_log {
            true => Axis::new(AxisKind::LogTime, lowest / 1.5, highest * 1.5),
            false => Axis::new(AxisKind::Time, 0.0, highest * 1.08),
        };
        let (x, x_title) = if scene.index.run.has_start_times {
            (scene.time_axis(), TIME_AXIS)
        } else {
            let last = dots().map(|dot| dot.at).fold(1.0, f64::max);
            (Axis::new(AxisKind::Count, 1.0, last), "Call number (the log has no start times)")
        };
        let time = match plotted(scene).any(|name| scene.index.run.is_future(name)) {
            false => "Duration",
            true if scene.index.run.by_wall => "Wall time",
            true => "Busy time",
        };
        let y_title = format!("{time}{}", if is_log { " (log scale)" } else { "" });
        Self { caption, lines, x, y, x_title, y_title }
    }

    fn only_line(&self) -> Option<&ChartLine> {
        self.lines.first().filter(|line| self.lines.len() == 1 && line.figures.count > 0)
    }

    /// The levels that are drawn across a chart of one line: its p99 and its mean, the higher first.
    fn levels(&self) -> Vec<(u64, String)> {
        let Some(ChartLine { figures, .. }) = self.only_line() else { return Vec::new() };
        let mut levels = [
            (figures.p99, format!("p99 {}", percentile(figures.p99, figures))),
            (figures.mean, format!("mean {}", readable_ns(figures.mean))),
        ];
        levels.sort_by_key(|(ns, _)| Reverse(*ns));
        levels.into()
    }

    /// The spike that is furthest above the median of its path.
    fn worst_spike(&self) -> Option<(&ChartLine, &Dot)> {
        let dots = self.lines.iter().flat_map(|line| line.dots.iter().map(move |dot| (line, dot)));
        dots.filter(|(_, dot)| dot.excess_ns.is_some())
            .min_by_key(|(_, dot)| Reverse(dot.excess_ns))
    }

    /// As in `52.1 ms at 1.204 s`.
    fn describe(&self, dot: &Dot) -> String {
        let (took, at) = (readable_ns(dot.ns), self.x.moment(dot.at));
        match dot.shape {
            _ if self.x.kind == AxisKind::Count => format!("{took} at call {}", dot.at),
            Shape::Call => format!("{took} at {at}"),
            Shape::Fold { .. } => format!("{took} in a fold from {at}"),
            Shape::Unended => format!("≥ {took} at {at}, not ended"),
        }
    }

    /// The lines' labels, each within `width` columns.
    fn labels(&self, width: usize) -> Vec<String> {
        cut_apart(self.lines.iter().map(|line| &*line.label), width)
    }
}

impl Dot {
    fn is_fold(&self) -> bool {
        matches!(self.shape, Shape::Fold { .. })
    }

    fn lowest_ns(&self) -> u64 {
        if let Shape::Fold { min_ns, .. } = self.shape { min_ns as u64 } else { self.ns }
    }
}

impl ChartLine {
    fn new(scene: &Scene, series: usize) -> Self {
        let (Series { figures, extremes, .. }, (label, colour)) =
            (&scene.lineup.series[series], scene.look_of(series));
        let timed = scene.index.run.has_start_times;
        let dots = extremes.points().iter().map(|point| Dot {
            at: if timed { scene.since_origin(point.at) } else { point.at } as f64,
            name: figures.has_several_names.then(|| scene.name(point.name)),
            ns: point.busy_ns,
            until: scene.since_origin(point.end_ns) as f64,
            shape: point.shape,
            excess_ns: scene.index.baselines.spike(point).map(|spike| spike.excess_ns),
        });
        Self {
            label,
            colour,
            figures: *figures,
            is_thinned: extremes.is_thinned(),
            dots: dots.collect(),
        }
    }

    fn name_of<'a>(&'a self, dot: &'a Dot) -> &'a str {
        dot.name.as_ref().unwrap_or(&self.label)
    }

    /// The line's figures in the legend, one for each of [`COLUMNS`].
    fn legend_row(&self) -> [String; 6] {
        let Figures { count, mean, deviation, median, p99, max, has_several_names, .. } =
            self.figures;
        let if_known = |text| if has_several_names { String::new() } else { text };
        if count == 0 {
            return std::array::from_fn(|column| if column == 0 { "0" } else { "" }.to_owned());
        }
        let deviation = if count > 1 { if_known(readable_ns(deviation)) } else { String::new() };
        [
            grouped(count),
            readable_ns(mean),
            deviation,
            if_known(percentile(median, &self.figures)),
            if_known(percentile(p99, &self.figures)),
            readable_ns(max),
        ]
    }
}
