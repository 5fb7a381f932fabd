//! `perfinfo completions`.

use profiler_analysis::Result;

use crate::output::to_stdout;
use crate::status::ExitStatus;

/// Print a script that lets a shell complete perfinfo's commands and flags
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  source <(perfinfo completions bash)
  perfinfo completions fish > ~/.config/fish/completions/perfinfo.fish")]
pub(crate) struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &CompletionsArgs, mut grammar: clap::Command) -> Result<ExitStatus> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut grammar, "perfinfo", &mut script);
    ExitStatus::Pass.after(to_stdout(|out| Ok(out.write_all(&script)?)))
}
