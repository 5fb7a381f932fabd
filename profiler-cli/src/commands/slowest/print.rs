//! The answer as text, CSV and JSON.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::cause::call_values::Recorded;
use profiler_analysis::cause::sentence::thread_label;
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::index::measure::Measure;
use profiler_analysis::input::WallTime;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, datum_json, grouped};
use profiler_log::readable_ns;

use super::shown::{Shown, columns};
use super::{Answer, json};
use crate::commands::usage_columns::UsageColumns;
use crate::output::{self, Format, Table};

impl Answer {
    pub(super) fn write(&self, out: &mut dyn Write, format: Format) -> Result<()> {
        let short = ShortNames::new(&self.run.catalog);
        let calls = self.slowest.iter().zip(1..);
        let calls = calls.map(|(call, rank)| Shown::new(self, &short, call, rank));
        let times = &self.ranking.times;
        match format {
            Format::Text => {
                let [median, max] = [times.percentile(50.0), times.max()].map(readable_ns);
                let (name, count) = (short.get(self.name), counted(times.calls(), "call"));
                if let Some(warning) = &self.warning {
                    writeln!(out, "{warning}")?;
                }
                writeln!(out, "{name}: {count}, median {median}, slowest {max}")?;
                writeln!(out, "typical: {}", self.describe(&self.typical))?;
                self.write_values(out, &self.typical, &short)?;
                let trees = self.slowest.iter().map(|call| &call.tree).chain([&self.typical]);
                let usage = UsageColumns::all_known(trees.map(|tree| tree.call.usage()));
                for call in calls {
                    call.write_text(out, &usage)?;
                }
                self.run.write_notes(out, [self.notes.clone(), usage.notes].concat())
            }
            Format::Csv => {
                self.warning.iter().chain(&self.notes).for_each(|note| warn!("{note}"));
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
                    count: times.calls(),
                    median_ns: times.percentile(50.0),
                    typical: self.call_json(&self.typical),
                    calls: calls.map(Shown::into_json).collect(),
                    notes: self.warning.iter().chain(&self.notes).collect(),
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

    /// A call's time, and when and where it ran.
    pub(super) fn describe(&self, tree: &Subtree) -> String {
        let (call, node) = (&tree.call, &tree.call.node);
        let mut facts = vec![readable_ns(call.ns)];
        facts.extend(self.number(tree).map(|number| format!("call {}", grouped(number))));
        facts.extend(self.start_ns(tree).map(|ns| format!("{} into the log", readable_ns(ns))));
        facts.extend(call.began.map(|began| format!("at {}", began.time_of_day())));
        facts.push(thread_label(&call.thread.name, call.thread.id));
        if let Some(future) = node.future() {
            let [busy, wall] = [node.busy_ns(), node.wall_ns()].map(readable_ns);
            facts.push(format!("busy {busy} of {wall} in {}", counted(future.polls, "poll")));
        }
        facts.extend(node.panicked.then(|| "panicked".to_owned()));
        facts.extend(node.cancelled.then(|| "cancelled".to_owned()));
        facts.join(", ")
    }

    pub(super) fn write_values(
        &self,
        out: &mut dyn Write,
        tree: &Subtree,
        short: &ShortNames,
    ) -> Result<()> {
        for Recorded { name, count, first, in_caller } in tree.values.iter() {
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

    pub(super) fn call_json<'a>(&'a self, tree: &'a Subtree) -> json::Call<'a> {
        let (call, node) = (&tree.call, &tree.call.node);
        let values = tree.values.iter().map(|recorded| json::Values {
            name: self.run.catalog.name(recorded.name),
            count: recorded.count,
            first: recorded.first.iter().map(datum_json).collect(),
            in_caller: recorded.in_caller,
        });
        let measured = |it: Measure| (it.key().to_owned(), call.usage().get(it).into());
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
            usage: Measure::ALL.into_iter().map(measured).collect(),
            rough_states: call.usage().rough_states(),
            values: values.collect(),
        }
    }
}
