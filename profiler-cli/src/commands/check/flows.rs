//! Judges budgets on the latencies of a flow.

use profiler_analysis::Result;
use profiler_analysis::flow::{Bounds, Flow, ItemStatus, Latencies, Step, Survey};
use profiler_analysis::input::{Input, RunFacts};
use profiler_log::NameId;

use super::budget::{Amount, Budget, Statistic};
use super::outcome::{CallsByVerdict, Outcome, calls_needed};

/// The flow of one value, read once for all its budgets.
pub(super) struct FlowLatencies<'a> {
    flow: Flow<'a>,
    pub(super) name: NameId,
    /// The items that finished.
    pub(super) count: u64,
    /// What the latencies leave out or assume.
    pub(super) notes: Vec<String>,
}

impl<'a> FlowLatencies<'a> {
    pub(super) fn read(
        input: &Input,
        survey: &'a Survey,
        run: &'a RunFacts,
        name: NameId,
    ) -> Result<Self> {
        let mut flow = Flow::read(input, survey, run, name)?;
        let answer = flow.answer(input, 0)?;
        let notes = answer.notes.iter().map(|note| format!("flow({}): {note}", answer.name.shown));
        Ok(Self { flow, name, count: answer.count, notes: notes.collect() })
    }

    /// Whether folding has hidden which items some calls worked on.
    pub(super) fn lacks_values(&self) -> bool {
        self.flow.hidden_calls() > 0
    }

    pub(super) fn outcome(&mut self, budget: &Budget) -> Result<Outcome> {
        if self.lacks_values() {
            return Ok(Outcome::unknown("the log lacks the values of folded calls"));
        }
        let verdict = |Bounds { least_ns, most_ns }| budget.verdict_between(least_ns, most_ns);
        let (mut latencies, mut items) = (Latencies::default(), CallsByVerdict::default());
        self.flow.walk(|step| {
            if let Step::Item(item) = step
                && item.status == ItemStatus::Finished
            {
                latencies.add(item.total());
                items.add(verdict(item.total()), 1);
            }
            Ok(())
        })?;
        let (bounds, kept, is_ranked_exactly) = match budget.statistic {
            Statistic::Percentile(percent) => {
                let needed = calls_needed(budget, percent, self.count);
                let is_exact = latencies.is_exact() || needed == 1 || needed == self.count;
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
                let count = Bounds { least_ns: self.count, most_ns: self.count };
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
