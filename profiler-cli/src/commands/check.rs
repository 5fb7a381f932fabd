//! `perfinfo check`.

use std::io::Read;
use std::path::{Path, PathBuf};

use profiler_analysis::budget::outcome::Outcome;
use profiler_analysis::budget::rule::{Amount, Budget, Subject};
use profiler_analysis::budget::{Checked, Standing, check};
use profiler_analysis::index::measure::Unit;
use profiler_analysis::input::Topic;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, decimals_to_tell_apart, grouped};
use profiler_analysis::{Error, Result};
use profiler_log::readable_ns;
use serde::Serialize;

use crate::arguments::InputArgs;
use crate::output::{Cell, Column, Format, Printout, ReviewFormatArgs, Table, to_stdout};
use crate::status::ExitStatus;

const EXAMPLES: &str = "\
A budget is NAME:STATISTIC, one of < <= > >=, and a limit. The statistics are min, max, mean,
median, pN, total, self, wall, count and panics. A missing scope or an incomplete log never passes.
A future counts its busy time; wall.p99, wall.max and the like are its latency.
flow(VALUE) in place of NAME is the latency of items from end to end; see `perfinfo flow`.
allocations, allocated_bytes, page_faults, running, runnable and blocked are sums over all calls;
with .mean or .max after them they are of one call. What was not measured never passes.

Examples:
  perfinfo check --budget 'detect:p99<5ms' --budget 'detect:count>=300'
  perfinfo check --budget 'tick:allocations<=0' --budget 'plan:allocated_bytes.max<4K'
  perfinfo check --budget 'flow(frame):p99<50ms'
  perfinfo check --budget-file budgets.txt perf.INFO";

/// Does this run keep its budgets?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct CheckArgs {
    /// A budget, such as 'detect:p99<5ms'; may be repeated
    #[arg(long, value_name = "BUDGET")]
    budget: Vec<Budget>,
    /// A file with a budget on each line; lines that start with # are comments
    #[arg(long, visible_alias = "budgets", value_name = "FILE")]
    budget_file: Vec<PathBuf>,
    #[command(flatten)]
    format: ReviewFormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    passed: bool,
    budgets: &'a Table<'a>,
    notes: &'a [String],
}

pub(crate) fn run(args: &CheckArgs) -> Result<ExitStatus> {
    let mut budgets = args.budget.clone();
    for path in &args.budget_file {
        budgets.extend(budgets_in(path)?);
    }
    if budgets.is_empty() {
        return Err(Error::new("no budget: give --budget 'NAME:p99<5ms' or --budget-file FILE"));
    }
    let input = args.input.open()?.rereadable()?;
    let Checked { run, results, notes } = check(&input, &budgets)?;
    let mut table = Table::new([
        Column::new("result", "result"),
        Column::new("scope", "name"),
        Column::new("budget", "budget"),
        Column::new("", "limit"),
        Column::new("measured", "measured"),
        Column::new("", "exact"),
        Column::new("calls", "count").optional(1),
    ]);
    let short = ShortNames::new(&run.catalog);
    for (budget, (standing, found)) in budgets.iter().zip(&results) {
        let names =
            found.map_or([&*budget.name; 2], |it| [short.get(it.name), run.catalog.name(it.name)]);
        let [short, whole] = names.map(|it| {
            if budget.subject == Subject::Flow { format!("flow({it})") } else { it.to_owned() }
        });
        table.push([
            Cell::Text(format!("{standing:?}").to_lowercase()),
            Cell::name(&short, &whole),
            Cell::Text(budget.rule.clone()),
            Cell::data_only(budget.limit),
            found.map_or(Cell::Empty, |it| measured_cell(it.outcome, budget)),
            Cell::data_only(found.map(|it| it.outcome.exact)),
            found.map_or(Some(0), |it| it.count).map_or(Cell::unknown(), Cell::Count),
        ]);
    }
    let failed =
        results.iter().filter(|it| !matches!(it.0, Standing::Ok | Standing::Incomplete)).count();
    let (all, passed) =
        (counted(budgets.len() as u64, "budget"), failed == 0 && run.gaps.is_complete());
    let conclusion = match failed {
        0 if passed => format!("PASS: {all} kept"),
        0 => "FAIL: the log is incomplete, so no budget is proven".to_owned(),
        _ => format!("FAIL: {failed} of {all} not kept"),
    };
    let (format, json) = (args.format.get(), CheckJson { passed, budgets: &table, notes: &notes });
    // Anything that the log lacks can fail the check.
    let printout = Printout::new(&run, Topic::Everything, &notes);
    let printed = to_stdout(|out| {
        printout.write(out, format, json, &table, |out| table.write_text(out))?;
        if matches!(format, Format::Text | Format::Markdown) {
            writeln!(out, "\n{conclusion}")?;
        }
        Ok(())
    });
    if passed { ExitStatus::Pass } else { ExitStatus::Fail }.after(printed)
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

/// The measured figure, as the table shows it.
fn measured_cell(outcome: Outcome, budget: &Budget) -> Cell {
    let Some(measured) = outcome.measured else { return Cell::unknown() };
    let (unit, number) = (budget.statistic.unit(), measured.rounded());
    let is_like_limit = unit.readable(number) == unit.readable(budget.limit.rounded());
    let shown = match (unit, measured) {
        (Unit::Nanoseconds, _) if !outcome.exact => readable_ns(number),
        // Three digits would hide on which side of the limit the figure is.
        (Unit::Nanoseconds, _) if is_like_limit => format!("{} ns", grouped(number)),
        (Unit::Bytes, Amount::Fraction(mean)) if is_like_limit => format!("{mean} B"),
        (Unit::Bytes, _) if is_like_limit => format!("{} B", grouped(number)),
        (Unit::Count, Amount::Fraction(mean)) => {
            format!("{mean:.*}", decimals_to_tell_apart(mean, budget.limit.to_f64()))
        }
        _ => unit.readable(number),
    };
    let mark = if outcome.exact { "" } else { "~" };
    Cell::Figure(format!("{mark}{shown}"), measured.into())
}
