//! What a `tracing` span costs with our subscriber, with our layer, and with other layers.

use std::io;

use crate::programs::{Figures, Program};
use crate::{table, tracy};

pub(crate) fn without_fields() -> io::Result<()> {
    let program = Program::build("--manifest-path benches/peers/Cargo.toml --bin spans", "spans")?;
    let ours = |way: &str| -> io::Result<Figures> {
        let run = program.run(way, &[])?;
        match run["counted"] == run["scopes"] {
            true => Ok(run),
            false => Err(io::Error::other(format!("the {way} dropped {} spans", run["dropped"]))),
        }
    };
    let registry = program.run("registry", &[])?;
    table(&[
        "a span",
        "recording thread, ns",
        "× floor",
        "ns over the registry",
        "whole process, ns",
    ]);
    for (label, run) in [
        ("`profiler_tracing::init()`", &ours("subscriber")?),
        ("the bare registry", &registry),
        ("the registry and a layer that does nothing", &program.run("empty-layer", &[])?),
        ("`profiler_tracing::layer()`", &ours("layer")?),
        ("tracing-tracy, with a reader", &tracy::run_with_reader(&program, "tracing-tracy")?),
        ("tracing-chrome", &program.run("tracing-chrome", &[])?),
    ] {
        let [ns, ratio, process] = ["ns", "ratio", "process_ns"].map(|name| run[name]);
        println!("| {label} | {ns:.1} | {ratio:.2} | {:+.1} | {process:.1} |", ns - registry["ns"]);
    }
    Ok(())
}
