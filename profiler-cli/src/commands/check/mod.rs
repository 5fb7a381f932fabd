//! `perfinfo check`.

mod budget;
mod flows;
mod outcome;
mod totals;
mod usage;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use log::warn;
use profiler_analysis::flow::Survey;
use profiler_analysis::input::{Input, NO_WALL_TIMES, RunFacts};
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::counted;
use profiler_analysis::{Error, Result};
use profiler_log::{NameId, printable};
use serde::Serialize;

use crate::arguments::InputArgs;
use crate::output::{self, Cell, Column, Format, FormatArgs, Table};
use crate::status::ExitStatus;
use budget::{Budget, Statistic, Subject};
use flows::FlowLatencies;
use outcome::Outcome;
use totals::RunTotals;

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
    notes: &'a [String],
}

pub(crate) fn run(args: &Args) -> Result<ExitStatus> {
    let mut budgets = args.budget.clone();
    for path in &args.budget_file {
        budgets.extend(budgets_in(path)?);
    }
    if budgets.is_empty() {
        return Err(Error::new("no budget: give --budget 'NAME:p99<5ms' or --budget-file FILE"));
    }
    let input = args.input.open()?.rereadable()?;
    let (run_totals, run) = RunTotals::read(&input, &budgets, false)?;
    let findings = Findings::new(&budgets, &run_totals, &run, &input)?;
    let passed = findings.failed == 0 && run.gaps.is_complete();
    let printed = output::to_stdout(|out| match args.format.get() {
        Format::Text => findings.write_text(out, budgets.len() as u64, &run),
        Format::Csv => {
            findings.notes.iter().for_each(|note| warn!("{note}"));
            run.warn_of_gaps();
            findings.table.write_csv(out)
        }
        Format::Json => output::write_json(
            out,
            &run.document(Answer { passed, budgets: &findings.table, notes: &findings.notes }),
        ),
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

/// The scope or value that a budget names, and what the log says of it.
#[derive(Clone, Copy)]
struct Found {
    name: NameId,
    outcome: Outcome,
    /// The number of calls, or of a flow's items.
    count: u64,
}

struct Findings {
    table: Table<'static>,
    notes: Vec<String>,
    /// The budgets that are missing, undecided or broken.
    failed: u64,
}

impl Findings {
    fn new(
        budgets: &[Budget],
        run_totals: &RunTotals,
        run: &RunFacts,
        input: &Input,
    ) -> Result<Self> {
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
        let mut flows: Vec<FlowLatencies> = Vec::new();
        let has_latencies = budgets.iter().any(|budget| budget.subject == Subject::Latencies);
        let latencies = match has_latencies {
            true => RunTotals::read(input, budgets, true)?.0,
            false => RunTotals::default(),
        };
        for budget in budgets {
            let found = match budget.subject {
                Subject::Calls => this.judge_calls(budget, run_totals, run, input)?,
                Subject::Latencies => this.judge_calls(budget, &latencies, run, input)?,
                Subject::Flow => {
                    this.judge_flow(budget, &mut flows, &run_totals.values, run, input)?
                }
            };
            let label = |name: &str| match budget.subject {
                Subject::Flow => format!("flow({name})"),
                _ => name.to_owned(),
            };
            let (short, whole) = match found {
                Some(Found { name, .. }) => (short.get(name), run.catalog.name(name)),
                None => (&*budget.name, &*budget.name),
            };
            this.add(budget, Cell::name(&label(short), &label(whole)), found, run);
        }
        Ok(this)
    }

    /// Turns an error into a note, so that one missing name does not stop the other budgets.
    fn ok_or_note<T>(&mut self, found: Result<T>) -> Option<T> {
        if let Err(Error::Message(cause)) = &found {
            self.notes.extend(cause.lines().map(printable));
        }
        found.ok()
    }

    fn judge_calls(
        &mut self,
        budget: &Budget,
        run_totals: &RunTotals,
        run: &RunFacts,
        input: &Input,
    ) -> Result<Option<Found>> {
        let found = run.find(&budget.name).and_then(|name| {
            let never_ended = || Error::new(format!("no call of `{}` ended", budget.name));
            Ok((name, run_totals.get(name).ok_or_else(never_ended)?))
        });
        let Some((name, of_name)) = self.ok_or_note(found) else { return Ok(None) };
        let outcome = match (budget.subject, budget.statistic) {
            (Subject::Latencies, Statistic::Percentile(_)) if !run.has_wall_times(name) => {
                Outcome::unknown(NO_WALL_TIMES)
            }
            _ => totals::judge(budget, name, of_name, run, input)?,
        };
        if let Some(note) = outcome.note.filter(|note| !self.notes.iter().any(|it| it == note)) {
            self.notes.push(note.to_owned());
        }
        if budget.subject == Subject::Calls && run.is_future(name) {
            self.notes.extend(budget.by_wall_time().map(|other| {
                let (text, other) = (printable(&budget.text), printable(&other));
                format!("{text}: judges a future by its busy time; '{other}' judges its latency")
            }));
        }
        Ok(Some(Found { name, outcome, count: of_name.totals.times.calls() }))
    }

    /// `flows` holds the flows that earlier budgets have read, so that each is read only once.
    fn judge_flow<'a>(
        &mut self,
        budget: &Budget,
        flows: &mut Vec<FlowLatencies<'a>>,
        values: &'a Survey,
        run: &'a RunFacts,
        input: &Input,
    ) -> Result<Option<Found>> {
        let Some(name) = self.ok_or_note(values.find(&budget.name, run)) else { return Ok(None) };
        let at = flows.iter().position(|flow| flow.name == name).unwrap_or(flows.len());
        if at == flows.len() {
            flows.push(FlowLatencies::read(input, values, run, name)?);
            self.notes.append(&mut flows[at].notes);
        }
        let flow = &mut flows[at];
        if flow.count == 0 && !flow.lacks_values() {
            self.notes.push(format!("no item of `{}` finished", printable(&budget.name)));
            return Ok(None);
        }
        Ok(Some(Found { name, outcome: flow.outcome(budget)?, count: flow.count }))
    }

    fn add(&mut self, budget: &Budget, name: Cell, found: Option<Found>, run: &RunFacts) {
        let outcome = found.map(|found| found.outcome);
        let result = match outcome.map(|outcome| outcome.kept) {
            None => "missing",
            // The run's own remarks say why.
            Some(_) if !run.changes().is_empty() => "undecided",
            Some(Err(cause)) => {
                self.notes.push(format!("{}: {cause}", printable(&budget.text)));
                "undecided"
            }
            Some(Ok(false)) => "broken",
            Some(Ok(true)) if run.gaps.is_complete() => "ok",
            Some(Ok(true)) => "incomplete",
        };
        self.failed += u64::from(!matches!(result, "ok" | "incomplete"));
        let measured = outcome.map_or(Cell::Empty, |outcome| outcome.cell(budget));
        self.table.push([
            Cell::Text(result.to_owned()),
            name,
            Cell::Text(budget.rule.clone()),
            Cell::data_only(budget.limit),
            measured,
            Cell::data_only(outcome.map(|outcome| outcome.exact)),
            Cell::Count(found.map_or(0, |found| found.count)),
        ]);
    }

    fn write_text(&self, out: &mut dyn Write, budgets: u64, run: &RunFacts) -> Result<()> {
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
