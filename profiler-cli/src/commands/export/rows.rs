//! CSV with a row for each scope.

use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::index::call::parents_of;
use profiler_analysis::index::measure::{Measure, UsageSum};
use profiler_analysis::input::{Input, Piece, RunFacts};
use profiler_analysis::names::path_names;
use profiler_analysis::words::datum_json;
use profiler_log::{Kind, Node, Value};
use serde_json::Value as Json;

use super::read_to_the_end;
use crate::output::{csv_text, csv_writer, write_row};

const COLUMNS: [&str; 32] = [
    "process",
    "thread",
    "thread_name",
    "frame",
    "parent",
    "name",
    "category",
    "file",
    "line",
    "depth",
    "kind",
    "count",
    "start_ns",
    "end_ns",
    "total_ns",
    "self_ns",
    "wall_ns",
    "panics",
    "cancelled",
    "future",
    "values_json",
    "running_ns",
    "runnable_ns",
    "blocked_ns",
    "page_faults",
    "allocations",
    "allocated_bytes",
    "rough_states",
    "lock",
    "holder_thread",
    "holder_thread_name",
    "holder_path",
];
/// A row has this many values at most, because DuckDB refuses very long lines.
const VALUES_PER_ROW: usize = 256;
/// The kind of an extra row, for values that fit in no scope's own row. It counts no call.
const ONLY_VALUES: &str = "values";

type CsvRow = [String; COLUMNS.len()];

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<RunFacts> {
    // The header waits for the first row, so that an input that is refused leaves no output.
    let (mut unstarted, mut writer) = (Some(out), None);
    let run = read_to_the_end(input, |piece| {
        if let Some(out) = unstarted.take() {
            writer = Some(csv_writer(out, COLUMNS)?);
        }
        let Some(writer) = &mut writer else { return Ok(()) };
        let nodes = &piece.frame.nodes;
        let parents = parents_of(nodes);
        let mut values = Vec::from_iter(&piece.frame.values);
        values.sort_by_key(|value| value.node);
        let of_node = |node: Option<u32>| {
            let from = values.partition_point(|value| value.node < node);
            values[from..values.partition_point(|value| value.node <= node)].chunks(VALUES_PER_ROW)
        };
        for value in of_node(None).flatten() {
            write_row(writer, row_outside_scopes(piece, value))?;
        }
        for ((node, parent), index) in nodes.iter().zip(&parents).zip(0..) {
            let (parent, mut values) = (parent.map(|parent| &nodes[parent]), of_node(Some(index)));
            if let Some(kind) = kind_of(node) {
                write_row(writer, row(piece, node, parent, kind, values.next().unwrap_or(&[])))?;
            }
            for values in values {
                write_row(writer, row(piece, node, parent, ONLY_VALUES, values))?;
            }
        }
        Ok(())
    })?;
    // An input that has only a count of lost scopes still gets the header.
    if let Some(out) = unstarted {
        writer = Some(csv_writer(out, COLUMNS)?);
    }
    if let Some(writer) = &mut writer {
        writer.flush()?;
    }
    Ok(run)
}

/// `None` for a node that stands for no call or poll.
fn kind_of(node: &Node) -> Option<&'static str> {
    Some(match node.kind {
        Kind::Call => "call",
        Kind::Fold if node.calls() > 0 => "fold",
        Kind::Poll => "poll",
        Kind::Unfinished => "unfinished",
        _ => return None,
    })
}

/// A row's values as one JSON object, so that the column has one type however numbers and texts
/// mix. A name that was recorded several times has an array.
fn values_json(piece: Piece<'_>, values: &[&Value]) -> String {
    let mut object = serde_json::Map::new();
    for value in values {
        let (name, json) =
            (piece.catalog.name(piece.catalog.name_of(value.site)), datum_json(&value.datum));
        match object.get_mut(name) {
            None => drop(object.insert(name.to_owned(), json)),
            Some(Json::Array(earlier)) => earlier.push(json),
            Some(earlier) => *earlier = vec![earlier.take(), json].into(),
        }
    }
    if object.is_empty() { String::new() } else { Json::from(object).to_string() }
}

fn row_outside_scopes(piece: Piece<'_>, value: &Value) -> CsvRow {
    let moment = Node::new(Kind::Open, value.site, 0, value.at_ns, value.at_ns);
    let mut row = row(piece, &moment, None, ONLY_VALUES, &[value]);
    for (cell, column) in row.iter_mut().zip(COLUMNS) {
        if matches!(column, "frame" | "name") {
            cell.clear();
        }
    }
    row
}

fn row(
    piece: Piece<'_>,
    node: &Node,
    parent: Option<&Node>,
    kind: &str,
    values: &[&Value],
) -> CsvRow {
    let Piece { frame, catalog, .. } = piece;
    let calls = if kind == ONLY_VALUES { 0 } else { node.calls() };
    let site = catalog.site(node.site);
    let root = frame.nodes.last().map(|root| catalog.name_of(root.site));
    let linked_parent = node.link().and_then(|link| catalog.path(link.path).pop());
    let parent = linked_parent.or(parent.map(|parent| catalog.name_of(parent.site)));
    let name = |name: Option<_>| csv_text(name.map_or("", |name| catalog.name(name)));
    let known = |is_known: bool, number: u64| if is_known { number.to_string() } else { "".into() };
    let flags = (node.panicked.into(), node.cancelled.into());
    let (panics, cancelled) = node.fold().map_or(flags, |fold| (fold.panics, fold.cancelled));
    let [panics, cancelled] =
        [panics, cancelled].map(|it| if kind == ONLY_VALUES { 0 } else { it });
    let usage = UsageSum { calls, ..UsageSum::of_calls(node, frame.thread.measures) };
    let [running, runnable, blocked, page_faults, allocations, allocated_bytes] =
        Measure::ALL.map(|measure| usage.get(measure).map(|it| it.to_string()).unwrap_or_default());
    let holder = node.holder().filter(|_| kind != ONLY_VALUES);
    [
        known(frame.thread.process != 0, frame.thread.process.into()),
        frame.thread.id.to_string(),
        csv_text(&frame.thread.name),
        name(piece.context.frame_name.or(root)),
        name(parent),
        name(Some(site.name)),
        csv_text(&site.category),
        csv_text(&site.file),
        known(site.line != 0, site.line.into()),
        node.depth.to_string(),
        kind.to_owned(),
        calls.to_string(),
        known(piece.context.has_start_times, node.start_ns),
        known(piece.context.has_start_times, node.end_ns),
        known(calls > 0, node.busy_ns()),
        known(calls > 0, node.self_ns),
        known(calls > 0, node.wall_ns()),
        panics.to_string(),
        cancelled.to_string(),
        node.future().map(|future| future.id.to_string()).unwrap_or_default(),
        values_json(piece, values),
        running,
        runnable,
        blocked,
        page_faults,
        allocations,
        allocated_bytes,
        usage.rough_states().map(|it| u8::from(it).to_string()).unwrap_or_default(),
        u8::from(site.is_lock).to_string(),
        holder.map(|holder| holder.thread_id.to_string()).unwrap_or_default(),
        holder.map(|holder| csv_text(&holder.thread_name)).unwrap_or_default(),
        holder.map(|it| csv_text(&path_names(it.path, catalog).join(";"))).unwrap_or_default(),
    ]
}
