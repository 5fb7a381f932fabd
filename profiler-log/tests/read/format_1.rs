//! Logs of format 1 have to read the same for ever.

use profiler_log::read::Problem;
use profiler_log::{FileState, Header, Loss, Number};

use crate::{FORMAT_1, read, read_files};

#[test]
fn every_kind_of_note_is_understood() {
    let log = read(FORMAT_1);
    let slice = "2 Map<K, [u8]>::get Call 100 100; 2 Map<K, [u8]>::get Fold 70 70; \
                 1 app::main Open 1000 830";
    let rest = ["1 fetch Poll 40 40", "1 fetch Call 50 50", "1 app::main Call 2000 1830", ""];
    assert_eq!(log.outline(), [&[slice], &rest[..], &["1 wait Unfinished 700 700"]].concat());
    assert_eq!((log.gaps.dropped, log.gaps.unfinished), (Loss::new(7, 2), 1));
    assert_eq!((log.gaps.skipped_lines, log.gaps.end_missing), (0, false));

    let site = log.catalog.site(log.frames[0].nodes[0].site);
    assert_eq!((&*site.file, site.line, &*site.module), ("src/my map.rs", 9, "app::map"));
    assert_eq!(log.catalog.site(log.frames[5].nodes[0].site).category, "sync");
    let fold = log.frames[0].nodes[1].fold().unwrap();
    assert_eq!(fold.histogram.buckets().collect::<Vec<_>>(), [(20, 2), (30, 1)]);
    let fetch = &log.frames[2].nodes[0];
    assert_eq!((fetch.wall_ns(), fetch.local_ns(), fetch.cancelled), (1000, 10, true));
    assert_eq!(log.catalog.name(log.catalog.path(fetch.link().unwrap().path)[0]), "app::main");

    let values = log.frames.iter().flat_map(|frame| &frame.values);
    let nan = Number::F64(0x7ff8_0000_0000_0001);
    assert_eq!(
        values.map(|value| (value.datum.number().unwrap(), value.node)).collect::<Vec<_>>(),
        [
            (Number::F32(0.1f32.to_bits()), Some(2)),
            (nan, None),
            (Number::Int(-3), None),
            (Number::Bool(true), None)
        ]
    );
}

#[test]
fn the_header_is_understood() {
    let header = Header::find(FORMAT_1.as_bytes()).unwrap().unwrap();
    assert_eq!((&*header.machine, &*header.program, header.process), ("rover", "my app", 812));
    assert_eq!((header.run, header.state), (1_772_468_549_120_044_310, FileState::Done));
}

#[test]
fn threads_stay_apart_across_reused_ids_and_runs() {
    let log = read(&(FORMAT_1.to_owned() + &FORMAT_1.replace("pid=812", "pid=900")));
    let keys: Vec<u64> = log.frames.iter().map(|frame| frame.thread.key).collect();
    assert_eq!(keys, [1, 2, 2, 1, 2, 3, 4, 5, 5, 4, 5, 6]);
}

#[test]
fn without_its_header_a_log_is_known_by_its_notes() {
    let log = read(FORMAT_1.splitn(4, '\n').last().unwrap());
    assert_eq!(log.outline(), read(FORMAT_1).outline());
    assert!(log.contexts.iter().all(|context| context.frame_name.is_none()));
}

#[test]
fn additions_are_passed_over_and_a_newer_format_is_refused() {
    let added = FORMAT_1.replace("@thread,0,2000,2000,", "@thread,0,2000,2000,core=3,")
        + "I0302 16:22:31.000000   814 profiler:0] 0,@weather,0,1,1,wind=5\n";
    assert_eq!(read(&added).gaps, read(FORMAT_1).gaps);
    let newer = FORMAT_1.replace("format=1", "format=2");
    let problem = read_files(&[newer.as_bytes()], 100).unwrap_err();
    assert_eq!(problem, Problem::NewerFormat("2".to_owned()));
}

#[test]
fn a_scope_that_is_open_in_a_threads_last_frame_is_unfinished() {
    let first_frame: String = FORMAT_1.split_inclusive('\n').take(13).collect();
    let gaps = read(&first_frame).gaps;
    assert_eq!((gaps.unfinished, gaps.open_threads.len()), (1, 1));
}
