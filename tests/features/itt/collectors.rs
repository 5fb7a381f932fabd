//! Builds Intel's collector and ours, and reads what ours logs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use profiler_tests::{Run, Scenario};
use serde_json::Value;

use crate::support::{has, output, program};

pub(super) const VARIABLE: &str = "INTEL_LIBITTNOTIFY64";

pub(super) struct Libraries {
    pub(super) intels: PathBuf,
    pub(super) ours: PathBuf,
    /// Loads, but knows nothing of ITT.
    pub(super) unrelated: PathBuf,
}

/// `None`, after a skip, without a C compiler.
pub(super) fn libraries() -> Option<&'static Libraries> {
    static LIBRARIES: OnceLock<Libraries> = OnceLock::new();
    has("cc").then(|| LIBRARIES.get_or_init(build))
}

fn build() -> Libraries {
    let sources = intels_sources();
    let compile = |name: &str, source: &Path, options: &[&str]| {
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let mut cc = Command::new("cc");
        for folder in ["include", "src/ittnotify"] {
            cc.arg("-isystem").arg(sources.join(folder));
        }
        output(
            cc.args(["-shared", "-fPIC", "-O1"]).args(options).arg(source).arg("-o").arg(&library),
        );
        library
    };
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("features/itt/collector.c");
    Libraries {
        intels: compile("intels.so", &sources.join("src/ittnotify_refcol/itt_refcol_impl.c"), &[]),
        ours: compile("ours.so", &ours, &["-Wall", "-Wextra", "-Werror"]),
        unrelated: compile("unrelated.so", Path::new("/dev/null"), &["-xc"]),
    }
}

fn intels_sources() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "metadata",
        "--format-version=1",
        "--features=itt",
        "--filter-platform=host-tuple",
    ]);
    let metadata: Value = output(&mut cargo).parse().unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == "ittapi-sys").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("c-library")
}

/// The program `name` under our collector.
pub(super) fn collected(name: &str) -> Option<Scenario> {
    Some(program(name).env(VARIABLE, &libraries()?.ours))
}

/// A task as our collector saw it.
#[derive(Debug)]
pub(super) struct Task {
    pub(super) process: u32,
    pub(super) thread: u64,
    /// Its name after those of the tasks that it is in, such as `a/b`.
    pub(super) path: String,
    pub(super) domain: String,
    pub(super) id: u64,
    pub(super) parent: u64,
}

/// Every call of our collector: process, thread, and the event with its arguments.
pub(super) struct Calls(pub(super) Vec<(u32, u64, Vec<String>)>);

impl Calls {
    /// Those of a run that succeeded quietly.
    #[track_caller]
    pub(super) fn of(run: &Run) -> Self {
        let text = std::fs::read_to_string(run.succeeded_quietly().folder().join("collector.log"));
        let call = |line: &str| {
            let fields: Vec<_> = line.split('\t').map(String::from).collect();
            (fields[0].parse().unwrap(), fields[1].parse().unwrap(), fields[2..].to_vec())
        };
        Self(text.unwrap().lines().map(call).collect())
    }

    /// The calls that start with one of `events`, as text.
    pub(super) fn only(&self, events: &[&str]) -> Vec<String> {
        let calls = self.0.iter().filter(|call| events.contains(&call.2[0].as_str()));
        let without_ids = |call: &[String]| if call[0] == "begin" { 3 } else { call.len() };
        calls.map(|(_, _, call)| call[..without_ids(call)].join(" ")).collect()
    }

    /// The tasks in the order in which they ended. Each thread's must balance, domain by domain.
    #[track_caller]
    pub(super) fn tasks(&self) -> Vec<Task> {
        let (mut stacks, mut tasks) = (BTreeMap::<_, Vec<Task>>::new(), Vec::new());
        for &(process, thread, ref call) in &self.0 {
            let stack = stacks.entry((process, thread)).or_default();
            match &call[..] {
                [event, domain, name, id, parent] if event == "begin" => {
                    let path =
                        stack.last().map_or(name.clone(), |top| format!("{}/{name}", top.path));
                    let (id, parent) = (id.parse().unwrap(), parent.parse().unwrap());
                    stack.push(Task { process, thread, path, domain: domain.clone(), id, parent });
                }
                [event, domain] if event == "end" => {
                    tasks.push(stack.pop().expect("an end has a begin"));
                    assert_eq!(tasks.last().unwrap().domain, *domain);
                }
                _ => {}
            }
        }
        assert!(stacks.values().all(Vec::is_empty), "{stacks:?}");
        tasks
    }

    /// The paths of [`Self::tasks`].
    #[track_caller]
    pub(super) fn paths(&self) -> Vec<String> {
        self.tasks().into_iter().map(|task| task.path).collect()
    }
}
