//! `perfinfo diff --values`: prints the first divergence, and a row for each name.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::compare::values::{
    Tolerance, ValueDifference, ValueSeries, ValueSighting, compare_values,
};
use profiler_analysis::input::{Input, Topic};
use profiler_analysis::words::{counted, datum_json, grouped};
use profiler_log::names::shorten_all;
use profiler_log::printable;
use serde_json::{Value, json};

use super::runs::{SIDES, caveats, heading, write_document};
use crate::output::{self, Cell, Column, Format, Table, datum_cell};
use crate::status::ExitStatus;

#[derive(Debug, clap::Args)]
#[group(id = "value_args", multiple = true, requires = "values")]
#[command(next_help_heading = "With --values")]
pub(super) struct MatchingArgs {
    /// Floats agree within this fraction of the larger one, such as 1e-9
    #[arg(long, value_name = "FRACTION", value_parser = parse_tolerance)]
    tolerance: Option<f64>,
    /// Floats agree within this distance; for results near zero
    #[arg(long, value_name = "DISTANCE", value_parser = parse_tolerance)]
    abs_tolerance: Option<f64>,
    /// How values are paired [default: by time where one thread recorded the name, else any]
    #[arg(long)]
    order: Option<Pairing>,
    /// Leave out this value; may be repeated
    #[arg(long, value_name = "NAME")]
    ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Pairing {
    /// The nth value of a name with the nth
    Time,
    /// Each value with any equal one of its name
    Any,
}

fn parse_tolerance(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| *number >= 0.0 && number.is_finite());
    number.ok_or_else(|| "expected a number that is not negative, such as 1e-9".to_owned())
}

pub(super) fn run(inputs: [Input; 2], args: &MatchingArgs, format: Format) -> Result<ExitStatus> {
    let tolerance = Tolerance { relative: args.tolerance, absolute: args.abs_tolerance };
    let in_order = args.order.map(|order| order == Pairing::Time);
    let found = compare_values(inputs, tolerance, in_order, &args.ignore)?;
    let (all, facts) = (&found.series[..], found.facts.each_ref());
    let labels = facts.map(|facts| facts.label.as_str());
    let first = all.first().filter(|series| series.differing() > 0);
    let printed = output::to_stdout(|out| match format {
        Format::Csv => {
            caveats(facts, Topic::Values).for_each(|caveat| warn!("{caveat}"));
            table(all).write_csv(out)
        }
        Format::Json => {
            let answer = json!({ "divergence": first.map(divergence) });
            write_document(out, facts, labels, answer, ("values", table(all)))
        }
        Format::Text | Format::Markdown => {
            writeln!(out, "{}\n", heading(labels).join("\n"))?;
            let values = counted(all.iter().map(|series| series.count(0)).sum(), "recorded value");
            match first {
                Some(first) => write_first(out, first)?,
                None => writeln!(out, "No divergence in {values}.")?,
            }
            writeln!(out)?;
            table(all).write_text(out)?;
            Ok(writeln!(out, "\n{}", notes(&found, tolerance).join("\n"))?)
        }
    });
    found.deaths.iter().for_each(|death| warn!("{death}"));
    let has_failed = first.is_some() || !found.deaths.is_empty();
    if has_failed { ExitStatus::Fail } else { ExitStatus::Pass }.after(printed)
}

fn occurrence(series: &ValueSeries) -> Option<u64> {
    series.first_difference().map(|seen| seen.occurrence)
}

fn divergence(series: &ValueSeries) -> Value {
    let [old, new] = series.first.each_ref().map(|seen| {
        let ValueSighting { datum, occurrence, path, file, line, .. } = seen.as_ref()?;
        let value = datum_json(datum);
        Some(json!({ "value": value, "occurrence": occurrence, "path": path, "file": file, "line": line }))
    });
    json!({ "name": series.name, "occurrence": occurrence(series), "old": old, "new": new })
}

fn write_first(out: &mut dyn Write, series: &ValueSeries) -> Result<()> {
    let (name, occurrence) = (printable(&series.name), occurrence(series).unwrap_or(0));
    writeln!(out, "First divergence: {name}, occurrence {}", grouped(occurrence))?;
    let shown = series.first.each_ref().map(|seen| seen.as_ref().map(|s| s.datum.to_string()));
    let width = shown.iter().flatten().map(|shown| shown.chars().count()).max().unwrap_or(0);
    for (side, word) in SIDES.into_iter().enumerate() {
        let (Some(seen), Some(datum)) = (&series.first[side], &shown[side]) else {
            writeln!(out, "  {word}  none: it has {}", counted(series.count(side), "such value"))?;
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

fn table(all: &[ValueSeries]) -> Table<'static> {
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
        let cell = |seen: &Option<ValueSighting>| seen.as_ref().map(|seen| datum_cell(&seen.datum));
        let [old, new] = series.first.each_ref().map(|seen| cell(seen).unwrap_or(Cell::Empty));
        table.push([
            Cell::name(&short, &series.name),
            Cell::Text(if series.in_order { "time" } else { "any" }.to_owned()),
            Cell::Count(series.count(0)),
            Cell::Count(series.count(1)),
            Cell::Count(series.differing()),
            occurrence(series).map_or(Cell::Empty, Cell::Count),
            old,
            new,
        ]);
    }
    table
}

fn notes(found: &ValueDifference, tolerance: Tolerance) -> Vec<String> {
    let ValueDifference { series: all, facts: runs, .. } = found;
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
    for series in all.iter().filter(|series| series.has_cut_texts()) {
        let name = printable(&series.name);
        notes.push(format!("{name} has texts that were cut; only their starts are compared"));
    }
    notes.extend(caveats(runs.each_ref(), Topic::Values));
    if runs.iter().any(|run| !run.gaps.is_complete()) {
        notes.push("missing values can fake a divergence or hide one".to_owned());
    }
    if runs.iter().any(|run| !run.gaps.dropped.is_empty()) {
        notes.push("record with PROFILER_OVERFLOW=block to drop nothing".to_owned());
    }
    notes
}
