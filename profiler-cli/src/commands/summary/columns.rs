//! Builds a summary's table a column at a time.

use profiler_analysis::index::row::Row;
use profiler_log::{Distribution, NameId, PathId, readable_ns};

use crate::commands::usage_columns::UsageColumns;
use crate::output::{Cell, Column, Table};

/// A row, with what it stands for.
pub(super) struct Listing<'a> {
    pub(super) name: NameId,
    pub(super) path: Option<PathId>,
    pub(super) row: &'a Row,
    /// See [`RunFacts::has_spread`](profiler_analysis::input::RunFacts::has_spread).
    pub(super) has_spread: bool,
}

/// A table that is described a column at a time.
pub(super) struct Columns<'a> {
    entries: &'a [Listing<'a>],
    columns: Vec<Column>,
    cells: Vec<MakeCell<'a>>,
}

type MakeCell<'a> = Box<dyn Fn(&Listing<'_>) -> Cell + 'a>;

impl<'a> Columns<'a> {
    pub(super) fn new(entries: &'a [Listing<'a>]) -> Self {
        Self { entries, columns: Vec::new(), cells: Vec::new() }
    }

    /// Adds a column whose cells need more of an [`Listing`] than its row.
    pub(super) fn add_for_entry(
        &mut self,
        column: Column,
        cell: impl Fn(&Listing<'_>) -> Cell + 'a,
    ) {
        self.columns.push(column);
        self.cells.push(Box::new(cell));
    }

    /// `rank` is as in [`Column::optional`].
    pub(super) fn add(
        &mut self,
        title: &str,
        key: &str,
        rank: u8,
        cell: impl Fn(&Row) -> Cell + 'a,
    ) {
        self.add_for_entry(Column::new(title, key).optional(rank), move |entry| cell(entry.row));
    }

    /// Returns `title` if the column `matters` for any row. Otherwise it returns an empty title,
    /// which leaves the column out of the text.
    pub(super) fn title_if(
        &self,
        title: &'static str,
        matters: impl Fn(&Row) -> bool,
    ) -> &'static str {
        if self.entries.iter().any(|entry| matters(entry.row)) { title } else { "" }
    }

    /// Adds the columns from the minimum to the maximum of `times`. `prefix` starts their keys.
    pub(super) fn add_spread(
        &mut self,
        prefix: &str,
        is_shown: bool,
        times: impl Fn(&Row) -> &Distribution + Copy + 'a,
    ) {
        let mut add = |name: &str, rank, cell: fn(&Distribution) -> Cell| {
            let title = if is_shown { name } else { "" };
            let column = Column::new(title, &format!("{prefix}{name}_ns")).optional(rank);
            // The mean needs only the sum, which every fold has.
            let follows_from_sum = name == "mean";
            let is_known = move |it: &Listing| {
                (it.has_spread || follows_from_sum) && it.row.totals.times.count() > 0
            };
            self.add_for_entry(column, move |entry| match is_known(entry) {
                true => cell(times(entry.row)),
                false => Cell::unknown(),
            });
        };
        add("min", 9, |times| Cell::Time(times.min()));
        add("mean", 7, |times| match times.untimed() {
            0 => Cell::Time(times.mean()),
            _ => Cell::estimate(times.mean()),
        });
        add("median", 4, |times| percentile(times, 50.0));
        add("p90", 10, |times| percentile(times, 90.0));
        add("p99", 5, |times| percentile(times, 99.0));
        add("max", 6, |times| Cell::Time(times.max()));
    }

    /// The columns of `usage`, if any, come last.
    pub(super) fn into_table(self, usage: Option<&UsageColumns>) -> Table<'a> {
        let Self { entries, mut columns, cells } = self;
        columns.extend(usage.into_iter().flat_map(UsageColumns::columns));
        let has_usage = usage.is_some();
        let row = move |index: usize| {
            let entry = &entries[index];
            let mut row: Vec<Cell> = cells.iter().map(|cell| cell(entry)).collect();
            if has_usage {
                row.extend(UsageColumns::cells(entry.row.usage()));
            }
            row
        };
        Table::computed(columns, entries.len(), row)
    }
}

fn percentile(times: &Distribution, percent: f64) -> Cell {
    let ns = times.percentile(percent);
    let mark = if times.is_exact() { "" } else { "~" };
    Cell::Figure(format!("{mark}{}", readable_ns(ns)), ns.into())
}

/// A sum of the times of `row`, or unknown if there is no timed call to estimate it from.
pub(super) fn time_cell(row: &Row, ns: u64) -> Cell {
    match (row.totals.times.count(), row.totals.times.untimed()) {
        (0, _) => Cell::unknown(),
        (_, 0) => Cell::Time(ns),
        _ => Cell::estimate(ns),
    }
}
