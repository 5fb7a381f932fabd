//! What a scope costs in C++, with each of our libraries and with Tracy.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::programs::{Program, cargo, root, succeed};
use crate::{table, tracy};

/// What its crate defines with only the features `enable` and `only-localhost`. By default, Tracy
/// announces itself on the network.
const TRACY_DEFINES: &str = "ENABLE ONLY_LOCALHOST NO_BROADCAST NO_SYSTEM_TRACING NO_CONTEXT_SWITCH \
    NO_WAIT_STACKS NO_SAMPLING NO_CODE_TRANSFER NO_CALLSTACK_INLINES NO_VERIFY NO_CRASH_HANDLER";

const ROWS: [(&str, &str); 7] = [
    ("floor", "two counter reads"),
    ("block", "`PERF_BLOCK(\"name\")`"),
    ("ended", "the same with `PERF_BLOCK_END`"),
    ("named", "`PERF_BLOCK` with a run-time name"),
    ("tracy", "Tracy's `ZoneScopedN`, with a reader"),
    ("tree_block", "`PERF_BLOCK` in random trees"),
    ("tree_tracy", "Tracy in random trees"),
];

pub(crate) fn scopes() -> io::Result<()> {
    // Tracy's C++ source comes with the crate that the other benchmarks use.
    let packages = succeed(&mut cargo(
        "metadata --format-version 1 --manifest-path benches/peers/Cargo.toml",
    ))?;
    let is_tracys = |it: &&str| it.contains("/tracy-client-sys-") && it.ends_with("/Cargo.toml");
    let manifest = packages.split('"').find(is_tracys).ok_or(io::ErrorKind::NotFound)?;
    let tracy = Path::new(manifest).with_file_name("tracy");
    for (name, linked) in [("libprofiler_c.so", "shared"), ("libprofiler_c.a", "static")] {
        let library = Program::build("-p profiler-c", name)?;
        let program = Program::made_by(|path| {
            let mut compiler = Command::new("g++");
            compiler.current_dir(root()).arg("-DENABLE_PROFILER=1");
            compiler.args(TRACY_DEFINES.split_whitespace().map(|it| format!("-DTRACY_{it}")));
            compiler.args(["-O2", "-std=c++17", "-pthread", "-Iprofiler-c/include", "-I"]);
            compiler.arg(&tracy).arg("benches/cpp/scopes.cpp").arg(tracy.join("TracyClient.cpp"));
            succeed(compiler.arg(library.path()).arg("-o").arg(path)).map(drop)
        })?;
        let run = tracy::run_with_reader(&program, "")?;
        let first = format!("a scope in C++, with the {linked} library");
        table(&[&first, "recording thread, ns", "× floor", "whole process, ns"]);
        for (row, label) in ROWS {
            let [ns, ratio, process] =
                ["ns", "ratio", "process"].map(|it| run[&format!("{row}_{it}")]);
            println!("| {label} | {ns:.1} | {ratio:.2} | {process:.1} |");
        }
    }
    Ok(())
}
