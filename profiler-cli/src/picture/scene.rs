//! An input with the series that a picture shows of it, and their names and colours.

use foldhash::HashMap;
use profiler_analysis::chart::ending::RunEnd;
use profiler_analysis::chart::series::Lineup;
use profiler_analysis::index::Index;
use profiler_analysis::index::plotted::PlottedRow;
use profiler_analysis::input::{Life, NO_END, Topic};
use profiler_analysis::names::ShortNames;
use profiler_analysis::overhead::overhead_note;
use profiler_analysis::words::{counted, grouped};
use profiler_log::read::MISSING_SCOPE;
use profiler_log::{NameId, printable, readable_ns};

use super::axis::{Axis, AxisKind};
use super::labels::{Caption, cut_apart, filters_of};
use super::palette::{Colour, GREY, PALETTE};

/// Names are cut to this many columns, so that none can bloat a picture.
const LONGEST_NAME: usize = 160;
/// If the lines' medians differ by more than this factor, a linear axis would press some flat.
pub(super) const LINEAR_RANGE: u64 = 40;

pub(super) struct Scene {
    pub(super) index: Index,
    pub(super) ending: RunEnd,
    pub(super) lineup: Lineup,
    short_names: ShortNames,
    /// The short names that are longer than [`LONGEST_NAME`], cut to that.
    cut_names: HashMap<NameId, String>,
    colours: HashMap<NameId, Colour>,
}

impl Scene {
    pub(super) fn new(index: Index, ending: RunEnd, lineup: Lineup) -> Self {
        let (mut colours, mut palette) = (HashMap::default(), PALETTE.into_iter().cycle());
        let own = lineup.series.iter().filter(|it| !it.figures.has_several_names);
        for (series, colour) in own.zip(&mut palette) {
            colours.entry(series.scope).or_insert(colour);
        }
        // The scopes that fill most of a timeline take the next colours, so that few share one.
        for row in index.rows.scopes_by_time().into_iter().take(2 * PALETTE.len()) {
            colours.entry(row.plot.scope).or_insert_with(|| palette.next().unwrap_or(GREY));
        }
        let short_names = ShortNames::new(&index.run.catalog);
        let names = index.run.catalog.names().map(|(name, _)| name);
        let long = Vec::from_iter(names.filter(|it| short_names.get(*it).len() > LONGEST_NAME));
        let cut = cut_apart(long.iter().map(|name| short_names.get(*name)), LONGEST_NAME);
        let cut_names = long.into_iter().zip(cut).collect();
        Self { index, ending, lineup, short_names, cut_names, colours }
    }

    /// A name as pictures show it.
    pub(super) fn name(&self, name: NameId) -> String {
        self.cut_names.get(&name).map_or(self.short_names.get(name), String::as_str).to_owned()
    }

    pub(super) fn colour_of(&self, scope: NameId) -> Colour {
        self.colours.get(&scope).copied().unwrap_or(PALETTE[scope.index() % PALETTE.len()])
    }

    /// The label and the colour of a series.
    pub(super) fn look_of(&self, series: usize) -> (String, Colour) {
        match self.lineup.series[series].groups[..] {
            [group] => (self.name(group.name()), PALETTE[series % PALETTE.len()]),
            ref groups => (format!("{} other names", grouped(groups.len() as u64)), GREY),
        }
    }

    /// A moment as `--from` and `--to` count it. A float holds such a time exactly, whereas a
    /// reading of the clock may be too large for that.
    pub(super) fn since_origin(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.index.run.origin_ns)
    }

    pub(super) fn window_ns(&self) -> u64 {
        self.index.window().1 - self.index.window().0
    }

    pub(super) fn time_axis(&self) -> Axis {
        let (from, to) = self.index.window();
        Axis::new(AxisKind::Time, self.since_origin(from) as f64, self.since_origin(to) as f64)
    }

    /// As in `2,000 calls on 3 threads over 1.20 s`.
    pub(super) fn describe_extent(&self) -> String {
        let Index { run, rows, .. } = &self.index;
        let count = rows.scope_plots().map(PlottedRow::count).fold(0, u64::saturating_add);
        let calls = counted(count, if run.gaps.untimed > 0 { "timed call" } else { "call" });
        let over = if run.has_start_times {
            format!(" over {}", readable_ns(self.window_ns()))
        } else {
            String::new()
        };
        format!("{calls} on {}{over}", counted(rows.thread_count(), "thread"))
    }

    /// What the log lacks, in one sentence. It says why the log has no end, where that is known.
    pub(super) fn caveats(&self) -> Option<String> {
        let run = &self.index.run;
        let mut caveats = run.caveats(Topic::Everything);
        let unended = || self.ending.lives.iter().filter(|life| **life != Life::Finished);
        if let Some(no_end) = caveats.iter_mut().find(|it| *it == NO_END)
            && let Some(life) = unended().next().filter(|life| **life != Life::Unknown)
            && unended().all(|other| other == life)
        {
            *no_end = format!("the program {}", life.phrase());
        }
        if run.scope_names.iter().any(|name| run.catalog.name(*name) == MISSING_SCOPE) {
            caveats.push(format!(
                "the log is cut in the middle of a frame, and {MISSING_SCOPE} stands for the scopes that it lacks there"
            ));
        }
        let lead = if run.gaps.is_complete() { "Note" } else { "Incomplete" };
        (!caveats.is_empty()).then(|| format!("{lead}: {}.", caveats.join("; ")))
    }

    /// What `summary` says on the profiler's own cost, if the run had `PROFILER_OVERHEAD`.
    pub(super) fn budget_note(&self) -> Option<String> {
        let Index { run, rows, .. } = &self.index;
        let rows = rows.scope_plots().map(|it| (it.plot.scope, it.row));
        (run.gaps.overhead.own_ns > 0).then(|| overhead_note(rows, 0, run, &self.short_names))?
    }

    pub(super) fn caption(&self, title: String) -> Caption {
        let run = &self.index.run;
        let mut subtitle = format!("{} · {}", printable(&run.label), self.describe_extent());
        if let Some(filters) = filters_of(run) {
            subtitle = format!("{subtitle} · filtered by {filters}");
        }
        Caption { title, subtitle, warnings: Vec::from_iter(self.caveats()), notes: Vec::new() }
    }

    /// Tells the user why the series are not simply the frame names.
    pub(super) fn note(&self) -> Option<String> {
        const LISTED: usize = 4;
        let list = |all: &[NameId]| {
            let more = (all.len() > LISTED).then(|| format!("{} more", all.len() - LISTED));
            all.iter()
                .take(LISTED)
                .map(|name| self.name(*name))
                .chain(more)
                .reduce(|a, b| a + ", " + &b)
        };
        let callers = list(&self.lineup.callers).map(|names| {
            format!("The chart shows what {names} calls: a scope that lasts most of the run or never ends makes no line.")
        });
        let waiters = list(&self.lineup.waiters).map(|names| {
            format!("The chart leaves out {names}, which lasts most of the run while other threads work.")
        });
        callers.into_iter().chain(waiters).reduce(|a, b| a + " " + &b)
    }
}
