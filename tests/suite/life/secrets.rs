//! Who may read our files, and programs that have more rights than their caller.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use profiler_tests::{Run, Scenario, log_files, skip};

use super::{complete_log, life_program};

/// Runs a program with `settings`, after the shell's commands in `preparation`.
fn after(preparation: &str, settings: &str) -> Run {
    let script = format!("{preparation} && exec \"$0\" frames 1 {settings}");
    let run = Scenario::new("sh").args(["-c", &script]).arg(life_program()).run();
    run.succeeded_quietly();
    run
}

fn mode(path: impl AsRef<Path>) -> String {
    format!("{:o}", path.as_ref().metadata().unwrap().permissions().mode() & 0o777)
}

fn modes<const N: usize>(run: &Run, paths: [&str; N]) -> [String; N] {
    paths.map(|path| mode(run.folder().join(path)))
}

#[test]
fn a_folder_that_we_create_is_its_owners_alone() {
    assert_eq!(modes(&after("umask 0", "DIR=a/b"), ["a", "a/b"]), ["700", "700"]);
}

#[test]
fn the_umask_decides_in_the_users_folder_unless_anyone_may_write_there() {
    for (folder, umask, log) in
        [("755", "022", "644"), ("770", "007", "660"), ("777", "022", "600"), ("1777", "0", "600")]
    {
        for format in ["FORMAT=text", "FORMAT=compact"] {
            let run = after(&format!("mkdir -m {folder} perf-logs && umask {umask}"), format);
            assert_eq!(mode(&log_files(&run.log_folder())[0]), log, "in {folder}");
            assert!(folder.ends_with(&mode(run.log_folder())));
        }
    }
}

#[test]
fn the_metrics_file_keeps_its_mode() {
    for old in ["600", "640", "666"] {
        let run =
            after(&format!("umask 027 && touch a.prom && chmod {old} a.prom"), "METRICS=a.prom");
        assert_eq!(modes(&run, ["a.prom"]), [old]);
        assert!(fs::read_to_string(run.folder().join("a.prom")).unwrap().contains("frame"));
    }
}

#[test]
fn a_collector_can_reach_new_metrics_but_not_the_logs_beside_them() {
    let run = after("umask 077", "DIR=a/logs METRICS=a/b/app.prom");
    assert_eq!(modes(&run, ["a", "a/b", "a/b/app.prom", "a/logs"]), ["755", "755", "644", "700"]);

    // The first run makes the folder, and the second knows nothing of the metrics.
    let run = after("umask 022 && \"$0\" frames 1 METRICS=perf-logs/app.prom", "");
    assert_eq!(modes(&run, ["perf-logs", "perf-logs/app.prom"]), ["755", "644"]);
    assert_eq!(Vec::from_iter(log_files(&run.log_folder()).iter().map(mode)), ["600", "600"]);
}

#[test]
fn a_setuid_or_setgid_program_ignores_its_callers_environment() {
    // The usual temporary folder may be mounted `nosuid`.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("life");
    // If this process wrote the copy, a child of another test could keep it open, and so busy.
    assert!(Command::new("cp").arg(life_program()).arg(&program).status().unwrap().success());
    if chown(&program, Some(65_534), Some(65_534)).is_err() {
        return skip("root's right to give a file away");
    }
    for bits in [0o4755, 0o2755] {
        fs::set_permissions(&program, Permissions::from_mode(bits)).unwrap();
        let scenario = Scenario::new(&program).args(["frames", "5", "FORMAT=compact"]);
        fs::set_permissions(scenario.folder(), Permissions::from_mode(0o777)).unwrap();
        fs::write(scenario.folder().join("private"), "the owner's").unwrap();
        let variables = [
            ("PROFILER_METRICS", "private"),
            ("PROFILER_DIR", "callers"),
            ("GLOG_log_dir", "callers"),
            ("PROFILER_SUMMARY", "1"),
            ("PROFILER_ENABLE", "0"),
            ("PROFILER_SYNC", "perhaps"),
            // With `itt`, an attempt to load this would end in a warning.
            ("INTEL_LIBITTNOTIFY64", "missing.so"),
        ];
        let run = variables.iter().fold(scenario, |it, (name, value)| it.env(name, value)).run();
        let log = complete_log(&run);
        assert_eq!((log.counts("frame").ended(), mode(&log.files[0])), (5, "600".to_owned()));
        assert!(run.log_folder().join(profiler_log::Format::Compact.link_name()).exists());
        assert_eq!(fs::read_to_string(run.folder().join("private")).unwrap(), "the owner's");
        assert!(!run.folder().join("callers").exists());
    }
}
