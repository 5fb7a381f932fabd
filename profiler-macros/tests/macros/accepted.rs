//! Programs that must compile without a warning and behave alike, whatever the feature.

use std::process::Command;

use crate::fixture::{ROOT, Recording, cargo, quietly};

const BOTH: [Recording; 2] = [Recording::Off, Recording::On];

#[test]
fn instrumented_code_behaves_as_before_and_is_recorded() {
    for package in ["behaviour2021", "behaviour2024"] {
        for recording in BOTH {
            let mut test = cargo("test", package, recording);
            let report = quietly(test.args(["--lib", "--", "--test-threads=1"]));
            assert!(!report.contains(" 0 passed"), "{report}");
        }
    }
    std::fs::remove_dir_all(ROOT.join("logs")).unwrap();
}

fn check_portable_crates(check: &str) {
    for recording in BOTH {
        quietly(&mut cargo(check, "portable2015", recording));
        quietly(cargo(check, "portable2018", recording).arg("--features=async"));
    }
}

/// Clippy does not see what `#[perf]` adds when recording, so the next test does not cover this.
#[test]
fn strict_old_and_no_std_crates_work_with_the_dependency_renamed() {
    check_portable_crates("check");
}

#[test]
fn clippy_has_nothing_to_say_about_those_crates() {
    let version = Command::new(env!("CARGO")).args(["clippy", "--version"]).output();
    if !version.is_ok_and(|output| output.status.success()) {
        return profiler_tests::skip("clippy");
    }
    check_portable_crates("clippy");
}

#[test]
fn a_body_that_cannot_be_read_is_a_scope_and_draws_a_warning() {
    let output = cargo("run", "unreadable", Recording::On).output().unwrap();
    let warnings = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "6 Some(1)\n", "{warnings}");
    assert!(warnings.contains("its loops are not counted"), "{warnings}");
}
