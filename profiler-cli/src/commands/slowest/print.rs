//! The answer as text, CSV and JSON.

use profiler_analysis::Result;
use profiler_analysis::cause::question::Question;
use profiler_analysis::cause::slowest::Slowest;
use profiler_analysis::input::Topic;
use profiler_analysis::names::ShortNames;
use profiler_analysis::words::counted;
use profiler_log::readable_ns;

use super::facts::CallFacts;
use super::json;
use super::shown::{Shown, columns};
use crate::commands::usage_columns::UsageColumns;
use crate::output::{Format, Printout, Table};
use crate::status::ExitStatus;

pub(super) fn print(answer: &Slowest, question: &Question, format: Format) -> Result<ExitStatus> {
    let Slowest { run, overview, calls } = answer;
    let facts = CallFacts { run, overview, short: ShortNames::new(&run.catalog) };
    // With a name, all calls have it, and share one typical call.
    let named = calls.first().filter(|_| question.name.is_some());
    let shown =
        Vec::from_iter(calls.iter().zip(1..).map(|(call, rank)| Shown::new(&facts, call, rank)));
    let lines = shown
        .iter()
        .flat_map(|call| call.comparison.in_tree_order().into_iter().map(move |line| (call, line)));
    let lines = Vec::from_iter(lines);
    let table = Table::computed(columns(), lines.len(), |at| lines[at].0.row(lines[at].1));
    let (times, median_ns) = (&overview.times, overview.times.percentile(50.0));
    let json = json::SlowestJson {
        of_name: named.map(|call| json::NameJson {
            name: run.catalog.name(call.name),
            count: times.calls(),
            median_ns,
            typical: facts.call_json(&call.typical),
        }),
        calls: shown.iter().map(|call| call.json(named.is_none())).collect(),
        notes: [&overview.warnings, &overview.notes, &overview.asides]
            .into_iter()
            .flatten()
            .collect(),
    };
    let usage = UsageColumns::all_known(
        calls
            .iter()
            .flat_map(|it| [&it.tree, if it.victims.is_some() { &it.tree } else { &it.typical }])
            .map(|it| it.call.usage()),
    );
    let notes = match format {
        Format::Text => [&overview.notes[..], &usage.notes].concat(),
        _ => [&overview.warnings[..], &overview.notes].concat(),
    };
    Printout::new(run, Topic::SingleCalls, &notes).print(format, json, &table, |out| {
        overview.warnings.iter().try_for_each(|warning| writeln!(out, "{warning}"))?;
        if let Some(call) = named {
            let [median, max] = [median_ns, times.max()].map(readable_ns);
            let (name, count) = (facts.short.get(call.name), counted(times.calls(), "call"));
            writeln!(out, "{name}: {count}, median {median}, slowest {max}")?;
            writeln!(out, "typical: {}", facts.describe(&call.typical))?;
            facts.write_values(out, &call.typical)?;
        } else if calls.is_empty() {
            writeln!(out, "No call that ended took longer than is usual on its path.")?;
        } else {
            writeln!(out, "The worst calls of any name, by how much longer they took than is usual on their path:")?;
        }
        shown.iter().try_for_each(|call| call.write_text(out, &usage, named.is_none()))
    })
}
