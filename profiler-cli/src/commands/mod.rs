//! The commands, one to a file.

mod completions;
mod summary;

use crate::error::{Result, Verdict};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Summary(summary::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Verdict> {
        match self {
            Self::Summary(args) => summary::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}
