//! Without the feature, the profiler leaves no trace in a program.

use std::collections::BTreeSet;
use std::fs;

use crate::fixture::Recording::Off;
use crate::fixture::{ROOT, cargo, quietly};

#[test]
fn no_outside_crate_is_compiled() {
    let tree = quietly(cargo("tree", "inert", Off).args(["--prefix=none", "--target=all"]));
    let crates: BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(crates, BTreeSet::from(["inert", "profiler", "profiler-macros"]));
}

#[test]
fn nothing_is_evaluated_started_or_written() {
    let folder = ROOT.join("untouched");
    let mut run = cargo("run", "inert", Off);
    assert_eq!(quietly(run.env("PROFILER_DIR", &folder).env("PROFILER_SUMMARY", "1")), "inert\n");
    assert!(!folder.exists());
}

#[test]
fn the_machine_code_is_that_of_the_program_without_probes() {
    let [bare, probed] = ["bare", ""].map(|feature| {
        let listing = ROOT.join(format!("listing-{feature}.s"));
        let mut build = cargo("rustc", "machine-code", Off);
        build.args(["--release", "--features", feature, "--", "-Ccodegen-units=1"]);
        quietly(build.arg(format!("--emit=asm={}", listing.display())));
        functions(&fs::read_to_string(listing).unwrap())
    });
    assert!(bare.iter().filter(|function| function.lines().count() > 10).count() >= 8);
    let only_in = |these: &[String], others: &[String]| -> String {
        these.iter().filter(|it| !others.contains(it)).map(|it| format!("{it}\n")).collect()
    };
    let (lost, gained) = (only_in(&bare, &probed), only_in(&probed, &bare));
    assert!(bare == probed, "without probes:\n{lost}\nwith probes:\n{gained}");
}

/// The instructions of each function. Labels are renumbered and symbols removed, because their
/// names contain hashes that differ between the builds.
fn functions(listing: &str) -> Vec<String> {
    let instructions = |function: &str| -> String {
        let labels = function.lines().filter_map(|line| line.strip_suffix(':'));
        let labels: Vec<_> = labels.filter(|label| label.contains("LBB")).collect();
        let anonymous = |word: &str| match labels.iter().position(|label| *label == word) {
            Some(number) => format!("label{number}"),
            None if word.trim_start_matches(['*', '.', '_']).starts_with(['L', 'Z', 'R']) => {
                "symbol".into()
            }
            None => word.to_owned(),
        };
        let lines = function.lines().filter(|it| it.starts_with('\t') && !it.starts_with("\t."));
        lines
            .map(|it| it.split_whitespace().map(anonymous).collect::<Vec<_>>().join(" ") + "\n")
            .collect()
    };
    let mut functions: Vec<_> = listing.split(".cfi_startproc").map(instructions).collect();
    functions.sort();
    functions
}
