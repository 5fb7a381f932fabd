//! One of the slowest calls as it is printed: its cause, its usage and its lines.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::cause::comparison::{Comparison, Pair, Part};
use profiler_analysis::cause::explain::SlowCall;
use profiler_analysis::cause::finding::{Cause, Finding};
use profiler_analysis::cause::reason::Reason;
use profiler_analysis::cause::sentence::Namer;
use profiler_analysis::cause::victims::Victims;
use profiler_analysis::words::{counted, grouped};
use profiler_log::{NameId, printable, readable_ns};
use serde_json::Value;

use super::facts::CallFacts;
use super::json;
use crate::commands::usage_columns::UsageColumns;
use crate::output::{Cell, Column, Table};

/// Text leaves out the least changed lines of a call beyond this many.
const SHOWN_LINES: usize = 24;
/// Text names this many kinds of victim of one poll.
const SHOWN_VICTIMS: usize = 8;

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
    facts: &'a CallFacts<'a>,
    call: &'a SlowCall,
    /// 1 for the slowest call.
    rank: u64,
    pub(super) comparison: Comparison<'a>,
}

impl<'a> Shown<'a> {
    pub(super) fn new(facts: &'a CallFacts<'a>, call: &'a SlowCall, rank: u64) -> Self {
        Self { facts, call, rank, comparison: call.comparison() }
    }

    fn with_namer<T>(&self, write: impl FnOnce(Namer<'_>) -> T) -> T {
        write(Namer { name: &|name| self.facts.short.get(name).to_owned(), run: self.facts.run })
    }

    fn whole_name(&self, name: NameId) -> &'a str {
        self.facts.run.catalog.name(name)
    }

    /// The file and the line of the scope that a finding names, if the log has them.
    fn source(&self, finding: &Finding) -> Option<(&'a str, u32)> {
        let site = self.facts.run.catalog.site(finding.site?);
        // Apollo's lines all come from its profiler's own file, and its sites have no module.
        (!site.module.is_empty() || self.facts.run.frame_names.is_empty())
            .then_some((&*site.file, site.line))
            .filter(|it| !it.0.is_empty())
    }

    fn blamed_line(&self) -> Option<usize> {
        self.call.cause.as_ref().map(|cause| cause.main().line)
    }

    /// The cells for the comparison's line at `index`.
    pub(super) fn row(&self, index: usize) -> Vec<Cell> {
        let line = &self.comparison.lines[index];
        let (short, whole) = match line.step() {
            Some(step) => {
                (self.with_namer(|namer| step.label(namer)), self.whole_name(step.name).to_owned())
            }
            None => (format!("({})", kind(line.part)), format!("({})", kind(line.part))),
        };
        let is_cause = self.blamed_line() == Some(index);
        // The text points at no code that merely happened to run when the thread lost its CPU, or
        // to wait when it was held.
        let is_marked =
            is_cause && !matches!(self.main_reason(), Some(Reason::Preempted | Reason::ThreadHeld));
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

    pub(super) fn write_text(
        &self,
        out: &mut dyn Write,
        usage: &UsageColumns,
        is_stall: bool,
    ) -> Result<()> {
        let (name, median) =
            (self.facts.short.get(self.call.name), readable_ns(self.call.median_ns));
        let name = match self.call.victims {
            Some(_) => format!("{name} held its thread in one poll: "),
            None if is_stall => format!("{name}, usually {median}: "),
            None => String::new(),
        };
        writeln!(out, "\n#{}: {name}{}", self.rank, self.facts.describe(&self.call.tree))?;
        self.facts.write_values(out, &self.call.tree)?;
        if !self.call.typical.is_found && self.call.victims.is_none() {
            writeln!(out, "  its usual calls were folded, so only their median is known")?;
        }
        if self.call.cause.is_none() {
            writeln!(out, "  no slower than the typical call")?;
        }
        for (index, finding) in self.call.findings().iter().enumerate() {
            let sentence = self.with_namer(|namer| finding.sentence(namer));
            writeln!(out, "  {} {sentence}", if index == 0 { "cause:" } else { " also:" })?;
            if let Some((file, line)) = self.source(finding) {
                writeln!(out, "     at: {}:{line}", printable(file))?;
            }
            let frames = finding.stall_site.iter().flat_map(|it| it.whereabouts.lines());
            for (index, frame) in frames.enumerate() {
                writeln!(out, "  {} {frame}", if index == 0 { "stack:" } else { "      " })?;
            }
        }
        self.write_victims(out)?;
        self.write_lines(out)?;
        self.write_usage(out, usage)
    }

    fn write_victims(&self, out: &mut dyn Write) -> Result<()> {
        let victims = self.call.victims.as_deref().unwrap_or_default();
        for &Victims { name, count, held_ns } in victims.iter().take(SHOWN_VICTIMS) {
            let calls = format!("{} of {}", counted(count, "call"), self.facts.short.get(name));
            match held_ns.map(readable_ns) {
                Some(held) => writeln!(out, "  held up: {calls}, by up to {held}")?,
                None => writeln!(
                    out,
                    "  perhaps: {calls}, first polled right after it; wall times lack a wait before that"
                )?,
            }
        }
        if victims.len() > SHOWN_VICTIMS {
            writeln!(out, "  … and {} more; --json has all", victims.len() - SHOWN_VICTIMS)?;
        }
        Ok(())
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
        let both = [("  this call", &self.call.tree), ("  typical", &*self.call.typical)];
        for (label, tree) in both.into_iter().take(if self.call.victims.is_some() { 1 } else { 2 })
        {
            let label = Cell::Text(label.to_owned());
            table.push([label].into_iter().chain(UsageColumns::cells(tree.call.usage())));
        }
        writeln!(out)?;
        table.write_text(out)
    }

    fn cause_json(&self, cause: &'a Cause) -> json::CauseJson<'a> {
        let line = &self.comparison.lines[cause.main().line];
        let steps = self.comparison.steps_to(cause.main().line);
        let wait = cause.main().wait().filter(|_| self.main_reason() == Some(Reason::Lock));
        let holder = wait.and_then(|wait| wait.holder.as_ref());
        json::CauseJson {
            path: steps.into_iter().map(|step| self.whole_name(step.name)).collect(),
            kind: kind(line.part),
            file: self.source(cause.main()).map(|it| it.0),
            line: self.source(cause.main()).map(|it| it.1),
            extra_ns: match cause.main().is_usual {
                true => line.sums.slow.ns as i64,
                false => line.extra_ns() as i64,
            },
            usual: cause.main().is_usual,
            reason: self.main_reason().and_then(json::reason),
            holder: holder.map(|holder| json::HolderJson {
                thread_name: &holder.thread_name,
                path: holder.path.iter().map(|&name| self.whole_name(name)).collect(),
            }),
            stolen_ns: cause.main().stolen_ns,
            holder_certainty: holder.and(wait).map(|wait| json::certainty(wait.certainty)),
            behind: cause.main().hold().map(|hold| json::HolderJson {
                thread_name: &hold.thread_name,
                path: hold.names().map(|name| self.whole_name(name)).collect(),
            }),
            stack: cause
                .main()
                .stall_site
                .as_ref()
                .map(|it| it.whereabouts.fields.clone())
                .unwrap_or_default(),
            sentences: cause
                .findings
                .iter()
                .map(|it| self.with_namer(|namer| it.sentence(namer)))
                .collect(),
        }
    }

    pub(super) fn json(&'a self, is_stall: bool) -> json::SlowCallJson<'a> {
        let SlowCall { name, median_ns, tree, typical, victims, .. } = self.call;
        let victim = |&Victims { name, count, held_ns }| json::VictimsJson {
            name: self.whole_name(name),
            count,
            held_ns,
        };
        let stall = is_stall.then(|| json::StallJson {
            name: self.whole_name(*name),
            median_ns: victims.is_none().then_some(*median_ns),
            typical: typical.is_found.then(|| self.facts.call_json(typical)),
            victims: victims.as_ref().map(|all| all.iter().map(victim).collect()),
        });
        let call = self.facts.call_json(tree);
        let cause = self.call.cause.as_ref().map(|cause| self.cause_json(cause));
        let order = self.comparison.in_tree_order();
        let tree = Table::computed(columns(), order.len(), move |at| self.row(order[at]));
        json::SlowCallJson { stall, call, cause, tree }
    }
}
