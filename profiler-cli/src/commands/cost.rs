//! `perfinfo cost`.

use crate::error::{ExitStatus, Result};
use crate::input::InputArgs;
use crate::picture::{PictureArgs, cost};

/// Chart how long each frame, or each call of one scope, took over time
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    picture: PictureArgs,
    /// The axis of durations [default: log if the lines differ widely]
    #[arg(long)]
    scale: Option<cost::Scale>,
    /// Count futures by their latency, from first poll to completion, not by their busy time
    #[arg(long)]
    wall: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus> {
    cost::draw(&args.picture, args.scale, &args.input.timed(args.wall))
}
