//! Reads the runs of both builds, scope by scope.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::calls::ScopeCalls;
use super::ending::{Endings, WorstEndings};
use crate::Result;
use crate::dense::slot;
use crate::input::stolen::StolenShare;
use crate::input::{Input, Process, RunFacts, Topic};

/// All runs of one build.
pub(super) struct Side {
    /// By test and name. The test is empty outside a test run.
    pub(super) scopes: BTreeMap<(String, String), ScopeCalls>,
    /// The names that lack [the times of single calls](RunFacts::has_spread).
    pub(super) without_spread: BTreeSet<String>,
    pub(super) endings: WorstEndings,
    /// Of several inputs, those of the first that lacks something, or else of the last.
    pub(super) facts: RunFacts,
    pub(super) runs: usize,
    stolen: StolenShare,
}

pub struct Sides {
    pub(super) both: [Side; 2],
    /// Each input is one run, and those with the same number ran next to each other.
    pub(super) in_turns: bool,
}

impl Sides {
    /// Reads both at once. With `in_turns`, further pairs may be [added](Self::add).
    pub fn read(inputs: &[Input; 2], in_turns: bool) -> Result<Self> {
        let mut processes = processes(inputs);
        if in_turns {
            processes.iter_mut().flatten().for_each(|process| process.run = 0);
        }
        let is_single = processes.iter().flatten().all(|process| process.run == 0);
        let read = |side: usize| Side::read(&inputs[side], &processes[side], is_single);
        let (old, new) = std::thread::scope(|threads| {
            let old = threads.spawn(|| read(0));
            let new = read(1);
            (old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        });
        Ok(Self { both: [old?, new?], in_turns })
    }

    /// Adds the next run of each side.
    pub fn add(&mut self, inputs: &[Input; 2]) -> Result<()> {
        for (side, next) in self.both.iter_mut().zip(Self::read(inputs, true)?.both) {
            for (key, calls) in next.scopes {
                side.scopes.entry(key).or_default().add_run(side.runs, calls);
            }
            side.without_spread.extend(next.without_spread);
            side.endings.merge(next.endings);
            if side.facts.caveats(Topic::Totals).is_empty() {
                side.facts = next.facts;
            }
            side.stolen.add(next.stolen);
            side.runs += 1;
        }
        Ok(())
    }

    pub fn facts(&self) -> [&RunFacts; 2] {
        self.both.each_ref().map(|side| &side.facts)
    }

    /// For each side, the caveat on its running times.
    pub fn stolen_notes(&self) -> [Option<String>; 2] {
        self.both.each_ref().map(|side| side.stolen.note())
    }

    pub fn runs(&self) -> [usize; 2] {
        self.both.each_ref().map(|side| side.runs)
    }
}

impl Side {
    fn read(input: &Input, processes: &[Process], is_single: bool) -> Result<Self> {
        // The processes of one test in one run share a table, which is indexed by name.
        let mut tables: BTreeMap<(usize, &str), Vec<Option<Box<ScopeCalls>>>> = BTreeMap::new();
        let mut endings = Endings::default();
        let facts = input.read(|piece| {
            endings.add(&piece);
            let process = &processes[piece.process];
            let table = tables.entry((process.run, &process.test)).or_default();
            for node in piece.frame.nodes.iter().filter(|node| node.calls() > 0) {
                let calls = slot(table, piece.catalog.name_of(node.site).index());
                let calls = calls.get_or_insert_with(|| Box::new(ScopeCalls::new(is_single)));
                calls.add(node, piece.frame.thread.measures);
            }
            Ok(())
        })?;
        let (mut scopes, mut without_spread) = (BTreeMap::<_, ScopeCalls>::new(), BTreeSet::new());
        for ((run, test), table) in tables {
            for ((id, name), calls) in facts.catalog.names().zip(table) {
                let Some(calls) = calls else { continue };
                scopes.entry((test.to_owned(), name.to_owned())).or_default().add_run(run, *calls);
                without_spread.extend((!facts.has_spread(id)).then(|| name.to_owned()));
            }
        }
        let runs = processes.iter().map(|process| process.run + 1).max().unwrap_or(1);
        Ok(Self {
            scopes,
            without_spread,
            endings: endings.by_test(processes, &facts),
            stolen: facts.stolen(),
            facts,
            runs,
        })
    }
}

/// The processes of both sides. Scopes are compared within each test, so if the sides have no test
/// in common, the names of the tests are cleared. Any two logs can then be compared.
pub(super) fn processes(inputs: &[Input; 2]) -> [Vec<Process>; 2] {
    let mut sides = inputs.each_ref().map(Input::processes);
    let old_tests: HashSet<&str> = sides[0].iter().map(|process| process.test.as_str()).collect();
    if !sides[1].iter().any(|process| old_tests.contains(&*process.test)) {
        sides.iter_mut().flatten().for_each(|process| process.test.clear());
    }
    sides
}
