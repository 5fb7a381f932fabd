//! Folded stacks: a line of `root;child;leaf self_ns` for each call path.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::call_paths::CallPaths;
use profiler_analysis::input::{Input, RunFacts};
use profiler_log::printable;

/// Paths are cut at this depth. Each line repeats its whole path, so the output of a deep recursion
/// would grow with the square of its depth.
const MAX_DEPTH: u32 = 1000;

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<RunFacts> {
    let (mut paths, mut of_nodes) = (CallPaths::default(), Vec::new());
    let mut self_ns: Vec<u64> = Vec::new();
    let run = input.read(|piece| {
        paths.assign(piece.frame, piece.catalog, &mut of_nodes);
        self_ns.resize(paths.all().len(), 0);
        for (node, path) in piece.frame.nodes.iter().zip(&of_nodes).filter(|(n, _)| n.calls() > 0) {
            self_ns[path.index()] = self_ns[path.index()].saturating_add(node.self_ns);
        }
        Ok(())
    })?;
    let mut too_deep = paths.all().rev().filter(|path| paths.depth(*path) > MAX_DEPTH).peekable();
    if too_deep.peek().is_some() {
        warn!("time below depth {MAX_DEPTH} is charged to the scope at that depth");
    }
    for (path, parent) in too_deep.filter_map(|path| Some((path, paths.parent(path)?))) {
        let ns = std::mem::take(&mut self_ns[path.index()]);
        self_ns[parent.index()] = self_ns[parent.index()].saturating_add(ns);
    }
    let steps: Vec<String> = run.catalog.names().map(|(_, name)| step(name)).collect();
    for path in paths.all().filter(|path| self_ns[path.index()] > 0) {
        let stack: Vec<&str> = paths.names(path).iter().map(|n| &*steps[n.index()]).collect();
        writeln!(out, "{} {}", stack.join(";"), self_ns[path.index()])?;
    }
    Ok(run)
}

/// The format has no escapes, so what would be misread is replaced by something that looks alike.
fn step(name: &str) -> String {
    let name = printable(name.trim()).replace(';', ":");
    let ends_in_count = name.rsplit_once(' ').is_some_and(|(_, last)| last.parse::<f64>().is_ok());
    match name.as_str() {
        "" => "(empty)".to_owned(),
        "#" => "(#)".to_owned(),
        _ if ends_in_count || name.starts_with("# ") => name.replace(' ', "_"),
        _ => name,
    }
}
