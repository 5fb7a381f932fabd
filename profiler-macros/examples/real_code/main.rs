//! Puts `#[perf]` on every function of some published crates, and checks that clippy, the compiler
//! and the crates' tests give exactly the same results as without it.
//!
//! `cargo run -p profiler-macros --example real_code` checks the crates that are quick to build.
//! Add `-- all`, or the names of some crates, to choose others.
//!
//! `-- copy NAME VERSION ATTRIBUTE` only makes an annotated copy of a crate, in
//! `target/real-code/NAME`, and prints how many functions it has. The benchmarks use that.

mod annotate;
mod package;

use std::process::ExitCode;

use package::Package;

/// A published crate to check.
struct Subject {
    name: &'static str,
    version: &'static str,
    features: &'static str,
    /// Cargo's arguments for the tests to run, none of which may use the network.
    tests: &'static [&'static str],
    /// Development dependencies that those tests do not need, and that are slow to build.
    without: &'static [&'static str],
    is_quick: bool,
}

const PLAIN: Subject =
    Subject { name: "", version: "", features: "", tests: &[], without: &[], is_quick: false };

const SUBJECTS: &[Subject] = &[
    Subject {
        name: "semver",
        version: "1.0.26",
        tests: &["--test=test_version", "--test=test_version_req"],
        is_quick: true,
        ..PLAIN
    },
    Subject { name: "embassy-sync", version: "0.6.2", tests: &["--lib"], is_quick: true, ..PLAIN },
    Subject {
        name: "itertools",
        version: "0.14.0",
        tests: &["--test=test_std", "--test=test_core"],
        without: &["criterion"],
        ..PLAIN
    },
    Subject { name: "futures-util", version: "0.3.31", features: "io,sink,channel", ..PLAIN },
    Subject {
        name: "tokio",
        version: "1.47.1",
        features: "full,test-util",
        tests: &[
            "--test=macros_select",
            "--test=macros_join",
            "--test=sync_mpsc",
            "--test=sync_rwlock",
            "--test=time_timeout",
            "--test=task_join_set",
        ],
        ..PLAIN
    },
];

/// Blanks as long as each of the attributes below, so that no diagnostic changes its column.
const BASELINE: &str = "                           ";
/// Each attribute to try, and whether the feature is on.
const VARIANTS: [(&str, bool); 4] = [
    ("#[::profiler::perf]        ", false),
    ("#[::profiler::perf]        ", true),
    ("#[::profiler::perf(loops)] ", false),
    ("#[::profiler::perf(loops)] ", true),
];

fn main() -> ExitCode {
    let names: Vec<&'static str> = std::env::args().skip(1).map(|it| &*it.leak()).collect();
    if let ["copy", name, version, attribute] = names[..] {
        println!("{}", Package::fetch(&Subject { name, version, ..PLAIN }).annotate(attribute));
        return ExitCode::SUCCESS;
    }
    let is_named = |name: &str| names.contains(&name);
    let is_chosen =
        |it: &&Subject| is_named("all") || is_named(it.name) || names.is_empty() && it.is_quick;
    let differences: Vec<usize> = SUBJECTS.iter().filter(is_chosen).map(compare).collect();
    assert!(!differences.is_empty(), "no subject is called {names:?}");
    ExitCode::from(u8::from(differences.iter().any(|&count| count > 0)))
}

/// Prints the results that the attribute changes, and returns how many there are.
fn compare(subject: &Subject) -> usize {
    let package = Package::fetch(subject);
    let functions = package.annotate(BASELINE);
    let expected = package.findings(false);
    let tests = expected.iter().filter(|it| it.ends_with("... ok")).count();
    let lints = expected.iter().filter(|it| it.starts_with("clippy")).count();
    println!("{}: {functions} functions, {lints} lints, {tests} tests", subject.name);
    assert!(functions > 0 && (tests > 0) != subject.tests.is_empty());

    let mut differences = 0;
    for (attribute, records) in VARIANTS {
        package.annotate(attribute);
        let found = package.findings(records);
        let count = expected.symmetric_difference(&found).count();
        println!("  {attribute} {:3}  {count} differences", if records { "on" } else { "off" });
        expected.difference(&found).for_each(|it| println!("    lost: {it}"));
        found.difference(&expected).for_each(|it| println!("    new:  {it}"));
        differences += count;
    }
    differences
}
