//! A published crate with a scope in every function: pulldown-cmark, rendering our manual.

use std::{fs, io};

use profiler_benches::median;

use crate::modes::{COMPACT, MODES};
use crate::programs::{Figures, Program, Variables, cargo, root, succeed};
use crate::{table, tracy};

const NAME: &str = "pulldown-cmark";
const VERSION: &str = "0.13.6";
const ATTRIBUTES: &str = "#[cfg_attr(not(feature = \"zone\"), ::profiler::perf)] \
                          #[cfg_attr(feature = \"zone\", ::zone::zone)] ";
const RUNS: usize = 3;

/// With these nothing is folded or dropped, as with Tracy.
const EACH_CALL: [(&str, &str); 2] =
    [("PROFILER_MAX_CHILDREN", "0"), ("PROFILER_OVERFLOW", "block")];
const EACH_CALL_MODES: [(&str, Variables); 2] = [
    ("**profiler**, text, each call", &EACH_CALL),
    ("**profiler**, compact, each call", &[EACH_CALL[0], EACH_CALL[1], COMPACT]),
];

/// Makes the instrumented copy in `folder`.
fn make_copy(folder: &str) -> io::Result<()> {
    let tool = format!("run -p profiler-macros --example real_code -- copy {NAME} {VERSION}");
    succeed(cargo(&tool).arg(ATTRIBUTES))?;
    for dependency in [
        "--path benches",
        "--path benches/real/zone --optional",
        // Its default features broadcast on the network.
        "tracy-client@0.19 --optional --no-default-features --features enable,only-localhost",
    ] {
        succeed(&mut cargo(&format!("add --manifest-path {folder}/Cargo.toml {dependency}")))?;
    }
    for (from, to) in [
        // This pins Tracy to the version whose protocol the reader speaks.
        ("peers/Cargo.lock", "Cargo.lock"),
        ("peers/src/tracy.rs", "src/tracy.rs"),
        ("real/render.rs", "src/main.rs"),
    ] {
        fs::write(root().join(folder).join(to), fs::read(root().join("benches").join(from))?)?;
    }
    Ok(())
}

pub(crate) fn render_markdown() -> io::Result<()> {
    let folder = format!("target/real-code/{NAME}");
    make_copy(&folder)?;
    let build = |features: &str| {
        Program::build(&format!("--manifest-path {folder}/Cargo.toml --features={features}"), NAME)
    };
    let (off, on, with_tracy) =
        (build("")?, build("profiler/profiler")?, build("zone,tracy-client")?);
    let modes = MODES.map(|mode| (mode.label, mode.variables));
    let modes = [&modes[..], &EACH_CALL_MODES].concat();
    // In turns, because the machine's speed drifts.
    let (mut plain, mut ours, mut tracys) = (vec![], vec![vec![]; modes.len()], vec![]);
    for _ in 0..RUNS {
        plain.push(off.run("", &[])?);
        for (runs, (_, variables)) in ours.iter_mut().zip(&modes) {
            runs.push(on.run_and_read("", variables)?);
        }
        tracys.push(tracy::run_with_reader(&with_tracy, "")?);
    }

    let scopes = ours[0][0]["counted"] + ours[0][0]["dropped"];
    println!(
        "\n{NAME} {VERSION} makes {:.1} million scopes for {:.1} MB of Markdown.",
        scopes / 1e6,
        plain[0]["markdown_bytes"] / 1e6
    );
    table(&[
        &format!("median of {RUNS}"),
        "wall, ms",
        "× off",
        "CPU, ms",
        "× off",
        "recording thread, ns a scope",
        "whole process, ns a scope",
        "bytes a scope",
        "folded",
        "dropped",
    ]);
    print_row("the feature off", &plain, &plain, scopes);
    modes.iter().zip(&ours).for_each(|((label, _), runs)| print_row(label, runs, &plain, scopes));
    print_row("Tracy, with a reader", &tracys, &plain, scopes);
    Ok(())
}

fn print_row(label: &str, runs: &[Figures], plain: &[Figures], scopes: f64) {
    // Only our runs have a log in which to count folded calls.
    let typical =
        |runs: &[Figures], name| median(runs.iter().map(|run| *run.get(name).unwrap_or(&0.0)));
    let [wall, cpu] = ["wall_ns", "process_ns"].map(|name| {
        let ns = typical(runs, name);
        format!("{:.0} | {:.1}", ns / 1e6, ns / typical(plain, name))
    });
    let [thread, process] = ["thread_ns", "process_ns"]
        .map(|name| (typical(runs, name) - typical(plain, name)) / scopes);
    let bytes = typical(runs, "bytes") / scopes;
    let [folded, dropped] = ["folded", "dropped"].map(|name| 100.0 * typical(runs, name) / scopes);
    println!(
        "| {label} | {wall} | {cpu} | {thread:.1} | {process:.1} | {bytes:.2} | {folded:.1}% | {dropped:.1}% |"
    );
}
