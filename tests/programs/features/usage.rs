//! Stalls and allocations of each kind. Where the kernel has an account of its own, the program
//! prints that too.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use profiler::{Allocator, current, perf_block, perf_future, perf_guard, perf_lock, perf_value};

use crate::futures::{block_on, pending_once};
use crate::plain::{Programs, now_ns};

pub(crate) const ALL: Programs = &[
    ("states", states),
    ("states_in_futures", states_in_futures),
    ("many_sleepers", many_sleepers),
    ("closed_descriptors", closed_descriptors),
    ("no_descriptors", no_descriptors),
    ("last_sleeps", last_sleeps),
    ("killed_after_a_sleep", killed_after_a_sleep),
    ("late_wake_ups", late_wake_ups),
    ("stolen", stolen),
    ("allocations", allocations),
    ("own_allocations", own_allocations),
    ("allocations_under_overload", allocations_under_overload),
];

/// Only some programs count allocations, but an executable has one allocator.
struct Switchable;

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static COUNTING: Allocator<System> = Allocator::new(System);

thread_local! {
    /// Lets other threads overtake this one whenever it allocates.
    static IS_SLOW: Cell<bool> = const { Cell::new(false) };
}

#[global_allocator]
static ALLOCATOR: Switchable = Switchable;

impl Switchable {
    fn chosen(&self) -> &dyn GlobalAlloc {
        if IS_SLOW.get() {
            sleep(100);
        }
        if IS_COUNTING.load(Relaxed) { &COUNTING } else { &System }
    }
}

unsafe impl GlobalAlloc for Switchable {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { self.chosen().alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { self.chosen().alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { self.chosen().realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { self.chosen().dealloc(pointer, layout) }
    }
}

fn cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn compute(micros: u64) {
    let end_ns = cpu_ns() + micros * 1000;
    while cpu_ns() < end_ns {}
}

fn sleep(micros: u64) {
    thread::sleep(Duration::from_micros(micros));
}

/// The kernel's wall, running and runnable nanoseconds of this thread.
fn account() -> [u64; 3] {
    loop {
        let before_ns = now_ns();
        let schedstat = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        let runnable_ns = schedstat.split(' ').nth(1).unwrap().parse().unwrap();
        let (running_ns, wall_ns) = (cpu_ns(), now_ns());
        // The three must be of one moment.
        if wall_ns - before_ns < 200_000 {
            return [wall_ns, running_ns, runnable_ns];
        }
    }
}

/// Runs `work` as a scope, and prints the kernel's account of the time around it.
fn accounted(name: &str, work: impl FnOnce()) {
    let before = account();
    let scope = perf_guard!(dynamic = name);
    work();
    drop(scope);
    let [wall_ns, running_ns, runnable_ns] = account();
    println!(
        "{name} {} {} {}",
        wall_ns - before[0],
        running_ns - before[1],
        runnable_ns - before[2]
    );
}

fn touch_pages(count: usize) {
    let (bytes, protection) = (count * 4096, libc::PROT_READ | libc::PROT_WRITE);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    unsafe {
        let memory = libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0);
        libc::madvise(memory, bytes, libc::MADV_NOHUGEPAGE);
        (0..count).for_each(|page| memory.cast::<u8>().add(page * 4096).write_volatile(1));
        libc::munmap(memory, bytes);
    }
}

/// Runs `work` beside a busy thread on the same CPU.
fn with_a_rival(work: impl FnOnce()) {
    let is_done = AtomicBool::new(false);
    unsafe {
        let mut cpus: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus), 0);
    }
    thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                std::hint::spin_loop()
            }
        });
        work();
        is_done.store(true, Relaxed);
    });
}

fn states() {
    perf_block!("main");
    for _ in 0..5 {
        accounted("computing", || compute(3000));
        accounted("sleeping", || sleep(3000));
        accounted("mixed", || {
            for _ in 0..20 {
                drop((perf_guard!("short"), compute(100)));
                drop((perf_guard!("nap"), sleep(100)));
            }
        });
    }
    accounted("faulting", || touch_pages(5000));
    accounted("nested", || {
        drop((perf_guard!("before"), compute(100)));
        drop((perf_guard!("stalled"), sleep(30_000), perf_value!("late", 1)));
        drop((perf_guard!("after"), compute(100)));
    });
    with_a_rival(|| (0..5).for_each(|_| accounted("preempted", || compute(10_000))));
}

/// Sleeps beside a busy thread, and with a policy under which a wake-up has to wait for that.
fn late_wake_ups() {
    drop(perf_guard!("start"));
    with_a_rival(|| {
        let no_priority = libc::sched_param { sched_priority: 0 };
        assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &no_priority) }, 0);
        (0..40).for_each(|turn| accounted("woken", || sleep(2000 + turn * 170)));
    });
}

fn states_in_futures() {
    IS_COUNTING.store(true, Relaxed);
    let mut task = std::pin::pin!(perf_future!("task", async {
        sleep(20_000);
        black_box(Box::new(1u64));
        pending_once().await;
        black_box(Box::new(1u32));
    }));
    let mut poll = |name| {
        perf_block!(dynamic = name);
        let _ = task.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    };
    poll("first");
    sleep(50_000);
    poll("second");
}

fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn limit_descriptors(count: u64) {
    let limit = libc::rlimit { rlim_cur: count, rlim_max: 256 };
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

fn nap_often() {
    for _ in 0..300 {
        drop((perf_guard!("nap"), sleep(200)));
    }
}

fn many_sleepers() {
    const THREADS: usize = 40;
    limit_descriptors(256);
    drop(perf_guard!("start"));
    profiler::flush().unwrap();
    let (before, barrier) = (open_descriptors(), Barrier::new(THREADS + 1));
    thread::scope(|threads| {
        let sleeper = || (nap_often(), barrier.wait(), barrier.wait());
        let sleepers: Vec<_> = (0..THREADS).map(|_| threads.spawn(sleeper)).collect();
        barrier.wait();
        // After this the writer has no thread left to sample.
        profiler::flush().unwrap();
        println!("during {}", open_descriptors().saturating_sub(before));
        barrier.wait();
        // Unlike the end of the scope, a join waits for the threads' destructors.
        sleepers.into_iter().for_each(|sleeper| drop(sleeper.join()));
    });
    profiler::flush().unwrap();
    println!("after {}", open_descriptors().saturating_sub(before));
}

/// Closes all descriptors, as a daemon does, and gives their numbers to files of its own.
fn closed_descriptors() {
    let work = || {
        nap_often();
        profiler::flush().unwrap();
        (3..200).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let files: Vec<_> = (0..20).map(|_| File::open("/proc/self/schedstat").unwrap()).collect();
        // After so many naps the next reading may be 2 ms away, and the scope is to begin with one.
        sleep(3000);
        drop((perf_guard!("sleeping"), sleep(20_000)));
        files
    };
    let files = thread::spawn(work).join().unwrap();
    assert!(files.iter().all(|file| file.metadata().is_ok()));
}

/// Keeps the writer from sampling a thread, by a limit that no table of descriptors is within.
fn no_descriptors() {
    drop(perf_guard!("start"));
    profiler::flush().unwrap();
    limit_descriptors(0);
    drop((perf_guard!("without"), sleep(20_000)));
    profiler::flush().unwrap();
    limit_descriptors(256);
    drop((perf_guard!("first with"), sleep(20_000)));
    profiler::flush().unwrap();
    drop((perf_guard!("with"), sleep(20_000)));
}

/// Threads that end right after their one sleep. The flush gives each sleep a known start.
fn last_sleeps() {
    for _ in 0..5 {
        let work = || {
            drop(perf_guard!("start"));
            profiler::flush().unwrap();
            drop((perf_guard!("last"), sleep(20_000)));
        };
        thread::spawn(work).join().unwrap();
    }
}

fn killed_after_a_sleep() {
    drop(perf_guard!("start"));
    profiler::flush().unwrap();
    accounted("sleeping", || sleep(20_000));
    profiler::flush().unwrap();
    unsafe { libc::raise(libc::SIGKILL) };
}

fn allocate(count: usize, bytes: usize) {
    (0..count).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(bytes))));
}

fn recurse(levels: u32) {
    perf_block!("recursive");
    allocate(1, 10);
    if levels > 1 {
        recurse(levels - 1);
    }
}

fn allocations() {
    IS_COUNTING.store(true, Relaxed);
    perf_block!("main");
    for turn in 0..3000 {
        perf_block!("tick");
        allocate(2, 100);
        drop((perf_guard!("child"), allocate(1, 7)));
        perf_block!("clean");
        perf_value!("turn", turn);
        perf_value!("text", "a text");
        drop(perf_guard!(dynamic = ["left", "right"][turn % 2]));
        black_box(current());
        if turn == 1500 {
            profiler::flush().unwrap();
            black_box(profiler::snapshot());
        }
    }
    drop((perf_guard!("many"), allocate(100_000, 3)));
    drop((perf_guard!("huge"), black_box(Vec::<u8>::new().try_reserve(1 << 60).is_ok())));
    {
        perf_block!("grown");
        black_box(vec![0u8; 16]).reserve_exact(48);
    }
    {
        perf_block!("synced", sync = || ());
    }
    recurse(100);
    block_on(perf_future!("task", async {
        allocate(1, 5);
        pending_once().await;
        allocate(1, 6);
    }));
    let worker = thread::spawn(|| drop((perf_guard!("worker"), allocate(3, 1000))));
    worker.join().unwrap();
    profiler::perf_block_end!();
    for scope in profiler::snapshot().iter() {
        println!("{} {:?}", scope.name(), scope.allocations().zip(scope.allocated_bytes()));
    }
}

/// Fills a small buffer faster than the writer empties it.
fn allocations_under_overload() {
    IS_COUNTING.store(true, Relaxed);
    for _ in 0..200_000 {
        perf_block!("outer");
        allocate(1, 1);
        perf_block!("inner");
        allocate(2, 1);
    }
}

/// Threads that meet new names, paths and locks at nearly the same moment, and allocate nothing.
fn own_allocations() {
    const THREADS: u64 = 4;
    IS_COUNTING.store(true, Relaxed);
    let names: Vec<String> = (0..50).map(|number| format!("name {number}")).collect();
    let (barrier, lock) = (Barrier::new(THREADS as usize), Mutex::new(()));
    let work = |number| {
        IS_SLOW.set(true);
        for (turn, name) in (0..).zip(&names) {
            barrier.wait();
            sleep(number * turn * 20);
            perf_block!("outer");
            perf_block!(dynamic = name);
            drop(perf_lock!("lock", lock.lock()));
            perf_value!("text", format_args!("{Allocating}"));
            black_box(current());
        }
    };
    thread::scope(|threads| (0..THREADS).for_each(|it| drop(threads.spawn(move || work(it)))));
}

/// A text that is only made because the profiler asks for it.
struct Allocating;

impl std::fmt::Display for Allocating {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&black_box(String::from("text")))
    }
}

/// Plays the kernel: says in the file `stat` that one CPU has lost 2 s during a call, and another 9 s.
fn stolen() {
    drop(perf_guard!("step"));
    profiler::flush().unwrap();
    let robbed = perf_guard!("robbed");
    let stat = "cpu\ncpu0 0 0 0 0 0 0 0 700 0 0\ncpu1 0 0 0 0 0 0 0 1600 0 0\nintr 9\n";
    File::options().write(true).open("stat").unwrap().write_all_at(stat.as_bytes(), 0).unwrap();
    drop(robbed);
    drop(perf_guard!("step"));
}
