//! `perfinfo timeline`.

use profiler_analysis::Result;

use crate::arguments::InputArgs;
use crate::picture::{PictureArgs, timeline};
use crate::status::ExitStatus;

/// Draw when each frame ran, or each thread's scopes
#[derive(Debug, clap::Args)]
pub(crate) struct TimelineArgs {
    #[command(flatten)]
    picture: PictureArgs,
    /// What each lane stands for
    #[arg(long, default_value = "frame")]
    by: timeline::By,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: &TimelineArgs) -> Result<ExitStatus> {
    timeline::draw(&args.picture, args.by, &args.input)
}
