//! `perfinfo` skips what lies outside a window of time, and notices blocks that are missing.

use std::fs;
use std::path::Path;

use profiler_log::Signpost;
use profiler_tests::{Run, aperf, perfinfo};
use serde_json::Value;

use super::life;

fn ask(run: &Run, command: &str, log: &Path) -> Option<Value> {
    let arguments = command.split(' ').chain(["--json", log.to_str().unwrap()]);
    let mut answer = perfinfo(run, &Vec::from_iter(arguments))?.parse().unwrap();
    forget_what_skipping_changes(&mut answer);
    Some(answer)
}

/// Waits for the writer are counted only in what is read. A text log's wall clock is worked out from
/// the lines that are read, and so can be out by a microsecond.
fn forget_what_skipping_changes(answer: &mut Value) {
    match answer {
        Value::Array(items) => items.iter_mut().for_each(forget_what_skipping_changes),
        Value::Object(fields) => {
            fields.retain(|key, _| key != "waited_ns" && key != "time_of_day");
            fields.values_mut().for_each(forget_what_skipping_changes);
        }
        _ => {}
    }
}

/// A run whose one file has several stretches.
fn long_run(format: &str, scenario: &str) -> (Run, Vec<u8>, Vec<Signpost>) {
    let run = life(&format!("{scenario} OVERFLOW=block FORMAT={format}")).run();
    let bytes = fs::read(&run.succeeded_quietly().log().files[0]).unwrap();
    let signposts = Vec::from_iter(Signpost::all_in(&bytes, 0));
    assert!(signposts.len() >= 3, "{} signposts in {} bytes", signposts.len(), bytes.len());
    (run, bytes, signposts)
}

#[test]
fn a_window_gives_the_answer_of_a_whole_read_without_reading_the_rest() {
    for (format, scenario) in [("text", "threads 3 20000"), ("compact", "frames 1200000")] {
        let (run, mut bytes, signposts) = long_run(format, scenario);
        let [whole, holed] = ["whole.gz", "holed"].map(|name| run.folder().join(name));
        // Nothing can be skipped in a compressed file.
        let mut gzip = std::process::Command::new("gzip");
        fs::write(&whole, gzip.arg("-1c").arg(&run.log().files[0]).output().unwrap().stdout)
            .unwrap();
        let origin_ns = signposts.iter().map(|it| it.extent.first_ns).min().unwrap();
        let from_ns = signposts[..3].iter().map(|it| it.extent.last_ns).max().unwrap() - origin_ns;
        let middle = signposts[1].bytes.start.midpoint(signposts[1].bytes.end) as usize;
        bytes[middle..][..100].fill(0);
        fs::write(&holed, bytes).unwrap();

        let Some(all) = ask(&run, "summary", &holed) else { return };
        assert_eq!(all["complete"], false);
        let to_ns = (signposts[0].extent.last_ns - origin_ns) / 2;
        let windows =
            [format!("--from {from_ns}ns"), format!("--to {to_ns}ns"), "--last 9ms".into()];
        // A compact stretch holds so many scopes that more would take an unoptimised build long.
        let commands = &["summary", "slowest"][..if format == "text" { 2 } else { 1 }];
        for window in &windows {
            for command in commands.iter().map(|it| format!("{it} {window}")) {
                let answer = ask(&run, &command, &run.log().files[0]);
                assert_eq!(answer, ask(&run, &command, &whole), "{command} of {format} {scenario}");
            }
        }
        let beyond_ns = signposts[1].extent.last_ns - origin_ns + 1_000_001;
        if beyond_ns < signposts.last().unwrap().extent.last_ns - origin_ns {
            let late = ask(&run, &format!("summary --from {beyond_ns}ns"), &holed).unwrap();
            assert_eq!(late["complete"], true, "{format} {scenario}");
        }
    }
}

#[test]
fn aperf_reads_a_log_with_signposts() {
    let (run, ..) = long_run("text", "frames 30000");
    let Some(frames) = aperf(&run.log().files) else { return };
    assert_eq!(frames[0]["frame"].len(), 30_000);
}

#[test]
fn a_block_that_is_missing_from_a_killed_compact_log_is_noticed() {
    let dead = life("crash 200000 OVERFLOW=block FORMAT=compact").run();
    let bytes = fs::read(&dead.log().files[0]).unwrap();
    let marker = &bytes[20..23];
    let starts = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at..].starts_with(marker)));
    assert!(starts.len() > 4, "{starts:?}");
    let copy = dead.folder().join("copy");
    for (left_out, expected) in [(0..0, 0), (starts[1]..starts[2], 1), (starts[2]..starts[3], 1)] {
        fs::write(&copy, [&bytes[..left_out.start], &bytes[left_out.end..]].concat()).unwrap();
        assert_eq!(
            profiler_tests::Log::read(std::slice::from_ref(&copy)).gaps.damaged_blocks,
            expected
        );
    }
}
