//! `perfinfo summary`.

use profiler_log::Statistics;

use crate::error::{Result, Verdict};
use crate::input::InputArgs;
use crate::names::ShortNames;
use crate::output::{Cell, Column, Format, FormatArgs, Table, to_stdout, write_json};

/// Where does the time go?
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: &Args) -> Result<Verdict> {
    let mut statistics = Statistics::default();
    let run = args.input.open()?.read(|piece| {
        statistics.add(piece.frame, piece.catalog);
        Ok(())
    })?;
    let short = ShortNames::new(&run.catalog);
    let mut table = Table::new([
        Column::new("scope", "name"),
        Column::new("count", "count"),
        Column::new("self", "self_ns"),
        Column::new("total", "total_ns").optional(1),
    ]);
    for (id, name) in run.catalog.names() {
        if let Some(totals) = statistics.get(id) {
            table.push([
                Cell::name(short.get(id), name),
                Cell::Count(totals.times.count()),
                Cell::Time(totals.self_ns),
                Cell::Time(totals.total_ns),
            ]);
        }
    }
    run.warn_of_gaps();
    Verdict::Pass.after(to_stdout(|out| match args.format.get() {
        Format::Text => table.write_text(out),
        Format::Csv => table.write_csv(out),
        Format::Json => {
            let mut document = run.to_json();
            document["scopes"] = table.to_json();
            write_json(out, &document)
        }
    }))
}
