//! Hosts with little memory, or with locked memory.

use std::hint::black_box;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};

use super::scheduling::{require_privilege, set_policy};
use super::{frames, logger, print_flush, status_bytes, ticks};

const MIB: u64 = 1 << 20;

pub(super) fn set_soft_limit(resource: i32, value: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    assert_eq!(unsafe { libc::getrlimit(resource as _, &mut limit) }, 0);
    limit.rlim_cur = limit.rlim_max.min(value as _);
    assert_eq!(unsafe { libc::setrlimit(resource as _, &limit) }, 0);
}

/// Becomes an ordinary user, because the limits on locked memory and on threads do not apply to
/// root.
pub(super) fn give_up_root() {
    fs::create_dir("perf-logs").unwrap();
    fs::set_permissions("perf-logs", fs::Permissions::from_mode(0o777)).unwrap();
    if unsafe { libc::geteuid() } == 0 {
        assert_eq!(unsafe { libc::setuid(65_534) }, 0);
    }
}

fn lock_memory() {
    require_privilege(unsafe { libc::geteuid() } == 0);
    require_privilege(unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE) } == 0);
}

/// The size of the profiler's buffer so far. It is recognised as the only mapping that is wiped at
/// a fork.
fn buffer_bytes() -> u64 {
    let (mut size, mut sum) = (0, 0);
    for line in fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Size:", kib, _] => size = kib.parse::<u64>().unwrap() * 1024,
            ["VmFlags:", ref flags @ ..] if flags.contains(&"wf") => sum += size,
            _ => {}
        }
    }
    sum
}

/// Sets a limit that leaves `room` MiB, records 1,000,000 scopes, and then allocates `wanted` MiB.
pub(super) fn allocate_under(limit: &str, room: u64, wanted: u64) {
    let (resource, used) = match limit {
        "address-space" => (libc::RLIMIT_AS, "VmSize:"),
        "data" => (libc::RLIMIT_DATA, "VmData:"),
        _ => (libc::RLIMIT_MEMLOCK, "VmLck:"),
    };
    set_soft_limit(resource as _, status_bytes(used) + room * MIB);
    if limit == "locked" {
        give_up_root();
        assert_eq!(unsafe { libc::mlockall(libc::MCL_FUTURE) }, 0);
    }
    frames(500_000);
    print_flush();
    drop(black_box(vec![1u8; (wanted * MIB) as usize]));
}

/// Starts the profiler under a limit that leaves `room` MiB of address space. Prints how many of
/// glibc's heaps four threads then allocate from.
pub(super) fn count_heaps(room: u64) {
    set_soft_limit(libc::RLIMIT_AS as _, status_bytes("VmSize:") + room * MIB);
    frames(1);
    profiler::flush().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    let heap_of_new_thread = |_| {
        let sender = sender.clone();
        thread::spawn(move || {
            sender
                .send(black_box(Box::into_raw(Box::new([0u8; 2000]))).addr() / (64 << 20))
                .unwrap();
            super::park_for_ever()
        });
        receiver.recv().unwrap()
    };
    println!("{}", std::collections::BTreeSet::from_iter((0..4).map(heap_of_new_thread)).len());
}

/// Sets a limit only after the profiler has started, records 2,000,000 scopes that the writer does
/// not read, and prints the buffer's size. Then lifts the limit, and waits for the buffer to grow.
pub(super) fn outgrow_a_late_limit() {
    ticks(1);
    logger::wait_until_stalled();
    set_soft_limit(libc::RLIMIT_AS as _, status_bytes("VmSize:") + 24 * MIB);
    ticks(2_000_000);
    drop(black_box(vec![1u8; 16 * MIB as usize]));
    let limited = buffer_bytes();
    println!("{limited}");
    set_soft_limit(libc::RLIMIT_AS as _, u64::MAX);
    logger::release();
    while buffer_bytes() < 2 * limited {
        profiler::flush().unwrap();
    }
    frames(1000);
}

/// Records with too little address space left for the writer.
pub(super) fn without_memory() {
    set_soft_limit(libc::RLIMIT_AS as _, status_bytes("VmSize:") + 2 * MIB);
    frames(1000);
    print_flush();
}

fn page_faults() -> u64 {
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };
    usage.ru_minflt as u64
}

/// Locks its memory `before` or `after` the first scope. Prints how many bytes the profiler has
/// made resident, and the page faults that 1.6 MB of events then cause.
pub(super) fn record_locked(when: &str) {
    let is_first = when == "before";
    lock_memory();
    let resident = status_bytes("VmRSS:");
    if !is_first {
        assert_eq!(unsafe { libc::munlockall() }, 0);
    }
    frames(1);
    profiler::flush().unwrap();
    if !is_first {
        lock_memory();
    }
    let (taken, faults) = (status_bytes("VmRSS:") - resident, page_faults());
    frames(50_000);
    println!("{taken} {}", page_faults() - faults);
}

/// Prints the buffer's size three times: after the first scope, after 1.6 MB of events that the
/// writer has not seen, and once the writer has seen them.
pub(super) fn watch_growth() {
    ticks(1);
    let first = buffer_bytes();
    ticks(100_000);
    let unseen = buffer_bytes();
    logger::release();
    profiler::flush().unwrap();
    println!("{first} {unseen} {}", buffer_bytes());
}

/// Records 400,000 scopes that the writer does not read, as a real-time thread with locked memory.
/// Prints the buffer's size before and after.
pub(super) fn outrun_in_real_time() {
    lock_memory();
    ticks(1);
    let before = buffer_bytes();
    set_policy("fifo");
    for _ in 0..40 {
        ticks(10_000);
        thread::sleep(Duration::from_millis(1));
    }
    set_policy("other");
    println!("{before} {}", buffer_bytes());
    logger::release();
}
