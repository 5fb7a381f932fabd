//! `perfinfo stacks`.

mod print;
mod recursion;

use profiler_analysis::Result;
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::input::{Input, selects};
use profiler_analysis::stacks::StackFinder;
use profiler_analysis::standstill::Standstills;
use profiler_log::names::Selection;

use crate::arguments::InputArgs;
use crate::output::FormatArgs;
use crate::status::ExitStatus;

/// What is each thread in, now or when the run died, and for how long?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo stacks                      a running, hung or dead program
  perfinfo stacks --to 14:03:05.2      what each thread was in at that moment
  perfinfo stacks --thread 'pool-*' --json")]
pub(crate) struct StacksArgs {
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: &StacksArgs) -> Result<ExitStatus> {
    // `--only` is applied after reading. As a filter it could hide the frame in which a scope ends,
    // and the scope would then seem to be open still.
    let mut filter = args.input.options();
    let selection = Selection::new(&std::mem::take(&mut filter.only).join(","));
    let input = Input::open(&args.input.paths(), &filter)?.rereadable()?;
    let lives = input.lives();

    let mut finder = StackFinder::default();
    let run = Index::read_also(&input, Wanted::default(), |piece| finder.add(piece))?.run;
    run.need_start_times("stacks")?;
    let mut stacks = finder.finish();
    let standstills = Standstills::find(&input, &run, &stacks)?;
    for stack in &mut stacks {
        stack.open.retain(|scope| selects(&selection, scope.node.site, &run.catalog));
    }
    print::Stacks::new(&run, &stacks, &standstills, &input, &lives).print(args.format.get())
}
