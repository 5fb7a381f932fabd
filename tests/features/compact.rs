//! `perfinfo` answers the same from a compact log as from its text.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use profiler_tests::{Run, aperf};
use serde_json::Value;

use crate::support::{DEBUG, has, output, perfinfo, program};

const TEXT: &str = "exported.INFO";

/// A compact run, with its export in [`TEXT`]. `None` without `perfinfo`.
fn exported(name: &str, keep: &str) -> Option<Run> {
    let run = program(name).env("PROFILER_FORMAT", "compact").env("PROFILER_KEEP", keep).run();
    let text = perfinfo(run.succeeded_quietly(), &["export", "--format", "perf-info"])?;
    fs::write(run.folder().join(TEXT), text).unwrap();
    Some(run)
}

/// Text has the time of day only to the microsecond.
fn without_times_of_day(answer: &str) -> String {
    answer.split("\"time_of_day\"").map(|part| part.split_once(',').unwrap().1).collect()
}

#[test]
fn every_answer_is_that_of_the_text() {
    let programs = [("robot", "tick"), ("slow-request", "request --wall"), ("slow-worker", "job")];
    for ((name, slowest), keep) in programs.into_iter().flat_map(|it| [(it, "all"), (it, "slow")]) {
        let Some(run) = exported(name, keep) else { return };
        let of_both = |command: &str| {
            ["perf-logs", TEXT].map(|log| {
                perfinfo(&run, &Vec::from_iter(command.split(' ').chain([log]))).unwrap()
            })
        };
        let tables = ["summary --json", "tree --json", "values --json", "flow n --json"];
        for command in tables.into_iter().chain(["export --format folded"]) {
            let [compact, text] = of_both(command);
            assert_eq!(compact, text, "{command} of {name}, keeping {keep}");
        }
        let answers = of_both(&format!("slowest {slowest} --json"));
        let [compact, text] = answers.map(|it| without_times_of_day(&it));
        assert_eq!(compact, text, "slowest of {name}, keeping {keep}");
    }
}

#[test]
fn the_export_opens_in_aperf() {
    let Some(run) = exported("slow-worker", "all") else { return };
    let Some(frames) = aperf(&[run.folder().join(TEXT)]) else { return };
    assert!(
        frames[0].contains_key("main") && frames[0]["tile"].iter().any(|ms| *ms >= 300.0),
        "{frames:?}"
    );
}

#[test]
fn a_compact_log_can_be_piped_gzipped_and_followed() {
    let Some(run) = exported("slow-request", "all") else { return };
    let file = &run.log().files[0];
    let summary = |input: &Path, flags: &[&str], stdin: &Path| {
        let mut command = Command::new(Path::new(DEBUG).with_file_name("perfinfo"));
        command.args(["summary", "--json"]).args(flags).arg(input);
        let printed = output(command.stdin(File::open(stdin).unwrap()));
        let updates = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
        updates.last().unwrap().unwrap()
    };
    let (expected, pipe) = (summary(&run.folder().join(TEXT), &[], file), Path::new("-"));
    assert_eq!(expected["complete"], true);
    assert_eq!(summary(pipe, &[], file), expected);
    assert_eq!(summary(file, &["--follow"], file), expected);
    if has("gzip") {
        let (copy, gzipped) = (run.folder().join("copy"), run.folder().join("copy.gz"));
        fs::copy(file, &copy).unwrap();
        output(Command::new("gzip").arg(copy));
        assert_eq!(summary(&gzipped, &[], file), expected);
        assert_eq!(summary(pipe, &[], &gzipped), expected);
    }
}
