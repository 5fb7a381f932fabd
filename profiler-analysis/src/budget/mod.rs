//! Judges whether a run keeps its budgets.

mod calls;
mod flows;
pub mod outcome;
pub mod rule;
mod usage;

use foldhash::HashMap;
use profiler_log::{NameId, printable};

use crate::index::point::Group;
use crate::index::{Index, Wanted};
use crate::input::{Input, NO_WALL_TIMES, RunFacts};
use crate::{Error, Result};
use calls::judge_calls;
use flows::FlowLatencies;
use outcome::Outcome;
use rule::{Budget, Statistic, Subject};
use usage::PerCall;

/// How a budget fares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ok,
    /// It is kept as far as the log goes, but the log lacks something.
    Incomplete,
    Broken,
    Undecided,
    Missing,
}

/// The scope or value that a budget names, and what the log says of it.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    pub name: NameId,
    pub outcome: Outcome,
    /// The number of calls, or of a flow's items if that can be known.
    pub count: Option<u64>,
}

#[derive(Debug)]
pub struct Checked {
    pub run: RunFacts,
    /// One for each budget.
    pub results: Vec<(Standing, Option<Found>)>,
    pub notes: Vec<String>,
}

pub fn check(input: &Input, budgets: &[Budget]) -> Result<Checked> {
    let values = budgets.iter().any(|budget| budget.subject == Subject::Flow);
    let has_usage = budgets.iter().any(|budget| matches!(budget.statistic, Statistic::Usage(..)));
    let mut per_call: HashMap<Group, PerCall> = HashMap::default();
    let index =
        Index::read_also(input, Wanted { rows: true, values, ..Wanted::default() }, |piece| {
            let nodes = if has_usage { &piece.frame.nodes[..] } else { &[] };
            for node in nodes.iter().filter(|node| node.calls() > 0) {
                let frame = piece.context.frame_name.filter(|_| node.depth == 1).map(Group::Frame);
                for group in
                    frame.into_iter().chain([Group::Scope(piece.catalog.name_of(node.site))])
                {
                    per_call.entry(group).or_default().add(node, piece.frame.thread.measures);
                }
            }
        })?;
    let mut judge = Judge { input, index: &index, per_call, flows: Vec::new(), notes: Vec::new() };
    let results = budgets.iter().map(|budget| judge.judge(budget)).collect::<Result<_>>()?;
    let notes = judge.notes;
    Ok(Checked { run: index.run, results, notes })
}

struct Judge<'a> {
    input: &'a Input,
    index: &'a Index,
    per_call: HashMap<Group, PerCall>,
    /// The flows that earlier budgets have read, so that each is read only once.
    flows: Vec<FlowLatencies<'a>>,
    notes: Vec<String>,
}

impl Judge<'_> {
    fn judge(&mut self, budget: &Budget) -> Result<(Standing, Option<Found>)> {
        let found =
            if budget.subject == Subject::Flow { self.flow(budget) } else { self.calls(budget) }?;
        let standing = match found.map(|found| found.outcome.kept) {
            None => Standing::Missing,
            // The run's own remarks say why.
            Some(_) if !self.index.run.changes().is_empty() => Standing::Undecided,
            Some(Err(cause)) => {
                self.notes.push(format!("{}: {cause}", printable(&budget.text)));
                Standing::Undecided
            }
            Some(Ok(false)) => Standing::Broken,
            Some(Ok(true)) if self.index.run.gaps.is_complete() => Standing::Ok,
            Some(Ok(true)) => Standing::Incomplete,
        };
        Ok((standing, found))
    }

    /// Turns an error into a note, so that one missing name does not stop the other budgets.
    fn ok_or_note<T>(&mut self, found: Result<T>) -> Option<T> {
        if let Err(Error::Message(cause)) = &found {
            self.notes.extend(cause.lines().map(printable));
        }
        found.ok()
    }

    fn calls(&mut self, budget: &Budget) -> Result<Option<Found>> {
        let Index { run, rows, .. } = self.index;
        let found = run.find(&budget.name).and_then(|name| {
            let ended = |group| Some((group, rows.get(group).filter(|row| row.count() > 0)?));
            let never_ended = || Error::new(format!("no call of `{}` ended", budget.name));
            ended(Group::Scope(name)).or_else(|| ended(Group::Frame(name))).ok_or_else(never_ended)
        });
        let Some((group, row)) = self.ok_or_note(found) else { return Ok(None) };
        let name = group.name();
        let outcome = match (budget.subject, budget.statistic) {
            (Subject::Latencies, Statistic::Percentile(_)) if !run.has_wall_times(name) => {
                Outcome::unknown(NO_WALL_TIMES)
            }
            _ => judge_calls(
                budget,
                name,
                row,
                self.per_call.entry(group).or_default(),
                run,
                self.input,
            )?,
        };
        if let Some(note) = outcome.note.filter(|note| !self.notes.iter().any(|it| it == note)) {
            self.notes.push(note.to_owned());
        }
        let is_latency =
            budget.subject == Subject::Latencies || budget.statistic == Statistic::Wall;
        let held = run.held_threads_note().filter(|note| is_latency && !self.notes.contains(note));
        self.notes.extend(held);
        if budget.subject == Subject::Calls && run.is_future(name) {
            self.notes.extend(budget.by_wall_time().map(|other| {
                let (text, other) = (printable(&budget.text), printable(&other));
                format!("{text}: judges a future by its busy time; '{other}' judges its latency")
            }));
        }
        Ok(Some(Found { name, outcome, count: Some(row.count()) }))
    }

    fn flow(&mut self, budget: &Budget) -> Result<Option<Found>> {
        let found = self.index.values.find_id(&budget.name, &self.index.run);
        let Some(name) = self.ok_or_note(found) else { return Ok(None) };
        let at = self.flows.iter().position(|flow| flow.name == name).unwrap_or(self.flows.len());
        if at == self.flows.len() {
            self.flows.push(FlowLatencies::read(self.input, self.index, name)?);
            self.notes.append(&mut self.flows[at].notes);
        }
        let flow = &mut self.flows[at];
        if flow.count == Some(0) {
            self.notes.push(format!("no item of `{}` finished", printable(&budget.name)));
            return Ok(None);
        }
        Ok(Some(Found { name, outcome: flow.outcome(budget)?, count: flow.count }))
    }
}
