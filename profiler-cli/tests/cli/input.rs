use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use profiler_log::FileState;
use serde_json::Value;

use crate::support::{Log, call, command, named, perfinfo, piped, run};

const SUMMARY: [&str; 2] = ["summary", "--json"];

fn part(run: u32, part: u64, state: FileState) -> Log {
    let mut log = Log::new(run);
    (log.header.part, log.header.state) = (part, state);
    log.root(call("点, [x]", 100 * part, 100 * part + 50).with([call(
        "inner",
        100 * part,
        100 * part + 9,
    )]));
    log
}

fn rotated(folder: &Path, run: u32) -> [PathBuf; 3] {
    [(0, FileState::Next), (1, FileState::Next), (2, FileState::Done)]
        .map(|(index, state)| part(run, index, state).save(folder))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn count_and_threads(summary: &Value) -> [&Value; 2] {
    [&summary["scopes"][0]["count"], &summary["scopes"][0]["threads"]]
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let text = part(1, 0, FileState::Done).text();
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let marked = format!("\u{feff}{text}");
    let clean = piped(&SUMMARY, &text).json();
    for variant in [
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace('\n', " \n\n").into_bytes(),
        text.trim_end().into(),
        text.splitn(4, '\n').last().unwrap().into(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        [gzip(&text.as_bytes()[..99]), gzip(&text.as_bytes()[99..])].concat(),
        gzip(&utf16(&marked, u16::to_le_bytes)),
    ] {
        assert_eq!(piped(&SUMMARY, &variant).json(), clean, "{}", variant.escape_ascii());
    }
    let noisy = piped(&SUMMARY, format!("a title\n{text}and an end\nI0101 00:0")).json();
    assert_eq!((&noisy["scopes"], &noisy["skipped_lines"]), (&clean["scopes"], &3.into()));
    let zipped = gzip(text.as_bytes());
    let cut = piped(&SUMMARY, &zipped[..zipped.len() - 4]).json();
    assert_eq!((&cut["scopes"], &cut["end_missing"]), (&clean["scopes"], &true.into()));
}

#[test]
fn a_run_is_followed_through_its_parts_and_a_folder_holds_all_runs() {
    let folder = tempfile::tempdir().unwrap();
    let parts = rotated(folder.path(), 1);
    rotated(folder.path(), 2);
    for files in [&[&*parts[1]][..], &[&parts[2], &parts[0], &parts[2]]] {
        let summary = perfinfo(&SUMMARY, files).json();
        assert_eq!(count_and_threads(&summary), [3, 1]);
        assert_eq!(summary["complete"], true);
    }
    assert_eq!(count_and_threads(&perfinfo(&SUMMARY, &[folder.path()]).json()), [6, 2]);

    fs::remove_file(&parts[1]).unwrap();
    assert_eq!(perfinfo(&SUMMARY, &[&parts[2]]).json()["missing_parts"], 1);
    fs::remove_file(&parts[0]).unwrap();
    assert_eq!(perfinfo(&SUMMARY, &[&parts[2]]).json()["start_missing"], true);
    assert!(perfinfo(&["summary"], &[&parts[2]]).text().contains("the start of the run is gone"));
}

#[test]
fn apollo_may_rotate_in_the_middle_of_a_frame() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, lines: &[&str]| {
        let line = |line| format!("I1030 16:22:31.753248 7 frame.cc:53] {line}\n");
        let path = folder.path().join(format!("perf.log.INFO.20231030-{name}"));
        fs::write(&path, lines.iter().map(line).collect::<String>()).unwrap();
        path
    };
    save("100000.42", &["Frame : Earlier", "1,earlier,1,0,1"]);
    save("162229.42", &["Frame : A", "2,b,4,1,5"]);
    let summary = perfinfo(&SUMMARY, &[&save("162300.42", &["1,a,10,0,10"])]).json();
    assert_eq!(summary["scopes"].as_array().unwrap().len(), 2);
    assert_eq!((&summary["scopes"][0]["self_ns"], &summary["complete"]), (&6.into(), &true.into()));
}

#[test]
fn a_huge_apollo_frame_counts_as_if_it_were_held_whole() {
    let line = |message: String| format!("I1030 16:22:31.753248 7 frame.cc:53] {message}\n");
    let mut text = line("Frame : Job".to_owned());
    for half in [0, 1_000_000] {
        for start in (half..).step_by(10).take(70_000) {
            text += &line(format!("4,leaf,2,{start},{}", start + 2));
            text += &line(format!("3,run,5,{start},{}", start + 5));
        }
        text += &line(format!("2,half,900000,{half},{}", half + 900_000));
    }
    let cut = piped(&SUMMARY, &text).json();
    assert_eq!([&cut["unfinished"], &named(&cut["scopes"], "leaf")["count"]], [1, 140_000]);

    text += &line("1,run,2000000,0,2000000".to_owned());
    let summary = piped(&SUMMARY, &text).json();
    let run = named(&summary["scopes"], "run");
    assert_eq!([&run["count"], &run["total_ns"], &run["self_ns"]], [140_001, 2_000_000, 620_000]);
    assert_eq!([&summary["frames"][0]["count"], &summary["unfinished"]], [1, 0]);
    let stacks = "run 200000\nrun;half 1100000\nrun;half;run 420000\nrun;half;run;leaf 280000\n";
    assert_eq!(piped(&["export", "--format=folded"], &text).text(), stacks);
}

#[test]
fn nuls_from_a_power_cut_are_damage_and_the_rest_is_read() {
    let text = part(1, 0, FileState::Done).text();
    let nuls = "\0".repeat(2 << 20);
    let cut = &text[..text.len() - 2];
    for (input, roots) in [(format!("{text}{nuls}"), 1), (format!("{cut}{nuls}\n{text}"), 1)] {
        let summary = piped(&SUMMARY, input).json();
        assert_eq!(named(&summary["scopes"], "点, [x]")["count"], roots);
        assert_eq!(summary["complete"], false);
    }
}

#[test]
fn a_duration_that_contradicts_its_start_and_end_is_damage() {
    let line = |message| format!("I1030 16:22:31.753248 7 frame.cc:53] {message}\n");
    // The first time and later, a line takes different ways through the reader.
    for calls in [["1,a,10,0,10", "1,a,999,20,30"], ["1,a,10,30,20", "1,a,10,40,50"]] {
        let text: String =
            calls.into_iter().flat_map(|call| ["Frame : A", call]).map(line).collect();
        let summary = piped(&SUMMARY, text).json();
        assert_eq!([&summary["scopes"][0]["total_ns"], &summary["skipped_lines"]], [10, 1]);
        assert_eq!(summary["complete"], false);
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let text = part(1, 0, FileState::Done).text();
    for (input, cause) in [
        (Vec::new(), "no scopes in it: it is empty"),
        (Log::new(1).text().into(), "only a header"),
        (b"a,b\n1,2\n".into(), "2 lines skipped"),
        (b"\x28\xb5\x2f\xfd....".into(), "zstd"),
        (text.replace("format=1", "format=2").into(), "update perfinfo"),
        (text.replace("] 2,", "] 2000000,").into(), "standard input:7: depth 2000000"),
        ([b"\n".to_vec(), vec![b'x'; 2 << 20]].concat(), "standard input:2: the line is longer"),
    ] {
        piped(&SUMMARY, input).assert_refused(cause);
    }
    let folder = tempfile::tempdir().unwrap();
    perfinfo(&SUMMARY, &[folder.path()]).assert_refused("holds no perf.INFO");
    perfinfo(&SUMMARY, &[&folder.path().join("x")]).assert_refused("x: no such file");
}

#[test]
fn follow_reads_on_through_rotation_until_the_run_ends() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = part(1, 0, FileState::Open);
    let path = first.save(folder.path());
    let mut child = command(["summary", "--json", "--follow"]).arg(&path).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut updates = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(count_and_threads(&updates.next().unwrap()), [1, 1]);

    // In place, as the recorder does it.
    first.root(call("点, [x]", 60, 90)).header.state = FileState::Next;
    let mut file = fs::File::options().write(true).open(&path).unwrap();
    file.write_all(first.text().as_bytes()).unwrap();
    part(1, 1, FileState::Done).save(folder.path());
    let last = updates.last().unwrap();
    assert_eq!(count_and_threads(&last), [3, 1]);
    assert_eq!(last["complete"], true);
    assert!(child.wait().unwrap().success());
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    for args in ["--help", "summary --help", "tree --help", "export --help"] {
        assert!(run(&mut command(args.split(' ')), "").text().contains("Examples:\n  perfinfo "));
    }
    assert!(perfinfo(&["completions", "bash"], &[]).text().contains("--follow"));
}

#[test]
fn output_replaces_earlier_output_but_never_a_log() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = Log::new(1);
    let path = log.root(call("a", 0, 10)).save(folder.path());
    let output = folder.path().join("output");
    for args in ["report", "cost", "timeline", "export --format csv", "export --format folded"] {
        let write_to = |file| run(command(args.split(' ')).arg(&path).arg("-o").arg(file), "");
        write_to(&path).assert_refused("would overwrite this log");
        assert_eq!([write_to(&output).status, write_to(&output).status], [0, 0], "{args}");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), log.text());
}

#[test]
fn without_a_log_diff_says_how_to_make_one() {
    let folder = tempfile::tempdir().unwrap();
    run(command(["diff"]).current_dir(&folder), "").assert_refused("--features profiler");
}
