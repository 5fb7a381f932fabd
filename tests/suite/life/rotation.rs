//! A long run's files and the symlink.

use std::collections::HashSet;
use std::fs;

use profiler_log::Format;
use profiler_tests::{Log, Scenario, aperf, wait_until};

use super::{FORMAT, both_ways, complete_log, is_windows, life, only_warning};

const SMALL_FILE: (u64, &str) = match FORMAT {
    Format::Text => (16_384, "MAX_FILE_SIZE=16384"),
    Format::Compact => (1024, "MAX_FILE_SIZE=1024"),
};
const SMALL_FILES: [&str; 2] = [SMALL_FILE.1, "OVERFLOW=block"];

#[test]
fn each_file_opens_alone_and_in_aperf() {
    let all = [&SMALL_FILES[..], &["MAX_FILES=0", "MAX_CHILDREN=0"]].concat();
    let [by_variable, by_init] = both_ways(|| life("frames 2000"), &all).map(Scenario::run);
    let under_open_root = life("children 2000").args(&all).run();
    for (run, name) in [(by_variable, "frame"), (by_init, "frame"), (under_open_root, "tick")] {
        let log = complete_log(&run);
        assert!(log.files.len() > 8 && log.files.is_sorted(), "{:?}", log.files);
        if !is_windows() {
            let link = fs::read_link(run.log_folder().join(FORMAT.link_name())).unwrap();
            assert_eq!(link, log.files.last().unwrap().file_name().unwrap());
        }

        let alone: Vec<Log> = log.files.chunks(1).map(Log::read).collect();
        assert_eq!(alone.iter().map(|part| part.counts(name).written).sum::<u64>(), 2000);
        for part in &alone {
            assert!(part.files[0].metadata().unwrap().len() <= SMALL_FILE.0);
            assert_eq!((part.gaps.skipped_lines, part.gaps.damaged_blocks), (0, 0));
            assert!(part.frames.iter().all(|frame| &*frame.thread.name == "main"));
            assert!(part.nodes().all(|node| part.catalog.site(node.site).category == "life"));
        }
        for (part, frames) in alone.iter().zip(aperf(&log.files).unwrap_or_default()) {
            // A late writer may also write a slice, in which a frame is still open.
            let calls = part.named("frame").filter(|node| node.calls() > 0);
            let costs: Vec<_> = calls.map(|it| it.wall_ns() as f64 / 1e6).collect();
            assert_eq!(frames.get("frame").cloned().unwrap_or_default(), costs);
            assert_eq!(frames.values().map(Vec::len).sum::<usize>(), part.frames.len());
        }
    }
}

#[test]
fn only_the_runs_own_oldest_files_are_deleted_and_readers_say_so() {
    let earlier = life("frames 1").run();
    let here = || life("frames 2000").env("PROFILER_DIR", earlier.log_folder());
    for scenario in both_ways(here, &[&SMALL_FILES[..], &["MAX_FILES=3"]].concat()) {
        let others = earlier.log().files;
        scenario.run().succeeded_quietly();
        let mut files = earlier.log().files;
        assert!(files.starts_with(&others));
        files.drain(..others.len());
        let gaps = Log::read(&files).gaps;
        assert_eq!(files.len(), 3);
        assert!(gaps.start_missing && !gaps.end_missing && gaps.missing_parts == 0, "{gaps:?}");
    }
}

#[test]
fn a_size_of_zero_means_one_file() {
    for scenario in both_ways(|| life("frames 2000"), &["MAX_FILE_SIZE=0", "MAX_FILES=1"]) {
        assert_eq!(complete_log(&scenario.run()).counts("frame").ended(), 2000);
    }
}

#[test]
fn the_symlink_is_never_absent() {
    let running = life("spin MAX_FILE_SIZE=4096 MAX_FILES=2 BUFFER=65536").start();
    let link = running.folder().join("perf-logs").join(FORMAT.link_name());
    wait_until("there is a symlink", || link.is_symlink());
    let mut targets = HashSet::new();
    wait_until("it has been swapped often", || {
        targets.extend((0..5000).map(|_| fs::read_link(&link).unwrap()));
        targets.len() > 300
    });
}

#[test]
fn a_regular_file_in_the_symlinks_place_stays() {
    let scenario = life("frames 2000 MAX_FILES=0").args(SMALL_FILES);
    let precious = scenario.folder().join("perf-logs").join(FORMAT.link_name());
    fs::create_dir(precious.parent().unwrap()).unwrap();
    fs::write(&precious, "precious").unwrap();
    let run = scenario.run();
    assert!(
        only_warning(&run.succeeded().stderr)
            .contains(&format!("{} is not a symlink", FORMAT.link_name()))
    );
    assert_eq!(fs::read_to_string(precious).unwrap(), "precious");
    assert_eq!(run.log().counts("frame").written, 2000);
}
