//! The timeline's part of the page's data.

use std::collections::HashMap;

use profiler_log::{Kind, printable};
use serde_json::{Map, Value, json};

use super::data::{Listed, Names};
use crate::picture::cut;
use crate::picture::pool::{Pool, Span, Worth, stretch_of};
use crate::picture::series::Surveyed;

/// Sets `spans`, `cells`, `sites` and `threads`. Returns how many values were thinned out.
pub(super) fn add(
    data: &mut Value,
    surveyed: &Surveyed,
    pool: &Pool,
    names: &mut Names,
    room: usize,
) -> u64 {
    let spans = pool.spans();
    let relations = Relations::new(&spans);
    let with_values = whose_values_fit(&spans, room / 2);
    let (mut sites, mut threads, mut futures) =
        (Listed::default(), Listed::default(), Listed::default());
    let mut thinned_values = surveyed.survey.values;
    let rows = spans.iter().enumerate().map(|(index, span)| {
        let Span { node, thread, .. } = span;
        let mut extra = marks_of(span);
        let mut set = |key: &str, value: Value| extra.insert(key.to_owned(), value);
        if let Some(future) = node.future().filter(|_| node.fold().is_none()) {
            let (id, began) =
                (futures.index((thread.process, future.id)), surveyed.since_origin(node.start_ns));
            set(
                "future",
                json!({ "id": id, "polls": future.polls, "busy": future.busy_ns, "began": began }),
            );
        }
        if let Some(link) = node.link() {
            set(
                "link",
                or_minus_one(relations.by_handle.get(&(thread.process, link.parent_id)).copied()),
            );
        }
        let values = if with_values[index] { span.values.as_slice() } else { &[] };
        if !values.is_empty() {
            let texts =
                values.iter().map(|(name, number)| json!([names.index(*name), number.to_string()]));
            set("values", texts.collect());
            thinned_values = thinned_values.saturating_sub(values.len() as u64);
        }
        for (key, count) in [
            ("thinnedValues", span.thinned_values + (span.values.len() - values.len()) as u64),
            ("thinnedChildren", span.children.saturating_sub(relations.kept_children[index])),
            ("number", span.number),
        ] {
            if count > 0 {
                set(key, count.into());
            }
        }
        let (start_ns, end_ns) = stretch_of(node);
        let place = [sites.index(node.site), threads.index(span.lane), span.depth as usize];
        let times = [surveyed.since_origin(start_ns), end_ns - start_ns, node.self_ns];
        let row = place.map(Value::from).into_iter().chain(times.map(Value::from));
        let row = row.chain([relations.parents[index], span.series].map(or_minus_one));
        row.chain((!extra.is_empty()).then_some(extra.into())).collect::<Value>()
    });
    data["spans"] = rows.collect();

    let cells = pool.cells.sorted().into_iter().take(room / 5).map(|cell| {
        let (name, thread) = (names.index(cell.name), threads.index(cell.lane));
        let (start, length) = (surveyed.since_origin(cell.start_ns), cell.end_ns - cell.start_ns);
        json!([name, thread, cell.depth, start, length, cell.count, cell.longest_ns])
    });
    data["cells"] = cells.collect();
    data["threads"] = threads.keys.iter().map(|key| pool.thread_label(*key)).collect();
    let sites = sites.keys.iter().map(|site| {
        let site = surveyed.run.catalog.site(*site);
        let source = if site.file.is_empty() {
            String::new()
        } else {
            format!("{}:{}", site.file, site.line)
        };
        json!([names.index(site.name), cut(&printable(&source), 200)])
    });
    data["sites"] = sites.collect();
    thinned_values
}

/// How the kept spans hang together, by their indices.
struct Relations {
    parents: Vec<Option<usize>>,
    kept_children: Vec<u64>,
    /// By process and id, the scopes that linked work can name.
    by_handle: HashMap<(u32, u64), usize>,
}

impl Relations {
    fn new(spans: &[&Span]) -> Self {
        let by_id: HashMap<u64, usize> = spans.iter().map(|span| span.id).zip(0..).collect();
        let parents = Vec::from_iter(spans.iter().map(|span| by_id.get(&span.parent?).copied()));
        let mut kept_children = vec![0; spans.len()];
        parents.iter().flatten().for_each(|&parent| kept_children[parent] += 1);
        let by_handle = spans.iter().enumerate().filter_map(|(index, span)| {
            Some(((span.thread.process, span.node.detail.as_ref()?.id?), index))
        });
        Self { parents, kept_children, by_handle: by_handle.collect() }
    }
}

/// Half of `room` goes to the slowest frames first, and the rest by general worth.
fn whose_values_fit(spans: &[&Span], room: usize) -> Vec<bool> {
    let (mut fits, mut used) = (vec![false; spans.len()], 0);
    let mut fill = |limit: usize, worth: fn(Worth) -> f64| {
        let mut order: Vec<usize> = (0..spans.len()).filter(|&index| !fits[index]).collect();
        order.sort_by(|&a, &b| worth(spans[b].worth).total_cmp(&worth(spans[a].worth)));
        for index in order {
            fits[index] = used + spans[index].values.len() <= limit;
            used += if fits[index] { spans[index].values.len() } else { 0 };
        }
    };
    fill(room / 2, |worth| worth.reserved);
    fill(room, |worth| worth.general);
    fits
}

/// What sets a span apart from a plain call.
fn marks_of(Span { node, is_value, .. }: &Span) -> Map<String, Value> {
    let kind = match node.kind {
        _ if *is_value => Some("value"),
        Kind::Poll => Some("poll"),
        Kind::Fold => Some("fold"),
        Kind::Open => Some("open"),
        Kind::Unfinished => Some("unfinished"),
        _ => None,
    };
    let fold = node.fold().map(|fold| {
        json!({ "count": fold.count, "total": fold.total_ns, "min": fold.min_ns, "max": fold.max_ns })
    });
    let marks = [
        ("kind", kind.map(Value::from)),
        ("fold", fold),
        ("panicked", node.panicked.then_some(true.into())),
        ("cancelled", node.cancelled.then_some(true.into())),
    ];
    marks.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn or_minus_one(index: Option<usize>) -> Value {
    index.map_or((-1).into(), Value::from)
}
