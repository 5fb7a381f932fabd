//! `perfinfo report`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use log::warn;
use profiler_analysis::{Error, Result};

use crate::arguments::{InputArgs, not_a_log};
use crate::output::to_file;
use crate::picture::report;
use crate::status::ExitStatus;

/// Write summary, cost chart, timeline, flame graph and histograms as one HTML file
#[derive(Debug, clap::Args)]
pub(crate) struct ReportArgs {
    /// Where to write it; - for standard output
    #[arg(short, long, value_name = "FILE.html", default_value = "perf-report.html", value_parser = not_a_log())]
    output: PathBuf,
    /// Open it in the browser, which BROWSER may name
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) fn run(args: &ReportArgs) -> Result<ExitStatus> {
    let is_file = args.output != Path::new("-");
    if args.open && !is_file {
        return Err(Error::new("--open needs a file, not standard output"));
    }
    let html = report::html(&args.input)?;
    to_file(Some(&args.output), |out| Ok(out.write_all(&html)?))?;
    if is_file {
        warn!("wrote {}", args.output.display());
    }
    if args.open {
        open(&args.output);
    }
    Ok(ExitStatus::Pass)
}

/// Starts the browser and leaves it running. The report is there either way, so failure only warns.
fn open(path: &Path) {
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let chosen = std::env::var_os("BROWSER").filter(|browser| !browser.is_empty());
    let browser = chosen.unwrap_or(usual.into());
    let started = std::path::absolute(path).and_then(|path| {
        Command::new(&browser).arg(path).stdin(Stdio::null()).stdout(Stdio::null()).spawn()
    });
    if let Err(error) = started {
        warn!("cannot start {} to open it: {error}", browser.display());
    }
}
