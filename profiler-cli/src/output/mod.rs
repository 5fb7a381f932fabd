//! Where results go, and in which form.

mod datum;
mod escaping;
mod messages;
mod printout;
mod table;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use profiler_analysis::input::folder_of;
use profiler_analysis::{Error, Result};
use serde::Serialize;

pub(crate) use datum::{datum_cell, number_cell};
use escaping::Escaping;
pub(crate) use messages::{show_messages, show_progress};
pub(crate) use printout::Printout;
pub(crate) use table::{Cell, Column, Table, fitting, markdown_code};

/// `--json` and `--csv`, for commands that print tables.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct FormatArgs {
    /// Print JSON, with whole names and times in nanoseconds
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV, with whole names and times in nanoseconds
    #[arg(long)]
    csv: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
    Csv,
    Markdown,
}

impl FormatArgs {
    pub(crate) fn get(self) -> Format {
        match (self.json, self.csv) {
            (true, _) => Format::Json,
            (_, true) => Format::Csv,
            _ => Format::Text,
        }
    }
}

/// The same and `--markdown`, for answers that go into a pull request.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct ReviewFormatArgs {
    #[command(flatten)]
    others: FormatArgs,
    /// Print a Markdown table, for a pull request
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    markdown: bool,
}

impl ReviewFormatArgs {
    pub(crate) fn get(self) -> Format {
        if self.markdown { Format::Markdown } else { self.others.get() }
    }
}

/// Lets `write` fill standard output. Unlike `println!`, it does not panic on a closed pipe.
pub(crate) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    fill(io::stdout().lock(), io::stdout().is_terminal(), write)
}

/// Writes `text` without escaping, for control codes of our own such as colours. The caller must
/// have made any names in it printable.
pub(crate) fn to_stdout_unescaped(text: &str) -> Result<()> {
    fill(io::stdout().lock(), false, |out| Ok(out.write_all(text.as_bytes())?))
}

fn fill(
    target: impl Write,
    is_terminal: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, target);
    if is_terminal { write(&mut Escaping::new(&mut out)) } else { write(&mut out) }?;
    Ok(out.flush()?)
}

/// Lets `write` fill a file, or standard output for `None` and `-`. A failure leaves the file as
/// it was.
pub(crate) fn to_file(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let Some(path) = path.filter(|path| *path != "-") else { return to_stdout(write) };
    let failed = |error: io::Error| Error::at(path, format!("cannot write it: {error}"));
    let fill = |file: &File| fill(file, file.is_terminal(), write);
    // A device, a pipe or a symlink must be written to, and not replaced.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fill(&File::create(path).map_err(failed)?);
    }
    let folder = folder_of(path);
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    let draft = draft.map_err(failed)?;
    fill(draft.as_file())?;
    draft.persist(path).map(drop).map_err(|error| failed(error.error))
}

pub(crate) fn write_json(out: &mut dyn Write, document: &impl Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    Ok(writeln!(out)?)
}

/// Writes the header of a CSV file, and returns a writer for its rows. The header's first field is
/// always quoted, because DuckDB guesses from the first rows whether a file uses quotes at all.
pub(crate) fn csv_writer<'a, 'b>(
    out: &'a mut dyn Write,
    header: impl IntoIterator<Item = &'b str>,
) -> Result<csv::Writer<&'a mut dyn Write>> {
    let mut header = header.into_iter();
    write!(out, "\"{}\"", header.next().unwrap_or_default())?;
    header.try_for_each(|key| write!(out, ",{key}"))?;
    writeln!(out)?;
    Ok(csv::Writer::from_writer(out))
}

/// Writes one row of a CSV file. Unlike the `csv` crate's own conversion, this keeps a closed pipe
/// apart from other errors.
pub(crate) fn write_row(
    writer: &mut csv::Writer<&mut dyn Write>,
    row: impl IntoIterator<Item = String>,
) -> Result<()> {
    writer.write_record(row).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => Error::new(format!("cannot write the output: {other:?}")),
    })
}

/// Escapes `text` so that a spreadsheet does not take it for a formula.
pub(crate) fn csv_text(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// How many columns a line may take: `COLUMNS` if it is set, and otherwise the terminal's width.
/// `None` for a pipe or a file.
pub(crate) fn terminal_width() -> Option<usize> {
    let set = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    let measured = || console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    set.filter(|columns| *columns > 0).or_else(measured)
}
