//! Thread ids and local time.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{complete_log, life, numbers};

#[test]
fn threads_have_the_systems_ids_and_their_names() {
    let run = life("thread-ids").run();
    let log = complete_log(&run);
    let mut threads: Vec<_> =
        log.frames.iter().map(|it| (&*it.thread.name, it.thread.id)).collect();
    threads.sort();
    let ids = numbers(&run.stdout);
    assert_eq!(threads, [("main", ids[0]), ("worker", ids[1])]);
}

#[test]
fn the_log_is_in_local_time() {
    const DAY: u64 = 24 * 60;
    let utc_minute = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 60;
    // Neither has summer time.
    for (zone, minutes_ahead) in [("Asia/Kolkata", 330), ("Pacific/Honolulu", DAY - 600)] {
        if !std::path::Path::new("/usr/share/zoneinfo").join(zone).exists() {
            return profiler_tests::skip("the time zones of tzdata");
        }
        let (before, run, after) =
            (utc_minute(), life("frames 1").env("TZ", zone).run(), utc_minute());
        let text = complete_log(&run).text();
        let time = text.lines().next().unwrap().rsplit(' ').next().unwrap();
        let [hour, minute, _] = numbers(&time.replace(':', " "))[..] else { panic!("{time}") };
        let is_now = |utc: u64| (utc + minutes_ahead) % DAY == hour * 60 + minute;
        assert!((before..=after).any(is_now), "{time} in {zone}");
    }
}
