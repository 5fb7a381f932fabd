//! Prints the first divergence, and a row for each name.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::input::RunFacts;
use profiler_analysis::words::{counted, datum_json, grouped};
use profiler_log::names::shorten_all;
use profiler_log::printable;
use serde::Serialize;
use serde_json::Value;

use super::Series;
use super::key::Tolerance;
use super::sighting::Sighting;
use crate::commands::diff::{SIDES, caveats, document, write_labels};
use crate::output::{self, Cell, Column, Format, Table, datum_cell};

/// `all` starts with the name that differs first, if any does.
pub(super) fn write(
    out: &mut dyn Write,
    all: &[Series],
    runs: &[RunFacts; 2],
    tolerance: Tolerance,
    format: Format,
) -> Result<()> {
    let first = all.first().filter(|series| series.differs());
    match format {
        Format::Text => {
            write_labels(out, runs)?;
            match first {
                Some(first) => write_first(out, first)?,
                None => {
                    let values = all.iter().map(|series| count(series, 0)).sum();
                    writeln!(out, "No divergence in {}.", counted(values, "recorded value"))?;
                }
            }
            writeln!(out)?;
            table(all).write_text(out)?;
            Ok(writeln!(out, "\n{}", notes(all, runs, tolerance).join("\n"))?)
        }
        Format::Csv => {
            runs.iter().for_each(RunFacts::warn_of_gaps);
            table(all).write_csv(out)
        }
        Format::Json => {
            let answer = Answer { divergence: first.map(divergence), values: table(all) };
            output::write_json(out, &document(runs, answer))
        }
    }
}

fn count(series: &Series, side: usize) -> u64 {
    series.counts[side].map_or(0, |counts| counts.count)
}

/// The occurrence of the first difference in the new run, or in the old run if the new has none.
fn occurrence(series: &Series) -> Option<u64> {
    series.first.iter().flatten().next_back().map(|seen| seen.occurrence)
}

fn write_first(out: &mut dyn Write, series: &Series) -> Result<()> {
    let (name, occurrence) = (printable(&series.name), occurrence(series).unwrap_or(0));
    writeln!(out, "First divergence: {name}, occurrence {}", grouped(occurrence))?;
    let shown = series.first.each_ref().map(|seen| seen.as_ref().map(|s| s.datum.to_string()));
    let width = shown.iter().flatten().map(|shown| shown.chars().count()).max().unwrap_or(0);
    for (side, word) in SIDES.into_iter().enumerate() {
        let (Some(seen), Some(datum)) = (&series.first[side], &shown[side]) else {
            writeln!(out, "  {word}  none: it has {}", counted(count(series, side), "such value"))?;
            continue;
        };
        let path: Vec<String> = seen.path.iter().map(|name| printable(name)).collect();
        let path = if path.is_empty() { "no scope".to_owned() } else { path.join(" > ") };
        writeln!(
            out,
            "  {word}  {datum:width$}  at {}:{} in {path}",
            printable(&seen.file),
            seen.line
        )?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Answer<'a> {
    divergence: Option<Divergence<'a>>,
    values: Table<'a>,
}

#[derive(Serialize)]
struct Divergence<'a> {
    name: &'a str,
    occurrence: Option<u64>,
    old: Option<Side<'a>>,
    new: Option<Side<'a>>,
}

#[derive(Serialize)]
struct Side<'a> {
    value: Value,
    occurrence: u64,
    path: &'a [String],
    file: &'a str,
    line: u32,
}

fn divergence(series: &Series) -> Divergence<'_> {
    let [old, new] = series.first.each_ref().map(|seen| {
        let Sighting { datum, occurrence, path, file, line, .. } = seen.as_ref()?;
        Some(Side { value: datum_json(datum), occurrence: *occurrence, path, file, line: *line })
    });
    Divergence { name: &series.name, occurrence: occurrence(series), old, new }
}

fn table(all: &[Series]) -> Table<'static> {
    let mut table = Table::new([
        Column::new("value", "name"),
        Column::new("order", "order"),
        Column::new("old count", "old_count").optional(1),
        Column::new("new count", "new_count").optional(1),
        Column::new("differing", "differing"),
        Column::new("first", "occurrence"),
        Column::new("old", "old").optional(2),
        Column::new("new", "new").optional(2),
    ]);
    let short = shorten_all(&all.iter().map(|series| series.name.as_str()).collect::<Vec<_>>());
    for (series, short) in all.iter().zip(short) {
        let cell = |seen: &Option<Sighting>| seen.as_ref().map(|seen| datum_cell(&seen.datum));
        let [old, new] = series.first.each_ref().map(|seen| cell(seen).unwrap_or(Cell::Empty));
        table.push([
            Cell::name(&short, &series.name),
            Cell::Text(if series.in_order { "time" } else { "any" }.to_owned()),
            Cell::Count(count(series, 0)),
            Cell::Count(count(series, 1)),
            Cell::Count(series.mismatch.unmatched.into_iter().max().unwrap_or(0)),
            occurrence(series).map_or(Cell::Empty, Cell::Count),
            old,
            new,
        ]);
    }
    table
}

fn notes(all: &[Series], runs: &[RunFacts; 2], tolerance: Tolerance) -> Vec<String> {
    let bounds = [(tolerance.relative, "relative"), (tolerance.absolute, "absolute")];
    let bounds = bounds.map(|(bound, kind)| bound.map(|bound| format!("{bound:e} {kind}")));
    let mut notes = vec![match bounds.into_iter().flatten().collect::<Vec<_>>().join(" or ") {
        none if none.is_empty() => "compared exactly; --tolerance allows for rounding".to_owned(),
        bounds => format!("floats compared within {bounds}"),
    }];
    if all.iter().any(|series| !series.in_order) {
        notes.push(
            "order any: a value may match any equal one of its name, as threads take turns by \
             chance;\n  shown are each run's earliest without a match (--order time pairs by time)"
                .to_owned(),
        );
    }
    for series in all.iter().filter(|series| series.is_only_reordered()) {
        let name = printable(&series.name);
        notes.push(format!("{name} has the same values in another order; --order any allows that"));
    }
    for series in all.iter().filter(|it| it.counts.iter().flatten().any(|it| it.has_cut_texts)) {
        let name = printable(&series.name);
        notes.push(format!("{name} has texts that were cut; only their starts are compared"));
    }
    notes.extend(caveats(runs));
    if runs.iter().any(|run| !run.gaps.is_complete()) {
        notes.push("missing values can fake a divergence or hide one".to_owned());
    }
    if runs.iter().any(|run| !run.gaps.dropped.is_empty()) {
        notes.push("record with PROFILER_OVERFLOW=block to drop nothing".to_owned());
    }
    notes
}
