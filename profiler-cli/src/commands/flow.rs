//! `perfinfo flow`.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::flow::{Flow, FlowAnswer, ItemRow};
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::input::Topic;
use profiler_analysis::words::counted;
use profiler_log::readable_ns;

use crate::arguments::InputArgs;
use crate::output::{Cell, Column, FormatArgs, Printout, Table};
use crate::status::ExitStatus;

const EXAMPLES: &str = "\
Every call that records the same value, as perf_value!(\"frame\", n) does, is a stage of one item.

Examples:
  perfinfo flow frame                      latency, and the three slowest frames stage by stage
  perfinfo flow request --top 10 a.INFO b.INFO     through two processes of one machine";

/// How long did each item take from end to end, and where did it wait?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct FlowArgs {
    /// The name of the value that tells items apart
    #[arg(value_name = "VALUE")]
    value: String,
    /// How many items to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    top: usize,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) fn run(args: &FlowArgs) -> Result<ExitStatus> {
    let input = args.input.open()?.rereadable()?;
    let index = Index::read(&input, Wanted { values: true, ..Wanted::default() })?;
    let value = index.values.find_id(&args.value, &index.run)?;
    let answer = Flow::read(&input, &index, value)?.answer(&input, args.top)?;
    let stages = stages_of(answer.items.iter().chain(&answer.first_unfinished));
    let printout = Printout::new(&index.run, Topic::Totals, &answer.notes);
    printout.print(args.format.get(), &answer, &stages, |out| write_text(out, &answer))
}

fn write_text(out: &mut dyn Write, answer: &FlowAnswer) -> Result<()> {
    writeln!(out, "{}: {}", answer.name.shown, answer.heading())?;
    if !answer.bounds.is_empty() {
        let mut latency = Table::new(answer.bounds.iter().map(|(name, _)| Column::new(name, "")));
        latency.push(answer.bounds.iter().map(|(_, it)| Cell::text_only(it.shown())));
        latency.write_text(out)?;
    }
    writeln!(out)?;
    shares(answer).write_text(out)?;
    for item in answer.items.iter().chain(&answer.first_unfinished) {
        let (name, value, start) = (&answer.name.shown, &item.value.shown, item.start_ns);
        let took = &item.latency;
        writeln!(out, "\n{name} {value}: {took}, from {} into the log", readable_ns(start))?;
        stages_of([item]).write_text(out)?;
        if item.stages_left_out > 0 {
            writeln!(out, "and {}", counted(item.stages_left_out, "later stage"))?;
        }
    }
    Ok(())
}

fn time(ns: Option<u64>) -> Cell {
    ns.map_or(Cell::unknown(), Cell::Time)
}

fn shares(answer: &FlowAnswer) -> Table<'static> {
    let titles = ["stage", "calls", "waiting", "work", "median", "max"];
    let mut table = Table::new(titles.map(|title| Column::new(title, "")));
    for row in &answer.stages {
        let share = |share: Option<f64>| share.map_or(Cell::unknown(), Cell::Share);
        table.push([
            Cell::name(&row.name.shown, ""),
            Cell::Count(row.count),
            share(row.wait_share),
            share(row.work_share),
            time(row.median_ns),
            time(row.max_ns),
        ]);
    }
    table
}

fn stages_of<'a>(items: impl IntoIterator<Item = &'a ItemRow>) -> Table<'static> {
    let mut table = Table::new([
        Column::new("", "value"),
        Column::new("", "item_start_ns"),
        Column::new("", "item_total_ns"),
        Column::new("stage", "name"),
        Column::new("at", "offset_ns").optional(1),
        Column::new("waited", "wait_ns"),
        Column::new("took", "total_ns"),
        Column::new(" ", "remark"),
    ]);
    for item in items {
        for stage in &item.stages {
            table.push([
                Cell::data_only(item.value.whole.clone()),
                Cell::Time(item.start_ns),
                time(item.total_ns),
                Cell::name(&stage.name.shown, stage.name.whole.as_str().unwrap_or_default()),
                Cell::Time(stage.offset_ns),
                time(stage.wait_ns),
                time(stage.total_ns),
                Cell::Text(stage.remark.clone()),
            ]);
        }
    }
    table
}
