//! Builds the programs that are measured, and runs them.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::logs;

/// What one run reported, and the size of the files that it wrote as `bytes`.
pub(crate) type Figures = HashMap<String, f64>;
pub(crate) type Variables<'a> = &'a [(&'a str, &'a str)];

/// The repository.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A quiet cargo command in the repository.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).arg("--quiet").args(arguments.split_whitespace());
    cargo
}

/// Runs `command` and returns what it printed. Its errors are shown only if it fails.
pub(crate) fn succeed(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("{command:?} failed: {stderr}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// An executable, copied aside because a build with other features would replace it.
pub(crate) struct Program(TempDir);

impl Program {
    /// Runs `cargo build --release` with `arguments`, which must make `target/release/{output}`.
    pub(crate) fn build(arguments: &str, output: &str) -> io::Result<Self> {
        let target =
            std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), PathBuf::from);
        let target = std::path::absolute(target)?;
        let mut build = cargo(&format!("build --release {arguments}"));
        succeed(build.arg("--target-dir").arg(&target))?;
        Self::made_by(|path| std::fs::copy(target.join("release").join(output), path).map(drop))
    }

    /// `make` is to put the executable at the path that it is given.
    pub(crate) fn made_by(make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<Self> {
        let program = Self(TempDir::new()?);
        make(&program.path())?;
        Ok(program)
    }

    pub(crate) fn probe(features: &str) -> io::Result<Self> {
        Self::build(&format!("-p profiler-benches --bin probe --features {features}"), "probe")
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    /// A command that runs in `dir`, logs there, and has no settings but `variables`.
    pub(crate) fn command(&self, dir: &Path, arguments: &str, variables: Variables) -> Command {
        let mut command = Command::new(self.path());
        command.args(arguments.split_whitespace()).current_dir(dir).env_clear();
        command.env("PROFILER_DIR", dir).env("PROFILER_SUMMARY", "0");
        command.envs(variables.iter().copied()).stdin(Stdio::null());
        command
    }

    pub(crate) fn run(&self, arguments: &str, variables: Variables) -> io::Result<Figures> {
        self.run_in(TempDir::new()?.path(), arguments, variables)
    }

    /// Runs it, and adds how many calls its log has as `written` one by one and as `folded`.
    pub(crate) fn run_and_read(
        &self,
        arguments: &str,
        variables: Variables,
    ) -> io::Result<Figures> {
        let dir = TempDir::new()?;
        let mut figures = self.run_in(dir.path(), arguments, variables)?;
        let calls = logs::count_calls(dir.path())?;
        figures.insert("written".to_owned(), calls.written as f64);
        figures.insert("folded".to_owned(), calls.folded as f64);
        Ok(figures)
    }

    pub(crate) fn run_in(
        &self,
        dir: &Path,
        arguments: &str,
        variables: Variables,
    ) -> io::Result<Figures> {
        let output = succeed(&mut self.command(dir, arguments, variables))?;
        let figure = |line: &str| {
            let (name, value) = line.strip_prefix("figure ")?.split_once(' ')?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        let mut figures: Figures = output.lines().filter_map(figure).collect();
        let sizes = dir.read_dir()?.filter_map(|entry| entry.ok()?.metadata().ok());
        figures.insert(
            "bytes".to_owned(),
            sizes.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>() as f64,
        );
        Ok(figures)
    }
}
