//! Output as DuckDB, pandas and a terminal take it.

use std::path::Path;
use std::process::{Command, Stdio};

use profiler_log::Number;

use crate::support::{Log, call, perfinfo, required};

fn python_with(modules: &str) -> Option<Command> {
    let import = ["-c", &format!("import {modules}")];
    let found = Command::new("python3").args(import).output().is_ok_and(|it| it.status.success());
    let mut python = Command::new("python3");
    python.stderr(Stdio::inherit());
    required(&format!("python3 with {modules}"), found.then_some(python))
}

#[test]
fn duckdb_and_pandas_read_quoted_names_that_come_late() {
    if python_with("duckdb, pandas").is_none() {
        return;
    }
    let awkward = ["Map<K, V>::get", "say \"hi\"", "two\nlines", "it's", "a;b|c\td", "点"];
    let mut log = Log::new(1);
    // DuckDB guesses the dialect from the first 20,480 rows.
    (0..21_000)
        .for_each(|n| _ = log.root(call(&format!("plain{n}"), 0, 9).value("n", Number::Int(n))));
    awkward.iter().for_each(|name| _ = log.root(call(name, 0, 5).value(name, *name)));
    let folder = tempfile::tempdir().unwrap();
    let (log, csv) = (log.save(folder.path()), folder.path().join("scopes.csv"));
    for args in [&["export", "--format=csv"], &["summary", "--csv"]] {
        std::fs::write(&csv, perfinfo(args, &[&log]).text()).unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/consumers/tables.py");
        let output = Command::new("python3").arg(script).arg(&csv).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let found: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(found["duckdb"], found["pandas"]);
        assert_eq!(found["duckdb"].as_object().unwrap().len(), 21_000 + awkward.len());
        for name in awkward {
            assert_eq!(found["duckdb"][name], serde_json::json!([1, 5]), "{name}");
        }
    }
}

#[cfg(unix)]
#[test]
fn no_command_lets_a_name_steer_a_terminal() {
    const CODES: &str = "\x1b]0;x\x07\u{9b}\u{202e}\x7f\x08";
    let name = format!("evil{CODES}");
    let mut log = Log::new(1);
    log.header.program = name.clone();
    log.thread(1, &name).root(call(&name, 0, 900).category(&name).value(&name, Number::Int(1)));
    let folder = tempfile::tempdir().unwrap();
    let logs = folder.path().join(&name);
    log.save(&logs);
    log.header.run = 2;
    log.save(&logs);
    let budget = format!("check --budget {name}:count>0");
    let slowest = format!("slowest {name}");
    let flow = format!("flow {name}");
    let tables = [
        "summary",
        "summary --by path",
        "tree",
        "values",
        "diff",
        "diff --values",
        &budget,
        &slowest,
        &flow,
    ];
    let tables = tables
        .into_iter()
        .flat_map(|args| ["", " --csv", " --json"].map(|format| args.to_owned() + format));
    let exports =
        ["csv", "folded", "perfetto", "speedscope"].map(|to| format!("export --format {to}"));
    let others = ["cost", "timeline", "cost -o -", "report -o -", "slowest evi"].map(str::to_owned);
    for args in tables.chain(exports).chain(others) {
        let Some(mut python) = python_with("pty") else { return };
        python.args([
            "-c",
            "import pty, sys; pty.spawn(sys.argv[1:])",
            env!("CARGO_BIN_EXE_perfinfo"),
        ]);
        let output = python.args(args.split(' ')).env("PROFILER_DIR", &logs).output().unwrap();
        // Our own colours start with `ESC [`.
        let shown = String::from_utf8(output.stdout).unwrap().replace("\x1b[", "");
        let is_code = |c: char| CODES.contains(c) && !c.is_ascii_graphic();
        assert!(shown.contains("evil") && !shown.contains(is_code), "{args}: {shown:?}");
    }
}
