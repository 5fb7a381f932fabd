//! `perfinfo tree`.

use serde::Serialize;

use crate::analysis::call_tree::Tree;
use crate::error::{Result, Verdict};
use crate::input::{InputArgs, Run};
use crate::names::ShortNames;
use crate::output::{Cell, Column, Format, FormatArgs, Table, to_stdout, write_json};

/// Deeper rows are not indented further, and state their depth.
const MAX_INDENT: usize = 24;
const LINKED_MARK: &str = "» ";

/// What calls what, with self and total time?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo tree
  perfinfo tree --depth 3 --thread lidar")]
pub(crate) struct Args {
    /// Print only this many levels
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct Answer<'a> {
    scopes: &'a Table<'a>,
}

pub(super) fn run(args: &Args) -> Result<Verdict> {
    let mut tree = Tree::default();
    let run = args.input.open()?.read(|piece| {
        tree.add(&piece);
        Ok(())
    })?;
    tree.connect();
    let table = tree.table(&run, args.depth.unwrap_or(u32::MAX));
    Verdict::Pass.after(to_stdout(|out| match args.format.get() {
        Format::Text => {
            table.write_text(out)?;
            let linked = tree.branches.iter().any(|branch| branch.is_linked);
            let notes = [
                format!("{LINKED_MARK}worked for its parent on other threads, so may take longer"),
                "share is of all threads' time: a parent's includes its workers'".to_owned(),
            ];
            run.write_notes(out, notes.into_iter().filter(|_| linked))
        }
        Format::Csv => {
            run.warn_of_gaps();
            table.write_csv(out)
        }
        Format::Json => write_json(out, &run.document(Answer { scopes: &table })),
    }))
}

impl Tree {
    fn table<'a>(&'a self, run: &'a Run, max_depth: u32) -> Table<'a> {
        let short = ShortNames::new(&run.catalog);
        let has_futures = self.branches.iter().any(|branch| branch.wall_ns != branch.total_ns);
        let columns = [
            Column::new("", "id"),
            Column::new("", "parent"),
            Column::new("", "depth"),
            Column::new("scope", "name"),
            Column::new("count", "count"),
            Column::new("total", "total_ns"),
            Column::new(if has_futures { "wall" } else { "" }, "wall_ns"),
            Column::new("self", "self_ns"),
            Column::new("mean", "mean_ns").optional(1),
            Column::new("share", "share").optional(2),
            Column::new("", "linked"),
        ];
        let mut rows = Vec::new();
        let mut waiting = self.trunk.children.clone();
        // For each level down to the current one, whether a sibling follows.
        let mut goes_on: Vec<bool> = Vec::new();
        while let Some(path) = waiting.pop() {
            let (branch, depth) = (&self.branches[path.index()], self.paths.depth(path));
            let parent = self.paths.parent(path);
            goes_on.truncate(depth as usize - 1);
            goes_on.push(waiting.last().is_some_and(|next| self.paths.parent(*next) == parent));
            let indent = indent(&goes_on[1..]) + if branch.is_linked { LINKED_MARK } else { "" };
            rows.push((path, indent));
            if depth < max_depth {
                waiting.extend(&branch.children);
            }
        }
        Table::computed(columns, rows.len(), move |index| {
            let (path, indent) = rows[index].clone();
            let (branch, depth) = (&self.branches[path.index()], self.paths.depth(path));
            let (name, parent) = (self.paths.name(path), self.paths.parent(path));
            let time = |ns| if branch.count > 0 { Cell::Time(ns) } else { Cell::Empty };
            let (short, whole) = (short.get(name).into(), run.catalog.name(name).into());
            vec![
                Cell::Count(path.index() as u64),
                parent.map_or(Cell::Empty, |parent| Cell::Count(parent.index() as u64)),
                Cell::Count(depth.into()),
                Cell::Name { indent, short, whole },
                Cell::Count(branch.count),
                time(branch.total_ns),
                time(branch.wall_ns),
                time(branch.self_ns),
                time(branch.total_ns.saturating_add(branch.count / 2) / branch.count.max(1)),
                Cell::Share(branch.weight_ns as f64 / self.trunk.weight_ns.max(1) as f64),
                Cell::Figure(String::new(), branch.is_linked.into()),
            ]
        })
    }
}

fn indent(goes_on: &[bool]) -> String {
    let Some((has_next, above)) = goes_on.split_last() else { return String::new() };
    let lines = above.iter().take(MAX_INDENT).map(|goes_on| if *goes_on { "│ " } else { "  " });
    let lines: String = lines.collect();
    match (above.len() > MAX_INDENT, has_next) {
        (true, _) => format!("{lines}[{}] ", goes_on.len() + 1),
        (false, true) => lines + "├ ",
        (false, false) => lines + "└ ",
    }
}
