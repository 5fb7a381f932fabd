//! Takes one measurement of `profiler`. Settings are per process, so `bench` starts it for each.

mod forms;
mod states;

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use forms::EachInAScope;
use profiler::perf_block;
use profiler_benches::clocks::process_cpu;
use profiler_benches::trees::Trees;
use profiler_benches::{Floor, MonotonicFloor, Nothing, SCOPES_PER_FRAME, Subject};
use profiler_benches::{cost, frames, measure, measure_named, report, report_counts};

fn main() -> std::io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["floor", task] => measure_named(&Floor, task),
        ["nothing", task] => measure(&Nothing, task),
        ["block", "monotonic"] => cost(&forms::Block, &MonotonicFloor, 1),
        ["block", task] => measure_named(&forms::Block, task),
        ["function", task] => measure(&forms::Function, task),
        ["ended-block", task] => measure(&forms::EndedBlock, task),
        ["dynamic", task] => measure(&forms::Dynamic, task),
        ["value", task] => measure(&forms::Value, task),
        ["future", task] => measure(&forms::ReadyFuture, task),
        ["switched-off", "block"] => cost(&forms::Block, &Nothing, 1),
        ["switched-off", "function"] => cost(&forms::Function, &Nothing, 1),
        ["left-out", "block"] => cost(&forms::Block, &forms::OnlyTheRoot, 1),
        ["left-out", "function"] => cost(&forms::Function, &forms::OnlyTheRoot, 1),
        ["lock", "many"] => cost(&forms::Lock, &forms::LockInBlock, 1),
        ["lock", "once"] => cost(&EachInAScope(forms::Lock), &EachInAScope(forms::LockInBlock), 1),
        ["states", pattern, micros] => {
            states::measure(pattern, micros.parse().map_err(std::io::Error::other)?)
        }
        ["first"] => first_scope(),
        ["stream"] => stream()?,
        ["roots"] => roots(),
        ["idle"] => idle(),
        ["paced", seconds] => paced(seconds.parse().map_err(std::io::Error::other)?),
        ["fill", scopes] => fill(scopes.parse().map_err(std::io::Error::other)?),
        _ => return Err(std::io::Error::other("this program is run by `bench`")),
    }
    report_counts();
    Ok(())
}

fn first_scope() {
    let started = Instant::now();
    drop(profiler::perf_guard!("first"));
    report("ns", started.elapsed().as_nanos() as f64);
}

fn log_bytes() -> std::io::Result<u64> {
    profiler::log_path().map_or(Ok(0), |path| Ok(path.metadata()?.len()))
}

/// Times a lossless run to its last byte, and then `write` calls for as many bytes.
fn stream() -> std::io::Result<()> {
    const FRAMES: usize = 50_000;
    // The baseline at its best: one block, in the cache, of the size that the writer uses.
    let write_plainly = |bytes: u64| {
        let (block, mut file) = (vec![b'7'; 128 << 10], File::create("plain")?);
        let started = Instant::now();
        (0..bytes / block.len() as u64).try_for_each(|_| file.write_all(&block))?;
        let elapsed = started.elapsed();
        file.set_len(0).map(|()| elapsed)
    };
    // Each side gets memory that was in use a moment ago. In a virtual machine, other memory can
    // cost several times as much.
    write_plainly(700 << 20)?;
    let started = Instant::now();
    frames(&forms::Block, FRAMES);
    forms::Block.settle();
    let (streamed, bytes) = (started.elapsed(), log_bytes()?);
    File::create(profiler::log_path().ok_or(std::io::ErrorKind::NotFound)?)?;

    let scopes = (FRAMES * SCOPES_PER_FRAME) as f64;
    report("write_ns", write_plainly(bytes)?.as_nanos() as f64 / scopes);
    report("ns", streamed.as_nanos() as f64 / scopes);
    Ok(())
}

fn roots() {
    for root in 0..20_000_000 {
        perf_block!("root");
        black_box(root);
    }
}

fn idle() {
    perf_block!("waiting");
    std::thread::sleep(Duration::from_secs(1));
    let (started, before) = (Instant::now(), process_cpu());
    std::thread::sleep(Duration::from_secs(5));
    report("share", (process_cpu() - before).div_duration_f64(started.elapsed()));
}

/// Makes 100,000 scopes a second, in the ticks of a loop under a scope that never ends.
fn paced(seconds: u32) {
    const SCOPES_PER_SECOND: u32 = 100_000;
    let tick = Trees::each_name_once().with_work();
    let ticks_per_second = SCOPES_PER_SECOND / tick.scopes() as u32;
    perf_block!("main");
    let started = Instant::now();
    for number in 0..seconds * ticks_per_second {
        let due = started + Duration::from_secs(number.into()) / ticks_per_second;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        tick.run(&forms::Block);
    }
    report("scopes", f64::from(seconds * SCOPES_PER_SECOND));
    report_counts();
    std::process::exit(0);
}

/// Makes `scopes` scopes. No name is twice in a frame, which would slow aperf unfairly.
fn fill(scopes: usize) {
    let names: Vec<String> = (1..20).map(|stage| format!("stage_{stage}")).collect();
    for _ in 0..scopes / (1 + names.len()) {
        perf_block!("frame");
        for name in &names {
            perf_block!(dynamic = name);
        }
    }
}
