//! The commands, one to a file.

mod completions;
mod cost;
mod export;
mod report;
mod summary;
mod timeline;
mod tree;

use crate::error::{Result, Verdict};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Summary(summary::Args),
    Tree(tree::Args),
    Export(export::Args),
    Cost(cost::Args),
    Timeline(timeline::Args),
    Report(report::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Verdict> {
        match self {
            Self::Summary(args) => summary::run(&args),
            Self::Tree(args) => tree::run(&args),
            Self::Export(args) => export::run(&args),
            Self::Cost(args) => cost::run(&args),
            Self::Timeline(args) => timeline::run(&args),
            Self::Report(args) => report::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
