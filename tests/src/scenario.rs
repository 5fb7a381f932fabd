//! Runs one program in a folder of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Log;

/// Only a hang takes this long, however loaded the machine is.
const HANG_LIMIT: Duration = Duration::from_secs(180);

/// Polls `condition` until it holds. Fails if that takes so long that something must hang.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < HANG_LIMIT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// A program about to run in a fresh folder, with none of the caller's profiler settings.
#[derive(Debug)]
pub struct Scenario {
    command: Command,
    folder: TempDir,
}

impl Scenario {
    /// A run of `program`, usually `env!("CARGO_BIN_EXE_…")`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let prefixes = ["PROFILER_", "GLOG_", "INTEL_", "RUST_BACKTRACE"];
            if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(folder.path()).stdin(Stdio::piped());
        command.stdout(File::create(folder.path().join("stdout")).unwrap());
        command.stderr(File::create(folder.path().join("stderr")).unwrap());
        Self { command, folder }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// The working directory. It also holds the files `stdout` and `stderr`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts the program.
    #[track_caller]
    pub fn start(mut self) -> Running {
        Running { child: KilledOnDrop(self.command.spawn().unwrap()), folder: self.folder }
    }

    /// Runs the program to its end.
    #[track_caller]
    pub fn run(self) -> Run {
        self.start().wait()
    }
}

/// A child process that is killed when this is dropped, so that it does not outlive a failed test.
#[derive(Debug)]
struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A program that has started.
#[derive(Debug)]
pub struct Running {
    child: KilledOnDrop,
    folder: TempDir,
}

impl Running {
    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    /// The program's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// What the program has written to the default log folder so far.
    #[track_caller]
    pub fn log(&self) -> Log {
        Log::in_folder(&self.folder().join("perf-logs"))
    }

    /// Waits until the program has printed `line` to stdout.
    #[track_caller]
    pub fn wait_for_line(&mut self, line: &str) {
        wait_until(&format!("the program prints {line:?}"), || {
            let ended = self.child.0.try_wait().unwrap();
            let printed = self.text("stdout").lines().any(|printed| printed == line);
            assert!(
                printed || ended.is_none(),
                "{ended:?} before {line:?}: {}",
                self.text("stderr")
            );
            printed
        });
    }

    /// Sends an empty line to the program's stdin.
    pub fn resume(&mut self) {
        writeln!(self.child.0.stdin.as_ref().unwrap()).unwrap();
    }

    /// Kills the program, with no chance to clean up.
    pub fn kill(mut self) -> Run {
        self.child.0.kill().unwrap();
        self.wait()
    }

    /// Closes the program's stdin and waits for its end. If it hangs, it is killed and the test
    /// fails.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        drop(self.child.0.stdin.take());
        let (mut status, mut peak_rss) = (None, 0);
        wait_until("the program ends", || {
            peak_rss = self.peak_rss().unwrap_or(peak_rss);
            status = self.child.0.try_wait().unwrap();
            status.is_some()
        });
        Run {
            id: self.id(),
            status: status.unwrap(),
            stdout: self.text("stdout"),
            stderr: self.text("stderr"),
            peak_rss,
            folder: self.folder,
        }
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join(file)).unwrap()).into_owned()
    }

    /// This does not use `ru_maxrss`, which a child inherits from the test process.
    fn peak_rss(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kib.parse::<u64>().ok()? * 1024)
    }
}

/// A program that has ended. Its folder is deleted when this is dropped.
#[derive(Debug)]
pub struct Run {
    /// The process id.
    pub id: u32,
    /// How the program ended.
    pub status: ExitStatus,
    /// What the program printed to stdout.
    pub stdout: String,
    /// What the program printed to stderr.
    pub stderr: String,
    /// The program's peak resident memory in bytes, as last seen a few milliseconds before its end.
    /// 0 without Linux's `/proc`.
    pub peak_rss: u64,
    folder: TempDir,
}

impl AsRef<Path> for Run {
    fn as_ref(&self) -> &Path {
        self.folder()
    }
}

impl Run {
    /// Asserts that the program exited with 0.
    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        assert!(self.status.success(), "{}\n{}{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Asserts that the program exited with 0 and left stderr empty.
    #[track_caller]
    pub fn succeeded_quietly(&self) -> &Self {
        assert_eq!(self.succeeded().stderr, "");
        self
    }

    /// The program's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The default folder for logs.
    pub fn log_folder(&self) -> PathBuf {
        self.folder().join("perf-logs")
    }

    /// Everything in [`Run::log_folder`].
    #[track_caller]
    pub fn log(&self) -> Log {
        Log::in_folder(&self.log_folder())
    }
}
