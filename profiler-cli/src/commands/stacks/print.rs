//! The stacks as text, CSV and JSON.

use std::time::SystemTime;

use profiler_analysis::Result;
use profiler_analysis::input::{Input, Life, Process, RunFacts, Topic, WallTime};
use profiler_analysis::locks::{LockWait, describe_deadlocks};
use profiler_analysis::names::{LISTED, ShortNames};
use profiler_analysis::stacks::{OpenScope, Stack};
use profiler_analysis::standstill::{Standstill, Standstills};
use profiler_analysis::symbols::{StackFields, Whereabouts};
use profiler_analysis::words::{counted, name_and_id};
use profiler_log::{NameId, printable, readable_ns};
use serde::Serialize;

use super::recursion::{StackLine, shortened};
use crate::output::{Cell, Column, Format, Printout, Table};
use crate::status::ExitStatus;

/// Deeper scopes are indented no further.
const MAX_INDENT: usize = 24;

#[derive(Serialize)]
pub(super) struct Stacks<'a> {
    #[serde(skip)]
    run: &'a RunFacts,
    /// See [`Input::lags`].
    #[serde(skip)]
    lags: bool,
    processes: Vec<ProcessState>,
    threads: Vec<ThreadState<'a>>,
    /// Cycles of threads, each of which waits for a lock that the next one holds.
    deadlocks: Vec<Vec<&'a str>>,
    #[serde(skip)]
    standstills: &'a Standstills,
    #[serde(skip)]
    stacks: &'a [Stack],
}

#[derive(Serialize)]
struct ProcessState {
    id: u32,
    program: String,
    state: Life,
    /// How long ago its log was last written.
    written_ago_ns: Option<u64>,
    /// The latest moment that any of its stacks is of.
    #[serde(skip)]
    end_ns: u64,
}

#[derive(Serialize)]
struct ThreadState<'a> {
    name: &'a str,
    id: u64,
    process: u32,
    /// The moment at which the thread was in the scopes of `open`.
    time_of_day: Option<String>,
    /// How long that moment is before the latest one in the log of the thread's process.
    behind_ns: u64,
    open: Vec<ScopeState<'a>>,
    /// The innermost scope of a panic, if that is the last that the thread recorded.
    panicked_in: Option<&'a str>,
    /// Set if the innermost scope is a `perf_lock!`.
    waits_for: Option<LockWait<'a>>,
    #[serde(flatten)]
    stack: StackFields,
}

#[derive(Serialize)]
struct ScopeState<'a> {
    #[serde(skip)]
    name_id: NameId,
    name: &'a str,
    age_ns: u64,
    file: &'a str,
    line: u32,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(
        run: &'a RunFacts,
        stacks: &'a [Stack],
        standstills: &'a Standstills,
        input: &Input,
        lives: &[(Life, Option<SystemTime>)],
    ) -> Self {
        let state = |(process, &(state, written)): (&Process, &(Life, Option<SystemTime>))| {
            let ago = written.map(|at| at.elapsed().unwrap_or_default().as_nanos() as u64);
            let program = process.program.clone();
            ProcessState { id: 0, program, state, written_ago_ns: ago, end_ns: 0 }
        };
        let mut processes: Vec<_> = input.processes().iter().zip(lives).map(state).collect();
        for stack in stacks {
            let process = &mut processes[stack.process];
            (process.id, process.end_ns) = (stack.thread.process, process.end_ns.max(stack.at_ns));
        }
        let thread = |(stack, standstill): (&'a Stack, &'a Standstill)| {
            let scope = |OpenScope { node, start_ns, .. }: &OpenScope| {
                let site = run.catalog.site(node.site);
                ScopeState {
                    name_id: site.name,
                    name: run.catalog.name(site.name),
                    age_ns: stack.at_ns - start_ns,
                    file: &site.file,
                    line: site.line,
                }
            };
            ThreadState {
                name: &stack.thread.name,
                id: stack.thread.id,
                process: stack.thread.process,
                time_of_day: stack.at.map(WallTime::time_of_day),
                behind_ns: processes[stack.process].end_ns - stack.at_ns,
                open: stack.open.iter().map(scope).collect(),
                panicked_in: stack
                    .panicked_in()
                    .map(|it| run.catalog.name(run.catalog.name_of(it))),
                waits_for: stack
                    .open
                    .last()
                    .and_then(|innermost| LockWait::of(innermost, standstill, run)),
                stack: standstill
                    .whereabouts
                    .as_ref()
                    .map(|it| it.fields.clone())
                    .unwrap_or_default(),
            }
        };
        let threads = stacks.iter().zip(&standstills.threads).map(thread).collect();
        let names = |cycle: &Vec<usize>| cycle.iter().map(|at| &*stacks[*at].thread.name).collect();
        let deadlocks = standstills.deadlocks.iter().map(names).collect();
        // The filters may have left nothing of a process.
        processes.retain(|process| process.end_ns > 0);
        Self { run, lags: input.lags(), processes, threads, deadlocks, standstills, stacks }
    }

    pub(super) fn print(&self, format: Format) -> Result<ExitStatus> {
        let (table, notes) = (self.table(format == Format::Text), self.notes());
        Printout::new(self.run, Topic::OpenScopes, &notes).print(format, self, &table, |out| {
            self.processes.iter().try_for_each(|it| writeln!(out, "{}", it.describe()))?;
            if self.threads.iter().any(|thread| !thread.open.is_empty()) {
                writeln!(out)?;
                table.write_text(out)?;
            }
            for (thread, seen) in self.seen() {
                writeln!(
                    out,
                    "\n{} was last seen {}",
                    printable(&thread.label()),
                    seen.describe()
                )?;
                seen.lines().iter().try_for_each(|line| writeln!(out, "    {line}"))?;
            }
            Ok(())
        })
    }

    /// The threads that were seen in a stall.
    fn seen(&self) -> impl Iterator<Item = (&ThreadState<'a>, &Whereabouts)> {
        let all = self.threads.iter().zip(&self.standstills.threads);
        all.filter_map(|(thread, it)| Some((thread, it.whereabouts.as_ref()?)))
    }

    fn table(&self, is_shortened: bool) -> Table<'_> {
        let short = ShortNames::new(&self.run.catalog);
        let mut table = Table::new([
            Column::new("thread", ""),
            Column::new("", "process"),
            Column::new("", "thread"),
            Column::new("", "thread_name"),
            Column::new("", "depth"),
            Column::new("scope", "name"),
            Column::new("for", "age_ns"),
            Column::new("as of", "time_of_day").optional(1),
            Column::new("source", "source").optional(2),
            Column::new("", "lock"),
        ]);
        for thread in &self.threads {
            let sites = Vec::from_iter(thread.open.iter().map(|it| (it.name_id, it.file, it.line)));
            let lines = if is_shortened {
                shortened(&sites)
            } else {
                (0..sites.len()).map(StackLine::Scope).collect()
            };
            for (row, line) in lines.into_iter().enumerate() {
                let indent = "  ".repeat(row.min(MAX_INDENT));
                let (level, scope) = match line {
                    StackLine::Scope(level) => (level, &thread.open[level]),
                    StackLine::LeftOut { levels, round } => {
                        let short = match round {
                            0 => format!("… {}", counted(levels.len() as u64, "more scope")),
                            1 => format!("… {}", counted(levels.len() as u64, "more time")),
                            _ => format!(
                                "… these {round}, {}",
                                counted((levels.len() / round) as u64, "more time")
                            ),
                        };
                        let name = Cell::Name { indent, short, whole: String::new() };
                        table.push([const { Cell::Empty }; 5].into_iter().chain([name]));
                        continue;
                    }
                };
                let (at, is_innermost) =
                    (thread.time_of_day.clone(), level + 1 == thread.open.len());
                table.push([
                    if level == 0 { Cell::Text(thread.label()) } else { Cell::Empty },
                    Cell::Count(thread.process.into()),
                    Cell::Count(thread.id),
                    Cell::Text(thread.name.to_owned()),
                    Cell::Count(level as u64 + 1),
                    Cell::Name {
                        indent,
                        short: short.get(scope.name_id).to_owned(),
                        whole: scope.name.to_owned(),
                    },
                    Cell::Time(scope.age_ns),
                    Cell::Figure(at.clone().filter(|_| level == 0).unwrap_or_default(), at.into()),
                    Cell::Text(format!("{}:{}", scope.file, scope.line)),
                    Cell::data_only(is_innermost && thread.waits_for.is_some()),
                ]);
            }
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let idle = || self.threads.iter().filter(|thread| thread.open.is_empty());
        let waits =
            self.threads.iter().filter_map(|it| Some(it.waits_for.as_ref()?.describe(&it.label())));
        let deadlocks = describe_deadlocks(self.stacks, self.standstills);
        let panics = self.threads.iter().filter_map(|it| {
            Some(printable(&format!("{} panicked in {}", it.label(), it.panicked_in?)))
        });
        let mut notes: Vec<String> = panics.chain(waits).chain(deadlocks).collect();
        notes.extend(Whereabouts::notes_of(self.seen().map(|(_, seen)| seen)));
        if idle().next().is_some() {
            let names: Vec<_> = idle().take(LISTED).map(|it| printable(&it.label())).collect();
            let more = if idle().count() > LISTED { ", …" } else { "" };
            let threads = counted(idle().count() as u64, "thread");
            notes.push(format!("{threads} in no scope, or ended: {}{more}", names.join(", ")));
        }
        if self.lags {
            notes.push(
                "unless a flight recorder completed this log, a scope can take a second to appear or to go"
                    .to_owned(),
            );
        }
        notes
    }
}

impl ProcessState {
    fn describe(&self) -> String {
        let state = self.state.phrase();
        let written = |ns| format!("; its log was last written {} ago", readable_ns(ns));
        let written = self.written_ago_ns.map(written).unwrap_or_default();
        let process = format!("{} process {}", printable(&self.program), self.id);
        format!("{} {state}{written}", process.trim_start())
    }
}

impl ThreadState<'_> {
    fn label(&self) -> String {
        name_and_id(self.name, self.id)
    }
}
