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
    Summary(summary::SummaryArgs),
    Tree(tree::TreeArgs),
    Slowest(slowest::SlowestArgs),
    Stacks(stacks::StacksArgs),
    Values(values::ValuesArgs),
    Flow(flow::FlowArgs),
    Diff(diff::DiffArgs),
    Compare(compare::CompareArgs),
    Check(check::CheckArgs),
    Export(export::ExportArgs),
    Cost(cost::CostArgs),
    Timeline(timeline::TimelineArgs),
    Report(report::ReportArgs),
    Set(set::SetArgs),
    Recover(recover::RecoverArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// `grammar` describes the whole command line.
    pub(crate) fn run(self, grammar: fn() -> clap::Command) -> Result<ExitStatus> {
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
            Self::Completions(args) => completions::run(&args, grammar()),
        }
    }
}
