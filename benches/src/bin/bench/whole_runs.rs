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
    const PAIRS: usize = 101;
    /// Of that many sorted pairs, these two bracket the true median with 95% confidence.
    const BRACKET: [usize; 2] = [40, 60];
    let build = |features: &str| {
        Program::build(&format!("--example lidar_pipeline{features}"), "examples/lidar_pipeline")
    };
    let (off, on, dir) = (build("")?, build(" --features profiler")?, TempDir::new()?);
    let run = |program: &Program, variables| usage(program.command(dir.path(), "60", variables));
    table(&[&format!("median of {PAIRS} pairs (95% range)"), "wall time", "CPU time"]);
    // The second row leaves out what the optimiser does differently around a guard.
    for (label, baseline) in [("the feature off", &off), ("the same executable switched off", &on)]
    {
        let (with, without) = (|| run(&on, &[]), || run(baseline, &[("PROFILER_ENABLE", "0")]));
        // Whichever goes first may have an advantage, so they take turns.
        let pair = |index: usize| match index % 2 {
            0 => Ok([without()?, with()?]),
            _ => Ok([with()?, without()?]).map(|[with, without]| [without, with]),
        };
        let pairs: Vec<[Usage; 2]> = (0..PAIRS).map(pair).collect::<io::Result<_>>()?;
        let change = |of: fn(&Usage) -> f64| {
            let changes =
                pairs.iter().map(|[without, with]| 100.0 * (of(with) / of(without) - 1.0));
            let mut changes: Vec<f64> = changes.collect();
            changes.sort_by(f64::total_cmp);
            let [low, high] = BRACKET.map(|rank| changes[rank]);
            format!("{:+.1}% ({low:+.1}% to {high:+.1}%)", changes[PAIRS / 2])
        };
        let (wall, cpu) = (change(|it| it.wall_seconds), change(|it| it.cpu_seconds));
        println!("| recording, against {label} | {wall} | {cpu} |");
    }
    Ok(())
}

pub(crate) fn perfinfo() -> io::Result<()> {
    let (probe, perfinfo) =
        (Program::probe("profiler")?, Program::build("-p profiler-cli", "perfinfo")?);
    let [small, large] = [TempDir::new()?, TempDir::new()?];
    let fill = |dir: &TempDir, bytes: u64| {
        probe.run_in(dir.path(), &format!("fill {bytes}"), LOSSLESS).map(|it| it["bytes"] / 1e6)
    };
    let (small_megabytes, large_megabytes) =
        (fill(&small, 200_000_000)?, fill(&large, 2_000_000_000)?);
    let summary = |dir: &TempDir| usage(perfinfo.command(dir.path(), "summary perf.INFO", &[]));
    // In turns, because the machine's speed drifts.
    let mut runs: [Vec<Usage>; 3] = Default::default();
    for _ in 0..5 {
        runs[0].push(summary(&small)?);
        runs[1].push(summary(&large)?);
        runs[2].extend(usage(aperf_parser(small.path())));
    }
    table(&["median of 5", "log, MB", "seconds", "MB/s", "peak memory, MB"]);
    let labels = ["`perfinfo summary`", "`perfinfo summary`", "aperf's parser"];
    for ((label, megabytes), runs) in
        labels.iter().zip([small_megabytes, large_megabytes, small_megabytes]).zip(runs)
    {
        let Some(peak) = runs.iter().map(|run| run.peak_megabytes).reduce(f64::max) else {
            eprintln!("aperf is left out: set APERF_PYTHON to a Python that has it");
            continue;
        };
        let seconds = median(runs.iter().map(|run| run.wall_seconds));
        println!(
            "| {label} | {megabytes:.0} | {seconds:.2} | {:.0} | {peak:.0} |",
            megabytes / seconds
        );
    }
    Ok(())
}

fn aperf_parser(dir: &Path) -> Command {
    let mut python = Command::new(std::env::var_os("APERF_PYTHON").unwrap_or("python3".into()));
    python.args(["-c", "from aperf.profiler import Profiler; Profiler().parse('perf.INFO')"]);
    python.env("MPLBACKEND", "Agg").current_dir(dir);
    python
}
