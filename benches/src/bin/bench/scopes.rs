//! What one scope costs.

use std::io;

use profiler_benches::median;

use crate::programs::{Figures, Program, Variables};
use crate::table;

const PEERS: [&str; 6] =
    ["fastrace", "hotpath", "tracy-client", "measureme", "puffin", "tracing-chrome"];

/// Fails unless every scope was recorded.
fn run(program: &Program, arguments: &str, variables: Variables) -> io::Result<Figures> {
    let figures = program.run(arguments, variables)?;
    match figures.get("dropped") {
        Some(&dropped) if dropped > 0.0 => {
            Err(io::Error::other(format!("`{arguments}` dropped {dropped}")))
        }
        _ => Ok(figures),
    }
}

pub(crate) fn alone() -> io::Result<()> {
    compare(None)
}

pub(crate) fn beside_peers() -> io::Result<()> {
    compare(Some(Program::build("--manifest-path benches/peers/Cargo.toml", "peer")?))
}

fn compare(peer: Option<Program>) -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    let mut subjects =
        vec![("two counter reads", &probe, "floor"), ("**profiler**", &probe, "block")];
    subjects.extend(peer.iter().flat_map(|peer| PEERS.map(|name| (name, peer, name))));
    let no_server: Variables = &[("HOTPATH_METRICS_SERVER_OFF", "true")];

    table(&[
        "ns per scope",
        "1 thread",
        "× floor",
        "2 threads",
        "16 threads",
        "all threads' CPU",
        "bytes on disk",
    ]);
    for &(label, program, subject) in &subjects {
        let with = |threads: u32| run(program, &format!("{subject} {threads}"), no_server);
        let (one, two, many) = (with(1)?, with(2)?["ns"], with(16)?["ns"]);
        let (ns, ratio, total, bytes) =
            (one["ns"], one["ratio"], one["total_cpu_ns"], one["bytes"] / one["scopes"]);
        println!(
            "| {label} | {ns:.1} | {ratio:.2} | {two:.1} | {many:.1} | {total:.0} | {bytes:.0} |"
        );
    }
    table(&["ns, single scopes", "median", "p99.9", "p99.99", "maximum"]);
    for &(label, program, subject) in &subjects {
        let tail = run(program, &format!("{subject} tail"), no_server)?;
        let [median, p999, p9999, max] = ["p50", "p99.9", "p99.99", "max"].map(|name| tail[name]);
        println!("| {label} | {median:.0} | {p999:.0} | {p9999:.0} | {max:.0} |");
    }
    Ok(())
}

pub(crate) fn forms() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    table(&["form", "ns", "× floor"]);
    for (label, subject, variables) in [
        ("`perf_function!`", "function", &[] as Variables),
        ("`perf_block!` and `perf_block_end!`", "ended-block", &[]),
        ("`dynamic =`, a known name", "dynamic", &[]),
        ("`perf_value!`", "value", &[]),
        ("`perf_future!`, one poll", "future", &[]),
        ("`perf_block!` on the monotonic clock", "block", &[("PROFILER_COUNTER", "0")]),
    ] {
        let figures = run(&probe, &format!("{subject} 1"), variables)?;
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
        (0..7).map(|_| Ok(extra(&itt)? - extra(&plain)?)).collect();
    println!(
        "\nThe feature `itt` without a collector adds {:.2} ns a scope.",
        median(differences?)
    );
    Ok(())
}
