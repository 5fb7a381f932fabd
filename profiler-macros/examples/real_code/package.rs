//! A copy of a published crate that depends on `profiler`, and what cargo says about it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

use crate::Subject;
use crate::annotate::annotate;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub(crate) struct Package<'a> {
    subject: &'a Subject,
    original: PathBuf,
    copy: PathBuf,
}

/// Lints and test results, each as one line of text.
pub(crate) type Findings = BTreeSet<String>;

impl<'a> Package<'a> {
    pub(crate) fn fetch(subject: &'a Subject) -> Self {
        let folder = Path::new(REPOSITORY).join("target/real-code");
        let (stub, copy) = (folder.join("stub"), folder.join(subject.name));
        let Subject { name, version, .. } = subject;
        let manifest = format!(
            "[package]\nname = 'stub'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
             [dependencies]\n{name} = '={version}'\n"
        );
        write(&stub.join("Cargo.toml"), manifest);
        let metadata = succeed(cargo(&stub).args(["metadata", "--format-version=1"]));
        let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
        let packages = metadata["packages"].as_array().unwrap();
        let package = packages.iter().find(|it| it["name"] == *name && it["version"] == *version);
        let manifest = Path::new(package.unwrap()["manifest_path"].as_str().unwrap());
        let original = manifest.parent().unwrap().to_owned();

        let _ = fs::remove_dir_all(&copy);
        for file in files(&original) {
            write(&copy.join(file.strip_prefix(&original).unwrap()), fs::read(&file).unwrap());
        }
        let additions =
            format!("\n[workspace]\n[dependencies.profiler]\npath = '{REPOSITORY}/profiler'\n");
        write(&copy.join("Cargo.toml"), fs::read_to_string(manifest).unwrap() + &additions);
        // The crate's own lock file may pin what `profiler` needs to older versions.
        fs::copy(Path::new(REPOSITORY).join("Cargo.lock"), copy.join("Cargo.lock")).unwrap();
        for unwanted in subject.without {
            succeed(cargo(&copy).args(["remove", "--dev", unwanted]));
        }
        Self { subject, original, copy }
    }

    /// Puts `attribute` on every function, and returns how many there are.
    pub(crate) fn annotate(&self, attribute: &str) -> usize {
        let is_source = |file: &PathBuf| file.extension().is_some_and(|it| it == "rs");
        let folders = ["src", "tests"].map(|folder| self.original.join(folder));
        let annotate_file = |file: PathBuf| {
            let (text, functions) = annotate(&fs::read_to_string(&file).unwrap(), attribute);
            write(&self.copy.join(file.strip_prefix(&self.original).unwrap()), text);
            functions
        };
        folders.iter().flat_map(|it| files(it)).filter(is_source).map(annotate_file).sum()
    }

    /// Runs clippy, the compiler and the tests, with the feature on if `records` is set.
    pub(crate) fn findings(&self, records: bool) -> Findings {
        let logs = self.copy.join("perf-logs");
        let _ = fs::remove_dir_all(&logs);
        let run = |subcommand: &str, targets: &[&str]| {
            let mut command = cargo(&self.copy);
            command.args([
                subcommand,
                "--message-format=json",
                "--features",
                self.subject.features,
            ]);
            command.args(records.then_some("--features=profiler/profiler")).args(targets);
            // Tests of a small crate can make a great many calls.
            command.env("PROFILER_DIR", &logs).env("PROFILER_MAX_CHILDREN", "1");
            read_findings(subcommand, &succeed(&mut command))
        };
        let mut findings = run("clippy", &["--lib"]);
        findings.extend(run("check", &["--lib"]));
        if !self.subject.tests.is_empty() {
            findings.extend(run("clippy", self.subject.tests));
            findings.extend(run("test", self.subject.tests));
            assert_eq!(logs.exists(), records, "whether the tests wrote a log");
        }
        let _ = fs::remove_dir_all(&logs);
        findings
    }
}

fn read_findings(source: &str, output: &Output) -> Findings {
    let finding = |line: &str| {
        let Ok(json) = serde_json::from_str::<Value>(line) else {
            let is_result = line.starts_with("test ") && line.contains(" ... ");
            return is_result.then(|| line.to_owned());
        };
        let message = &json["message"];
        let place = message["spans"].as_array()?.iter().find(|it| it["is_primary"] == true)?;
        let (file, line) = (place["file_name"].as_str()?, &place["line_start"]);
        let (lint, text) = (&message["code"]["code"], &message["message"]);
        let is_ours = json["package_id"].as_str()?.contains("/real-code/");
        is_ours.then(|| format!("{source} {file}:{line} {lint} {text}"))
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(finding).collect()
}

/// Builds into the repository's own target folder, with its profile, to share what is compiled.
fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder).env("CARGO_TARGET_DIR", Path::new(REPOSITORY).join("target"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only").env("CARGO_INCREMENTAL", "0");
    command
}

#[track_caller]
fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let readable = |line: &str| match serde_json::from_str::<Value>(line) {
        Ok(json) if json["message"]["level"] == "error" => {
            json["message"]["rendered"].as_str().map(String::from)
        }
        Ok(_) => None,
        Err(_) => Some(format!("{line}\n")).filter(|_| !line.ends_with("... ok")),
    };
    let report = || stdout.lines().filter_map(readable).collect::<String>();
    assert!(
        output.status.success(),
        "{command:?}\n{}\n{}",
        report(),
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}
