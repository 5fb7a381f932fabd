//! One of the slowest calls as it is printed: its cause, its usage and its lines.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::cause::SlowCall;
use profiler_analysis::cause::cause::Cause;
use profiler_analysis::cause::comparison::{Comparison, Pair, Part};
use profiler_analysis::cause::reason::Reason;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, grouped};
use profiler_log::{NameId, readable_ns};
use serde_json::Value;

use super::{Answer, json};
use crate::commands::usage_columns::UsageColumns;
use crate::output::{Cell, Column, Table};

/// Text leaves out the least changed lines of a call beyond this many.
const SHOWN_LINES: usize = 24;

/// The columns of [`Shown::row`].
pub(super) fn columns() -> [Column; 11] {
    [
        Column::new("", "rank"),
        Column::new("", "depth"),
        Column::new("  scope", "name"),
        Column::new("", "kind"),
        Column::new("this call", "total_ns"),
        Column::new("typical", "typical_ns"),
        Column::new("extra", "extra_ns"),
        Column::new("calls", "").optional(1),
        Column::new("", "count"),
        Column::new("", "typical_count"),
        Column::new("", "cause"),
    ]
}

fn kind(part: Part) -> &'static str {
    match part {
        Part::Scope(step) if step.is_worker => "worker",
        Part::Scope(_) => "scope",
        Part::SelfTime => "self",
        Part::Waiting => "waiting",
        Part::Writer => "writer",
        Part::Unlisted => "unlisted",
    }
}

fn signed(ns: i128) -> String {
    let sign = match ns {
        ..0 => "-",
        0 => "",
        1.. => "+",
    };
    format!("{sign}{}", readable_ns(ns.unsigned_abs() as u64))
}

pub(super) struct Shown<'a> {
    answer: &'a Answer,
    short: &'a ShortNames,
    call: &'a SlowCall,
    /// 1 for the slowest call.
    rank: u64,
    pub(super) comparison: Comparison<'a>,
}

impl<'a> Shown<'a> {
    pub(super) fn new(
        answer: &'a Answer,
        short: &'a ShortNames,
        call: &'a SlowCall,
        rank: u64,
    ) -> Self {
        Self { answer, short, call, rank, comparison: Comparison::new(&call.tree, &answer.typical) }
    }

    fn short_name(&self, name: NameId) -> String {
        self.short.get(name).to_owned()
    }

    fn whole_name(&self, name: NameId) -> &'a str {
        self.answer.run.catalog.name(name)
    }

    fn blamed_line(&self) -> Option<usize> {
        self.call.cause.as_ref().map(|cause| cause.main().line)
    }

    fn sentences(&self) -> Vec<String> {
        self.call.sentences(&|name| self.short_name(name))
    }

    /// The cells for the comparison's line at `index`.
    pub(super) fn row(&self, index: usize) -> Vec<Cell> {
        let line = &self.comparison.lines[index];
        let (short, whole) = match line.step() {
            Some(step) => {
                (step.label(&|name| self.short_name(name)), self.whole_name(step.name).to_owned())
            }
            None => (format!("({})", kind(line.part)), format!("({})", kind(line.part))),
        };
        let is_cause = self.blamed_line() == Some(index);
        // The text points at no code that merely happened to run when the thread lost its CPU.
        let is_marked = is_cause && self.main_reason() != Some(Reason::Preempted);
        let indent = format!("{} {}", if is_marked { '>' } else { ' ' }, "  ".repeat(line.depth));
        let calls = line.sums.map(|sums| sums.calls);
        let shown_calls = match calls {
            Pair { slow: 0, typical: 0 } => String::new(),
            Pair { slow, typical } if slow == typical => grouped(slow),
            Pair { slow, typical } => format!("{} vs {}", grouped(slow), grouped(typical)),
        };
        vec![
            Cell::Count(self.rank),
            Cell::Count(line.depth as u64),
            Cell::Name { indent, short, whole },
            Cell::Text(kind(line.part).to_owned()),
            Cell::Time(line.sums.slow.ns),
            Cell::Time(line.sums.typical.ns),
            Cell::Figure(signed(line.extra_ns()), (line.extra_ns() as i64).into()),
            Cell::Figure(shown_calls, Value::Null),
            Cell::Count(calls.slow),
            Cell::Count(calls.typical),
            Cell::Figure(String::new(), is_cause.into()),
        ]
    }

    fn main_reason(&self) -> Option<Reason> {
        self.call.cause.as_ref()?.main().reason()
    }

    /// The way to the blamed line, and the most changed of the other lines, in tree order.
    fn lines_to_show(&self) -> Vec<usize> {
        let lines = &self.comparison.lines;
        let mut by_change: Vec<usize> = (0..lines.len()).collect();
        by_change.sort_by_key(|&line| -lines[line].extra_ns().abs());
        let mut shown = vec![false; lines.len()];
        for line in by_change.into_iter().take(SHOWN_LINES).chain(self.blamed_line()) {
            for on_way in self.comparison.path_to(line) {
                shown[on_way] = true;
            }
        }
        self.comparison.in_tree_order().into_iter().filter(|&at| at == 0 || shown[at]).collect()
    }

    pub(super) fn write_text(&self, out: &mut dyn Write, usage: &UsageColumns) -> Result<()> {
        writeln!(out, "\n#{}: {}", self.rank, self.answer.describe(&self.call.tree))?;
        self.answer.write_values(out, &self.call.tree, self.short)?;
        if self.call.cause.is_none() {
            writeln!(out, "  no slower than the typical call")?;
        }
        for (index, sentence) in self.sentences().into_iter().enumerate() {
            writeln!(out, "  {} {sentence}", if index == 0 { "cause:" } else { " also:" })?;
        }
        self.write_lines(out)?;
        self.write_usage(out, usage)
    }

    fn write_lines(&self, out: &mut dyn Write) -> Result<()> {
        let shown = self.lines_to_show();
        let table = Table::computed(columns(), shown.len(), |at| self.row(shown[at]));
        writeln!(out)?;
        table.write_text(out)?;
        if shown.iter().any(|&line| self.comparison.lines[line].part == Part::Unlisted) {
            writeln!(out, "  (unlisted) is children in folded polls, which the other lines lack")?;
        }
        let hidden = (self.comparison.lines.len() - shown.len()) as u64;
        if hidden > 0 {
            writeln!(out, "  … {} with less change; --json has all", counted(hidden, "line"))?;
        }
        Ok(())
    }

    fn write_usage(&self, out: &mut dyn Write, usage: &UsageColumns) -> Result<()> {
        if !usage.any_shown() {
            return Ok(());
        }
        let mut table = Table::new([Column::new(" ", "")].into_iter().chain(usage.columns()));
        for (label, tree) in [("  this call", &self.call.tree), ("  typical", &self.answer.typical)]
        {
            let label = Cell::Text(label.to_owned());
            table.push([label].into_iter().chain(UsageColumns::cells(tree.call.usage())));
        }
        writeln!(out)?;
        table.write_text(out)
    }

    fn cause_json(&self, cause: &'a Cause) -> json::Cause<'a> {
        let line = &self.comparison.lines[cause.main().line];
        let steps = self.comparison.steps_to(cause.main().line);
        let wait = cause.main().wait().filter(|_| self.main_reason() == Some(Reason::Lock));
        let holder = wait.and_then(|wait| wait.holder.as_ref());
        json::Cause {
            path: steps.into_iter().map(|step| self.whole_name(step.name)).collect(),
            kind: kind(line.part),
            extra_ns: line.extra_ns() as i64,
            reason: self.main_reason().and_then(json::reason),
            holder: holder.map(|holder| json::Holder {
                thread_name: &holder.thread_name,
                path: holder.path.iter().map(|&name| self.whole_name(name)).collect(),
            }),
            holder_certainty: holder.and(wait).map(|wait| json::certainty(wait.certainty)),
            sentences: self.sentences(),
        }
    }

    pub(super) fn into_json(self) -> json::SlowCall<'a> {
        let call = self.answer.call_json(&self.call.tree);
        let cause = self.call.cause.as_ref().map(|cause| self.cause_json(cause));
        let order = self.comparison.in_tree_order();
        let tree = Table::computed(columns(), order.len(), move |at| self.row(order[at]));
        json::SlowCall { call, cause, tree }
    }
}
