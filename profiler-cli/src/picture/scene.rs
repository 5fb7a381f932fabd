//! An input with the series that a picture shows of it, and their names and colours.

use foldhash::HashMap;
use profiler_analysis::chart::series::Lineup;
use profiler_analysis::index::Index;
use profiler_analysis::index::plotted::PlottedRow;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, grouped};
use profiler_log::{NameId, readable_ns};

use super::axis::{Axis, AxisKind};
use super::labels::cut;
use super::palette::{Colour, GREY, PALETTE};

/// Names are cut to this many columns, so that none can bloat a picture.
const LONGEST_NAME: usize = 160;
/// If the lines' medians differ by more than this factor, a linear axis would press some flat.
pub(super) const LINEAR_RANGE: u64 = 40;

pub(super) struct Scene {
    pub(super) index: Index,
    pub(super) lineup: Lineup,
    short_names: ShortNames,
    colours: HashMap<NameId, Colour>,
}

impl Scene {
    pub(super) fn new(index: Index, lineup: Lineup) -> Self {
        let (mut colours, mut palette) = (HashMap::default(), PALETTE.into_iter().cycle());
        let own = lineup.series.iter().filter(|it| !it.figures.has_several_names);
        for (series, colour) in own.zip(&mut palette) {
            colours.entry(series.scope).or_insert(colour);
        }
        // The scopes that fill most of a timeline take the next colours, so that few share one.
        for row in index.rows.scopes_by_time().into_iter().take(2 * PALETTE.len()) {
            colours.entry(row.plot.scope).or_insert_with(|| palette.next().unwrap_or(GREY));
        }
        Self { short_names: ShortNames::new(&index.run.catalog), index, lineup, colours }
    }

    /// A name as pictures show it.
    pub(super) fn name(&self, name: NameId) -> String {
        cut(self.short_names.get(name), LONGEST_NAME)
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
