//! What one scope costs with us, in each mode, and with other profilers.

use std::io;

use crate::modes::{HOTPATH_SERVER_OFF, MODES, Mode, PRESET};
use crate::programs::{Figures, Program};
use crate::{table, tracy};

const PEERS: [&str; 6] = ["dial9", "fastrace", "hotpath", "measureme", "puffin", "tracing-chrome"];

/// A row of the tables.
enum Row<'a> {
    Floor(&'a Program),
    Ours(&'a Program, Mode),
    Tracy(&'a Program),
    Peer(&'a Program, &'static str),
}

impl Row<'_> {
    fn label(&self) -> &str {
        match self {
            Self::Floor(_) => "two counter reads",
            Self::Ours(_, mode) => mode.label,
            Self::Tracy(_) => "Tracy, with a reader",
            Self::Peer(_, name) => name,
        }
    }

    fn has_recorder(&self) -> bool {
        matches!(self, Self::Ours(_, mode) if mode.variables.iter().any(|it| it.0 == "PROFILER_RECORDER" || *it == PRESET))
    }

    fn run(&self, task: &str) -> io::Result<Figures> {
        match self {
            Self::Floor(probe) => probe.run(&format!("floor {task}"), &[]),
            Self::Ours(probe, mode) => mode.run(probe, &format!("block {task}")),
            Self::Tracy(peer) => tracy::run_with_reader(peer, &format!("tracy-client {task}")),
            Self::Peer(peer, name) => peer.run(&format!("{name} {task}"), &[HOTPATH_SERVER_OFF]),
        }
    }
}

fn our_rows(probe: &Program) -> Vec<Row<'_>> {
    [Row::Floor(probe)].into_iter().chain(MODES.map(|mode| Row::Ours(probe, mode))).collect()
}

fn with_all_rows(print: fn(&[Row]) -> io::Result<()>) -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    let peer = Program::build("--manifest-path benches/peers/Cargo.toml", "peer")?;
    let mut rows = our_rows(&probe);
    rows.push(Row::Tracy(&peer));
    rows.extend(PEERS.map(|name| Row::Peer(&peer, name)));
    print(&rows)
}

pub(crate) fn without_peers() -> io::Result<()> {
    let probe = Program::probe("profiler")?;
    regular_table(&our_rows(&probe))?;
    irregular_table(&our_rows(&probe))
}

pub(crate) fn regular() -> io::Result<()> {
    with_all_rows(regular_table)
}

pub(crate) fn irregular() -> io::Result<()> {
    with_all_rows(irregular_table)
}

pub(crate) fn threads_and_tail() -> io::Result<()> {
    with_all_rows(threads_table)
}

const COST_COLUMNS: [&str; 5] =
    ["recording thread, ns", "× floor", "whole process, ns", "× floor", "bytes"];

/// The cells under [`COST_COLUMNS`].
fn cost_cells(run: &Figures) -> String {
    let [thread, thread_ratio, process, process_ratio] =
        ["ns", "ratio", "process_ns", "process_ratio"].map(|name| run[name]);
    let bytes = bytes_cell(run);
    format!("{thread:.1} | {thread_ratio:.2} | {process:.1} | {process_ratio:.2} | {bytes}")
}

fn bytes_cell(run: &Figures) -> String {
    if run["bytes"] == 0.0 { "none".into() } else { format!("{:.2}", run["bytes"] / run["scopes"]) }
}

fn regular_table(rows: &[Row]) -> io::Result<()> {
    table(&[&["a scope in regular frames"], &COST_COLUMNS[..]].concat());
    for row in rows {
        println!("| {} | {} |", row.label(), cost_cells(&row.run("1")?));
    }
    Ok(())
}

fn irregular_table(rows: &[Row]) -> io::Result<()> {
    table(&[&["a scope in random trees"], &COST_COLUMNS[..], &["bytes, with work"]].concat());
    for row in rows {
        let (empty, working) = (row.run("irregular")?, row.run("working")?);
        println!("| {} | {} | {} |", row.label(), cost_cells(&empty), bytes_cell(&working));
    }
    Ok(())
}

fn threads_table(rows: &[Row]) -> io::Result<()> {
    table(&[
        "ns a scope",
        "2 threads",
        "16 threads",
        "single: median",
        "p99.9",
        "p99.99",
        "maximum",
    ]);
    // The recorder is a third of the usual buffer. With a busy thread on every core some calls
    // are not timed, so its row would not show the same work as the others.
    for row in rows.iter().filter(|row| !row.has_recorder()) {
        let (two, many, tail) = (row.run("2")?["ns"], row.run("16")?["ns"], row.run("tail")?);
        let tail = ["p50", "p99.9", "p99.99", "max"].map(|name| format!("{:.0}", tail[name]));
        println!("| {} | {two:.1} | {many:.1} | {} |", row.label(), tail.join(" | "));
    }
    Ok(())
}
