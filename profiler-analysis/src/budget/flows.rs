//! Judges budgets on the latencies of a flow.

use profiler_log::NameId;

use super::outcome::{CallsByVerdict, Outcome, calls_needed};
use super::rule::{Amount, Budget, Statistic};
use crate::Result;
use crate::flow::{Bounds, Flow, ItemStatus, Latencies, Visit};
use crate::index::Index;
use crate::input::Input;

/// The flow of one value, read once for all its budgets.
pub(crate) struct FlowLatencies<'a> {
    flow: Flow<'a>,
    pub(crate) name: NameId,
    /// The items that finished, unless folding has hidden which items some calls worked on.
    pub(crate) count: Option<u64>,
    /// What the latencies leave out or assume.
    pub(crate) notes: Vec<String>,
}

impl<'a> FlowLatencies<'a> {
    pub(crate) fn read(input: &Input, index: &'a Index, name: NameId) -> Result<Self> {
        let mut flow = Flow::read(input, index, name)?;
        let answer = flow.answer(input, 0)?;
        let notes = answer.notes.iter().map(|note| format!("flow({}): {note}", answer.name.shown));
        Ok(Self { flow, name, count: answer.count, notes: notes.collect() })
    }

    pub(crate) fn outcome(&mut self, budget: &Budget) -> Result<Outcome> {
        let Some(count) = self.count else {
            return Ok(Outcome::unknown("the log lacks the values of folded calls"));
        };
        let verdict = |Bounds { least_ns, most_ns }| budget.verdict_between(least_ns, most_ns);
        let (mut latencies, mut items) = (Latencies::default(), CallsByVerdict::default());
        self.flow.walk(|step| {
            if let Visit::Item(item) = step
                && item.status == ItemStatus::Finished
            {
                latencies.add(item.total());
                items.add(verdict(item.total()), 1);
            }
            Ok(())
        })?;
        let (bounds, kept, is_ranked_exactly) = match budget.statistic {
            Statistic::Percentile(percent) => {
                let needed = calls_needed(budget, percent, count);
                let is_exact = latencies.is_exact() || needed == 1 || needed == count;
                (
                    latencies.bounds(|times| times.percentile(percent)),
                    items.verdict(needed),
                    is_exact,
                )
            }
            Statistic::Mean => {
                let mean = latencies.bounds(|times| times.mean());
                (mean, verdict(mean), true)
            }
            _ => {
                let count = Bounds { least_ns: count, most_ns: count };
                (count, verdict(count), true)
            }
        };
        Ok(Outcome {
            measured: bounds.known_ns().map(Amount::Whole),
            exact: is_ranked_exactly && bounds.least_ns == bounds.most_ns,
            kept: kept.ok_or("folded stages leave the latency on either side of the limit"),
            note: None,
        })
    }
}
