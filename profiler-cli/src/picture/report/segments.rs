//! The timeline's part of the page's data.

use foldhash::HashMap;
use profiler_analysis::chart::cells::stretch_of;
use profiler_analysis::chart::shortlist::{Priority, Segment, Shortlist};
use profiler_analysis::index::call::CallKey;
use profiler_log::{Kind, SiteId, printable};
use serde_json::json;

use super::numbering::{Names, Numbering};
use super::room::Room;
use super::shape::{Extra, PageFuture, SegmentRow, SiteRow, Timeline, is_default};
use crate::picture::labels::{cut, holder_label, lane_label};
use crate::picture::scene::Scene;
use crate::picture::states::{self, StateShares};

/// Returns the timeline, and how many values it leaves out.
pub(super) fn timeline(
    scene: &Scene,
    shortlist: &Shortlist,
    names: &mut Names,
    room: Room,
) -> (Timeline, u64) {
    let segments = Vec::from_iter(shortlist.segments.iter().map(|it| &**it));
    let relations = Relations::new(&segments);
    let with_values = whose_values_fit(&segments, room.values());
    let (mut sites, mut threads, mut futures) =
        (Numbering::default(), Numbering::default(), Numbering::default());
    let mut paths = Numbering::default();
    let mut thinned_values = scene.index.rows.value_count();
    let overdue = HashMap::from_iter(scene.ending.points().map(|point| {
        (point.position, scene.index.baselines.spike(point).map_or(0, |spike| spike.excess_ns))
    }));
    let rows = segments.iter().enumerate().map(|(index, segment)| {
        let Segment { node, thread, .. } = segment;
        let mut extra = marks_of(segment);
        extra.future = node.future().filter(|_| node.fold().is_none()).map(|future| {
            let (id, began) =
                (futures.index(CallKey::of(thread, node)), scene.since_origin(node.start_ns));
            PageFuture { id, polls: future.polls, busy: future.busy_ns, began }
        });
        let parent =
            CallKey::of_parent(thread, node).and_then(|key| relations.by_key_as_parent.get(&key));
        extra.link = node.link().map(|_| or_minus_one(parent.copied()));
        let values = if with_values[index] { segment.values.as_slice() } else { &[] };
        extra.values =
            values.iter().map(|(name, datum)| (names.index(*name), datum.to_string())).collect();
        thinned_values = thinned_values.saturating_sub(values.len() as u64);
        extra.thinned_values =
            segment.thinned_values + (segment.values.len() - values.len()) as u64;
        extra.thinned_children = segment.children.saturating_sub(relations.kept_children[index]);
        let (start_ns, end_ns) = stretch_of(node);
        let allocated = node.local_usage(thread.measures).allocated().filter(|it| it.count > 0);
        extra.allocated = allocated.map(|it| json!({ "count": it.count, "bytes": it.bytes }));
        if matches!(node.kind, Kind::Open | Kind::Unfinished) {
            extra.overdue = overdue.get(&segment.position).copied();
        }
        extra.holder = holder_label(&segment.node);
        let states = StateShares::of(segment)
            .map(|it| [it.running.ns, it.runnable.ns, it.blocked.ns, it.page_faults]);
        SegmentRow(
            sites.index(node.site),
            threads.index(segment.lane),
            segment.depth,
            scene.since_origin(start_ns),
            end_ns - start_ns,
            node.self_ns,
            or_minus_one(relations.parents[index]),
            or_minus_one(segment.series),
            or_minus_one(segment.spot.map(|spot| paths.index(spot))),
            states,
            (!is_default(&extra)).then(|| extra.into()),
        )
    });
    let rows = rows.collect();

    let cells = shortlist.cells.sorted().into_iter().map(|cell| {
        let (start, length) = (scene.since_origin(cell.start_ns), cell.end_ns - cell.start_ns);
        (
            names.index(cell.name),
            threads.index(cell.lane),
            cell.depth,
            start,
            length,
            cell.count,
            cell.longest_ns,
        )
    });
    let cells = cells.collect();
    let baselines = paths.keys.iter().map(|spot| scene.index.baselines.of(*spot));
    let baselines = baselines.map(|it| (it.count, it.median_ns, it.is_exact, it.threshold_ns()));
    let timeline = Timeline {
        segments: rows,
        cells,
        states_note: states::unknown_note(segments),
        threads: threads.keys.iter().map(|key| lane_label(&shortlist.threads[key])).collect(),
        sites: sites.keys.iter().map(|site| site_row(*site, scene, names)).collect(),
        baselines: baselines.collect(),
    };
    (timeline, thinned_values)
}

fn or_minus_one(index: Option<usize>) -> i64 {
    index.map_or(-1, |index| index as i64)
}

fn site_row(site: SiteId, scene: &Scene, names: &mut Names) -> SiteRow {
    const LONGEST_SOURCE: usize = 200;
    let site = scene.index.run.catalog.site(site);
    let source =
        if site.file.is_empty() { String::new() } else { format!("{}:{}", site.file, site.line) };
    (names.index(site.name), cut(&printable(&source), LONGEST_SOURCE))
}

/// Which of the kept segments belong together. Segments are known by their index in the page's data.
struct Relations {
    /// For each segment, the segment around it, if that was kept.
    parents: Vec<Option<usize>>,
    /// For each segment, how many of its children were kept.
    kept_children: Vec<u64>,
    /// The segments that work given `parent =` can refer to.
    by_key_as_parent: HashMap<CallKey, usize>,
}

impl Relations {
    fn new(segments: &[&Segment]) -> Self {
        let by_id: HashMap<u64, usize> =
            segments.iter().map(|segment| segment.id).zip(0..).collect();
        let parents =
            Vec::from_iter(segments.iter().map(|segment| by_id.get(&segment.parent?).copied()));
        let mut kept_children = vec![0; segments.len()];
        for &parent in parents.iter().flatten() {
            kept_children[parent] += 1;
        }
        let by_key_as_parent = segments.iter().enumerate().filter_map(|(index, segment)| {
            Some((CallKey::as_parent(&segment.thread, &segment.node)?, index))
        });
        Self { parents, kept_children, by_key_as_parent: by_key_as_parent.collect() }
    }
}

/// For each segment, whether the page has room for its values. At most `room` values are kept. The
/// slowest frames may take up to half of that first.
fn whose_values_fit(segments: &[&Segment], room: usize) -> Vec<bool> {
    let (mut fits, mut used) = (vec![false; segments.len()], 0);
    let mut fill = |limit: usize, priority: fn(Priority) -> f64| {
        let mut order: Vec<usize> = (0..segments.len()).filter(|&index| !fits[index]).collect();
        order.sort_by(|&a, &b| {
            priority(segments[b].priority).total_cmp(&priority(segments[a].priority))
        });
        for index in order {
            fits[index] = used + segments[index].values.len() <= limit;
            used += if fits[index] { segments[index].values.len() } else { 0 };
        }
    };
    fill(room / 2, |priority| priority.reserved);
    fill(room, |priority| priority.general);
    fits
}

/// The kind and the flags in which a segment differs from a plain call.
fn marks_of(Segment { node, is_value, number, .. }: &Segment) -> Extra {
    let kind = match node.kind {
        _ if *is_value => "value",
        Kind::Poll => "poll",
        Kind::Fold => "fold",
        Kind::Open => "open",
        Kind::Unfinished => "unfinished",
        _ => "",
    };
    let fold = node.fold().map(|it| {
        let mut fold =
            json!({ "count": it.count, "total": it.total_ns, "min": it.min_ns, "max": it.max_ns });
        if let Some(wall) = &it.wall_times {
            fold["wall"] = json!({ "total": it.wall_ns, "min": wall.min_ns, "max": wall.max_ns });
        }
        fold
    });
    let (panicked, cancelled) = (node.panicked, node.cancelled);
    Extra { kind, fold, panicked, cancelled, number: *number, ..Extra::default() }
}
