//! Stored logs with signposts, glimpses and stolen time, which have to read the same for ever.

use profiler_log::{Signpost, Stolen};

use crate::read_files;

const LOGS: [&[u8]; 2] =
    [include_bytes!("format-1-notes.log"), include_bytes!("compact-2-notes.log")];

#[test]
fn glimpses_and_stolen_time_stand_between_the_frames() {
    for bytes in LOGS {
        let log = read_files(&[bytes], 50).unwrap();
        let calls = ["1 tick Call 1000 1000", "", "1 tick Call 9000 9000", "1 tick Call 500 500"];
        assert_eq!(log.outline(), calls);
        assert!(log.gaps.is_complete() && log.gaps.skipped_lines == 0, "{:?}", log.gaps);
        assert_eq!(log.gaps.stolen, [(12_500, Stolen { ns: 4000, since_ns: 2500 })]);

        let (thread, glimpse) = (&log.frames[1].thread, &log.frames[1].glimpses[0]);
        assert_eq!((thread.id, &*thread.name), (813, "lidar"));
        let times = [glimpse.at_ns, glimpse.since_ns, glimpse.covers_ns, glimpse.silent_ns];
        assert_eq!((times, &glimpse.futures[..]), ([8000, 3000, 4500, 4900], &[77][..]));
        assert_eq!(glimpse.scopes, ["tick", "Map<K, V>::get"]);
        let taking = &glimpse.takings[0];
        assert_eq!(
            (taking.thread_id, taking.taken_ns, &*taking.thread_name),
            (814, 2900, "mapper")
        );
        assert_eq!(taking.path, ["rebuild", "map"]);
        let stack = glimpse.backtrace.as_ref().unwrap();
        assert!(stack.is_blocked && !stack.is_whole);
        assert_eq!(
            [&stack.system_call, &stack.target, &stack.obstacle],
            ["read", "/etc/my map", "cut short"]
        );
        assert_eq!([&stack.binaries[1].path, &stack.binaries[1].build_id], ["/opt/app", "c0ffee"]);
        assert_eq!(stack.addresses, [(0, 0xf8350), (1, 0x1a2b)]);
    }
}

#[test]
fn signposts_chain_and_a_stretch_can_be_left_out() {
    for bytes in LOGS {
        let [second, first] = &Vec::from_iter(Signpost::all_in(bytes, 0))[..] else { panic!() };
        assert_eq!((first.bytes.start, first.bytes.end), (0, second.bytes.start));
        let times = second.extent;
        let times = [times.first_ns, times.first_ended_ns, times.last_start_ns, times.last_ns];
        assert_eq!(
            (times, second.wall_offset_ns),
            ([3000, 2500, 3000, 12_500], 1_772_468_551_000_000_000)
        );

        let rest =
            [&bytes[..first.bytes.end as usize], &bytes[second.bytes.end as usize..]].concat();
        let outline = read_files(&[&rest], 50).unwrap().outline();
        assert_eq!(outline, ["1 tick Call 1000 1000", "1 tick Call 500 500"]);
    }
}
