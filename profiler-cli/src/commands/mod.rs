//! The commands, one to a file.

mod completions;
mod export;
mod summary;
mod tree;

use crate::error::{Result, Verdict};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Summary(summary::Args),
    Tree(tree::Args),
    Export(export::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Verdict> {
        match self {
            Self::Summary(args) => summary::run(&args),
            Self::Tree(args) => tree::run(&args),
            Self::Export(args) => export::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
