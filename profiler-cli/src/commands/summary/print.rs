//! A summary as tables.

use std::cmp::Reverse;
use std::io::Write;

use profiler_log::{Distribution, NameId, printable, readable_ns};
use serde::Serialize;

use super::{Grouping, Row, SortKey, Summary, overhead};
use crate::analysis::call_paths::CallPath;
use crate::error::Result;
use crate::input::Run;
use crate::names::ShortNames;
use crate::output::{Cell, Column, Format, Table, counted, warn, write_json};

/// A deeper path is given by its end, or deep recursion would take quadratic room.
const MAX_PATH_NAMES: usize = 64;
/// The lines that a screen needs beside the rows.
const MARGIN_LINES: usize = 8;

struct Entry<'a> {
    name: NameId,
    path: Option<CallPath>,
    row: &'a Row,
    /// See [`Run::has_spread`].
    has_spread: bool,
}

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
    run: &'a Run,
    short: ShortNames,
    /// The self time of all scopes, which counts each thread's time once.
    all_ns: u64,
}

pub(super) fn write(
    out: &mut dyn Write,
    summary: &Summary<'_>,
    run: &Run,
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
    let frames = summary.apollo_frames();
    let frames = printer.sorted(by_name(), &frames);
    let height = height.filter(|_| args.format.get() == Format::Text);
    let room = height.map(|lines| lines.saturating_sub(MARGIN_LINES + frames.len()).max(1));
    let row_count = scopes.len();
    // Other profilers' logs have no modules, and their scopes cannot be left out in our way.
    let is_ours = run.catalog.sites().any(|site| !run.catalog.site(site).module.is_empty());
    let rows = scopes.iter().filter(|_| is_ours).map(|entry| (entry.name, entry.row));
    let overhead = overhead::note(rows, all_ns, &run.catalog, &printer.short);
    if args.format.get() != Format::Text && !args.follow {
        overhead.iter().for_each(|lines| warn(&lines.join("\n")));
    }
    scopes.truncate(args.top.into_iter().chain(room).min().unwrap_or(row_count));
    let table = printer.scope_table(&scopes);
    match args.format.get() {
        Format::Csv => table.write_csv(out),
        Format::Json => {
            let share = summary.share.as_ref().map(|share| ShareOfRun {
                category: &share.category,
                share_ns: share.total_ns,
                share: part(share.total_ns, all_ns),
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
            // The long list would push a table that is drawn again off the screen.
            let overhead = overhead.filter(|_| height.is_none());
            run.write_notes(out, notes.into_iter().chain(overhead.into_iter().flatten()))
        }
    }
}

fn flag(is_set: bool) -> Cell {
    Cell::Figure(String::new(), is_set.into())
}

fn percentile(times: &Distribution, percent: f64) -> Cell {
    let ns = times.percentile(percent);
    let mark = if times.is_exact() { "" } else { "~" };
    Cell::Figure(format!("{mark}{}", readable_ns(ns)), ns.into())
}

fn part(ns: u64, of_ns: u64) -> f64 {
    ns as f64 / of_ns.max(1) as f64
}

/// A table that is described a column at a time.
struct Columns<'a> {
    entries: &'a [Entry<'a>],
    columns: Vec<Column>,
    cells: Vec<MakeCell<'a>>,
}

type MakeCell<'a> = Box<dyn Fn(&Entry<'_>) -> Cell + 'a>;

impl<'a> Columns<'a> {
    fn new(entries: &'a [Entry<'a>]) -> Self {
        Self { entries, columns: Vec::new(), cells: Vec::new() }
    }

    fn add_entries(&mut self, column: Column, cell: impl Fn(&Entry<'_>) -> Cell + 'a) {
        self.columns.push(column);
        self.cells.push(Box::new(cell));
    }

    /// `rank` is as in [`Column::optional`].
    fn add(&mut self, title: &str, key: &str, rank: u8, cell: impl Fn(&Row) -> Cell + 'a) {
        self.add_entries(Column::new(title, key).optional(rank), move |entry| cell(entry.row));
    }

    /// `title` if any row has something to show under it.
    fn title_if(&self, title: &'static str, matters: impl Fn(&Row) -> bool) -> &'static str {
        if self.entries.iter().any(|entry| matters(entry.row)) { title } else { "" }
    }

    fn add_spread(&mut self, prefix: &str, is_shown: bool, times: fn(&Row) -> &Distribution) {
        let mut add = |name: &str, rank, cell: fn(&Distribution) -> Cell| {
            let title = if is_shown { name } else { "" };
            let column = Column::new(title, &format!("{prefix}{name}_ns")).optional(rank);
            let follows_from_sum = name == "mean";
            self.add_entries(column, move |entry| match entry.has_spread || follows_from_sum {
                true => cell(times(entry.row)),
                false => Cell::unknown(),
            });
        };
        add("min", 6, |times| Cell::Time(times.min()));
        add("mean", 4, |times| Cell::Time(times.mean()));
        add("median", 1, |times| percentile(times, 50.0));
        add("p90", 7, |times| percentile(times, 90.0));
        add("p99", 2, |times| percentile(times, 99.0));
        add("max", 3, |times| Cell::Time(times.max()));
    }

    fn into_table(self) -> Table<'a> {
        let Self { entries, columns, cells } = self;
        let row = move |index: usize| cells.iter().map(|cell| cell(&entries[index])).collect();
        Table::computed(columns, entries.len(), row)
    }
}

impl Printer<'_> {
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
            (Reverse(self.figure(entry.row)), self.short.get(entry.name))
        });
        entries
    }

    fn figure(&self, row: &Row) -> u64 {
        let args = self.summary.args;
        let times = if args.self_spread { row.self_times() } else { &row.totals.times };
        match args.sort {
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
            Format::Json => Cell::Figure(String::new(), steps().into()),
            Format::Csv => Cell::Text(steps().join(";")),
            Format::Text => Cell::Empty,
        }
    }

    fn scope_table<'a>(&'a self, entries: &'a [Entry<'a>]) -> Table<'a> {
        let args = self.summary.args;
        let mut table = Columns::new(entries);
        table.add_entries(Column::new("scope", "name"), |entry| self.name_cell(entry));
        if args.by == Grouping::Path {
            table.add_entries(Column::new("", "path"), |entry| self.path_cell(entry));
        }
        table.add("count", "count", 0, |row| Cell::Count(row.count()));
        table.add("threads", "threads", 8, |row| Cell::Count(row.threads()));
        let title = table.title_if("panics", |row| row.totals.panics > 0);
        table.add(title, "panics", 1, |row| Cell::Count(row.totals.panics));
        let title = table.title_if("cancelled", |row| row.totals.cancelled > 0);
        table.add(title, "cancelled", 2, |row| Cell::Count(row.totals.cancelled));
        table.add("self", "self_ns", 0, |row| Cell::Time(row.totals.self_ns));
        table.add("self%", "", 5, |row| Cell::Share(part(row.totals.self_ns, self.all_ns)));
        table.add("total", "total_ns", 0, |row| Cell::Time(row.totals.total_ns));
        let title = table.title_if("wall", |row| row.totals.wall_ns != row.totals.total_ns);
        table.add(title, "wall_ns", 0, |row| Cell::Time(row.totals.wall_ns));
        if let Some(category) = &args.share {
            table.add(category, "share_ns", 0, |row| Cell::Time(row.share_ns));
            table.add(&format!("{category}%"), "share", 0, |row| {
                Cell::Share(part(row.share_ns, row.totals.total_ns))
            });
        }
        table.add_spread("", !args.self_spread, |row| &row.totals.times);
        table.add_spread("self_", args.self_spread, Row::self_times);
        table.add("", "folded", 0, |row| Cell::Count(row.totals.folded));
        table.add("", "exact", 0, |row| flag(row.totals.times.is_exact()));
        table.add("", "self_estimated", 0, |row| flag(row.has_estimated_self_times));
        table.into_table()
    }

    fn frame_table<'a>(&'a self, entries: &'a [Entry<'a>]) -> Table<'a> {
        let mut table = Columns::new(entries);
        table.add_entries(Column::new("frame", "name"), |entry| self.name_cell(entry));
        table.add("count", "count", 0, |row| Cell::Count(row.count()));
        table.add("threads", "threads", 8, |row| Cell::Count(row.threads()));
        table.add("total", "total_ns", 0, |row| Cell::Time(row.totals.total_ns));
        table.add_spread("", true, |row| &row.totals.times);
        table.into_table()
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
            let percent = 100.0 * part(share.total_ns, self.all_ns);
            let (category, ns) = (printable(&share.category), readable_ns(share.total_ns));
            notes.push(format!("{category}: {ns}, {percent:.1}% of all time in scopes"));
        }
        notes.extend(self.run.futures_note(shown.iter().map(|entry| entry.name)));
        if any(|row| !row.totals.times.is_exact()) {
            notes.push("~ approximate, within 1%: many calls, or folded ones".to_owned());
        }
        if self.summary.args.self_spread && any(|row| row.has_estimated_self_times) {
            notes.push("~ only an estimate where calls with children were folded".to_owned());
        }
        notes
    }
}
