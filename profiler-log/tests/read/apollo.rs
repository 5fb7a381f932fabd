//! The forms of Apollo's log that are found in the wild.

use crate::{apollo, read, read_files};

const SIGNATURE: &str = "void f(A<1, 2>, 50%2C) [with T = int, 3]";

#[test]
fn names_are_taken_as_they_are_and_numbers_from_the_right() {
    let root = format!("1,{SIGNATURE},100,0,100");
    let log = read(&apollo(&["Frame : Detect", "2,Frame : x,30,10,40,extra=1", &root]));
    assert_eq!(log.outline(), [format!("2 Frame : x Call 30 30; 1 {SIGNATURE} Call 100 70")]);
    assert_eq!(log.catalog.name(log.contexts[0].frame_name.unwrap()), "Detect");
    assert!(log.gaps.is_complete());
}

#[test]
fn three_fields_have_durations_but_no_start_times() {
    let root = format!("1,{SIGNATURE},100");
    let log = read(&apollo(&["Frame start: Old", "2,a,30", "loaded the map", "2,b,20", &root]));
    assert_eq!(
        log.outline(),
        [format!("2 a Call 30 30; 2 b Call 20 20; 1 {SIGNATURE} Call 100 50")]
    );
    assert!(!log.contexts[0].has_start_times);
    assert_eq!(log.catalog.name(log.contexts[0].frame_name.unwrap()), "Old");
    assert_eq!((log.gaps.skipped_lines, log.gaps.is_complete()), (1, true));
}

#[test]
fn interleaved_threads_keep_their_own_frames() {
    let lines =
        ["Frame : A", "8|Frame : B", "2,a,5,1,6", "8|2,b,7,1,8", "1,A,9,0,9", "8|1,B,9,0,9"];
    let log = read(&apollo(&lines));
    assert_eq!(log.outline(), ["2 a Call 5 5; 1 A Call 9 4", "2 b Call 7 7; 1 B Call 9 2"]);
    assert_eq!([log.frames[0].thread.id, log.frames[1].thread.id], [7, 8]);
}

#[test]
fn newer_glog_has_years_long_thread_ids_and_more_header() {
    let log = read(
        "Log file created at: 2023/10/30 16:22:29\nRunning on machine: m\n\
         Application fingerprint: x\nRunning duration (h:mm:ss): 0:00:00\n\
         Log line format: [IWEF]yyyymmdd hh:mm:ss.uuuuuu threadid file:line] msg\n\
         I20231030 16:22:31.753248 140737353971520 frame.cc:51] Frame : A\n\
         I20231030 16:22:31.753248 140737353971520 frame.cc:53] 1,a,5,1,6",
    );
    assert_eq!(log.outline(), ["1 a Call 5 5"]);
    assert_eq!((log.frames[0].thread.id, log.gaps.skipped_lines), (140_737_353_971_520, 0));
}

#[test]
fn a_frame_goes_on_in_the_next_file() {
    let (first, second) = (apollo(&["Frame : A", "2,a,5,1,6"]), apollo(&["1,A,9,0,9"]));
    let both = read_files(&[first.as_bytes(), second.as_bytes()], 7).unwrap();
    assert_eq!(both.outline(), ["2 a Call 5 5; 1 A Call 9 4"]);
    assert!(both.gaps.is_complete());

    let cut = read(&first);
    assert_eq!(cut.outline(), ["2 a Call 5 5; 1 (missing) Unfinished 5 0"]);
    assert_eq!(cut.gaps.unfinished, 1);
    assert!(read(&second).gaps.start_missing);
}

#[test]
fn one_stand_in_closes_a_gap_in_depth() {
    let log = read(&apollo(&["Frame : A", "900,a,5,1,6", "2,b,7,0,7", "1,A,9,0,9"]));
    let outline = "4 a Call 5 5; 3 (missing) Unfinished 5 0; 2 b Call 7 2; 1 A Call 9 2";
    assert_eq!((log.outline(), log.gaps.unfinished), (vec![outline.to_owned()], 1));
}
