//! A summary as tables.

use std::cmp::Reverse;
use std::io::IsTerminal;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::row::{Row, Rows};
use profiler_analysis::index::tree::{last_name, upwards};
use profiler_analysis::input::{RunFacts, Topic};
use profiler_analysis::names::ShortNames;
use profiler_analysis::overhead::overhead_note;
use profiler_analysis::words::counted;
use profiler_log::{NameId, PathId, printable, readable_ns};
use serde::Serialize;

use super::columns::{Columns, Listing, time_cell};
use super::{Grouping, SortKey, SummaryArgs};
use crate::commands::usage_columns::{SortBy, UsageColumns};
use crate::output::{Cell, Column, Format, Printout, Table, to_stdout, to_stdout_unescaped};

/// Only so many of a path's last names are given. Whole paths would make the output of a deep
/// recursion grow with the square of its depth.
const MAX_PATH_NAMES: usize = 64;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";
/// The lines of a live view's screen that are left for the header and the notes.
const MARGIN_LINES: usize = 8;

#[derive(Serialize)]
struct SummaryJson<'a> {
    wall: bool,
    scopes: &'a Table<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frames: Option<&'a Table<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<ShareOfRun<'a>>,
}

#[derive(Serialize)]
struct ShareOfRun<'a> {
    category: &'a str,
    share_ns: u64,
    share: f64,
}

struct Printer<'a> {
    args: &'a SummaryArgs,
    rows: &'a Rows,
    run: &'a RunFacts,
    short: ShortNames,
    /// The self time of all scopes, which counts each thread's time once.
    all_ns: u64,
}

/// `height` is that of the screen, if the table will be drawn again and so has to fit.
pub(super) fn print(
    args: &SummaryArgs,
    mut run: RunFacts,
    rows: &Rows,
    height: Option<usize>,
) -> Result<()> {
    // Thread states divide busy time, so the rows have both times, and the choice is made here.
    run.by_wall = args.wall;
    let (run, format) = (&run, args.format.get());
    let all_ns =
        rows.scopes.iter().flatten().map(|row| row.totals.self_ns).fold(0, u64::saturating_add);
    let printer = Printer { args, rows, run, short: ShortNames::new(&run.catalog), all_ns };
    let by_name = || run.catalog.names().map(|(name, _)| (name, None));
    let by_path = run.catalog.paths().map(|path| (last_name(path, &run.catalog), Some(path)));
    let mut scopes = match args.by {
        Grouping::Name => printer.sorted(by_name(), &rows.scopes),
        Grouping::Path => printer.sorted(by_path, &rows.scopes),
    };
    let frames = printer.sorted(by_name(), &rows.frames);
    let height = height.filter(|_| args.format.get() == Format::Text);
    let room = height.map(|lines| lines.saturating_sub(MARGIN_LINES + frames.len()).max(1));
    let row_count = scopes.len();
    // Other profilers' logs have no modules, and `PROFILER_ONLY` would do nothing for them.
    let is_ours = run.catalog.sites().any(|site| !run.catalog.site(site).module.is_empty());
    let named = scopes.iter().filter(|_| is_ours).map(|entry| (entry.name, entry.row));
    let overhead = overhead_note(named, all_ns, run, &printer.short);
    scopes.truncate(args.top.into_iter().chain(room).min().unwrap_or(row_count));
    let usage = UsageColumns::new(&args.show, &args.sort, scopes.iter().map(|it| it.row.usage()));
    if matches!(format, Format::Json | Format::Csv) && !args.follow {
        overhead.iter().chain(&usage.notes).for_each(|note| warn!("{note}"));
    }
    let table = printer.scope_table(&scopes, &usage);
    let frames = (!frames.is_empty()).then(|| printer.frame_table(&frames));
    let share = args.share.as_ref().map(|category| ShareOfRun {
        category,
        share_ns: rows.share_ns,
        share: fraction(rows.share_ns, all_ns),
    });
    let json = SummaryJson { wall: args.wall, scopes: &table, frames: frames.as_ref(), share };
    // The note on overhead is long, and would push a live view's table off the screen.
    let overhead = Vec::from_iter(overhead.filter(|_| height.is_none()));
    let mut notes =
        [printer.notes(&scopes, row_count - scopes.len()), usage.notes.clone(), overhead].concat();
    notes.retain(|_| format != Format::Csv);
    if args.follow && format == Format::Text {
        to_stdout_unescaped(if std::io::stdout().is_terminal() { CLEAR_SCREEN } else { "\n" })?;
    }
    let topic = if args.by == Grouping::Path { Topic::Paths } else { Topic::Totals };
    to_stdout(|out| match format {
        Format::Json if args.follow => {
            Ok(writeln!(out, "{}", serde_json::to_string(&run.document(json))?)?)
        }
        _ => Printout::new(run, topic, &notes).write(out, format, json, &table, |out| {
            table.write_text(out)?;
            frames.iter().try_for_each(|frames| {
                writeln!(out)?;
                frames.write_text(out)
            })
        }),
    })
}

fn fraction(ns: u64, of_ns: u64) -> f64 {
    ns as f64 / of_ns.max(1) as f64
}

impl Printer<'_> {
    /// The rows that have calls, in the order of `--sort`. `keys` has an item for each of `rows`.
    fn sorted<'a>(
        &self,
        keys: impl Iterator<Item = (NameId, Option<PathId>)>,
        rows: &'a [Option<Box<Row>>],
    ) -> Vec<Listing<'a>> {
        let entries = keys.zip(rows).filter_map(|((name, path), row)| {
            Some(Listing { name, path, row: row.as_ref()?, has_spread: self.run.has_spread(name) })
        });
        let mut entries: Vec<Listing<'a>> = entries.filter(|entry| entry.row.count() > 0).collect();
        entries.sort_by_cached_key(|entry| {
            let (measured, figure) = match self.args.sort {
                SortBy::Key(key) => (None, self.figure(entry.row, key)),
                // Rows that lack the measure come last, in the default order.
                SortBy::Usage(measure) => {
                    (entry.row.usage().get(measure), entry.row.totals.self_ns)
                }
            };
            (Reverse(measured), Reverse(figure), self.short.get(entry.name))
        });
        entries
    }

    fn figure(&self, row: &Row, key: SortKey) -> u64 {
        let args = self.args;
        let times = if args.self_spread { row.self_times() } else { row.times(args.wall) };
        match key {
            SortKey::SelfTime => row.totals.self_ns,
            SortKey::Total => row.total_ns(args.wall),
            SortKey::Wall => row.totals.wall_ns,
            SortKey::Count => row.count(),
            SortKey::Threads => row.threads.len() as u64,
            SortKey::Mean => times.mean(),
            SortKey::Median => times.percentile(50.0),
            SortKey::P90 => times.percentile(90.0),
            SortKey::P99 => times.percentile(99.0),
            SortKey::Min => times.min(),
            SortKey::Max => times.max(),
            SortKey::Name => 0,
        }
    }

    fn name_cell(&self, entry: &Listing<'_>) -> Cell {
        let whole = self.run.catalog.name(entry.name);
        match entry.path {
            None => Cell::name(self.short.get(entry.name), whole),
            Some(path) => Cell::name(&self.steps(path, |n| self.short.get(n)).join(" > "), whole),
        }
    }

    /// The last names of `path`, outermost first, each as `text` spells it.
    fn steps<'a>(&self, path: PathId, text: impl Fn(NameId) -> &'a str) -> Vec<&'a str> {
        let mut names = upwards(path, &self.run.catalog).map(|(_, name)| text(name));
        let mut steps = Vec::from_iter(names.by_ref().take(MAX_PATH_NAMES));
        steps.extend(names.next().map(|_| "…"));
        steps.reverse();
        steps
    }

    fn path_cell(&self, entry: &Listing<'_>) -> Cell {
        let Some(path) = entry.path else { return Cell::Empty };
        let steps = || self.steps(path, |name| self.run.catalog.name(name));
        match self.args.format.get() {
            Format::Json => Cell::data_only(steps()),
            Format::Csv => Cell::Text(steps().join(";")),
            Format::Text | Format::Markdown => Cell::Empty,
        }
    }

    fn scope_table<'a>(&'a self, entries: &'a [Listing<'a>], usage: &UsageColumns) -> Table<'a> {
        let args = self.args;
        let beside_usage = |rank| if usage.any_shown() { rank } else { 0 };
        let mut table = Columns::new(entries);
        table.add_for_entry(Column::new("scope", "name"), |entry| self.name_cell(entry));
        if args.by == Grouping::Path {
            table.add_for_entry(Column::new("", "path"), |entry| self.path_cell(entry));
        }
        table.add("count", "count", beside_usage(1), |row| Cell::Count(row.count()));
        let title = table.title_if("untimed", |row| row.totals.times.untimed() > 0);
        table.add(title, "", beside_usage(1), |row| Cell::Count(row.totals.times.untimed()));
        table.add("threads", "threads", 11, |row| Cell::Count(row.threads.len() as u64));
        let title = table.title_if("panics", |row| row.totals.panics > 0);
        table.add(title, "panics", 4, |row| Cell::Count(row.totals.panics));
        let title = table.title_if("cancelled", |row| row.totals.cancelled > 0);
        table.add(title, "cancelled", 5, |row| Cell::Count(row.totals.cancelled));
        table.add("self", "self_ns", beside_usage(3), |row| time_cell(row, row.totals.self_ns));
        table.add("self%", "", 8, |row| Cell::Share(fraction(row.totals.self_ns, self.all_ns)));
        table.add("total", "total_ns", 0, |row| time_cell(row, row.total_ns(args.wall)));
        let title = table.title_if("wall", |row| row.totals.wall_ns != row.total_ns(args.wall));
        table.add(title, "wall_ns", beside_usage(2), |row| time_cell(row, row.totals.wall_ns));
        if let Some(category) = &args.share {
            table.add(category, "share_ns", 0, |row| Cell::Time(row.share_ns));
            table.add(&format!("{category}%"), "share", 0, |row| {
                Cell::Share(fraction(row.share_ns, row.totals.total_ns))
            });
        }
        table.add_spread("", !args.self_spread, |row| row.times(args.wall));
        table.add_spread("self_", args.self_spread, |row| row.self_times());
        table.add("", "folded", 0, |row| Cell::Count(row.totals.folded));
        table.add("", "exact", 0, |row| Cell::data_only(row.totals.times.is_exact()));
        table.add("", "self_estimated", 0, |row| Cell::data_only(row.has_estimated_self_times));
        table.add("", "untimed", 0, |row| Cell::Count(row.totals.times.untimed()));
        table.into_table(Some(usage))
    }

    fn frame_table<'a>(&'a self, entries: &'a [Listing<'a>]) -> Table<'a> {
        let mut table = Columns::new(entries);
        table.add_for_entry(Column::new("frame", "name"), |entry| self.name_cell(entry));
        table.add("count", "count", 0, |row| Cell::Count(row.count()));
        table.add("threads", "threads", 11, |row| Cell::Count(row.threads.len() as u64));
        table.add("total", "total_ns", 0, |row| Cell::Time(row.totals.total_ns));
        table.add_spread("", true, |row| &row.totals.times);
        table.into_table(None)
    }

    fn notes(&self, shown: &[Listing<'_>], hidden: usize) -> Vec<String> {
        let any = |test: fn(&Row) -> bool| shown.iter().any(|entry| test(entry.row));
        let mut notes = Vec::new();
        let last = |ns| format!("only calls that ended in the last {}", readable_ns(ns));
        notes.extend(self.args.input.options().last.filter(|_| self.args.follow).map(last));
        if hidden > 0 {
            notes.push(format!("{} not shown", counted(hidden as u64, "more row")));
        }
        if let Some(category) = &self.args.share {
            let percent = 100.0 * fraction(self.rows.share_ns, self.all_ns);
            let (category, ns) = (printable(category), readable_ns(self.rows.share_ns));
            notes.push(format!("{category}: {ns}, {percent:.1}% of all time in scopes"));
        }
        notes.extend(self.run.futures_note(shown.iter().map(|entry| entry.name)));
        if any(|row| !row.totals.times.is_exact() && row.totals.times.untimed() == 0) {
            notes.push("~ approximate, within 1%: many calls, or folded ones".to_owned());
        }
        if any(|row| row.totals.times.untimed() > 0) {
            notes.push("~ beside untimed calls: estimated from those that were timed".to_owned());
        }
        if self.args.self_spread && any(|row| row.has_estimated_self_times) {
            notes.push("~ only an estimate where calls with children were folded".to_owned());
        }
        notes
    }
}
