//! Builds the programs that are measured, and runs them.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// What one run reported, and the size of the files that it wrote as `bytes`.
pub(crate) type Figures = HashMap<String, f64>;
pub(crate) type Variables<'a> = &'a [(&'a str, &'a str)];

/// An executable, copied aside because a build with other features would replace it.
pub(crate) struct Program(TempDir);

impl Program {
    /// Runs `cargo build --release` with `arguments`, which must make `target/release/{output}`.
    pub(crate) fn build(arguments: &str, output: &str) -> io::Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let target =
            std::env::var_os("CARGO_TARGET_DIR").map_or(root.join("target"), PathBuf::from);
        let target = std::path::absolute(target)?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(root).args(["build", "--release", "--quiet"]).args(arguments.split(' '));
        if !cargo.arg("--target-dir").arg(&target).status()?.success() {
            return Err(io::Error::other(format!("`cargo build --release {arguments}` failed")));
        }
        let program = Self(TempDir::new()?);
        std::fs::copy(target.join("release").join(output), program.path())?;
        Ok(program)
    }

    pub(crate) fn probe(features: &str) -> io::Result<Self> {
        Self::build(&format!("-p profiler-benches --bin probe --features {features}"), "probe")
    }

    fn path(&self) -> PathBuf {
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

    pub(crate) fn run_in(
        &self,
        dir: &Path,
        arguments: &str,
        variables: Variables,
    ) -> io::Result<Figures> {
        let output = self.command(dir, arguments, variables).output()?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!("`{arguments}` failed: {stderr}")));
        }
        let figure = |line: &str| {
            let (name, value) = line.strip_prefix("figure ")?.split_once(' ')?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        let mut figures: Figures =
            String::from_utf8_lossy(&output.stdout).lines().filter_map(figure).collect();
        let sizes = dir.read_dir()?.filter_map(|entry| entry.ok()?.metadata().ok());
        figures.insert(
            "bytes".to_owned(),
            sizes.filter(|it| it.is_file()).map(|it| it.len()).sum::<u64>() as f64,
        );
        Ok(figures)
    }
}
