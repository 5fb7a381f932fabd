//! Runs the two commands, each time with a new folder for its logs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use profiler_analysis::input::{Input, Options};
use profiler_analysis::{Error, Result};
use profiler_log::readable_ns;
use signal_hook::consts::TERM_SIGNALS;
use tempfile::TempDir;

use crate::commands::diff::runs::SIDES;

/// The runs get these settings unless the environment has its own. A compact log disturbs a program
/// least. Without `block`, chance would decide which calls a writer that is behind leaves untimed.
const DEFAULTS: [(&str, &str); 2] =
    [("PROFILER_FORMAT", "compact"), ("PROFILER_OVERFLOW", "block")];
/// Once the time is up, a run counts as hung if it has taken this many times as long as any before it,
/// and [`GRACE`] more.
const HUNG_FACTOR: u32 = 5;
/// How long a command has to stop what it has started, before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// An error shows this much of the end of a command's output.
const SHOWN_BYTES: u64 = 2000;

pub(super) struct Runner<'a> {
    commands: [&'a str; 2],
    began: Instant,
    max_time: Duration,
    longest_run: Duration,
    /// The number of a signal that asks us to stop, or 0.
    signal: Arc<AtomicUsize>,
    /// It holds the logs of the latest runs.
    folder: Option<TempDir>,
}

impl<'a> Runner<'a> {
    /// Lets `work` make runs. If a signal comes meanwhile, the process ends by it, but only after the
    /// command has been stopped and the logs are gone.
    pub(super) fn with<R>(
        commands: [&'a str; 2],
        max_time: Duration,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let signal = Arc::new(AtomicUsize::new(0));
        let numbers = TERM_SIGNALS.iter().copied();
        #[cfg(unix)]
        let numbers = numbers.chain([signal_hook::consts::SIGHUP]);
        for number in numbers {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)
                .map_err(|error| Error::new(format!("cannot watch for signals: {error}")))?;
        }
        let (began, longest_run) = (Instant::now(), Duration::ZERO);
        let result = work(&mut Self {
            commands,
            began,
            max_time,
            longest_run,
            signal: signal.clone(),
            folder: None,
        });
        if let number @ 1.. = signal.load(Relaxed) {
            let _ = signal_hook::low_level::emulate_default_handler(number as i32);
        }
        result
    }

    /// Runs both commands, that of the side `first` first, and opens their logs. The logs of the
    /// previous runs are deleted.
    pub(super) fn run_both(&mut self, first: usize, options: &Options) -> Result<[Input; 2]> {
        let folder = TempDir::with_prefix("perfinfo-compare-");
        let folder = folder
            .map_err(|error| Error::new(format!("cannot make a folder for the logs: {error}")))?;
        let logs = SIDES.map(|side| folder.path().join(side));
        self.folder = Some(folder);
        self.run(first, &logs[first])?;
        self.run(1 - first, &logs[1 - first])?;
        let [old, new] = logs.map(|logs| Input::open(&[logs], options));
        Ok([old?, new?])
    }

    fn run(&mut self, side: usize, logs: &Path) -> Result<()> {
        let command = self.commands[side];
        let error =
            |what: String| Error::new(format!("the {} command, `{command}`, {what}", SIDES[side]));
        let failed = |cause: io::Error| error(format!("cannot be run: {cause}"));
        let mut output = tempfile::tempfile().map_err(failed)?;
        let mut child =
            shell(command, logs, &output).and_then(|mut it| it.spawn()).map_err(failed)?;
        let status = self.wait(&mut child);
        stop(&mut child);
        let has_log = || fs::read_dir(logs).is_ok_and(|mut files| files.next().is_some());
        let what = match status.map_err(failed)? {
            Some(status) if status.success() && has_log() => return Ok(()),
            Some(status) if status.success() => {
                "wrote no log: build it with the feature `profiler`, \
                let it run a scope, and leave PROFILER_DIR, PROFILER_LOG and PROFILER_ENABLE unset"
                    .to_owned()
            }
            Some(status) => format!("failed with {status}"),
            None => format!(
                "has not ended within --max-time {}",
                readable_ns(self.max_time.as_nanos() as u64)
            ),
        };
        Err(error(what + &end_of(&mut output).map_err(failed)?))
    }

    /// `None` if the command hangs, or a signal has come.
    fn wait(&mut self, child: &mut Child) -> io::Result<Option<ExitStatus>> {
        let (began, patience) = (Instant::now(), self.longest_run * HUNG_FACTOR + GRACE);
        let is_hung = || self.began.elapsed() > self.max_time && began.elapsed() > patience;
        let status = wait_until(child, || self.signal.load(Relaxed) != 0 || is_hung());
        self.longest_run = self.longest_run.max(began.elapsed());
        status
    }
}

fn shell(text: &str, logs: &Path, output: &File) -> io::Result<Command> {
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    // With a process group of its own, all that the command starts can be stopped with it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command.args(["-c", text]), 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(command.arg("/C"), text);
    let is_unset = |name: &str| std::env::var_os(name).is_none_or(|value| value.is_empty());
    command.envs(DEFAULTS.into_iter().filter(|(name, _)| is_unset(name))).env("PROFILER_DIR", logs);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    Ok(command)
}

fn wait_until(child: &mut Child, gives_up: impl Fn() -> bool) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while child.try_wait()?.is_none() && !gives_up() {
        std::thread::sleep(
            (began.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    }
    child.try_wait()
}

/// Ends the command and whatever it has left running. The first signal lets a program such as nextest
/// stop children that are in other groups.
fn stop(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let (group, asked) = (Pid::from_child(child), Instant::now());
        let _ = kill_process_group(group, Signal::TERM);
        let _ = wait_until(child, || asked.elapsed() > GRACE);
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = child.kill().and_then(|()| child.wait());
}

/// The last lines of `output`, to follow an error.
fn end_of(output: &mut File) -> io::Result<String> {
    let mut end = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    output.take(SHOWN_BYTES).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).lines().flat_map(|line| ["\n  ", line]).collect())
}
