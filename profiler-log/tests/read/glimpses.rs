//! Glimpses, in both formats.

use profiler_log::read::Reader;
use profiler_log::{
    Binary, Catalog, Format, Frame, Glimpse, Header, LocalTime, LockTaking, Thread,
};

#[test]
fn a_glimpse_is_read_as_it_was_written_whatever_its_texts() {
    let odd = || "a,b=c;d%\n Frame : 点 ".to_owned();
    let (mut glimpse, mut taking) = (Glimpse::default(), LockTaking::default());
    (glimpse.at_ns, glimpse.since_ns, glimpse.covers_ns, glimpse.silent_ns) = (900, 100, 7, 800);
    (glimpse.scopes, glimpse.futures) = (vec![odd(), String::new()], vec![3, u64::MAX]);
    (taking.thread_id, taking.path, taking.taken_ns) = (8, vec![odd()], 50);
    glimpse.takings = vec![taking, LockTaking::default()];
    let without_stack = glimpse.clone();
    let stack = glimpse.backtrace.insert(Default::default());
    (stack.is_blocked, stack.system_call, stack.target, stack.obstacle) =
        (true, odd(), odd(), odd());
    stack.binaries = vec![Binary { path: odd(), build_id: "0f".into() }, Binary::default()];
    stack.addresses = vec![(1, u64::MAX), (0, 0)];

    for format in Format::ALL {
        let (mut batch, mut frame) = (format.batch(), Frame::default());
        frame.thread = Thread::new(1, 0, 7, "worker");
        for glimpse in [&glimpse, &without_stack] {
            frame.glimpses = vec![glimpse.clone()];
            batch.frame(&frame, &Catalog::default());
        }
        let start = format.file_start(&Header::default(), LocalTime::from_seconds(0));
        let (mut reader, mut read) = (Reader::default(), Vec::new());
        let fed = reader.feed(&[&start, batch.seal()].concat(), &mut |frame, _, _| {
            assert_eq!((frame.thread.id, &*frame.thread.name), (7, "worker"));
            read.append(&mut frame.glimpses);
        });
        assert!(fed.is_ok() && !reader.gaps().start_missing && reader.gaps().skipped_lines == 0);
        assert_eq!(read, [glimpse.clone(), without_stack.clone()], "{format:?}");
    }
}
