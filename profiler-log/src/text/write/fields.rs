//! The `key=value` fields that follow Apollo's five.

use super::text::Text;
use crate::text::escape::{escape, escape_step};
use crate::{Catalog, Detail, Fold, Histogram, Kind, Measures, Node, PathId, Usage};

/// A path stops at this length, so that the line stays within a reader's limit.
const MAX_PATH_BYTES: usize = 256 * 1024;

/// Appends a node's flags and detail.
pub(super) fn push_node(out: &mut Text, node: &Node, catalog: &Catalog) {
    for (set, field) in [
        (node.resumed, ",resumed=1"),
        (node.panicked, ",panic=1"),
        (node.cancelled, ",cancelled=1"),
        (node.cut_short, ",cut=1"),
    ] {
        if set {
            out.push(field);
        }
    }
    push_usage(out, ",", &node.usage(Measures::ALL));
    let Some(detail) = node.detail.as_deref() else { return };
    let Detail { id, link, future, fold, waited_ns, passed_over, usage: _, earlier_usage, holder } =
        detail;
    if let Some(earlier) = earlier_usage {
        push_usage(out, ",earlier_", earlier);
    }
    if let Some(holder) = holder {
        out.field(",holder=", holder.thread_id);
        out.push(&format!(",holder_name={}", escape(&holder.thread_name)));
        push_path(out, ",holder_in=", holder.path, catalog);
        out.field(",taken=", holder.taken_ns);
    }
    if *waited_ns > 0 {
        out.field(",waited=", *waited_ns);
    }
    if let Some(id) = id {
        out.field(",id=", *id);
    }
    if let Some(link) = link {
        out.field(",parent=", link.parent_id);
        push_path(out, ",under=", link.path, catalog);
    }
    if let Some(future) = future {
        out.field(",future=", future.id);
        if node.kind == Kind::Call {
            out.field(",polls=", future.polls);
            out.field(",busy=", future.busy_ns);
            out.field(",last=", future.last_poll_ns);
        }
    }
    if let Some(fold) = fold {
        if *passed_over > 0 {
            out.field(",passed_over=", *passed_over);
        }
        push_fold(out, fold);
    }
}

/// Appends the numbers that are not 0, with `prefix` before the name of each.
fn push_usage(out: &mut Text, prefix: &str, usage: &Usage) {
    for (name, number) in Usage::FIELDS.into_iter().zip(usage.to_numbers()) {
        if number != 0 {
            out.push(prefix);
            out.push(name);
            out.field("=", number);
        }
    }
}

fn push_path(out: &mut Text, key: &str, path: PathId, catalog: &Catalog) {
    let limit = out.as_bytes().len() + MAX_PATH_BYTES;
    out.push(key);
    let mut separator = "";
    for name in catalog.path(path) {
        out.push(std::mem::replace(&mut separator, ";"));
        out.push(&escape_step(catalog.name(name)));
        if out.as_bytes().len() > limit {
            break;
        }
    }
}

fn push_fold(out: &mut Text, fold: &Fold) {
    out.field(",count=", fold.count);
    for (key, value, implied) in [
        (",wall=", fold.wall_ns, fold.total_ns),
        (",min=", fold.min_ns, 0),
        (",max=", fold.max_ns, 0),
        (",self_min=", fold.self_min_ns, 0),
        (",self_max=", fold.self_max_ns, 0),
        (",untimed=", fold.is_untimed.into(), 0),
        (",panics=", fold.panics, 0),
        (",cancels=", fold.cancelled, 0),
        (",cuts=", fold.cut_short, 0),
    ] {
        if value != implied {
            out.field(key, value);
        }
    }
    push_histogram(out, ",times=", &fold.histogram);
    if let Some(wall) = &fold.wall_times {
        out.field(",wall_min=", wall.min_ns);
        out.field(",wall_max=", wall.max_ns);
        push_histogram(out, ",wall_times=", &wall.histogram);
    }
}

fn push_histogram(out: &mut Text, key: &str, histogram: &Histogram) {
    let mut separator = key;
    for (midpoint, count) in histogram.buckets() {
        out.field(std::mem::replace(&mut separator, ";"), midpoint);
        out.field("*", count);
    }
}
