//! CSV with a row for each scope.

use std::io::Write;

use profiler_log::{Kind, Node};

use super::read_to_the_end;
use crate::analysis::ancestors::find_parents;
use crate::error::Result;
use crate::input::{Input, Piece, Run};
use crate::output::{csv_text, csv_writer};

const COLUMNS: [&str; 19] = [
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
];

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<Run> {
    // The header waits for the first row, so that an input that is refused leaves no output.
    let (mut unstarted, mut writer) = (Some(out), None);
    let mut parents = Vec::new();
    let run = read_to_the_end(input, |piece| {
        if let Some(out) = unstarted.take() {
            writer = Some(csv_writer(out, COLUMNS)?);
        }
        let Some(writer) = &mut writer else { return Ok(()) };
        let nodes = &piece.frame.nodes;
        find_parents(nodes, &mut parents);
        for (node, parent) in nodes.iter().zip(&parents) {
            if let Some(row) = row(piece, node, parent.map(|parent| &nodes[parent])) {
                writer.write_record(row)?;
            }
        }
        Ok(())
    })?;
    let writer = unstarted.map(|out| csv_writer(out, COLUMNS)).transpose()?.or(writer);
    writer.map(|mut writer| writer.flush()).transpose()?;
    Ok(run)
}

fn row(piece: Piece<'_>, node: &Node, parent: Option<&Node>) -> Option<[String; COLUMNS.len()]> {
    let Piece { frame, catalog, .. } = piece;
    let kind = match node.kind {
        Kind::Call => "call",
        Kind::Fold if node.calls() > 0 => "fold",
        Kind::Poll => "poll",
        Kind::Unfinished => "unfinished",
        _ => return None,
    };
    let site = catalog.site(node.site);
    let root = frame.nodes.last().map(|root| catalog.name_of(root.site));
    let linked_parent = node.link().and_then(|link| catalog.path(link.path).pop());
    let parent = linked_parent.or(parent.map(|parent| catalog.name_of(parent.site)));
    let name = |name: Option<_>| csv_text(name.map_or("", |name| catalog.name(name)));
    let known = |is_known: bool, number: u64| if is_known { number.to_string() } else { "".into() };
    let flags = (node.panicked.into(), node.cancelled.into());
    let (panics, cancelled) = node.fold().map_or(flags, |fold| (fold.panics, fold.cancelled));
    Some([
        known(frame.thread.process != 0, frame.thread.process.into()),
        frame.thread.id.to_string(),
        csv_text(&frame.thread.name),
        name(piece.frame_name.or(root)),
        name(parent),
        name(Some(site.name)),
        csv_text(&site.category),
        csv_text(&site.file),
        known(site.line != 0, site.line.into()),
        node.depth.to_string(),
        kind.to_owned(),
        node.calls().to_string(),
        known(piece.has_start_times, node.start_ns),
        known(piece.has_start_times, node.end_ns),
        known(node.calls() > 0, node.busy_ns()),
        known(node.calls() > 0, node.self_ns),
        known(node.calls() > 0, node.wall_ns()),
        panics.to_string(),
        cancelled.to_string(),
    ])
}
