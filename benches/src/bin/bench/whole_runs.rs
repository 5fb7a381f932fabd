//! What is measured over a process's whole life.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use profiler_benches::clocks::usage_of;
use profiler_benches::median;
use tempfile::TempDir;

use crate::programs::{Figures, Program, Variables};
use crate::table;

const LOSSLESS: Variables = &[("PROFILER_OVERFLOW", "block"), ("PROFILER_MAX_FILE_SIZE", "0")];

pub(crate) fn writer() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    let repeat = |times: usize, task: &str, variables: Variables| -> io::Result<Vec<Figures>> {
        (0..times).map(|_| probe.run(task, variables)).collect()
    };
    table(&["what", "measured"]);

    let runs = repeat(31, "first", &[])?;
    let micros = || runs.iter().map(|run| run["ns"] / 1000.0);
    let (typical, worst) = (median(micros()), micros().fold(0.0, f64::max));
    println!("| a process's first scope | {typical:.0} µs (median of 31; worst {worst:.0} µs) |");

    let runs = repeat(7, "stream", LOSSLESS)?;
    let [ns, write_ns] = ["ns", "write_ns"].map(|name| median(runs.iter().map(|run| run[name])));
    let ratio = median(runs.iter().map(|run| run["ns"] / run["write_ns"]));
    println!(
        "| lossless streaming | {ratio:.2} × plain `write` ({ns:.0} against {write_ns:.0} ns a scope; median of 7) |"
    );

    let runs = repeat(5, "roots", &[])?;
    let [counted, dropped] =
        ["counted", "dropped"].map(|name| runs.iter().map(|run| run[name]).sum::<f64>());
    println!("| 20 million roots flat out, 5 runs | {counted} counted, {dropped} dropped |");

    let share = probe.run("idle", &[])?["share"];
    println!("| an idle process under an open root | {:.2}% of a core |", 100.0 * share);
    Ok(())
}

struct Usage {
    wall_seconds: f64,
    cpu_seconds: f64,
    peak_megabytes: f64,
}

fn usage(mut command: Command) -> io::Result<Usage> {
    let started = Instant::now();
    let child = command.stdout(Stdio::null()).spawn()?;
    let (cpu, peak) =
        usage_of(child).ok_or_else(|| io::Error::other(format!("{command:?} failed")))?;
    let wall_seconds = started.elapsed().as_secs_f64();
    Ok(Usage { wall_seconds, cpu_seconds: cpu.as_secs_f64(), peak_megabytes: peak as f64 / 1e6 })
}

pub(crate) fn lidar() -> io::Result<()> {
    const PAIRS: usize = 21;
    let build = |features: &str| {
        Program::build(&format!("--example lidar_pipeline{features}"), "examples/lidar_pipeline")
    };
    let (off, on, dir) = (build("")?, build(" --features profiler")?, TempDir::new()?);
    let run = |program: &Program| usage(program.command(dir.path(), "", &[]));
    let pairs: Vec<_> =
        (0..PAIRS).map(|_| Ok([run(&off)?, run(&on)?, run(&off)?])).collect::<io::Result<_>>()?;
    table(&[&format!("median of {PAIRS} pairs"), "wall time", "CPU time"]);
    // The second row is the noise that the first has to be read against.
    for (label, other) in [("feature on against off", 1), ("off against off", 2)] {
        let change = |of: fn(&Usage) -> f64| {
            100.0 * (median(pairs.iter().map(|runs| of(&runs[other]) / of(&runs[0]))) - 1.0)
        };
        println!(
            "| {label} | {:+.2}% | {:+.2}% |",
            change(|it| it.wall_seconds),
            change(|it| it.cpu_seconds)
        );
    }
    Ok(())
}

pub(crate) fn perfinfo() -> io::Result<()> {
    let (probe, perfinfo) =
        (Program::probe("profiler")?, Program::build("-p profiler-cli", "perfinfo")?);
    table(&["reader", "log, MB", "seconds", "MB/s", "peak memory, MB"]);
    for (size, with_aperf) in [(200_000_000, true), (2_000_000_000u64, false)] {
        let dir = TempDir::new()?;
        let megabytes = probe.run_in(dir.path(), &format!("fill {size}"), LOSSLESS)?["bytes"] / 1e6;
        let row = |label: &str, runs: Vec<Usage>| {
            let (seconds, peak) =
                (median(runs.iter().map(|it| it.wall_seconds)), runs[0].peak_megabytes);
            println!(
                "| {label} | {megabytes:.0} | {seconds:.2} | {:.0} | {peak:.0} |",
                megabytes / seconds
            );
        };
        let summary = |_| usage(perfinfo.command(dir.path(), "summary perf.INFO", &[]));
        row("`perfinfo summary`", (0..3).map(summary).collect::<io::Result<_>>()?);
        match with_aperf.then(|| usage(aperf_parser(dir.path()))) {
            Some(Ok(aperf)) => row("aperf's parser", vec![aperf]),
            Some(Err(_)) => {
                eprintln!("aperf is left out: set APERF_PYTHON to a Python that has it")
            }
            None => {}
        }
    }
    Ok(())
}

fn aperf_parser(dir: &Path) -> Command {
    let mut python = Command::new(std::env::var_os("APERF_PYTHON").unwrap_or("python3".into()));
    python.args(["-c", "from aperf.profiler import Profiler; Profiler().parse('perf.INFO')"]);
    python.env("MPLBACKEND", "Agg").current_dir(dir);
    python
}
