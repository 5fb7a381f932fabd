//! Where settings come from, and what a bad one does.

use profiler_tests::{Log, Scenario};

use super::{both_ways, complete_log, life, life_program, only_warning};

#[test]
fn the_folder_is_created_and_the_environment_overrides_init() {
    let frames = || life("frames 1");
    let [by_variable, by_init] = both_ways(frames, &["DIR=a/b"]);
    for scenario in [
        by_variable.env("GLOG_log_dir", "glog"),
        by_init.env("GLOG_log_dir", "glog"),
        frames().env("GLOG_log_dir", "a/b"),
        frames().arg("DIR=code").env("PROFILER_DIR", "a/b"),
    ] {
        let run = scenario.run();
        let log = Log::in_folder(&run.succeeded_quietly().folder().join("a/b"));
        assert_eq!(log.counts("frame").written, 1);
    }
}

#[test]
fn no_file_is_made_when_switched_off_or_without_a_log() {
    for (setting, counted) in [("ENABLE=0", "0 "), ("LOG=0", "10 ")] {
        for run in both_ways(|| life("roots 10"), &[setting]).map(Scenario::run) {
            assert!(run.succeeded_quietly().stdout.starts_with(counted), "{}", run.stdout);
            assert!(!run.log_folder().exists());
        }
    }
}

#[test]
fn a_bad_value_gets_one_warning_and_then_the_default() {
    for (name, value, accepted) in [
        ("PROFILER_ENABLE", "perhaps", "1 or 0"),
        ("PROFILER_LOG", "2", "1 or 0"),
        ("PROFILER_BUFFER", "lots", "64M"),
        ("PROFILER_OVERFLOW", "wait", "drop or block"),
        ("PROFILER_MAX_CHILDREN", "-1", "a whole number"),
        ("PROFILER_MAX_FILE_SIZE", "1.5G", "a size"),
        ("PROFILER_MAX_FILES", "few", "a whole number"),
    ] {
        let run = life("threads 3 10").env(name, value).run();
        let warning = only_warning(&run.succeeded().stderr);
        assert!([name, value, accepted].iter().all(|part| warning.contains(part)), "{warning}");
        assert_eq!(run.log().counts("step").written, 30);
    }
}

#[test]
fn a_bad_value_is_reported_even_if_nothing_is_recorded() {
    let run = life("frames 1").env("PROFILER_ENABLE", "off").env("PROFILER_BUFFER", "0").run();
    assert!(only_warning(&run.succeeded().stderr).contains("PROFILER_BUFFER"));
}

#[test]
fn a_warning_does_not_wait_for_a_full_pipe() {
    // Stderr becomes a pipe that `head` has filled and nobody reads.
    let script =
        "mkfifo pipe && exec 3<>pipe && head -c 65536 /dev/zero >&3 && \"$0\" frames 1 2>&3";
    let scenario = Scenario::new("sh").args(["-c", script]).arg(life_program());
    let log = complete_log(&scenario.env("PROFILER_LOG", "perhaps").run());
    assert_eq!(log.counts("frame").written, 1);
}
