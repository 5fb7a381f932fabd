//! A control loop with one planted stall of each kind. `perfinfo slowest step` tells them apart,
//! and names the line of the one that is in code without a scope.
//!
//! ```sh
//! CARGO_PROFILE_RELEASE_DEBUG=line-tables-only cargo run --release --features stacks --example stalls
//! perfinfo slowest step --top 6
//! ```

use std::alloc::System;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use profiler::{perf, perf_lock, perf_value};

#[global_allocator]
static ALLOCATOR: profiler::Allocator<System> = profiler::Allocator::new(System);

const STEPS: u32 = 100;
const STALL: Duration = Duration::from_millis(60);

// The steps at which something goes wrong.
const MAP_IS_LOCKED: u32 = 20;
const CLOUD_IS_HUGE: u32 = 35;
const DISK_IS_SLOW: u32 = 50;
const ROUTE_IS_HARD: u32 = 65;
const CPU_IS_TAKEN: u32 = 80;
const SENSOR_IS_LATE: u32 = 90;

static MAP: Mutex<u64> = Mutex::new(0);

#[perf(name = "step")]
fn step(number: u32) {
    perf_value!("step", number);
    if number == CPU_IS_TAKEN {
        give_way();
    }
    if number == SENSOR_IS_LATE {
        read_calibration().unwrap();
    }
    receive(if number == CLOUD_IS_HUGE { 128 << 20 } else { 16 << 10 });
    let position = *perf_lock!("map", MAP.lock()).unwrap();
    plan(position, if number == ROUTE_IS_HARD { 20 } else { 1 });
    save(number == DISK_IS_SLOW);
}

/// Offers the CPU to other threads for a while. A step is shorter than a time slice, so it could
/// otherwise finish before it loses its CPU.
fn give_way() {
    let start = Instant::now();
    while start.elapsed() < STALL {
        thread::yield_now();
    }
}

/// Nobody has given this function a scope.
fn read_calibration() -> io::Result<()> {
    let (mut sensor, mut far_end) = io::pipe()?;
    thread::spawn(move || {
        thread::sleep(2 * STALL);
        far_end.write_all(&[1])
    });
    sensor.read_exact(&mut [0])
}

/// Memory that is new to the process costs a page fault for each page.
#[perf(name = "receive")]
fn receive(bytes: usize) {
    black_box(vec![1u8; bytes]);
}

#[perf(name = "plan")]
fn plan(position: u64, attempts: u64) {
    let mix =
        |state: u64, _| black_box(state.wrapping_mul(6_364_136_223_846_793_005) ^ state >> 29);
    black_box((0..attempts * 2_000_000).fold(position + 1, mix));
}

#[perf(name = "save")]
fn save(is_slow: bool) {
    if is_slow {
        thread::sleep(STALL);
    }
}

#[perf(name = "rebuild")]
fn rebuild(has_the_lock: &mpsc::Sender<()>) {
    let mut map = perf_lock!("map", MAP.lock()).unwrap();
    has_the_lock.send(()).unwrap();
    thread::sleep(STALL);
    *map += 1;
}

/// Runs `work` while the thread `mapper` holds the map.
fn with_map_locked(work: impl FnOnce()) {
    let (sender, has_the_lock) = mpsc::channel();
    let mapper = thread::Builder::new().name("mapper".into());
    let mapper = mapper.spawn(move || rebuild(&sender)).unwrap();
    has_the_lock.recv().unwrap();
    work();
    mapper.join().unwrap();
}

/// Runs `work` while many more threads than there are CPUs want to run.
fn with_cpus_taken(work: impl FnOnce()) {
    let is_done = AtomicBool::new(false);
    let spin = || {
        while !is_done.load(Relaxed) {
            std::hint::spin_loop();
        }
    };
    thread::scope(|threads| {
        for _ in 0..4 * thread::available_parallelism().map_or(1, usize::from) {
            threads.spawn(spin);
        }
        // The kernel may start them all on other CPUs. It moves some to this one while it is free.
        thread::sleep(STALL);
        work();
        is_done.store(true, Relaxed);
    });
}

fn main() {
    for number in 0..STEPS {
        match number {
            MAP_IS_LOCKED => with_map_locked(|| step(number)),
            CPU_IS_TAKEN => with_cpus_taken(|| step(number)),
            _ => step(number),
        }
    }
}
