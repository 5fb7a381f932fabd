//! The commands. Each has a module with its arguments and a `run` function.

mod check;
mod compare;
mod completions;
mod cost;
mod diff;
mod export;
mod flow;
mod recover;
mod report;
mod set;
mod slowest;
mod stacks;
mod summary;
mod timeline;
mod tree;
mod usage_columns;
mod values;

use profiler_analysis::Result;

use crate::status::ExitStatus;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Summary(summary::Args),
    Tree(tree::Args),
    Slowest(slowest::Args),
    Stacks(stacks::Args),
    Values(values::Args),
    Flow(flow::Args),
    Diff(diff::DiffArgs),
    Compare(compare::CompareArgs),
    Check(check::Args),
    Export(export::Args),
    Cost(cost::Args),
    Timeline(timeline::Args),
    Report(report::Args),
    Set(set::Args),
    Recover(recover::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitStatus> {
        match self {
            Self::Summary(args) => summary::run(&args),
            Self::Tree(args) => tree::run(&args),
            Self::Slowest(args) => slowest::run(&args),
            Self::Stacks(args) => stacks::run(&args),
            Self::Values(args) => values::run(&args),
            Self::Flow(args) => flow::run(&args),
            Self::Diff(args) => diff::run(&args),
            Self::Compare(args) => compare::run(&args),
            Self::Check(args) => check::run(&args),
            Self::Export(args) => export::run(&args),
            Self::Cost(args) => cost::run(&args),
            Self::Timeline(args) => timeline::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Set(args) => set::run(&args),
            Self::Recover(args) => recover::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
