//! `perfinfo values`.

use std::collections::BTreeMap;

use profiler_log::{Datum, NameId, Number, SiteId, Value};
use serde::Serialize;

use crate::error::{Result, Verdict};
use crate::input::{InputArgs, Run};
use crate::names::{self, ShortNames};
use crate::output::{self, Cell, Column, Format, FormatArgs, Table, counted};

const EXAMPLES: &str = "\
Examples:
  perfinfo values                 every perf_value! and trip count of the last run
  perfinfo values -t rows --json";

/// What did each value and trip count do?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show only this value
    #[arg(short = 't', long = "task_name", value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct Answer {
    values: Table<'static>,
}

pub(crate) fn run(args: &Args) -> Result<Verdict> {
    let mut by_name: BTreeMap<NameId, Series> = BTreeMap::new();
    let run = args.input.open()?.read(|piece| {
        for value in &piece.frame.values {
            let name = piece.catalog.name_of(value.site);
            by_name.entry(name).or_insert_with(|| Series::new(value)).add(value);
        }
        Ok(())
    })?;
    if let Some(typed) = &args.name {
        let wanted = names::find(typed, by_name.keys().map(|&id| (id, run.catalog.name(id))))?;
        by_name.retain(|name, _| *name == wanted);
    }
    let table = table(&by_name, &run);
    let nans: u64 = by_name.values().map(|series| series.nans).sum();
    output::to_stdout(|out| match args.format.get() {
        Format::Text if by_name.is_empty() => {
            writeln!(out, "No values: perf_value! and perf_loop! record them.")?;
            run.write_notes(out, [])
        }
        Format::Text => {
            table.write_text(out)?;
            let note = format!("{} left out of min, mean, max and sum", counted(nans, "NaN"));
            run.write_notes(out, (nans > 0).then_some(note))
        }
        Format::Csv => {
            run.warn_of_gaps();
            table.write_csv(out)
        }
        Format::Json => output::write_json(out, &run.document(Answer { values: table })),
    })?;
    Ok(Verdict::Pass)
}

/// A JSON number where one holds it exactly; else text, as for `NaN`, `inf` and beyond 64 bits.
fn number_json(number: Number) -> serde_json::Value {
    let exact = match number {
        Number::Bool(value) => return value.into(),
        Number::Int(value) => serde_json::Number::from_i128(value),
        Number::Huge(_) => None,
        float => serde_json::Number::from_f64(float.to_f64()),
    };
    exact.map_or_else(|| number.to_string().into(), Into::into)
}

/// A text is always a JSON string, even if it is all digits.
pub(super) fn datum_json(datum: &Datum) -> serde_json::Value {
    match datum {
        Datum::Number(number) => number_json(*number),
        Datum::Text(text) => (**text).into(),
    }
}

pub(super) fn datum_cell(datum: &Datum) -> Cell {
    match datum {
        Datum::Number(number) => number_cell(*number),
        Datum::Text(text) => Cell::Text(text.to_string()),
    }
}

fn number_cell(number: Number) -> Cell {
    Cell::Figure(number.to_string(), number_json(number))
}

/// All that one name recorded.
struct Series {
    site: SiteId,
    count: u64,
    nans: u64,
    texts: u64,
    first: Value,
    last: Value,
    range: Option<(Number, Number)>,
    /// `None` after a float or an overflow.
    exact_sum: Option<i128>,
    sum: f64,
}

impl Series {
    fn new(value: &Value) -> Self {
        let (site, first, last) = (value.site, value.clone(), value.clone());
        Self {
            site,
            count: 0,
            nans: 0,
            texts: 0,
            first,
            last,
            range: None,
            exact_sum: Some(0),
            sum: 0.0,
        }
    }

    fn add(&mut self, value: &Value) {
        self.count += 1;
        if value.at_ns < self.first.at_ns {
            self.first = value.clone();
        }
        if value.at_ns >= self.last.at_ns {
            self.last = value.clone();
        }
        let Some(number) = value.datum.number() else {
            self.texts += 1;
            return;
        };
        if number.to_f64().is_nan() {
            self.nans += 1;
            return;
        }
        let (min, max) = self.range.unwrap_or((number, number));
        let min = if is_less(number, min) { number } else { min };
        self.range = Some((min, if is_less(max, number) { number } else { max }));
        self.sum += number.to_f64();
        self.exact_sum = self.exact_sum.and_then(|sum| match number {
            Number::Int(value) => sum.checked_add(value),
            Number::Bool(value) => sum.checked_add(value.into()),
            _ => None,
        });
    }
}

/// Integers are not compared as floats, which cannot tell large neighbours apart.
fn is_less(a: Number, b: Number) -> bool {
    match (a, b) {
        (Number::Int(a), Number::Int(b)) => a < b,
        (Number::Huge(a), Number::Huge(b)) => a < b,
        (Number::Int(_), Number::Huge(_)) => true,
        _ => a.to_f64().total_cmp(&b.to_f64()).is_lt(),
    }
}

/// Six significant digits, for what is computed rather than recorded.
fn rounded(value: f64) -> Cell {
    let near: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    Cell::Figure(format!("{near:?}"), number_json(Number::F64(value.to_bits())))
}

fn table(by_name: &BTreeMap<NameId, Series>, run: &Run) -> Table<'static> {
    let column = |key| Column::new(key, key);
    let mut table = Table::new([
        Column::new("value", "name"),
        column("count"),
        column("min"),
        column("mean"),
        column("max"),
        column("sum").optional(1),
        column("first").optional(3),
        column("last").optional(2),
        Column::new("", "nans"),
        column("source").optional(4),
    ]);
    let short = ShortNames::new(&run.catalog);
    let mut rows: Vec<_> = by_name.iter().collect();
    rows.sort_by_key(|(_, series)| series.first.at_ns);
    for (&name, series) in rows {
        let site = run.catalog.site(series.site);
        let sum = series.exact_sum.map_or(series.sum, |sum| sum as f64);
        let [min, mean, max, sum] = match series.range {
            Some((min, max)) => [
                number_cell(min),
                rounded(sum / (series.count - series.nans - series.texts) as f64),
                number_cell(max),
                series.exact_sum.map_or(rounded(sum), |sum| number_cell(Number::Int(sum))),
            ],
            None => [const { Cell::Empty }; 4],
        };
        table.push([
            Cell::name(short.get(name), run.catalog.name(name)),
            Cell::Count(series.count),
            min,
            mean,
            max,
            sum,
            datum_cell(&series.first.datum),
            datum_cell(&series.last.datum),
            Cell::Count(series.nans),
            Cell::Text(format!("{}:{}", site.file, site.line)),
        ]);
    }
    table
}
