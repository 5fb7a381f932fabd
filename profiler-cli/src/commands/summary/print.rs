//! A summary as tables.

use std::cmp::Reverse;
use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::call_paths::CallPath;
use profiler_analysis::input::RunFacts;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::counted;
use profiler_log::{NameId, printable, readable_ns};
use serde::Serialize;

use super::columns::{Columns, Entry};
use super::row::Row;
use super::{Grouping, SortKey, Summary, overhead};
use crate::commands::usage_columns::{SortBy, UsageColumns};
use crate::output::{Cell, Column, Format, Table, write_json};

/// Only so many of a path's last names are given. Whole paths would make the output of a deep
/// recursion grow with the square of its depth.
const MAX_PATH_NAMES: usize = 64;
/// The lines of a live view's screen that are left for the header and the notes.
const MARGIN_LINES: usize = 8;

#[derive(Serialize)]
struct Answer<'a> {
    wall: bool,
    scopes: Table<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frames: Option<Table<'a>>,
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
    summary: &'a Summary<'a>,
    run: &'a RunFacts,
    short: ShortNames,
    /// The self time of all scopes, which counts each thread's time once.
    all_ns: u64,
}

pub(super) fn write(
    out: &mut dyn Write,
    summary: &Summary<'_>,
    run: &RunFacts,
    height: Option<usize>,
) -> Result<()> {
    let args = summary.args;
    let all_ns = summary.rows.iter().map(|row| row.totals.self_ns).fold(0, u64::saturating_add);
    let printer = Printer { summary, run, short: ShortNames::new(&run.catalog), all_ns };
    let by_name = || run.catalog.names().map(|(name, _)| (name, None));
    let mut scopes = match args.by {
        Grouping::Name => printer.sorted(by_name(), &summary.rows),
        Grouping::Path => {
            let paths = summary.paths.all().map(|path| (summary.paths.name(path), Some(path)));
            printer.sorted(paths, &summary.rows)
        }
    };
    let frames = summary.apollo_frames_so_far();
    let frames = printer.sorted(by_name(), &frames);
    let height = height.filter(|_| args.format.get() == Format::Text);
    let room = height.map(|lines| lines.saturating_sub(MARGIN_LINES + frames.len()).max(1));
    let row_count = scopes.len();
    // Other profilers' logs have no modules, and `PROFILER_ONLY` would do nothing for them.
    let is_ours = run.catalog.sites().any(|site| !run.catalog.site(site).module.is_empty());
    let rows = scopes.iter().filter(|_| is_ours).map(|entry| (entry.name, entry.row));
    let overhead = overhead::note(rows, all_ns, run, &printer.short);
    scopes.truncate(args.top.into_iter().chain(room).min().unwrap_or(row_count));
    let usage = UsageColumns::new(&args.show, &args.sort, scopes.iter().map(|it| it.row.usage()));
    if args.format.get() != Format::Text && !args.follow {
        overhead.iter().chain(&usage.notes).for_each(|note| warn!("{note}"));
    }
    let table = printer.scope_table(&scopes, &usage);
    match args.format.get() {
        Format::Csv => table.write_csv(out),
        Format::Json => {
            let share = summary.share.as_ref().map(|share| ShareOfRun {
                category: &share.category,
                share_ns: share.total_ns,
                share: fraction(share.total_ns, all_ns),
            });
            let frames = (!frames.is_empty()).then(|| printer.frame_table(&frames));
            let document = run.document(Answer { wall: args.wall, scopes: table, frames, share });
            if !args.follow {
                return write_json(out, &document);
            }
            serde_json::to_writer(&mut *out, &document)?;
            Ok(writeln!(out)?)
        }
        Format::Text => {
            table.write_text(out)?;
            if !frames.is_empty() {
                writeln!(out)?;
                printer.frame_table(&frames).write_text(out)?;
            }
            let notes = printer.notes(&scopes, row_count - scopes.len());
            // The note on overhead is long, and would push a live view's table off the screen.
            let overhead = overhead.filter(|_| height.is_none());
            run.write_notes(out, notes.into_iter().chain(usage.notes).chain(overhead))
        }
    }
}

fn fraction(ns: u64, of_ns: u64) -> f64 {
    ns as f64 / of_ns.max(1) as f64
}

impl Printer<'_> {
    /// The rows that have calls, in the order of `--sort`. `keys` has an item for each of `rows`.
    fn sorted<'a>(
        &self,
        keys: impl Iterator<Item = (NameId, Option<CallPath>)>,
        rows: &'a [Row],
    ) -> Vec<Entry<'a>> {
        let entries = keys.zip(rows).map(|((name, path), row)| Entry {
            name,
            path,
            row,
            has_spread: self.run.has_spread(name),
        });
        let mut entries: Vec<Entry<'a>> = entries.filter(|entry| entry.row.count() > 0).collect();
        entries.sort_by_cached_key(|entry| {
            let (measured, figure) = match self.summary.args.sort {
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
        let args = self.summary.args;
        let times = if args.self_spread { row.self_times() } else { &row.totals.times };
        match key {
            SortKey::SelfTime => row.totals.self_ns,
            SortKey::Total => row.totals.total_ns,
            SortKey::Wall => row.totals.wall_ns,
            SortKey::Count => row.count(),
            SortKey::Threads => row.threads(),
            SortKey::Mean => times.mean(),
            SortKey::Median => times.percentile(50.0),
            SortKey::P90 => times.percentile(90.0),
            SortKey::P99 => times.percentile(99.0),
            SortKey::Min => times.min(),
            SortKey::Max => times.max(),
            SortKey::Name => 0,
        }
    }

    fn name_cell(&self, entry: &Entry<'_>) -> Cell {
        let whole = self.run.catalog.name(entry.name);
        match entry.path {
            None => Cell::name(self.short.get(entry.name), whole),
            Some(path) => Cell::name(&self.steps(path, |n| self.short.get(n)).join(" > "), whole),
        }
    }

    /// The last names of `path`, outermost first, each as `text` spells it.
    fn steps<'a>(&self, path: CallPath, text: impl Fn(NameId) -> &'a str) -> Vec<&'a str> {
        let paths = &self.summary.paths;
        let upwards = std::iter::successors(Some(path), |path| paths.parent(*path));
        let mut steps: Vec<&str> =
            upwards.take(MAX_PATH_NAMES).map(|p| text(paths.name(p))).collect();
        steps.extend((paths.depth(path) as usize > MAX_PATH_NAMES).then_some("…"));
        steps.reverse();
        steps
    }

    fn path_cell(&self, entry: &Entry<'_>) -> Cell {
        let Some(path) = entry.path else { return Cell::Empty };
        let steps = || self.steps(path, |name| self.run.catalog.name(name));
        match self.summary.args.format.get() {
            Format::Json => Cell::data_only(steps()),
            Format::Csv => Cell::Text(steps().join(";")),
            Format::Text => Cell::Empty,
        }
    }

    fn scope_table<'a>(&'a self, entries: &'a [Entry<'a>], usage: &UsageColumns) -> Table<'a> {
        let args = self.summary.args;
        let beside_usage = |rank| if usage.any_shown() { rank } else { 0 };
        let mut table = Columns::new(entries);
        table.add_for_entry(Column::new("scope", "name"), |entry| self.name_cell(entry));
        if args.by == Grouping::Path {
            table.add_for_entry(Column::new("", "path"), |entry| self.path_cell(entry));
        }
        table.add("count", "count", beside_usage(1), |row| Cell::Count(row.count()));
        let title = table.title_if("untimed", |row| row.totals.times.untimed() > 0);
        table.add(title, "", beside_usage(1), |row| Cell::Count(row.totals.times.untimed()));
        table.add("threads", "threads", 11, |row| Cell::Count(row.threads()));
        let title = table.title_if("panics", |row| row.totals.panics > 0);
        table.add(title, "panics", 4, |row| Cell::Count(row.totals.panics));
        let title = table.title_if("cancelled", |row| row.totals.cancelled > 0);
        table.add(title, "cancelled", 5, |row| Cell::Count(row.totals.cancelled));
        table.add("self", "self_ns", beside_usage(3), |row| row.time_cell(row.totals.self_ns));
        table.add("self%", "", 8, |row| Cell::Share(fraction(row.totals.self_ns, self.all_ns)));
        table.add("total", "total_ns", 0, |row| row.time_cell(row.totals.total_ns));
        let title = table.title_if("wall", |row| row.totals.wall_ns != row.totals.total_ns);
        table.add(title, "wall_ns", beside_usage(2), |row| row.time_cell(row.totals.wall_ns));
        if let Some(category) = &args.share {
            table.add(category, "share_ns", 0, |row| Cell::Time(row.share_ns));
            table.add(&format!("{category}%"), "share", 0, |row| {
                Cell::Share(fraction(row.share_ns, row.totals.total_ns))
            });
        }
        table.add_spread("", !args.self_spread, |row| &row.totals.times);
        table.add_spread("self_", args.self_spread, Row::self_times);
        table.add("", "folded", 0, |row| Cell::Count(row.totals.folded));
        table.add("", "exact", 0, |row| Cell::data_only(row.totals.times.is_exact()));
        table.add("", "self_estimated", 0, |row| Cell::data_only(row.has_estimated_self_times));
        table.add("", "untimed", 0, |row| Cell::Count(row.totals.times.untimed()));
        table.into_table(Some(usage))
    }

    fn frame_table<'a>(&'a self, entries: &'a [Entry<'a>]) -> Table<'a> {
        let mut table = Columns::new(entries);
        table.add_for_entry(Column::new("frame", "name"), |entry| self.name_cell(entry));
        table.add("count", "count", 0, |row| Cell::Count(row.count()));
        table.add("threads", "threads", 11, |row| Cell::Count(row.threads()));
        table.add("total", "total_ns", 0, |row| Cell::Time(row.totals.total_ns));
        table.add_spread("", true, |row| &row.totals.times);
        table.into_table(None)
    }

    fn notes(&self, shown: &[Entry<'_>], hidden: usize) -> Vec<String> {
        let any = |test: fn(&Row) -> bool| shown.iter().any(|entry| test(entry.row));
        let mut notes = Vec::new();
        let last = |ns| format!("only calls that ended in the last {}", readable_ns(ns));
        notes.extend(self.summary.recent.as_ref().map(|recent| last(recent.length_ns)));
        if hidden > 0 {
            notes.push(format!("{} not shown", counted(hidden as u64, "more row")));
        }
        if let Some(share) = &self.summary.share {
            let percent = 100.0 * fraction(share.total_ns, self.all_ns);
            let (category, ns) = (printable(&share.category), readable_ns(share.total_ns));
            notes.push(format!("{category}: {ns}, {percent:.1}% of all time in scopes"));
        }
        notes.extend(self.run.futures_note(shown.iter().map(|entry| entry.name)));
        if any(|row| !row.totals.times.is_exact() && row.totals.times.untimed() == 0) {
            notes.push("~ approximate, within 1%: many calls, or folded ones".to_owned());
        }
        if any(|row| row.totals.times.untimed() > 0) {
            notes.push("~ beside untimed calls: estimated from those that were timed".to_owned());
        }
        if self.summary.args.self_spread && any(|row| row.has_estimated_self_times) {
            notes.push("~ only an estimate where calls with children were folded".to_owned());
        }
        notes
    }
}
