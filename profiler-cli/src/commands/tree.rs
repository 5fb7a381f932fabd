//! `perfinfo tree`.

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::call_paths::CallPath;
use profiler_analysis::index::call_tree::Tree;
use profiler_analysis::input::RunFacts;
use profiler_analysis::names::ShortNames;
use serde::Serialize;

use super::usage_columns::{ShowArgs, SortBy, UsageColumns};
use crate::arguments::InputArgs;
use crate::output::{Cell, Column, Format, FormatArgs, Table, to_stdout, write_json};
use crate::status::ExitStatus;

/// Rows below this level are not indented further. They state their depth instead.
const MAX_INDENT: usize = 24;
const LINKED_MARK: &str = "» ";

/// What calls what, with self and total time?
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  perfinfo tree
  perfinfo tree --depth 3 --thread lidar
  perfinfo tree --sort allocations")]
pub(crate) struct Args {
    /// Print only this many levels
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// The figure to sort siblings by, greatest first
    #[arg(long, value_name = "KEY", default_value = "share", value_parser = SortBy::<SortKey>::parser())]
    sort: SortBy<SortKey>,
    #[command(flatten)]
    show: ShowArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum SortKey {
    Share,
    Total,
    #[value(name = "self")]
    SelfTime,
    Count,
}

#[derive(Serialize)]
struct Answer<'a> {
    scopes: &'a Table<'a>,
}

struct Row {
    path: CallPath,
    /// The lines of the tree that stand before the name.
    indent: String,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus> {
    let mut tree = Tree::default();
    let run = args.input.open()?.read(|piece| {
        tree.add(&piece);
        Ok(())
    })?;
    tree.connect();
    match args.sort {
        SortBy::Key(SortKey::Share) => {}
        SortBy::Key(SortKey::Total) => tree.sort_by(|branch| Some(branch.total_ns)),
        SortBy::Key(SortKey::SelfTime) => tree.sort_by(|branch| Some(branch.self_ns)),
        SortBy::Key(SortKey::Count) => tree.sort_by(|branch| Some(branch.count)),
        SortBy::Usage(measure) => tree.sort_by(|branch| branch.usage.get(measure)),
    }
    let rows = rows(&tree, args.depth.unwrap_or(u32::MAX));
    let usages = rows.iter().map(|row| tree.branches[row.path.index()].usage);
    let usage = UsageColumns::new(&args.show, &args.sort, usages);
    let table = table(&tree, &rows, &usage, &run);
    if args.format.get() != Format::Text {
        usage.notes.iter().for_each(|note| warn!("{note}"));
    }
    ExitStatus::Pass.after(to_stdout(|out| match args.format.get() {
        Format::Text => {
            table.write_text(out)?;
            let mut notes = Vec::new();
            if rows.iter().any(|row| tree.branches[row.path.index()].is_linked) {
                notes.extend([
                    format!(
                        "{LINKED_MARK}worked for its parent on other threads, so may take longer"
                    ),
                    "share is of all threads' time: a parent's includes its workers'".to_owned(),
                ]);
            }
            run.write_notes(out, notes.into_iter().chain(usage.notes.clone()))
        }
        Format::Csv => {
            run.warn_of_gaps();
            table.write_csv(out)
        }
        Format::Json => write_json(out, &run.document(Answer { scopes: &table })),
    }))
}

/// The branches down to `max_depth`, each parent before its children.
fn rows(tree: &Tree, max_depth: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut to_visit = tree.trunk.children.clone();
    // For each level down to the current one, whether another sibling follows at that level.
    let mut has_next_sibling: Vec<bool> = Vec::new();
    while let Some(path) = to_visit.pop() {
        let (branch, depth) = (&tree.branches[path.index()], tree.paths.depth(path));
        let is_sibling = |next: &CallPath| tree.paths.parent(*next) == tree.paths.parent(path);
        has_next_sibling.truncate(depth as usize - 1);
        has_next_sibling.push(to_visit.last().is_some_and(is_sibling));
        let mark = if branch.is_linked { LINKED_MARK } else { "" };
        rows.push(Row { path, indent: indent(&has_next_sibling[1..]) + mark });
        if depth < max_depth {
            to_visit.extend(&branch.children);
        }
    }
    rows
}

/// `has_next_sibling` has an entry for each level below the root.
fn indent(has_next_sibling: &[bool]) -> String {
    let Some((has_next, above)) = has_next_sibling.split_last() else { return String::new() };
    let lines = above.iter().take(MAX_INDENT).map(|has_next| if *has_next { "│ " } else { "  " });
    let lines: String = lines.collect();
    match (above.len() > MAX_INDENT, has_next) {
        (true, _) => format!("{lines}[{}] ", has_next_sibling.len() + 1),
        (false, true) => lines + "├ ",
        (false, false) => lines + "└ ",
    }
}

fn table<'a>(
    tree: &'a Tree,
    rows: &'a [Row],
    usage: &UsageColumns,
    run: &'a RunFacts,
) -> Table<'a> {
    let short = ShortNames::new(&run.catalog);
    let has_futures = tree.branches.iter().any(|branch| branch.wall_ns != branch.total_ns);
    let beside_usage = |rank| if usage.any_shown() { rank } else { 0 };
    let columns = [
        Column::new("", "id"),
        Column::new("", "parent"),
        Column::new("", "depth"),
        Column::new("scope", "name"),
        Column::new("count", "count").optional(beside_usage(1)),
        Column::new("total", "total_ns"),
        Column::new(if has_futures { "wall" } else { "" }, "wall_ns").optional(beside_usage(2)),
        Column::new("self", "self_ns").optional(beside_usage(3)),
        Column::new("mean", "mean_ns").optional(4),
        Column::new("share", "share").optional(5),
        Column::new("", "linked"),
    ];
    Table::computed(columns.into_iter().chain(usage.columns()), rows.len(), move |index| {
        let Row { path, ref indent } = rows[index];
        let branch = &tree.branches[path.index()];
        let (name, parent) = (tree.paths.name(path), tree.paths.parent(path));
        let time = |ns| if branch.count > 0 { Cell::Time(ns) } else { Cell::Empty };
        let (short, whole) = (short.get(name).into(), run.catalog.name(name).into());
        let mut cells = vec![
            Cell::Count(path.index() as u64),
            parent.map_or(Cell::Empty, |parent| Cell::Count(parent.index() as u64)),
            Cell::Count(tree.paths.depth(path).into()),
            Cell::Name { indent: indent.clone(), short, whole },
            Cell::Count(branch.count),
            time(branch.total_ns),
            time(branch.wall_ns),
            time(branch.self_ns),
            time(branch.total_ns.saturating_add(branch.count / 2) / branch.count.max(1)),
            Cell::Share(branch.weight_ns as f64 / tree.trunk.weight_ns.max(1) as f64),
            Cell::data_only(branch.is_linked),
        ];
        cells.extend(UsageColumns::cells(branch.usage));
        cells
    })
}
