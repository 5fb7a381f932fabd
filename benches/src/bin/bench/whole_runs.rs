//! What is measured over a process's whole life.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use profiler_benches::clocks::usage_of;
use profiler_benches::median;
use profiler_log::Format;
use tempfile::TempDir;

use crate::modes::{COMPACT, PRESET, expect};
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

    let runs = repeat(5, "stream", LOSSLESS)?;
    let [ns, write_ns] = ["ns", "write_ns"].map(|name| median(runs.iter().map(|run| run[name])));
    let ratio = median(runs.iter().map(|run| run["ns"] / run["write_ns"]));
    println!(
        "| lossless streaming | {ratio:.2} × plain `write` ({ns:.0} against {write_ns:.0} ns a scope; median of 5) |"
    );

    let runs = repeat(3, "roots", &[])?;
    let [counted, dropped] =
        ["counted", "dropped"].map(|name| runs.iter().map(|run| run[name]).sum::<f64>());
    println!("| 20 million roots flat out, 3 runs | {counted} counted, {dropped} dropped |");

    let share = probe.run("idle", &[])?["share"];
    println!("| an idle process under an open root | {:.2}% of a core |", 100.0 * share);
    Ok(())
}

/// Both formats with the value of `PROFILER_FORMAT` that chooses each.
const FORMATS: [(&str, Format); 2] = [("text", Format::Text), ("compact", Format::Compact)];

pub(crate) fn keep() -> io::Result<()> {
    const SECONDS: u32 = 30;
    let probe = &Program::probe("profiler")?;
    const SLOW: (&str, &str) = ("PROFILER_KEEP", "slow");
    let rows: [(&str, Variables); 3] = [
        ("text", &[SLOW]),
        ("compact", &[SLOW, COMPACT]),
        ("`PROFILER_PRESET=production`", &[PRESET]),
    ];
    let run = |variables| probe.run_and_read(&format!("paced {SECONDS}"), variables);
    let runs = std::thread::scope(|scope| {
        let threads = rows.map(|(_, variables)| scope.spawn(move || run(variables)));
        threads.map(|thread| thread.join().expect("a thread failed"))
    });
    table(&["`PROFILER_KEEP=slow`", "MB an hour", "calls written one by one", "folded", "untimed"]);
    for ((format, _), run) in rows.into_iter().zip(runs) {
        let run = run?;
        expect(&run, "folded", run["scopes"] - run["written"] - run["untimed"], format)?;
        let megabytes = run["bytes"] / 1e6 * 3600.0 / f64::from(SECONDS);
        println!(
            "| {format} | {megabytes:.1} | {} | {} | {} |",
            run["written"], run["folded"], run["untimed"]
        );
    }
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
    const PAIRS: usize = 41;
    /// Of that many sorted pairs, these two bracket the true median with 95% confidence.
    const BRACKET: [usize; 2] = [13, 27];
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
    table(&[
        "median of 3",
        "million scopes",
        "log, MB",
        "seconds",
        "million scopes a second",
        "× text",
        "peak memory, MB",
    ]);
    for (scopes, with_aperf) in [(2_000_000, true), (20_000_000, false)] {
        let fill = |(name, _)| -> io::Result<(TempDir, f64)> {
            let (dir, variables) =
                (TempDir::new()?, [LOSSLESS, &[("PROFILER_FORMAT", name)]].concat());
            let figures = probe.run_in(dir.path(), &format!("fill {scopes}"), &variables)?;
            expect(&figures, "counted", f64::from(scopes), name)?;
            Ok((dir, figures["bytes"] / 1e6))
        };
        let logs = [fill(FORMATS[0])?, fill(FORMATS[1])?];
        // In turns, because the machine's speed drifts.
        let mut runs: [Vec<Usage>; 2] = Default::default();
        for index in (0..FORMATS.len()).cycle().take(3 * FORMATS.len()) {
            let arguments = format!("summary {}", FORMATS[index].1.link_name());
            runs[index].push(usage(perfinfo.command(logs[index].0.path(), &arguments, &[]))?);
        }
        let seconds = |runs: &[Usage]| median(runs.iter().map(|run| run.wall_seconds));
        let text_seconds = seconds(&runs[0]);
        let row = |label: &str, megabytes: f64, runs: &[Usage]| {
            let (millions, seconds) = (f64::from(scopes) / 1e6, seconds(runs));
            let (rate, speed_up) = (millions / seconds, text_seconds / seconds);
            let peak = runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max);
            println!(
                "| {label} | {millions} | {megabytes:.0} | {seconds:.2} | {rate:.2} | {speed_up:.2} | {peak:.0} |"
            );
        };
        for (index, (format, _)) in FORMATS.iter().enumerate() {
            row(&format!("`perfinfo summary`, {format}"), logs[index].1, &runs[index]);
        }
        if with_aperf {
            match usage(aperf_parser(logs[0].0.path())) {
                Ok(run) => row("aperf's parser, once", logs[0].1, &[run]),
                Err(_) => eprintln!("aperf is left out: set APERF_PYTHON to a Python that has it"),
            }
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
