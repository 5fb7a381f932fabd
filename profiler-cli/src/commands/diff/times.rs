//! Compares the times and the allocations of two runs, scope by scope.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use profiler_analysis::input::{Input, NO_WALL_TIMES, Process, RunFacts};
use profiler_analysis::{Error, Result};
use profiler_log::NameId;

use super::allocations::{AllocationChange, Allocations};
use super::calls::Calls;
use super::ending::{Endings, WorstEndings};
use super::verdict::{Doubt, Judgement, Verdict, judge_all};
use super::{Args, print};
use crate::output;
use crate::status::ExitStatus;

/// One scope's calls on one side.
#[derive(Default)]
pub(super) struct ScopeCalls {
    pub(super) calls: Calls,
    pub(super) allocations: Allocations,
}

/// One scope of one test, on both sides.
pub(super) struct Row<'a> {
    /// Empty outside a test run.
    pub(super) test: &'a str,
    pub(super) name: &'a str,
    /// `None` on a side where no call ended.
    pub(super) sides: [Option<&'a ScopeCalls>; 2],
    /// See [`RunFacts::has_spread`].
    pub(super) has_spread: [bool; 2],
    /// `None` if the times cannot be compared.
    pub(super) judgement: Option<Judgement>,
}

/// What became of a scope's time, in the order in which the table lists scopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Slower,
    /// Both runs have the scope, but one lacks the times of its single calls.
    Unknown,
    Unsure,
    Faster,
    Appeared,
    Vanished,
    Same,
}

impl Row<'_> {
    pub(super) fn change(&self) -> Option<Verdict> {
        self.judgement.map(|judgement| judgement.verdict)
    }

    pub(super) fn status(&self) -> Status {
        match (self.change(), self.sides) {
            (Some(Verdict::Slower), _) => Status::Slower,
            (Some(Verdict::Unsure(_)), _) => Status::Unsure,
            (Some(Verdict::Faster), _) => Status::Faster,
            (Some(Verdict::Same), _) => Status::Same,
            (None, [None, _]) => Status::Appeared,
            (None, [_, None]) => Status::Vanished,
            (None, _) => Status::Unknown,
        }
    }

    pub(super) fn counts(&self) -> [u64; 2] {
        self.sides.map(|side| side.map_or(0, |side| side.calls.times.calls()))
    }

    pub(super) fn allocations_per_call(&self) -> [Option<f64>; 2] {
        self.sides.map(|side| side?.allocations.per_call())
    }

    /// `None` unless both sides have the scope and counted its allocations.
    pub(super) fn allocation_change(&self) -> Option<AllocationChange> {
        let [old, new] = self.sides;
        old?.allocations.change_to(&new?.allocations)
    }

    /// The old calls and the new ones, if their times can be compared.
    fn comparable_calls(&self) -> Option<[&Calls; 2]> {
        let [old, new] = self.sides;
        let both = [&old?.calls, &new?.calls];
        (self.has_spread == [true; 2] && both.iter().all(|it| it.times.count() > 0)).then_some(both)
    }

    /// About the total time of the side that has more.
    fn weight_ns(&self) -> u64 {
        let times = self.sides.iter().flatten().map(|side| &side.calls.times);
        times.map(|times| times.mean().saturating_mul(times.count())).max().unwrap_or(0)
    }
}

/// All that `diff` has found.
pub(super) struct Comparison<'a> {
    pub(super) runs: &'a [RunFacts; 2],
    pub(super) rows: Vec<Row<'a>>,
    /// A sentence for each process that ended worse in the new run than in the old.
    pub(super) deaths: Vec<String>,
}

impl Comparison<'_> {
    pub(super) fn count(&self, is_counted: impl Fn(&Row) -> bool) -> u64 {
        self.rows.iter().filter(|row| is_counted(row)).count() as u64
    }

    /// Why there is no verdict, if a run's settings were changed.
    pub(super) fn change_of_settings(&self) -> Option<String> {
        let of_run =
            |run: &RunFacts| Some(format!("{}: no verdict: {}", run.label, run.changes_caveat()?));
        self.runs.iter().find_map(of_run)
    }

    pub(super) fn slower(&self) -> u64 {
        self.count(|row| row.status() == Status::Slower)
    }

    pub(super) fn allocating_more(&self) -> u64 {
        self.count(|row| row.allocation_change() == Some(AllocationChange::More))
    }
}

pub(super) fn run(inputs: &[Input; 2], args: &Args) -> Result<ExitStatus> {
    let processes = super::processes(inputs);
    let by_run = processes.iter().flatten().any(|process| process.run > 0);
    let (old, old_run) = Side::read(&inputs[0], &processes[0], by_run)?;
    let (new, new_run) = Side::read(&inputs[1], &processes[1], by_run)?;
    let runs = &[old_run, new_run];
    let mut rows = pair_scopes([&old, &new], &processes, runs);
    let comparable = Vec::from_iter(rows.iter().filter_map(Row::comparable_calls));
    let judgements = judge_all(&comparable, args.fail_over);
    let judged_rows = rows.iter_mut().filter(|row| row.comparable_calls().is_some());
    let is_mixed = runs.iter().any(|run| !run.changes().is_empty());
    for (row, mut judgement) in judged_rows.zip(judgements) {
        if is_mixed {
            judgement.verdict = Verdict::Unsure(Doubt::Settings);
        }
        row.judgement = Some(judgement);
    }
    rows.sort_by_cached_key(|row| (row.status(), Reverse(row.weight_ns())));

    let found = Comparison { runs, rows, deaths: new.endings.deaths_since(&old.endings) };
    if args.fail_on_allocations
        && found.deaths.is_empty()
        && found.count(|row| row.allocation_change().is_some()) == 0
    {
        return Err(Error::new(
            "--fail-on-allocations: no scope has its allocations counted in both runs; make \
             profiler::Allocator the program's #[global_allocator]",
        ));
    }
    let printed = output::to_stdout(|out| print::write(out, &found, args));
    if found.count(|row| row.judgement.is_some()) == 0 && found.deaths.is_empty() {
        let is_unknown = found.count(|row| row.status() == Status::Unknown) > 0;
        let cause = if is_unknown { NO_WALL_TIMES } else { "no scope ended in both runs" };
        return Err(Error::new(format!("nothing to compare: {cause}")));
    }
    if let Some(change) = found.change_of_settings().filter(|_| found.deaths.is_empty()) {
        return Err(Error::new(change));
    }
    let has_failed = found.slower() > 0
        || !found.deaths.is_empty()
        || (args.fail_on_allocations && found.allocating_more() > 0);
    if has_failed { ExitStatus::Fail } else { ExitStatus::Pass }.after(printed)
}

/// A row for each test and name that either side has, as yet without a judgement.
fn pair_scopes<'a>(
    sides: [&'a Side; 2],
    processes: &'a [Vec<Process>; 2],
    runs: &'a [RunFacts; 2],
) -> Vec<Row<'a>> {
    let mut by_test_and_name: BTreeMap<(&str, &str), [Option<&ScopeCalls>; 2]> = BTreeMap::new();
    let mut without_spread = HashSet::default();
    for (side, Side { scopes, .. }) in sides.into_iter().enumerate() {
        for (&(process, name_id), calls) in scopes {
            let (test, name) = (&*processes[side][process].test, runs[side].catalog.name(name_id));
            if !runs[side].has_spread(name_id) {
                without_spread.insert((side, name));
            }
            by_test_and_name.entry((test, name)).or_default()[side] = Some(calls);
        }
    }
    let row = |((test, name), sides)| {
        let has_spread = [0, 1].map(|side| !without_spread.contains(&(side, name)));
        Row { test, name, sides, has_spread, judgement: None }
    };
    by_test_and_name.into_iter().map(row).collect()
}

/// The calls and the endings of the old input, or of the new one.
struct Side {
    /// By the index of the first process that ran a test, and by the name of a scope.
    scopes: HashMap<(usize, NameId), Box<ScopeCalls>>,
    endings: WorstEndings,
}

impl Side {
    /// With `by_run`, the times of each run are also kept apart.
    fn read(input: &Input, processes: &[Process], by_run: bool) -> Result<(Self, RunFacts)> {
        let mut first_by_test = HashMap::default();
        let first_with_same_test: Vec<usize> = (processes.iter().enumerate())
            .map(|(index, process)| *first_by_test.entry(&process.test).or_insert(index))
            .collect();
        let mut scopes = HashMap::<_, Box<ScopeCalls>>::default();
        let mut endings = Endings::default();
        let run = input.read(|piece| {
            endings.add(&piece);
            let run = by_run.then_some(processes[piece.process].run);
            for node in piece.frame.nodes.iter().filter(|node| node.calls() > 0) {
                let key = (first_with_same_test[piece.process], piece.catalog.name_of(node.site));
                let scope = scopes.entry(key).or_default();
                scope.calls.add(node, run);
                scope.allocations.add(node, piece.frame.thread.measures);
            }
            Ok(())
        })?;
        Ok((Self { scopes, endings: endings.by_test(processes, &run) }, run))
    }
}
