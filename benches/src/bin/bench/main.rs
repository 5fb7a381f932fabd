//! Runs the benchmarks and prints their tables, as Markdown.
//!
//! `cargo run --release -p profiler-benches [-- SECTION...]`

mod programs;
mod scopes;
mod whole_runs;

use std::io;
use std::process::ExitCode;

type Section = (&'static str, fn() -> io::Result<()>);

const SECTIONS: [Section; 8] = [
    ("scope", scopes::alone),
    ("peers", scopes::beside_peers),
    ("forms", scopes::forms),
    ("off", scopes::left_out),
    ("itt", scopes::itt),
    ("writer", whole_runs::writer),
    ("lidar", whole_runs::lidar),
    ("perfinfo", whole_runs::perfinfo),
];

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no section `{unknown}`; there are: {}", names.join(", "));
        return ExitCode::from(2);
    }
    // `peers` has all that `scope` has, but needs the peers built.
    let is_chosen = |name: &str| {
        if chosen.is_empty() { name != "scope" } else { chosen.iter().any(|it| it == name) }
    };
    for (name, run) in SECTIONS.into_iter().filter(|(name, _)| is_chosen(name)) {
        println!("\n## {name}");
        if let Err(error) = run() {
            eprintln!("{name}: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn table(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}
