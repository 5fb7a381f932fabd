//! `perfinfo set`.

mod process;

use std::ffi::OsString;
use std::path::PathBuf;

use profiler_analysis::input::default_folder;
use profiler_analysis::words::parse_duration;
use profiler_analysis::{Error, Result};
use profiler_log::control::Message;
use profiler_log::{printable, readable_ns};

use crate::output::to_stdout;
use crate::status::ExitStatus;
use process::Listener;

/// Change the settings of a running process, or show them
#[derive(Debug, clap::Args)]
#[command(
    override_usage = "perfinfo set [NAME=VALUE]... [DIR] [--pid N] [--for TIME]",
    after_help = "\
NAME is enable, only, depth, keep or overhead. Each takes what its PROFILER_ variable takes.
It returns once the change has taken effect. You must be the process's user, or root.

Examples:
  perfinfo set                                      the settings in force
  perfinfo set keep=all overhead=20% --for 30s      more detail for a while
  perfinfo set enable=1 /var/log/rover --pid 812    wake a process on standby"
)]
pub(crate) struct SetArgs {
    /// Settings as NAME=VALUE, and the process's log folder [default: PROFILER_DIR, GLOG_log_dir or perf-logs]
    #[arg(value_name = "NAME=VALUE|DIR")]
    words: Vec<OsString>,
    /// Which of several processes, by the id that its logs have in their names
    #[arg(long, value_name = "N")]
    pid: Option<u64>,
    /// Have the process change back by itself after this time, such as 30s
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    for_ns: Option<u64>,
}

/// The name and the value in `word`, unless that is a path.
fn pair(word: &OsString) -> Option<(&str, &str)> {
    word.to_str()?.split_once('=').filter(|(name, _)| !name.contains(std::path::is_separator))
}

pub(super) fn run(args: &SetArgs) -> Result<ExitStatus> {
    let pairs = Vec::from_iter(args.words.iter().filter_map(pair));
    let place = match Vec::from_iter(args.words.iter().filter(|word| pair(word).is_none()))[..] {
        [] => default_folder(),
        [place] => PathBuf::from(place),
        [first, second, ..] => {
            let [first, second] = [first, second].map(|word| word.display());
            return Err(Error::new(format!(
                "expected NAME=VALUE and one folder, but got `{first}` and `{second}`"
            )));
        }
    };
    if args.for_ns.is_some_and(|ns| ns == 0 || pairs.is_empty()) {
        return Err(Error::new("--for needs a NAME=VALUE to change, and a time above 0"));
    }
    let process = Listener::find(&place, args.pid)?;
    let answer = process.ask(&pairs, args.for_ns)?;
    to_stdout(|out| {
        writeln!(out, "{}", printable(&process.to_string()))?;
        let is_setting =
            |name: &str| !name.ends_with(Message::LEFT) && !name.ends_with(Message::THEN);
        for (name, value) in answer.fields.iter().filter(|field| is_setting(&field.0)) {
            let [left, then] =
                [Message::LEFT, Message::THEN].map(|it| answer.get(&format!("{name}{it}")));
            let undo = left.and_then(|ns| ns.parse().ok()).zip(then);
            let undo =
                undo.map(|(ns, then)| format!("  (for {}, then {name}={then})", readable_ns(ns)));
            writeln!(out, "{}", printable(&format!("{name}={value}{}", undo.unwrap_or_default())))?;
        }
        Ok(())
    })?;
    Ok(ExitStatus::Pass)
}
