//! What our other forms cost, and scopes that are left out.

use std::io;

use profiler_benches::median;

use crate::modes::expect;
use crate::programs::{Figures, Program, Variables};
use crate::table;

/// Fails if a scope was dropped or folded.
fn run(program: &Program, arguments: &str, variables: Variables) -> io::Result<Figures> {
    let figures = program.run_and_read(arguments, variables)?;
    expect(&figures, "dropped", 0.0, arguments)?;
    expect(&figures, "folded", 0.0, arguments)?;
    Ok(figures)
}

pub(crate) fn forms() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    table(&["form", "ns", "× floor"]);
    for (label, task, variables) in [
        ("`perf_function!`", "function 1", &[] as Variables),
        ("`perf_block!` and `perf_block_end!`", "ended-block 1", &[]),
        ("`dynamic =`, a known name", "dynamic 1", &[]),
        ("`perf_value!`", "value 1", &[]),
        ("`perf_future!`, one poll", "future 1", &[]),
        ("`perf_block!`, `PROFILER_FENCE=1`", "block 1", &[("PROFILER_FENCE", "1")]),
        (
            "`perf_block!`, `PROFILER_COUNTER=0`, against two reads of the monotonic clock",
            "block monotonic",
            &[("PROFILER_COUNTER", "0")],
        ),
    ] {
        let figures = run(&probe, task, variables)?;
        println!("| {label} | {:.1} | {:.2} |", figures["ns"], figures["ratio"]);
    }
    Ok(())
}

pub(crate) fn left_out() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    table(&["ns more than no macro", "`perf_function!`", "`perf_block!`"]);
    for (task, variable) in [
        ("switched-off", ("PROFILER_ENABLE", "0")),
        ("left-out", ("PROFILER_ONLY", "frames")),
        ("left-out", ("PROFILER_DEPTH", "1")),
    ] {
        let extra = |form: &str| {
            run(&probe, &format!("{task} {form}"), &[variable]).map(|it| it["extra_ns"])
        };
        println!(
            "| `{}={}` | {:.2} | {:.2} |",
            variable.0,
            variable.1,
            extra("function")?,
            extra("block")?
        );
    }
    Ok(())
}

pub(crate) fn itt() -> io::Result<()> {
    let (plain, itt) = (Program::probe("profiler")?, Program::probe("itt")?);
    let extra = |program: &Program| run(program, "block 1", &[]).map(|it| it["extra_ns"]);
    let differences: io::Result<Vec<f64>> =
        (0..3).map(|_| Ok(extra(&itt)? - extra(&plain)?)).collect();
    println!(
        "\nThe feature `itt` without a collector adds {:.2} ns a scope.",
        median(differences?)
    );
    Ok(())
}
