//! Runs the benchmarks and prints their tables, as Markdown.
//!
//! `cargo run --release -p profiler-benches [-- SECTION...]`

mod cpp;
mod logs;
mod modes;
mod overhead;
mod peers;
mod programs;
mod real_crate;
mod scopes;
mod spans;
mod tracy;
mod usage;
mod whole_runs;

use std::io;
use std::process::ExitCode;

type Section = (&'static str, fn() -> io::Result<()>);

const SECTIONS: &[Section] = &[
    ("scope", peers::without_peers),
    ("peers", peers::regular),
    ("irregular", peers::irregular),
    ("real", real_crate::all),
    ("overhead", overhead::steady),
    ("threads", peers::threads_and_tail),
    ("forms", scopes::forms),
    ("states", usage::states),
    ("locks", usage::locks),
    ("allocations", usage::allocations),
    ("spans", spans::without_fields),
    ("cpp", cpp::scopes),
    ("off", scopes::left_out),
    ("itt", scopes::itt),
    ("writer", whole_runs::writer),
    ("keep", whole_runs::keep),
    ("lidar", whole_runs::lidar),
    ("perfinfo", whole_runs::perfinfo),
];

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = SECTIONS.iter().map(|&(name, _)| name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no section `{unknown}`; there are: {}", names.join(", "));
        return ExitCode::from(2);
    }
    // `scope` is only our rows of `peers` and `irregular`, for quick runs.
    let is_chosen = |name: &str| {
        if chosen.is_empty() { name != "scope" } else { chosen.iter().any(|it| it == name) }
    };
    for (name, run) in SECTIONS.iter().filter(|(name, _)| is_chosen(name)) {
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
