//! `perfinfo values`.

use std::collections::BTreeMap;
use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::input::{RunFacts, Topic};
use profiler_analysis::names::{self, ShortNames};
use profiler_analysis::values::commonest::TextCount;
use profiler_analysis::values::read_values;
use profiler_analysis::values::series::ValueStats;
use profiler_analysis::words::{counted, grouped, number_json};
use profiler_log::{NameId, Number};
use serde::Serialize;

use crate::arguments::InputArgs;
use crate::output::{Cell, Column, Format, FormatArgs, Printout, Table, datum_cell, number_cell};
use crate::status::ExitStatus;

const EXAMPLES: &str = "\
Examples:
  perfinfo values                 every perf_value! and trip count of the last run
  perfinfo values -t url --top 20  the commonest texts
  perfinfo values -t rows --json";

const SUMMARISED: &str = "? is lost in a summary, and texts are counted only where they were kept";

/// What did each value and trip count do?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ValuesArgs {
    /// Show only this value
    #[arg(short = 't', long = "task_name", value_name = "NAME")]
    name: Option<String>,
    /// How many of the commonest texts to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct ValuesTable<'a> {
    values: &'a Table<'a>,
}

pub(crate) fn run(args: &ValuesArgs) -> Result<ExitStatus> {
    let (mut by_name, run) = read_values(&args.input.open()?)?;
    if let Some(typed) = &args.name {
        let wanted = names::find(typed, by_name.keys().map(|&id| (id, run.catalog.name(id))))?;
        by_name.retain(|name, _| *name == wanted);
    }
    let table = table(&by_name, &run, args.top);
    let nans: u64 = by_name.values().map(|series| series.nans).sum();
    let any = |test: fn(&ValueStats) -> bool| by_name.values().any(test);
    let notes = [
        (nans > 0)
            .then(|| format!("{} left out of all figures but the count", counted(nans, "NaN"))),
        any(|it| it.spread.is_rounded && it.percentile(50).is_some())
            .then(|| "~ approximate, within 1%: many different numbers".to_owned()),
        any(|it| it.summarised > 0).then(|| SUMMARISED.to_owned()),
    ];
    let notes =
        Vec::from_iter(notes.into_iter().flatten().filter(|_| args.format.get() == Format::Text));
    Printout::new(&run, Topic::Values, &notes).print(
        args.format.get(),
        ValuesTable { values: &table },
        &table,
        |out| {
            if by_name.is_empty() {
                return Ok(writeln!(out, "No values: perf_value! and perf_loop! record them.")?);
            }
            table.write_text(out)?;
            let (short, mut with_texts) =
                (ShortNames::new(&run.catalog), by_name.iter().filter(|it| it.1.texts > 0));
            with_texts
                .try_for_each(|(name, series)| write_texts(out, short.get(*name), series, args.top))
        },
    )
}

/// Six significant digits, for what is computed rather than recorded.
fn rounded(value: f64) -> Cell {
    Cell::Figure(format!("{:?}", significant(value, 6)), number_json(Number::F64(value.to_bits())))
}

fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

fn percentile(series: &ValueStats, percent: u64) -> Cell {
    match series.percentile(percent) {
        None if series.numbers > 0 => Cell::unknown(),
        None => Cell::Empty,
        Some(number) if !series.spread.is_rounded => number_cell(number),
        Some(number @ Number::Int(_)) => Cell::Figure(format!("~{number}"), number_json(number)),
        Some(number) => {
            Cell::Figure(format!("~{:?}", significant(number.to_f64(), 3)), number_json(number))
        }
    }
}

#[derive(Serialize)]
struct CommonText<'a> {
    text: &'a str,
    #[serde(flatten)]
    count: TextCount,
}

fn write_texts(out: &mut dyn Write, name: &str, series: &ValueStats, top: usize) -> Result<()> {
    let texts = series.top_texts(top);
    let mut table = Table::new([name, "count", "share"].map(|title| Column::new(title, "")));
    for &(text, TextCount { count, count_at_most }) in &texts {
        let shown = match count == count_at_most {
            true => grouped(count),
            false => format!("{} to {}", grouped(count), grouped(count_at_most)),
        };
        let share = match series.unseen() {
            0 => Cell::Share(count as f64 / series.count as f64),
            _ => Cell::unknown(),
        };
        table.push([Cell::Text(text.to_owned()), Cell::Figure(shown, count.into()), share]);
    }
    writeln!(out)?;
    if !texts.is_empty() {
        table.write_text(out)?;
    }
    if series.commonest.forgotten > 0 {
        let times = counted(series.commonest.forgotten, "time");
        writeln!(
            out,
            "{name} has too many texts to count them all; those left uncounted came at most {times} each"
        )?;
    }
    Ok(())
}

fn table(by_name: &BTreeMap<NameId, ValueStats>, run: &RunFacts, top: usize) -> Table<'static> {
    let column = |key| Column::new(key, key);
    let mut table = Table::new([
        Column::new("value", "name"),
        column("count"),
        column("min"),
        column("mean"),
        Column::new("median", ""),
        Column::new("p90", "").optional(5),
        Column::new("p99", "").optional(1),
        column("max"),
        column("sum").optional(1),
        column("first").optional(3),
        column("last").optional(2),
        Column::new("", "nans"),
        column("source").optional(6),
        Column::new("", "median"),
        Column::new("", "p90"),
        Column::new("", "p99"),
        Column::new("", "exact"),
        Column::new("", "texts"),
        Column::new("", "commonest"),
        Column::new("", "summarised"),
    ]);
    let short = ShortNames::new(&run.catalog);
    let mut rows: Vec<_> = by_name.iter().collect();
    rows.sort_by_key(|(_, series)| series.first.0);
    for (&name, series) in rows {
        let site = run.catalog.site(series.site);
        let sum = series.exact_sum.map_or(series.sum, |sum| sum as f64);
        let [min, mean, max, sum] = match series.range {
            Some((min, max)) => [
                number_cell(min.0),
                rounded(sum / series.numbers as f64),
                number_cell(max.0),
                series.exact_sum.map_or(rounded(sum), |sum| number_cell(Number::Int(sum))),
            ],
            None => [const { Cell::Empty }; 4],
        };
        let [median, p90, p99] = [50, 90, 99].map(|percent| percentile(series, percent));
        let commonest = series.top_texts(top).into_iter();
        let commonest = Vec::from_iter(commonest.map(|(text, count)| CommonText { text, count }));
        let is_exact =
            series.summarised == 0 && !series.spread.is_rounded && series.commonest.forgotten == 0;
        table.push([
            Cell::name(short.get(name), run.catalog.name(name)),
            Cell::Count(series.count),
            min,
            mean,
            median.clone(),
            p90.clone(),
            p99.clone(),
            max,
            sum,
            series.first.1.as_ref().map_or(Cell::unknown(), datum_cell),
            series.last.1.as_ref().map_or(Cell::unknown(), datum_cell),
            Cell::Count(series.nans),
            Cell::Text(format!("{}:{}", site.file, site.line)),
            median,
            p90,
            p99,
            Cell::data_only(is_exact),
            Cell::Count(series.texts),
            Cell::data_only(serde_json::to_value(commonest).unwrap_or_default()),
            Cell::Count(series.summarised),
        ]);
    }
    table
}
