//! Finds out whether a run died. Its times would not show that, because the calls before its death
//! can be as quick as ever.

use std::collections::BTreeMap;

use crate::dense::slot;
use crate::input::{Piece, Process, RunFacts};
use profiler_log::{Kind, printable};

/// How a process ended, from the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    #[default]
    Returned,
    ExitedInScope,
    Panicked,
    Missing,
}

/// How the processes of one side ended.
#[derive(Debug, Default)]
pub(super) struct Endings {
    /// For each process, when its last root ended, and the ending that this root shows.
    last_roots: Vec<(u64, Ending)>,
}

impl Endings {
    pub(super) fn add(&mut self, piece: &Piece) {
        let Some(root) = piece.frame.nodes.last() else { return };
        let thread = &piece.frame.thread;
        let seen = match root.kind {
            Kind::Call if root.panicked => (root.end_ns, Ending::Panicked),
            Kind::Call => (root.end_ns, Ending::Returned),
            // Only the main thread counts. Whether another is in a scope at exit is a matter of
            // chance.
            Kind::Unfinished
                if &*thread.name == "main" || thread.id == u64::from(thread.process) =>
            {
                (u64::MAX, Ending::ExitedInScope)
            }
            _ => return,
        };
        let last = slot(&mut self.last_roots, piece.process);
        *last = seen.max(*last);
    }

    /// The worst ending of each test's processes.
    pub(super) fn by_test(&self, processes: &[Process], run: &RunFacts) -> WorstEndings {
        // A pipe or a cut archive shows that it lacks its end only when it is read.
        let is_cut = run.gaps.end_missing && !processes.iter().any(|process| process.lacks_end);
        let mut worst = WorstEndings(BTreeMap::new());
        for (index, process) in processes.iter().enumerate() {
            let ending = match process.lacks_end || (is_cut && index == 0) {
                true => Ending::Missing,
                false => self.last_roots.get(index).map_or(Ending::Returned, |last| last.1),
            };
            worst.merge(WorstEndings([(process.test.clone(), ending)].into()));
        }
        worst
    }
}

/// By the name of a test, which is empty outside a test run.
#[derive(Debug)]
pub(super) struct WorstEndings(BTreeMap<String, Ending>);

impl WorstEndings {
    pub(super) fn merge(&mut self, other: Self) {
        for (test, ending) in other.0 {
            let worst = self.0.entry(test).or_default();
            *worst = ending.max(*worst);
        }
    }

    /// A sentence for each test, or for the whole run, that ended worse than in `old`.
    pub(super) fn deaths_since(&self, old: &Self) -> Vec<String> {
        let sentence = |(test, ending): (&String, &Ending)| {
            let how = match ending {
                _ if *ending <= old.0.get(test).copied().unwrap_or_default() => return None,
                Ending::Missing => "has no proper end: killed, aborted, cut off or still running",
                Ending::Panicked => "ended in a panic",
                _ => "exited in the middle of a scope",
            };
            let test =
                if test.is_empty() { String::new() } else { format!(" of {}", printable(test)) };
            Some(format!("unlike the old run, the new run{test} {how}"))
        };
        self.0.iter().filter_map(sentence).collect()
    }
}
