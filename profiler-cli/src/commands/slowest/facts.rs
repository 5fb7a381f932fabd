//! What is said of any call, be it slow or typical: when and where it ran, and its values.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::cause::call_values::Recorded;
use profiler_analysis::cause::question::Overview;
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::index::call::Clock;
use profiler_analysis::index::measure::Measure;
use profiler_analysis::input::{RunFacts, WallTime};
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::{counted, datum_json, grouped};
use profiler_log::readable_ns;

use super::json;

pub(super) struct CallFacts<'a> {
    pub(super) run: &'a RunFacts,
    pub(super) overview: &'a Overview,
    pub(super) short: ShortNames,
}

impl<'a> CallFacts<'a> {
    fn start_ns(&self, tree: &Subtree) -> Option<u64> {
        self.run.has_start_times.then(|| tree.call.node.start_ns.saturating_sub(self.run.origin_ns))
    }

    fn number(&self, tree: &Subtree) -> Option<u64> {
        self.overview.is_numbered.then_some(tree.call.number)
    }

    /// A call's time, and when and where it ran.
    pub(super) fn describe(&self, tree: &Subtree) -> String {
        let (call, node) = (&tree.call, &tree.call.node);
        let mut facts = vec![readable_ns(call.ns)];
        if call.clock == Clock::Running {
            facts[0] += &format!(" on a CPU of {}", readable_ns(node.busy_ns()));
        }
        facts.extend(self.number(tree).map(|number| format!("call {}", grouped(number))));
        facts.extend(self.start_ns(tree).map(|ns| format!("{} into the log", readable_ns(ns))));
        facts.extend(call.began.map(|began| format!("at {}", began.time_of_day())));
        facts.push(self.run.thread_label(&call.thread.name, call.thread.id));
        if let Some(future) = node.future() {
            let [busy, wall] = [node.busy_ns(), node.wall_ns()].map(readable_ns);
            facts.push(format!("busy {busy} of {wall} in {}", counted(future.polls, "poll")));
        }
        facts.extend(node.panicked.then(|| "panicked".to_owned()));
        facts.extend(node.cancelled.then(|| "cancelled".to_owned()));
        facts.join(", ")
    }

    pub(super) fn write_values(&self, out: &mut dyn Write, tree: &Subtree) -> Result<()> {
        for Recorded { name, count, first, in_caller } in tree.values.iter() {
            let listed = first.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            let rest = match *count > first.len() as u64 {
                true => format!(", … ({} in all)", grouped(*count)),
                false if *in_caller => " (in a caller)".to_owned(),
                false => String::new(),
            };
            writeln!(out, "  {} = {listed}{rest}", self.short.get(*name))?;
        }
        Ok(())
    }

    pub(super) fn call_json(&self, tree: &'a Subtree) -> json::CallJson<'a> {
        let (call, node) = (&tree.call, &tree.call.node);
        let values = tree.values.iter().map(|recorded| json::ValuesJson {
            name: self.run.catalog.name(recorded.name),
            count: recorded.count,
            first: recorded.first.iter().map(datum_json).collect(),
            in_caller: recorded.in_caller,
        });
        let measured = |it: Measure| (it.key().to_owned(), call.usage().get(it).into());
        json::CallJson {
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
