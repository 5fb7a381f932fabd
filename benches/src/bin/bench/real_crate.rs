//! Published crates of three kinds, with a scope in every function.

use std::{fs, io};

use profiler_benches::median;

use crate::modes::{COMPACT, HOTPATH_SAMPLING, MODES, PRESET};
use crate::programs::{Figures, Program, Variables, cargo, root, succeed};
use crate::{table, tracy};

/// The name and version of each. Its workload is in `benches/real`.
const CRATES: [(&str, &str); 3] =
    [("pulldown-cmark", "0.13.6"), ("rstar", "0.12.2"), ("miniz_oxide", "0.8.9")];
const ATTRIBUTES: &str = "#[cfg_attr(not(any(feature = \"zone\", feature = \"hotpath\")), ::profiler::perf)] \
                          #[cfg_attr(feature = \"zone\", ::zone::zone)] \
                          #[cfg_attr(feature = \"hotpath\", ::hotpath::measure)] ";
const RUNS: usize = 5;

/// With these nothing is folded or dropped, as with Tracy.
const EACH_CALL: [(&str, &str); 2] =
    [("PROFILER_MAX_CHILDREN", "0"), ("PROFILER_OVERFLOW", "block")];
const OTHER_MODES: [(&str, Variables); 4] = [
    ("**profiler**, `PROFILER_OVERHEAD=2%`", &[("PROFILER_OVERHEAD", "2%")]),
    ("**profiler**, `PROFILER_PRESET=production`", &[PRESET]),
    ("**profiler**, text, each call", &EACH_CALL),
    ("**profiler**, compact, each call", &[EACH_CALL[0], EACH_CALL[1], COMPACT]),
];

/// Makes the instrumented copy in `folder`.
fn make_copy(name: &str, version: &str, folder: &str) -> io::Result<()> {
    let tool = format!("run -p profiler-macros --example real_code -- copy {name} {version}");
    succeed(cargo(&tool).arg(ATTRIBUTES))?;
    for dependency in [
        "--path benches",
        "--path benches/real/zone --optional",
        "hotpath@0.30 --optional --features hotpath",
        // Its default features broadcast on the network.
        "tracy-client@0.19 --optional --no-default-features --features enable,only-localhost",
    ] {
        succeed(&mut cargo(&format!("add --manifest-path {folder}/Cargo.toml {dependency}")))?;
    }
    // This pins Tracy to the version whose protocol the reader speaks.
    fs::copy(root().join("benches/peers/Cargo.lock"), root().join(folder).join("Cargo.lock"))?;
    // What hotpath's attribute expands to needs std.
    let library = root().join(folder).join("src/lib.rs");
    let with_std = r#"cfg_attr(not(feature = "hotpath"), no_std))]"#;
    fs::write(&library, fs::read_to_string(&library)?.replace("no_std)]", with_std))?;
    let manifest = root().join(folder).join("Cargo.toml");
    let program =
        format!("\n[[bin]]\nname = 'workload'\npath = '../../../benches/real/{name}.rs'\n");
    fs::write(&manifest, fs::read_to_string(&manifest)? + &program)
}

pub(crate) fn all() -> io::Result<()> {
    CRATES.into_iter().try_for_each(|(name, version)| measure(name, version))
}

fn measure(name: &str, version: &str) -> io::Result<()> {
    let folder = format!("target/real-code/{name}");
    make_copy(name, version, &folder)?;
    let build = |features: &str| {
        let arguments =
            format!("--manifest-path {folder}/Cargo.toml --bin workload --features={features}");
        Program::build(&arguments, "workload")
    };
    let (off, on, with_tracy) =
        (build("")?, build("profiler/profiler")?, build("zone,tracy-client")?);
    // The traits that its dependencies bring along make some of miniz_oxide's types ambiguous.
    let with_hotpath = (name != "miniz_oxide").then(|| build("hotpath")).transpose()?;
    let modes = MODES.map(|mode| (mode.label, mode.variables));
    let modes = [&modes[..], &OTHER_MODES].concat();
    // In turns, because the machine's speed drifts.
    let (mut plain, mut ours, mut tracys) = (vec![], vec![vec![]; modes.len()], vec![]);
    let mut hotpaths = vec![];
    for _ in 0..RUNS {
        plain.push(off.run("", &[])?);
        for (runs, (_, variables)) in ours.iter_mut().zip(&modes) {
            runs.push(on.run_and_read("", variables)?);
        }
        tracys.push(tracy::run_with_reader(&with_tracy, "")?);
        hotpaths.extend(with_hotpath.as_ref().map(|it| it.run("", HOTPATH_SAMPLING)).transpose()?);
    }

    let scopes = ours[0][0]["counted"] + ours[0][0]["dropped"];
    let off_ms = typical(&plain, "process_ns") / 1e6;
    println!(
        "\n{name} {version}: {:.1} million scopes; {off_ms:.0} ms with the feature off.",
        scopes / 1e6
    );
    table(&[
        &format!("ns a scope, median of {RUNS}"),
        "recording thread",
        "whole process",
        "× Tracy",
        "× off",
        "bytes a scope",
        "folded",
        "untimed",
        "dropped",
    ]);
    let print_row = |label: &str, runs: &[Figures]| {
        let cost = |runs, name| (typical(runs, name) - typical(&plain, name)) / scopes;
        let [thread, process] = ["thread_ns", "process_ns"].map(|name| cost(runs, name));
        let (ratio, bytes) =
            (process / cost(&tracys, "process_ns"), typical(runs, "bytes") / scopes);
        let shares =
            ["folded", "untimed", "dropped"].map(|name| 100.0 * typical(runs, name) / scopes);
        let shares = shares.map(|percent| format!("{percent:.1}%")).join(" | ");
        let slowdown = typical(runs, "process_ns") / typical(&plain, "process_ns");
        println!(
            "| {label} | {thread:.1} | {process:.1} | {ratio:.2} | {slowdown:.1} | {bytes:.2} | {shares} |"
        );
    };
    modes.iter().zip(&ours).for_each(|((label, _), runs)| print_row(label, runs));
    print_row("Tracy, with a reader", &tracys);
    if !hotpaths.is_empty() {
        print_row("hotpath, timing 1%", &hotpaths);
    }
    Ok(())
}

/// The median of a figure. Only our runs have a log in which to count folded calls.
fn typical(runs: &[Figures], name: &str) -> f64 {
    median(runs.iter().map(|run| *run.get(name).unwrap_or(&0.0)))
}
