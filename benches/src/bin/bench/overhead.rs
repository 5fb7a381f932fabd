//! How near `PROFILER_OVERHEAD` comes to its share, and how good its estimates are.

use std::io;

use profiler_benches::median;

use crate::modes::{HOTPATH_SAMPLING, PRESET, expect};
use crate::programs::{Figures, Program};
use crate::table;

const RUNS: usize = 5;
const PROGRAMS: [(&str, &str); 6] = [
    ("1 µs", "steady-1-1-1"),
    ("1 µs, on 8 threads", "steady-8-1-1"),
    ("1 µs, and 63 µs in each 64th", "steady-1-1-64"),
    ("1 µs, and 999 µs in each 1,000th", "steady-1-1-1000"),
    ("10 µs", "steady-1-10-1"),
    ("50 µs", "steady-1-50-1"),
];

pub(crate) fn steady() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    let peer = Program::build("--manifest-path benches/peers/Cargo.toml", "peer")?;
    table(&[
        &format!("each scope computes for; median of {RUNS}"),
        "`PROFILER_OVERHEAD=2%`",
        "`PROFILER_PRESET=production`",
        "its untimed calls",
        "error of its total, median and worst",
        "hotpath, timing 1%",
    ]);
    for (label, task) in PROGRAMS {
        let ours = |variable| {
            let figures = probe.run(&format!("function {task}"), &[variable])?;
            expect(&figures, "counted", figures["scopes"], task).map(|()| figures)
        };
        // In turns, because the machine's speed drifts.
        let turn = |_| {
            let (plain, budget) =
                (probe.run(&format!("nothing {task}"), &[])?, ours(("PROFILER_OVERHEAD", "2%"))?);
            Ok([
                plain,
                budget,
                ours(PRESET)?,
                peer.run(&format!("hotpath {task}"), HOTPATH_SAMPLING)?,
            ])
        };
        let turns: Vec<[Figures; 4]> = (0..RUNS).map(turn).collect::<io::Result<_>>()?;
        let excess = |at: usize, name: &'static str| {
            turns.iter().map(move |it| 100.0 * (it[at][name] / it[0]["process_ns"] - 1.0))
        };
        let [budget, preset, hotpath] = [1, 2, 3].map(|at| median(excess(at, "process_ns")));
        let untimed = median(turns.iter().map(|it| 100.0 * it[2]["untimed"] / it[2]["scopes"]));
        let worst =
            excess(2, "total_ns").max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or_default();
        let error = median(excess(2, "total_ns"));
        println!(
            "| {label} | {budget:+.1}% | {preset:+.1}% | {untimed:.1}% | {error:+.1}%, {worst:+.1}% | {hotpath:+.1}% |"
        );
    }
    Ok(())
}
