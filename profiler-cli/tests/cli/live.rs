//! Times of day, `--last`, `stacks`, and following a run to its death.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use profiler_log::{FileState, Format, Frame, Kind, LocalTime, Node, Thread};
use serde_json::{Value, json};

use crate::support::{Log, MS, call, command, named, perfinfo, piped};

const SECOND: u64 = 1000 * MS;
/// 2026-03-02 23:59:50
const LATE_EVENING: i64 = 1_772_495_990;
const BOOTED: u64 = 500 * SECOND;

/// An open log in either format, locked as the recorder locks it.
struct Writer {
    log: Log,
    file: File,
    path: PathBuf,
    batch: Box<dyn profiler_log::Batch>,
}

impl Writer {
    fn new(folder: &Path, format: Format) -> Self {
        let (mut log, created) = (Log::new(1), LocalTime::from_seconds(LATE_EVENING));
        (log.header.state, log.header.takes_lock) = (FileState::Open, true);
        let path = folder.join(format.file_name(created, log.header.process));
        let mut file = File::create(&path).unwrap();
        #[cfg(unix)]
        file.lock().unwrap();
        file.write_all(&format.file_start(&log.header, created)).unwrap();
        let mut batch = format.batch();
        batch.set_wall_offset(LATE_EVENING * SECOND as i64 - BOOTED as i64);
        Self { log, file, path, batch }
    }

    /// Adds a call of `tick` in each of these seconds after 23:59:50, a little longer each time.
    fn ticks(&mut self, seconds: std::ops::Range<u64>) {
        for second in seconds {
            let (mut frame, start) = (Frame::default(), BOOTED + second * SECOND + 500 * MS);
            let site = self.log.site("tick", "app");
            frame.thread = Thread::new(1, 101, 1, "main");
            frame.nodes.push(Node::new(Kind::Call, site, 1, start, start + MS + second));
            self.batch.frame(&frame, &self.log.catalog);
        }
        self.file.write_all(self.batch.seal()).unwrap();
        self.batch.clear(0);
    }
}

fn ticks_in(summary: &Value) -> u64 {
    summary["scopes"][0]["count"].as_u64().unwrap_or(0)
}

#[test]
fn windows_go_by_the_time_of_day_across_midnight_in_both_formats() {
    for format in Format::ALL {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(folder.path(), format);
        writer.ticks(0..30);
        let ask = |args: &str| perfinfo(&args.split(' ').collect::<Vec<_>>(), &[&writer.path]);
        for (window, count) in [
            ("--last 4.5s", 5),
            ("--last 1h", 30),
            ("--from 23:59:58 --to 00:00:03", 5),
            ("--from 23:00 --to 1:00", 30),
            ("--from 00:00", 20),
            ("--to 23:59:52.6", 3),
            ("--from 2026-03-03T00:00:15", 5),
            ("--from 7.9s --to 00:00", 2),
            ("--last 3s --to 00:00:01", 3),
        ] {
            assert_eq!(
                ticks_in(&ask(&format!("summary --json {window}")).json()),
                count,
                "{window}"
            );
        }
        ask("summary --from 00:00:09 --to 00:00:03").assert_refused("--from is later than --to");
        ask("summary --from 03:00").assert_refused("runs from 2026-03-02 23:59:50.");
        for bad in ["24:00", "1:60", "1:2:3:4", "1:+2", "2026-02-30T01:00"] {
            ask(&format!("summary --from {bad}")).assert_refused("is no time of day");
        }
        let slowest = ask("slowest tick --json").json();
        let time = slowest["calls"][0]["time_of_day"].as_str().unwrap().to_owned();
        // A text log gives wall time to the microsecond.
        assert!(["00:00:19.500000", "00:00:19.499999"].contains(&&*time), "{time}");
        assert!(ask("slowest tick").text().contains(&time));
        assert!(ask("timeline --by thread --last 2s").text().contains("main"));
    }
}

#[test]
fn apollos_logs_have_times_of_day_too() {
    let line = |second: u64| {
        let (prefix, end) = (format!("I1030 16:22:{second}.000000 7 frame.cc"), second * SECOND);
        format!("{prefix}:39] FRAME : lidar\n{prefix}:53] 1,detect,{MS},{},{end}\n", end - MS)
    };
    let log: String = (10..20).map(line).collect();
    assert_eq!(ticks_in(&piped(&["summary", "--json", "--from", "16:22:16.5"], &log).json()), 3);
    assert_eq!(ticks_in(&piped(&["summary", "--json", "--last", "1.5s"], &log).json()), 2);
}

#[test]
fn a_live_view_slides_empties_and_ends_when_the_writer_dies() {
    for format in Format::ALL {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(folder.path(), format);
        writer.ticks(0..30);
        let args = ["summary", "--json", "--follow", "--last", "2.5s"];
        let mut child = command(args).arg(&writer.path).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut updates = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        assert_eq!(ticks_in(&updates.next().unwrap()), 3);
        assert!(updates.any(|update| ticks_in(&update) == 0));
        writer.ticks(40..42);
        drop(writer);
        let last = updates.last().unwrap();
        assert_eq!((ticks_in(&last), &last["scopes"][0]["max_ns"]), (2, &json!(MS + 41)));
        assert!(last["end_missing"] == true && child.wait().unwrap().success());
    }
}

fn open_in(stacks: &Value, thread: &str) -> Value {
    let open = named(&stacks["threads"], thread)["open"].as_array().unwrap();
    open.iter().map(|scope| json!([scope["name"], scope["age_ns"]])).collect()
}

#[test]
fn stacks_are_each_threads_latest_or_those_at_a_moment() {
    let open = |name, start, end| call(name, start, end).kind(Kind::Open);
    let mut log = Log::new(1);
    log.root(open("run", 0, 100).with([call("load", 10, 30), open("plan", 40, 100)]));
    log.root(open("run", 0, 200).with([call("plan", 40, 120), open("lock", 150, 200)]));
    log.thread(2, "done").root(open("job", 0, 100).with([open("read", 5, 100)]));
    log.root(call("job", 0, 130).with([call("read", 5, 110)]));
    log.thread(3, "leaky").root(call("guard", 20, 50).kind(Kind::Unfinished));

    let stacks = log.perfinfo(&["stacks", "--json"]).json();
    assert_eq!(open_in(&stacks, "main"), json!([["run", 200], ["lock", 50]]));
    assert_eq!(open_in(&stacks, "done"), json!([]));
    assert_eq!(open_in(&stacks, "leaky"), json!([["guard", 30]]));
    assert_eq!(named(&stacks["threads"], "leaky")["behind_ns"], 150);

    let earlier = log.perfinfo(&["stacks", "--json", "--to", "25ns"]).json();
    assert_eq!(open_in(&earlier, "main"), json!([["run", 25], ["load", 15]]));
    assert_eq!(open_in(&earlier, "done"), json!([["job", 25], ["read", 20]]));
    let only = log.perfinfo(&["stacks", "--json", "--only", "plan"]).json();
    assert_eq!(open_in(&only, "main"), json!([]));
    let mut cut =
        log.thread(1, "main").root(open("run", 0, 300).with([call("lock", 150, 250)])).text();
    cut.truncate(cut.rfind("@open").unwrap());
    assert_eq!(
        open_in(&piped(&["stacks", "--json"], cut).json(), "main"),
        open_in(&stacks, "main")
    );
    let text = log.perfinfo(&["stacks"]).text().to_owned();
    assert!(text.contains("main (1)") && text.contains("1 thread in no scope, or ended: done (2)"));
}

#[test]
fn stacks_name_a_panic_that_was_the_last_of_its_thread() {
    let panic = |name, start, end| call(name, start, end).edit(|node| node.panicked = true);
    let mut log = Log::new(1);
    for (thread, name) in [(1, "main"), (2, "survivor")] {
        log.thread(thread, name).root(call("tick", 0, 10));
        log.root(panic("tick", 10, 50).with([call("load", 10, 20), panic("decode", 20, 45)]));
        // With `PROFILER_KEEP`, the folds of earlier calls come later.
        log.root(crate::support::fold("tick", 0, &[2, 3]));
    }
    log.root(call("tick", 60, 70));
    let panics = |arguments: &[&str]| {
        let stacks = log.perfinfo(&[&["stacks", "--json"], arguments].concat()).json();
        json!(["main", "survivor"].map(|it| named(&stacks["threads"], it)["panicked_in"].clone()))
    };
    assert_eq!(panics(&[]), json!(["decode", null]));
    assert_eq!(panics(&["--to", "30ns"]), json!([null, null]));
    assert!(log.perfinfo(&["stacks"]).text().contains("main (1) panicked in decode"));
}

#[test]
fn stacks_say_whether_the_writer_lives() {
    let folder = tempfile::tempdir().unwrap();
    let state =
        |path| perfinfo(&["stacks", "--json"], &[path]).json()["processes"][0]["state"].clone();
    let mut writer = Writer::new(folder.path(), Format::Text);
    writer.ticks(0..1);
    let path = writer.path.clone();
    assert_eq!(state(&path), "running");
    drop(writer);
    assert_eq!(state(&path), "died");
    let text = fs::read_to_string(&path).unwrap();
    for (old, new, expected) in [("lock=1 ", "", "unknown"), ("=open", "=done", "finished")] {
        fs::write(&path, text.replace(old, new)).unwrap();
        assert_eq!(state(&path), expected);
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_rotation_deletes_meanwhile_is_still_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = Log::new(1).root(call("tick", 0, 10)).save(folder.path());
    let mut child = command(["summary", "--json", "--last", "1h", "-"]).arg(&path).spawn().unwrap();
    // Once a pipe has taken more than it holds, the command has found its files and is reading.
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&vec![b'\n'; 2 << 20]).unwrap();
    fs::remove_file(path).unwrap();
    drop(pipe);
    let output = child.wait_with_output().unwrap();
    assert_eq!(ticks_in(&serde_json::from_slice(&output.stdout).unwrap()), 1);
}
