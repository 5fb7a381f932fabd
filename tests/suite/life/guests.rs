//! Several copies of the profiler in one process, and several processes in one folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, os};

use profiler_tests::{Log, Scenario, foreign_program};

use super::{complete_log, is_portable, is_windows, life, only_warning};

/// Makes `folder` a workspace with our crates' sources under another version.
fn make_other_version(repository: &Path, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let manifest = fs::read_to_string(repository.join("Cargo.toml")).unwrap();
    let manifest = manifest.replace(concat!(env!("CARGO_PKG_VERSION"), '"'), "0.0.0\"");
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    for entry in fs::read_dir(repository).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().starts_with("profiler") {
            let link = folder.join(entry.file_name());
            let _ = fs::remove_file(&link);
            os::unix::fs::symlink(entry.path(), link).unwrap();
        }
    }
}

/// Builds `programs/guests`, and returns the path of one of the resulting files.
///
/// They are built here because a test cannot depend on a shared library, and a workspace cannot
/// hold a crate twice.
fn guest(file: &str) -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let build = || {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let (other, guests) = ["other-version", "guests"]
            .map(|name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(name))
            .into();
        make_other_version(repository, &other);
        let feature = if cfg!(feature = "itt") { "itt" } else { "profiler" };
        let manifest = include_str!("../../programs/guests/Cargo.toml.in")
            .replace("{repository}", repository.to_str().unwrap())
            .replace("{feature}", feature);
        fs::create_dir_all(&guests).unwrap();
        fs::write(guests.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository.join("Cargo.lock"), guests.join("Cargo.lock")).unwrap();
        // The target folder is shared with the macros' fixtures, which build the same dependencies
        // in the same profile.
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("target");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--target-dir"]).arg(&target).current_dir(&guests);
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        target.join("debug").canonicalize().unwrap()
    };
    BUILT.get_or_init(build).join(file)
}

fn plugin() -> PathBuf {
    foreign_program("plugin").map_or_else(|| guest("libplugin.so"), |it| it.canonicalize().unwrap())
}

#[test]
fn a_plugin_that_is_unloaded_or_left_loaded_right_after_its_first_scope_completes_its_log() {
    for how in ["unload", "return", "exit"] {
        // Without a pause, the writer has not begun yet. After a flush, it is asleep between two
        // turns.
        for (pause, rounds) in [("none", 5), ("flush", 1)] {
            for _ in 0..rounds {
                let run = life("brief-plugin").arg(plugin()).args([how, pause]).run();
                // Windows kills the writer before it notifies a DLL. On a busy machine that can
                // happen in the middle of a turn, and then only the warning is guaranteed.
                if is_windows() && how != "unload" && !run.succeeded().stderr.is_empty() {
                    assert!(super::only_warning(&run.stderr).ends_with("the log lacks its end"));
                    continue;
                }
                assert_eq!(complete_log(&run).counts("plugin work").written, 2, "{how} {pause}");
                let unmaps = how == "unload" && (!is_portable() || is_windows());
                assert!(!unmaps || run.stdout == "unmapped\n", "{}", run.stdout);
            }
        }
    }
}

#[test]
fn a_plugin_can_be_unloaded_and_loaded_again_under_threads_that_outlive_it() {
    let run = life("reload").arg(plugin()).run();
    let log = complete_log(&run);
    assert_eq!((log.counts("frame").written, log.counts("plugin work").written), (5, 16));
    // On other Unix systems a thread-local's destructor keeps the plugin loaded.
    if !is_portable() || is_windows() {
        assert_eq!((run.stdout, log.files.len()), ("unmapped\n".repeat(5), 7));
        assert_eq!(log.counts("plugin destructor").written, if is_windows() { 0 } else { 6 });
    }
}

/// Under Wine, a thread that ends while its process exits can get the process killed.
#[test]
#[ignore = "it needs the programs for Windows, which .ci/platforms builds"]
fn on_windows_the_writers_thread_ends_at_unloading_but_not_at_exit() {
    assert_eq!(life("thread-ends").run().succeeded_quietly().stdout, "0\n");
    let unloading = life("thread-ends").arg(plugin()).run();
    assert_eq!(unloading.succeeded_quietly().stdout, "unmapped\n1\n");
}

fn with_stalled_plugin(how: &str, seconds: &str) -> profiler_tests::Run {
    let scenario = life("stall-plugin").arg(plugin()).arg(how);
    scenario.env("PROFILER_SYNC", "perhaps").env("STALL_SECONDS", seconds).run()
}

#[test]
fn unloading_waits_for_a_writer_that_exit_would_give_up_on() {
    let run = with_stalled_plugin("unload", "4");
    assert_eq!(complete_log(&run).counts("plugin work").written, 1);
    assert_eq!(run.stdout, "unmapped\n");
}

#[test]
fn exit_gives_up_on_a_plugins_writer() {
    let run = with_stalled_plugin("exit", "50");
    assert!(only_warning(&run.succeeded().stderr).ends_with("the log lacks its end"));
}

#[test]
fn two_copies_in_one_executable_write_a_file_each() {
    let log = complete_log(&Scenario::new(guest("two_copies")).run());
    assert_eq!(log.files.len(), 2);
    assert_eq!(["of the first", "of the second"].map(|name| log.counts(name).written), [100; 2]);
}

#[test]
fn many_processes_share_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let start = |_| {
        let scenario = life("frames 500 MAX_FILE_SIZE=16384 MAX_FILES=0 OVERFLOW=block");
        scenario.env("PROFILER_DIR", folder.path()).start()
    };
    for running in (0..16).map(start).collect::<Vec<_>>() {
        running.wait().succeeded_quietly();
    }
    let log = Log::in_folder(folder.path());
    assert!(log.gaps.is_complete(), "{:?}", log.gaps);
    assert_eq!(log.counts("frame").written, 16 * 500);
    let links = usize::from(folder.path().join("perf.INFO").is_file());
    assert!(links == 1 || is_windows());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), log.files.len() + links);
}
