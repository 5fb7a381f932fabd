//! Programs that must not compile, and what the compiler says.

use crate::fixture::{Recording, cargo, read, rejected_programs};

/// trybuild makes a project of its own, in which the feature is off.
#[test]
fn errors_point_at_the_right_token() {
    trybuild::TestCases::new().compile_fail("tests/rejected/*.rs");
}

#[test]
fn the_feature_changes_no_error() {
    for name in rejected_programs() {
        let [off, on] = [Recording::Off, Recording::On].map(|recording| {
            let mut check = cargo("check", "rejected", recording);
            let output = check.args(["--message-format=short", "--bin", &name]).output().unwrap();
            String::from_utf8(output.stderr).unwrap()
        });
        assert_eq!(on, off);
        let expected = read(&format!("rejected/{name}.stderr"));
        let errors = expected.lines().filter(|line| line.starts_with("error")).count();
        assert_eq!(on.lines().filter(|line| line.contains(": error")).count(), errors, "{on}");
    }
}
