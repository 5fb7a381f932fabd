//! `perfinfo check`.

mod budget;
mod measure;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use profiler_log::{printable, readable_ns};
use serde::Serialize;

use crate::error::{Error, Result, Verdict};
use crate::input::{Input, InputArgs, Run};
use crate::names::ShortNames;
use crate::output::{self, Cell, Column, Format, FormatArgs, Table, counted, grouped};
use budget::Budget;
use measure::{Measures, Reading};

const EXAMPLES: &str = "\
A budget is NAME:STATISTIC, one of < <= > >=, and a limit. The statistics are min, max, mean,
median, pN, total, self, wall, count and panics. A missing scope or an incomplete log never passes.

Examples:
  perfinfo check --budget 'detect:p99<5ms' --budget 'detect:count>=300'
  perfinfo check --budget-file budgets.txt perf.INFO";

/// Does this run keep its budgets?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A budget, such as 'detect:p99<5ms'; may be repeated
    #[arg(long, value_name = "BUDGET")]
    budget: Vec<Budget>,
    /// A file with a budget on each line; lines that start with # are comments
    #[arg(long, visible_alias = "budgets", value_name = "FILE")]
    budget_file: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct Answer<'a> {
    passed: bool,
    budgets: &'a Table<'a>,
}

pub(crate) fn run(args: &Args) -> Result<Verdict> {
    let mut budgets = args.budget.clone();
    for path in &args.budget_file {
        budgets.extend(budgets_in(path)?);
    }
    if budgets.is_empty() {
        return Err(Error::new("no budget: give --budget 'NAME:p99<5ms' or --budget-file FILE"));
    }
    let input = args.input.open()?.rereadable()?;
    let (measures, run) = Measures::read(&input)?;
    let findings = Findings::new(&budgets, &measures, &run, &input)?;
    let passed = findings.failed == 0 && run.gaps.is_complete();
    let printed = output::to_stdout(|out| match args.format.get() {
        Format::Text => findings.write_text(out, budgets.len() as u64, &run),
        Format::Csv => {
            findings.notes.iter().for_each(|note| output::warn(note));
            run.warn_of_gaps();
            findings.table.write_csv(out)
        }
        Format::Json => {
            output::write_json(out, &run.document(Answer { passed, budgets: &findings.table }))
        }
    });
    if passed { Verdict::Pass } else { Verdict::Fail }.after(printed)
}

fn budgets_in(path: &Path) -> Result<Vec<Budget>> {
    let failed = |error| Error::at(path, error);
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(failed)?;
    encoding_rs_io::DecodeReaderBytes::new(file).read_to_end(&mut bytes).map_err(failed)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let budgets = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(
        |(line, number)| {
            line.parse()
                .map_err(|cause| Error::new(format!("{}:{number}: {cause}", path.display())))
        },
    );
    match budgets.collect::<Result<Vec<Budget>>>()? {
        budgets if budgets.is_empty() => Err(Error::at(path, "no budgets in it")),
        budgets => Ok(budgets),
    }
}

struct Findings {
    table: Table<'static>,
    notes: Vec<String>,
    failed: u64,
}

impl Findings {
    fn new(budgets: &[Budget], measures: &Measures, run: &Run, input: &Input) -> Result<Self> {
        let table = Table::new([
            Column::new("result", "result"),
            Column::new("scope", "name"),
            Column::new("budget", "budget"),
            Column::new("", "limit"),
            Column::new("measured", "measured"),
            Column::new("", "exact"),
            Column::new("calls", "count").optional(1),
        ]);
        let mut this = Self { table, notes: Vec::new(), failed: 0 };
        let short = ShortNames::new(&run.catalog);
        for budget in budgets {
            let found = run.find(&budget.name).and_then(|name| {
                let never_ended = || Error::new(format!("no call of `{}` ended", budget.name));
                Ok((name, measures.get(name).ok_or_else(never_ended)?))
            });
            match found {
                Ok((name, totals)) => {
                    let reading = measure::read(budget, name, totals, input)?;
                    let cell = Cell::name(short.get(name), run.catalog.name(name));
                    this.add(budget, cell, Some(reading), totals.times.count(), run);
                }
                Err(Error::Message(cause)) => {
                    this.notes.extend(cause.lines().map(printable));
                    this.add(budget, Cell::name(&budget.name, &budget.name), None, 0, run);
                }
                Err(other) => return Err(other),
            }
        }
        Ok(this)
    }

    fn add(&mut self, budget: &Budget, name: Cell, read: Option<Reading>, calls: u64, run: &Run) {
        let result = match read.map(|reading| reading.kept) {
            None => "missing",
            Some(None) => "undecided",
            Some(Some(false)) => "broken",
            Some(Some(true)) if run.gaps.is_complete() => "ok",
            Some(Some(true)) => "incomplete",
        };
        self.failed += u64::from(!matches!(result, "ok" | "incomplete"));
        if result == "undecided" {
            let text = printable(&budget.text);
            self.notes
                .push(format!("{text}: folded calls are known within 1%, too near the limit"));
        }
        let measured = read.map_or(Cell::Empty, |Reading { measured, exact, .. }| {
            let shown = match budget.statistic.is_time() {
                false => grouped(measured),
                true if !exact => format!("~{}", readable_ns(measured)),
                // Three digits would hide on which side of the limit it is.
                true if readable_ns(measured) == readable_ns(budget.limit) => {
                    format!("{} ns", grouped(measured))
                }
                true => readable_ns(measured),
            };
            Cell::Figure(shown, measured.into())
        });
        self.table.push([
            Cell::Text(result.to_owned()),
            name,
            Cell::Text(budget.rule.clone()),
            Cell::Count(budget.limit),
            measured,
            Cell::Figure(String::new(), read.map(|reading| reading.exact).into()),
            Cell::Count(calls),
        ]);
    }

    fn write_text(&self, out: &mut dyn Write, budgets: u64, run: &Run) -> Result<()> {
        self.table.write_text(out)?;
        run.write_notes(out, self.notes.clone())?;
        let all = counted(budgets, "budget");
        match (self.failed, run.gaps.is_complete()) {
            (0, true) => writeln!(out, "\nPASS: {all} kept")?,
            (0, false) => writeln!(out, "\nFAIL: the log is incomplete, so no budget is proven")?,
            (failed, _) => writeln!(out, "\nFAIL: {failed} of {all} not kept")?,
        }
        Ok(())
    }
}
