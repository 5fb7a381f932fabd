//! `perfinfo tree`.

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::index::tree::{Tree, last_name, parent_of};
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::input::{RunFacts, Topic};
use profiler_analysis::names::ShortNames;
use profiler_log::{Catalog, PathId};
use serde::Serialize;

use super::usage_columns::{ShowArgs, SortBy, UsageColumns};
use crate::arguments::InputArgs;
use crate::output::{Cell, Column, Format, FormatArgs, Printout, Table};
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
pub(crate) struct TreeArgs {
    /// Print only this many levels
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// The figure to sort siblings by, greatest first
    #[arg(long, value_name = "KEY", default_value = "share", value_parser = SortBy::<TreeKey>::parser())]
    sort: SortBy<TreeKey>,
    #[command(flatten)]
    show: ShowArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum TreeKey {
    Share,
    Total,
    #[value(name = "self")]
    SelfTime,
    Count,
}

#[derive(Serialize)]
struct TreeJson<'a> {
    scopes: &'a Table<'a>,
}

struct TreeRow {
    path: PathId,
    /// The lines of the tree that stand before the name.
    indent: String,
}

pub(super) fn run(args: &TreeArgs) -> Result<ExitStatus> {
    let Index { mut tree, run, .. } =
        Index::read(&args.input.open()?, Wanted { tree: true, ..Wanted::default() })?;
    match args.sort {
        SortBy::Key(TreeKey::Share) => {}
        SortBy::Key(TreeKey::Total) => tree.sort_by(|branch| Some(branch.usage.busy_ns)),
        SortBy::Key(TreeKey::SelfTime) => tree.sort_by(|branch| Some(branch.self_ns)),
        SortBy::Key(TreeKey::Count) => tree.sort_by(|branch| Some(branch.usage.calls)),
        SortBy::Usage(measure) => tree.sort_by(|branch| branch.usage.get(measure)),
    }
    let rows = rows(&tree, &run.catalog, args.depth.unwrap_or(u32::MAX));
    let usages = rows.iter().map(|row| tree.branches[row.path.index()].usage);
    let usage = UsageColumns::new(&args.show, &args.sort, usages);
    let table = table(&tree, &rows, &usage, &run);
    let mut notes = usage.notes.clone();
    match args.format.get() {
        Format::Json => notes.iter().for_each(|note| warn!("{note}")),
        Format::Text if rows.iter().any(|row| tree.branches[row.path.index()].is_linked) => {
            notes.insert(
                0,
                format!("{LINKED_MARK}worked for its parent on other threads, so may take longer"),
            );
            notes.insert(
                1,
                "share is of all threads' time: a parent's includes its workers'".to_owned(),
            );
        }
        _ => {}
    }
    let printout = Printout::new(&run, Topic::Paths, &notes);
    printout
        .print(args.format.get(), TreeJson { scopes: &table }, &table, |out| table.write_text(out))
}

/// The branches down to `max_depth`, each parent before its children.
fn rows(tree: &Tree, catalog: &Catalog, max_depth: u32) -> Vec<TreeRow> {
    // For each level down to the current one, whether another sibling follows at that level.
    let mut has_next_sibling: Vec<bool> = Vec::new();
    let rows = tree.walk(max_depth).map(|(path, branch)| {
        let parent = parent_of(path, catalog).map_or(&tree.trunk, |it| &tree.branches[it.index()]);
        has_next_sibling.truncate(branch.depth as usize - 1);
        has_next_sibling.push(parent.children[0] != path);
        TreeRow {
            path,
            indent: indent(&has_next_sibling[1..])
                + if branch.is_linked { LINKED_MARK } else { "" },
        }
    });
    rows.collect()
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
    rows: &'a [TreeRow],
    usage: &UsageColumns,
    run: &'a RunFacts,
) -> Table<'a> {
    let short = ShortNames::new(&run.catalog);
    let has_futures = tree.branches.iter().any(|branch| branch.wall_ns != branch.usage.busy_ns);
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
        let TreeRow { path, ref indent } = rows[index];
        let branch = &tree.branches[path.index()];
        let (name, parent) = (last_name(path, &run.catalog), parent_of(path, &run.catalog));
        let time = |ns| if branch.usage.calls > 0 { Cell::Time(ns) } else { Cell::Empty };
        let (short, whole) = (short.get(name).into(), run.catalog.name(name).into());
        let mut cells = vec![
            Cell::Count(path.index() as u64),
            parent.map_or(Cell::Empty, |parent| Cell::Count(parent.index() as u64)),
            Cell::Count(branch.depth.into()),
            Cell::Name { indent: indent.clone(), short, whole },
            Cell::Count(branch.usage.calls),
            time(branch.usage.busy_ns),
            time(branch.wall_ns),
            time(branch.self_ns),
            time(
                branch.usage.busy_ns.saturating_add(branch.usage.calls / 2)
                    / branch.usage.calls.max(1),
            ),
            Cell::Share(branch.weight_ns as f64 / tree.trunk.weight_ns.max(1) as f64),
            Cell::data_only(branch.is_linked),
        ];
        cells.extend(UsageColumns::cells(branch.usage));
        cells
    })
}
