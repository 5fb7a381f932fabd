//! What a test needs of the machine: `perfinfo`, a mount of its own, and a way to skip without them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use crate::Scenario;

/// Reports that the calling test is skipped because it needs `missing`. Fails instead if `CI` is
/// set.
#[track_caller]
pub fn skip(missing: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI must provide {missing}");
    let thread = std::thread::current();
    // The harness would hide the output of `eprintln!`, because the test passes.
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "skipped {test}: it needs {missing}");
}

/// A shell that runs `mount`, which nobody else sees, and then `commands`. The first argument is
/// their `$0`. Returns `None`, after a [`skip`], if this user cannot mount.
#[track_caller]
pub fn with_mount(mount: &str, commands: &str) -> Option<Scenario> {
    let probe = Command::new("unshare").args("-Urm mount -t tmpfs none /tmp".split(' ')).output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        skip("a private mount");
        return None;
    }
    Some(Scenario::new("unshare").args(["-Urm", "sh", "-c", &format!("{mount} && {commands}")]))
}

/// Runs `perfinfo` in `folder`, asserts that it succeeds, and returns its output. Returns `None` if
/// it has not been built.
#[track_caller]
pub fn perfinfo(folder: impl AsRef<Path>, arguments: &[&str]) -> Option<String> {
    Some(String::from_utf8(perfinfo_output(folder, arguments)?.stdout).unwrap())
}

/// As [`perfinfo`], with what it printed to stderr too.
#[track_caller]
pub fn perfinfo_output(folder: impl AsRef<Path>, arguments: &[&str]) -> Option<Output> {
    // A test's own executable is in `deps`, beside the programs.
    let perfinfo = std::env::current_exe().unwrap().parent()?.with_file_name("perfinfo");
    if !perfinfo.exists() {
        skip("perfinfo (cargo build -p profiler-cli)");
        return None;
    }
    let output = Command::new(perfinfo).args(arguments).current_dir(folder).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "perfinfo {arguments:?}: {stderr}");
    Some(output)
}
