//! Answers `perfinfo slowest`.

use std::collections::BTreeSet;

use super::explain::{SlowCall, explain};
use super::gather::Limits;
use super::of_name::choose_of_name;
use super::question::{Overview, Question};
use super::reason::Reason;
use super::stall_site::add_notes;
use super::stalls::choose_stalls;
use crate::index::call::Clock;
use crate::input::{Input, RunFacts};
use crate::words::counted;
use crate::{Error, Result};

/// The user has asked for these calls, so none is abandoned. `--max-memory` still applies.
const LIMITS: Limits = Limits { passes: 32, entries: usize::MAX, visits_per_node: usize::MAX };

#[derive(Debug)]
pub struct Slowest {
    pub run: RunFacts,
    pub overview: Overview,
    /// The worst first. There is at least one if a name was given.
    pub calls: Vec<SlowCall>,
}

impl Slowest {
    pub fn find(input: &Input, question: &Question) -> Result<Self> {
        let mut overview = Overview::default();
        let (index, suspects) = match &question.name {
            Some(typed) => choose_of_name(input, typed, question, &mut overview)?,
            None => choose_stalls(input, question, &mut overview)?,
        };
        let calls = explain(input, &index, &suspects, LIMITS)?;
        if calls.iter().any(|call| !call.tree.is_found) {
            return Err(Error::new("the input changed while it was being read; try a copy of it"));
        }
        if calls.iter().any(|call| call.tree.lacks_workers || call.typical.lacks_workers) {
            overview
                .notes
                .push("workers are too many or too deeply nested; some are left out".to_owned());
        }
        let names = BTreeSet::from_iter(calls.iter().map(|call| call.name));
        let folded_workers =
            names.iter().map(|name| index.workers.of(*name).folded).max().unwrap_or(0);
        if folded_workers > 0 {
            let calls = counted(folded_workers, "worker call");
            overview.notes.push(format!("{calls} folded, and so shown under no caller"));
        }
        if index.run.gaps.untimed > overview.times.untimed() {
            // Untimed children can hide a cause only if they ran, or were awaited.
            let mut findings = calls.iter().flat_map(SlowCall::findings);
            let bears = findings
                .any(|it| it.reason().is_some_and(|it| it.may_be_work() || it == Reason::Asleep));
            if bears { &mut overview.notes } else { &mut overview.asides }
                .push(UNTIMED_CHILDREN.to_owned());
        }
        let mut findings = calls.iter().filter_map(|call| Some((call, call.findings().first()?)));
        if let Some((call, _)) = findings.find(|(_, it)| it.reason() == Some(Reason::Asleep)) {
            let hidden = if call.tree.call.thread.measures.states {
                "blocked"
            } else {
                "blocked or computed"
            };
            overview.notes.push(format!(
                "a thread that {hidden} outside any scope looks idle, so a future that it held up seems to wait to be woken"
            ));
        }
        overview
            .notes
            .extend(index.run.stolen().note().filter(|_| question.clock == Clock::Running));
        let found = calls.iter().map(|call| (&call.tree.call, call.findings()));
        add_notes(input, &index, found.collect(), question, &mut overview)?;
        Ok(Self { run: index.run, overview, calls })
    }
}

const UNTIMED_CHILDREN: &str = "children that were not timed are in a call's self time or own wait, and not among its \
                                calls; a limit in PROFILER_KEEP has a name timed";
