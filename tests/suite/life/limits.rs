//! Limits on memory, locked memory, and the growth of the buffer.

use profiler_tests::Log;

use super::{complete_log, life, numbers, only_warning, run_privileged, with_logger};

const MIB: u64 = 1 << 20;

/// How many scopes the log has, or counts as lost.
fn accounted(log: &Log) -> u64 {
    log.all_counts().ended() + log.dropped()
}

#[test]
fn a_host_keeps_most_of_what_its_limit_allows() {
    // From 64 MiB up there would be room for the heap that glibc maps for a new thread.
    for (limit, room, wanted) in [
        ("address-space", 100, 90),
        ("address-space", 140, 125),
        ("address-space", 300, 270),
        ("address-space", 1000, 900),
        ("address-space", 12, 9),
        ("data", 100, 90),
        ("locked", 8, 6),
    ] {
        for buffer in ["64M", "1G"] {
            let scenario = life(&format!("limited {limit} {room} {wanted}"));
            let run = scenario.env("PROFILER_BUFFER", buffer).run();
            assert_eq!(run.succeeded_quietly().stdout, "flushed\n", "{limit} {room}");
            assert_eq!(accounted(&run.log()), 1_000_000, "{limit} {room}");
        }
    }
}

/// Only glibc has such heaps.
#[cfg(target_env = "gnu")]
#[test]
fn under_a_limit_the_hosts_threads_still_get_a_heap_each() {
    for room in ["420", "950", "4000"] {
        assert_eq!(life("heaps").arg(room).run().succeeded_quietly().stdout, "4\n", "{room}");
    }
}

#[test]
fn a_refused_step_costs_only_times_and_growth_goes_on_later() {
    let run = with_logger(life("late-limit"), "stall").run();
    assert!(numbers(&run.succeeded_quietly().stdout)[0] <= 8 * MIB, "{}", run.stdout);
    let log = run.log();
    assert!(log.gaps.untimed > 1_000_000, "{:?}", log.gaps);
    assert_eq!((accounted(&log), log.counts("frame").ended()), (2_002_001, 1000));
}

#[test]
fn a_writer_that_never_finds_the_memory_to_start_is_one_warning() {
    let run = life("no-memory").run();
    assert!(only_warning(&run.succeeded().stderr).starts_with("cannot start the writer: "));
    assert!(run.stdout.starts_with("cannot start the writer: "), "{}", run.stdout);
}

#[test]
fn a_host_that_locks_its_memory_locks_one_step_and_takes_no_page_faults() {
    for when in ["before", "after"] {
        let Some(run) = run_privileged(life("locked").arg(when)) else { return };
        let [resident, faults] = numbers(&run.stdout)[..] else { panic!("{}", run.stdout) };
        // If the writer had not paged the buffer in, the events would cause 400 page faults.
        assert!(resident < 6 * MIB && faults < 40, "{when}: {}", run.stdout);
        assert_eq!(complete_log(&run).counts("frame").ended(), 50_001);
    }
}

#[test]
fn the_writer_adds_a_step_before_it_is_needed() {
    let run = with_logger(life("growth"), "stall").run();
    let [first, unseen, seen] = numbers(&run.succeeded_quietly().stdout)[..] else { panic!() };
    // One step of chunks, and the counts of untimed calls.
    assert!((3 * MIB..=4 * MIB + MIB / 2).contains(&first) && unseen == first, "{}", run.stdout);
    assert!(first < seen && seen <= 2 * first, "{}", run.stdout);
}

#[test]
fn a_thread_that_records_at_full_speed_drops_nothing_however_late_the_writer_is() {
    // That is 40 MB of events before the writer's first turn.
    let run = with_logger(life("stalled 2500000"), "stall").run();
    assert_eq!(complete_log(&run).counts("tick").ended(), 2_500_000);
}

#[test]
fn a_real_time_thread_with_locked_memory_never_grows_the_buffer() {
    let Some(run) = run_privileged(with_logger(life("outrun-in-real-time"), "stall")) else {
        return;
    };
    let [before, after] = numbers(&run.succeeded_quietly().stdout)[..] else { panic!() };
    let log = run.log();
    assert_eq!((after, accounted(&log)), (before, 400_001));
    assert!(log.gaps.untimed > 0);
}
