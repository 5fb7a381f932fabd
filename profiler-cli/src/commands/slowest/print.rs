//! The answer as text, CSV and JSON.

use std::io::Write;

use profiler_log::{printable, readable_ns};
use serde_json::Value;

use super::{Answer, json};
use crate::analysis::slow_call::comparison::{Comparison, Line, Part};
use crate::analysis::slow_call::subtree::{Recorded, Subtree, Sums};
use crate::error::Result;
use crate::input::WallTime;
use crate::names::ShortNames;
use crate::output::datum_json;
use crate::output::{self, Cell, Column, Format, Table, counted, grouped};

/// Text leaves out the least changed parts of a call beyond this many.
const SHOWN_LINES: usize = 24;

impl Answer {
    pub(super) fn write(&self, out: &mut dyn Write, format: Format) -> Result<()> {
        let short = ShortNames::new(&self.run.catalog);
        let calls = self.slowest.iter().zip(1..).map(|(tree, rank)| {
            let comparison = Comparison::new(tree, &self.typical, self.by_wall);
            let cause = comparison.cause();
            Shown { answer: self, short: &short, rank, tree, comparison, cause }
        });
        let times = &self.ranking.times;
        match format {
            Format::Text => {
                let [median, max] = [times.percentile(50.0), times.max()].map(readable_ns);
                let (name, count) = (short.get(self.name), counted(times.count(), "call"));
                writeln!(out, "{name}: {count}, median {median}, slowest {max}")?;
                writeln!(out, "typical: {}", self.describe(&self.typical))?;
                self.write_values(out, &self.typical, &short)?;
                calls.into_iter().try_for_each(|call| call.write_text(out))?;
                self.run.write_notes(out, self.notes.clone())
            }
            Format::Csv => {
                self.notes.iter().for_each(|note| output::warn(note));
                self.run.warn_of_gaps();
                let calls: Vec<Shown> = calls.collect();
                let mut lines = Vec::new();
                for call in &calls {
                    lines.extend(
                        call.comparison.in_tree_order().into_iter().map(|line| (call, line)),
                    );
                }
                Table::computed(columns(), lines.len(), |at| lines[at].0.row(lines[at].1))
                    .write_csv(out)
            }
            Format::Json => {
                let answer = json::Answer {
                    name: self.run.catalog.name(self.name),
                    count: times.count(),
                    median_ns: times.percentile(50.0),
                    typical: self.call_json(&self.typical),
                    calls: calls.map(Shown::into_json).collect(),
                    notes: &self.notes,
                };
                output::write_json(out, &self.run.document(answer))
            }
        }
    }

    fn start_ns(&self, tree: &Subtree) -> Option<u64> {
        self.run.has_start_times.then(|| tree.call.node.start_ns.saturating_sub(self.run.origin_ns))
    }

    fn number(&self, tree: &Subtree) -> Option<u64> {
        self.is_numbered.then_some(tree.call.number)
    }

    fn describe(&self, tree: &Subtree) -> String {
        let (call, node) = (&tree.call, &tree.call.node);
        let mut facts = vec![readable_ns(call.ns)];
        facts.extend(self.number(tree).map(|number| format!("call {}", grouped(number))));
        facts.extend(self.start_ns(tree).map(|ns| format!("{} into the log", readable_ns(ns))));
        facts.extend(call.began.map(|began| format!("at {}", began.time_of_day())));
        facts.push(match &*call.thread.name {
            "" => format!("thread {}", call.thread.id),
            name => format!("thread {}", printable(name)),
        });
        if let Some(future) = node.future() {
            let [busy, wall] = [node.busy_ns(), node.wall_ns()].map(readable_ns);
            facts.push(format!("busy {busy} of {wall} in {}", counted(future.polls, "poll")));
        }
        facts.extend(node.panicked.then(|| "panicked".to_owned()));
        facts.extend(node.cancelled.then(|| "cancelled".to_owned()));
        facts.join(", ")
    }

    fn write_values(&self, out: &mut dyn Write, tree: &Subtree, short: &ShortNames) -> Result<()> {
        for Recorded { name, count, first, in_caller } in &tree.values {
            let listed = first.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            let rest = match *count > first.len() as u64 {
                true => format!(", … ({} in all)", grouped(*count)),
                false if *in_caller => " (in a caller)".to_owned(),
                false => String::new(),
            };
            writeln!(out, "  {} = {listed}{rest}", short.get(*name))?;
        }
        Ok(())
    }

    fn call_json<'a>(&'a self, tree: &'a Subtree) -> json::Call<'a> {
        let (call, node) = (&tree.call, &tree.call.node);
        let values = tree.values.iter().map(|recorded| json::Values {
            name: self.run.catalog.name(recorded.name),
            count: recorded.count,
            first: recorded.first.iter().map(datum_json).collect(),
            in_caller: recorded.in_caller,
        });
        json::Call {
            call: self.number(tree),
            start_ns: self.start_ns(tree),
            time_of_day: call.began.map(WallTime::time_of_day),
            total_ns: node.busy_ns(),
            wall_ns: node.wall_ns(),
            thread: call.thread.id,
            thread_name: &call.thread.name,
            panicked: node.panicked,
            cancelled: node.cancelled,
            values: values.collect(),
        }
    }
}

fn columns() -> [Column; 11] {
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
        Part::Scope(step) if step.worker => "worker",
        Part::Scope(_) => "scope",
        Part::SelfTime => "self",
        Part::Waiting => "waiting",
        Part::Writer => "writer",
        Part::Unlisted => "unlisted",
    }
}

fn signed(ns: i128) -> String {
    let size = readable_ns(ns.unsigned_abs() as u64);
    format!("{}{size}", ["-", "", "+"][(ns.signum() + 1) as usize])
}

/// One of the slowest calls.
struct Shown<'a> {
    answer: &'a Answer,
    short: &'a ShortNames,
    rank: u64,
    tree: &'a Subtree,
    comparison: Comparison,
    cause: Option<usize>,
}

impl<'a> Shown<'a> {
    /// Its short name and its whole one.
    fn names(&self, line: &Line) -> (String, String) {
        let Part::Scope(step) = line.part else {
            let name = format!("({})", kind(line.part));
            return (name.clone(), name);
        };
        let mark = if step.worker { " [workers]" } else { "" };
        let whole = self.answer.run.catalog.name(step.name).to_owned();
        (format!("{}{mark}", self.short.get(step.name)), whole)
    }

    fn cause_path(&self) -> Vec<usize> {
        self.cause.map(|cause| self.comparison.path_to(cause)).unwrap_or_default()
    }

    fn row(&self, index: usize) -> Vec<Cell> {
        let line = &self.comparison.lines[index];
        let (short, whole) = self.names(line);
        let is_cause = self.cause == Some(index);
        let indent = format!("{} {}", if is_cause { '>' } else { ' ' }, "  ".repeat(line.depth));
        let calls = match [line.slow, line.typical].map(|sums: Sums| sums.calls) {
            [0, 0] => String::new(),
            [slow, typical] if slow == typical => grouped(slow),
            [slow, typical] => format!("{} vs {}", grouped(slow), grouped(typical)),
        };
        vec![
            Cell::Count(self.rank),
            Cell::Count(line.depth as u64),
            Cell::Name { indent, short, whole },
            Cell::Text(kind(line.part).to_owned()),
            Cell::Time(line.slow.ns),
            Cell::Time(line.typical.ns),
            Cell::Figure(signed(line.extra_ns()), (line.extra_ns() as i64).into()),
            Cell::Figure(calls, Value::Null),
            Cell::Count(line.slow.calls),
            Cell::Count(line.typical.calls),
            Cell::Figure(String::new(), is_cause.into()),
        ]
    }

    /// The way to the cause, and the most changed of the other lines, in tree order.
    fn lines_to_show(&self) -> Vec<usize> {
        let lines = &self.comparison.lines;
        let mut by_change: Vec<usize> = (0..lines.len()).collect();
        by_change.sort_by_key(|&line| -lines[line].extra_ns().abs());
        let mut shown = vec![false; lines.len()];
        for line in by_change.into_iter().take(SHOWN_LINES).chain(self.cause) {
            self.comparison.path_to(line).into_iter().for_each(|line| shown[line] = true);
        }
        self.comparison.in_tree_order().into_iter().filter(|&at| at == 0 || shown[at]).collect()
    }

    fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        let lines = &self.comparison.lines;
        writeln!(out, "\n#{}: {}", self.rank, self.answer.describe(self.tree))?;
        self.answer.write_values(out, self.tree, self.short)?;
        let Some(cause) = self.cause.map(|cause| &lines[cause]) else {
            writeln!(out, "  no slower than the typical call")?;
            return self.write_table(out);
        };
        let path: Vec<String> =
            self.cause_path().into_iter().map(|line| self.names(&lines[line]).0).collect();
        let [part, whole] = [cause, &lines[0]].map(|line| signed(line.extra_ns()));
        writeln!(out, "  cause: {}, {part} (the whole call: {whole})", path.join(" > "))?;
        self.write_table(out)
    }

    fn write_table(&self, out: &mut dyn Write) -> Result<()> {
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

    fn into_json(self) -> json::SlowCall<'a> {
        let lines = &self.comparison.lines;
        let cause = self.cause.map(|cause| {
            let path = self.cause_path().into_iter().map(|line| &lines[line]);
            let scopes = path.filter(|line| matches!(line.part, Part::Scope(_)));
            json::Cause {
                path: scopes.map(|line| self.names(line).1).collect(),
                kind: kind(lines[cause].part),
                extra_ns: lines[cause].extra_ns() as i64,
            }
        });
        let (call, order) = (self.answer.call_json(self.tree), self.comparison.in_tree_order());
        let tree = Table::computed(columns(), order.len(), move |at| self.row(order[at]));
        json::SlowCall { call, cause, tree }
    }
}
