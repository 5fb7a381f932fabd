//! Prints an answer in the format that the user has chosen, with what its input lacks.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::input::{RunFacts, Topic};
use serde::Serialize;

use super::table::{Table, markdown_code};
use super::{Format, to_stdout, write_json};
use crate::status::ExitStatus;

/// What is printed below an answer.
pub(crate) struct Printout<'a> {
    run: &'a RunFacts,
    /// The command's own notes, and then the remarks on the input that bear on its topic.
    notes: Vec<String>,
    own_notes: usize,
}

impl<'a> Printout<'a> {
    pub(crate) fn new(run: &'a RunFacts, topic: Topic, notes: &[String]) -> Self {
        Self { run, notes: [notes, &run.remarks(topic)].concat(), own_notes: notes.len() }
    }

    /// As [`Self::write`], to standard output. A closed pipe is no failure.
    pub(crate) fn print(
        &self,
        format: Format,
        json: impl Serialize,
        table: &Table,
        text: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<ExitStatus> {
        ExitStatus::Pass.after(to_stdout(|out| self.write(out, format, json, table, text)))
    }

    /// Writes `json` after the fields on the input, or `table` as CSV or Markdown, or what `text`
    /// writes.
    pub(crate) fn write(
        &self,
        out: &mut dyn Write,
        format: Format,
        json: impl Serialize,
        table: &Table,
        text: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match format {
            Format::Json => write_json(out, &self.run.document(json)),
            Format::Csv => {
                self.warn();
                table.write_csv(out)
            }
            Format::Markdown => {
                table.write_markdown(out)?;
                self.notes.iter().try_for_each(|note| {
                    Ok(writeln!(out, "\n{}", markdown_code(&note.replace('\n', " ")))?)
                })
            }
            Format::Text => {
                text(out)?;
                if !self.notes.is_empty() {
                    writeln!(out, "\n{}", self.notes.join("\n"))?;
                }
                Ok(())
            }
        }
    }

    /// Prints the notes on standard error, for output that has no room for them.
    pub(crate) fn warn(&self) {
        let (own, remarks) = self.notes.split_at(self.own_notes);
        own.iter().for_each(|note| warn!("{note}"));
        remarks.iter().for_each(|remark| warn!("{}: {remark}", self.run.label));
    }
}
