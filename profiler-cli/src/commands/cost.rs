//! `perfinfo cost`.

use profiler_analysis::Result;
use profiler_analysis::input::{Input, Options};

use crate::arguments::InputArgs;
use crate::picture::{PictureArgs, cost};
use crate::status::ExitStatus;

/// Chart how long each frame, or each call of one scope, took over time
#[derive(Debug, clap::Args)]
pub(crate) struct CostArgs {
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

pub(super) fn run(args: &CostArgs) -> Result<ExitStatus> {
    let options = Options { by_wall: args.wall, ..args.input.options() };
    cost::draw(&args.picture, args.scale, &Input::open(&args.input.paths(), &options)?)
}
