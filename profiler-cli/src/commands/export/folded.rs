//! Folded stacks: a line of `root;child;leaf self_ns` for each call path.

use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::input::{Input, RunFacts};
use profiler_log::printable;

/// Paths are cut at this depth. Each line repeats its whole path, so the output of a deep recursion
/// would grow with the square of its depth.
const MAX_DEPTH: u32 = 1000;

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<RunFacts> {
    let Index { tree, run, .. } = Index::read(input, Wanted { tree: true, ..Wanted::default() })?;
    if tree.walk(MAX_DEPTH + 1).any(|(_, branch)| branch.depth > MAX_DEPTH) {
        warn!("time below depth {MAX_DEPTH} is charged to the scope at that depth");
    }
    let steps: Vec<String> = run.catalog.names().map(|(_, name)| step(name)).collect();
    for (path, branch) in
        run.catalog.paths().zip(&tree.branches).filter(|(_, it)| it.depth <= MAX_DEPTH)
    {
        let ns = if branch.depth == MAX_DEPTH { branch.weight_ns } else { branch.self_ns };
        if ns > 0 {
            let stack = Vec::from_iter(run.catalog.path(path).iter().map(|it| &*steps[it.index()]));
            writeln!(out, "{} {ns}", stack.join(";"))?;
        }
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
