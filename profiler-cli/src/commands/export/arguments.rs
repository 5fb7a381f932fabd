//! The arguments that describe a node in a Perfetto trace.

use profiler_analysis::index::measure::{Measure, MeasureGroup, UsageSum};
use profiler_analysis::names::path_names;
use profiler_log::{Catalog, Kind, Node};
use serde_json::{Map, Value as Json};

pub(super) type Arguments = Map<String, Json>;

/// Adds a node's flags, and what it has as a fold, a future or a wait for a lock.
pub(super) fn describe(node: &Node, catalog: &Catalog, arguments: &mut Arguments) {
    let mut add = |key: &str, value: Json| arguments.insert(key.to_owned(), value);
    for (is_set, key) in [
        (node.panicked, "panicked"),
        (node.cancelled, "cancelled"),
        (node.kind == Kind::Unfinished, "unfinished"),
        (catalog.site(node.site).is_lock, "lock"),
    ] {
        if is_set {
            add(key, true.into());
        }
    }
    if let Some(fold) = node.fold() {
        add("folded_calls", fold.count.into());
        add("total_ns", fold.total_ns.into());
        add("self_ns", node.self_ns.into());
    }
    if let Some(future) = node.future() {
        add("future", future.id.into());
        if node.kind == Kind::Call {
            add("polls", future.polls.into());
            add("busy_ns", future.busy_ns.into());
        }
    }
    if let Some(holder) = node.holder() {
        add("holder_thread", holder.thread_id.into());
        add("holder_thread_name", (*holder.thread_name).into());
        add("holder_path", path_names(holder.path, catalog).join(" > ").into());
    }
}

/// `arguments`, and the measures of `usage` that are known. A value that the program recorded under
/// the name of a measure keeps its place.
pub(super) fn with_usage(mut arguments: Arguments, usage: UsageSum) -> Arguments {
    // Nearly all calls are short and ran throughout. Saying so for each would double the trace.
    let has_stalled = [Measure::Runnable, Measure::Blocked, Measure::PageFaults]
        .into_iter()
        .any(|measure| usage.get(measure) > Some(0));
    let has_states = has_stalled || !usage.is_rough();
    for measure in Measure::ALL {
        if let Some(number) = usage.get(measure)
            && (has_states || measure.group() != MeasureGroup::States)
        {
            arguments.entry(measure.key()).or_insert(number.into());
        }
    }
    if has_stalled && usage.is_rough() {
        arguments.insert("rough_states".to_owned(), true.into());
    }
    arguments
}
