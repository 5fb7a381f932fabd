//! The trace event format, as Perfetto reads it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::Write;

use profiler_log::{Kind, Node, SiteId, Thread, Value};
use serde_json::{Map, json};

use super::arrows::{Arrows, Point};
use super::{local_start_ns, read_to_the_end, thread_title};
use crate::error::Result;
use crate::input::{Input, Piece, Run};
use crate::output::{counted, warn};

/// Stands in for ids that Perfetto cannot take: 0, reused, or over 31 bits. Linux has none so high.
const FIRST_SPARE_ID: u32 = 1 << 24;

type Arguments = Map<String, serde_json::Value>;

/// Nanoseconds, written as the format's microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

struct Trace<'a> {
    out: &'a mut dyn Write,
    /// From a first pass.
    run: &'a Run,
    /// Each site's `name` and `cat`.
    labels: HashMap<SiteId, String>,
    tracks: HashMap<u64, (u32, u32)>,
    used_tids: HashSet<u32>,
    arrows: Arrows,
    last_id: u64,
}

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<Run> {
    // Times count from the earliest, because as floats they would lose their nanoseconds.
    let run = input.read(|_| Ok(()))?;
    run.need_start_times("a Perfetto trace")?;
    let mut about = run.to_json();
    about["origin_ns"] = run.origin_ns.into();
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let (labels, tracks, used_tids, arrows) = Default::default();
    let mut trace = Trace { out, run: &run, labels, tracks, used_tids, arrows, last_id: 0 };
    read_to_the_end(input, |piece| trace.add(piece))?;
    if trace.arrows.unpaired > 0 {
        let scopes = counted(trace.arrows.unpaired, "scope");
        warn(&format!("no arrow to {scopes}: the parent is not in the trace, or is too far off"));
    }
    writeln!(out, "\n],\"otherData\":{about}}}")?;
    Ok(run)
}

impl Trace<'_> {
    fn add(&mut self, piece: Piece<'_>) -> Result<()> {
        let (pid, tid) = self.track(&piece.frame.thread)?;
        let at = |at_ns| Point { pid, tid, at_ns };
        let mut values: HashMap<usize, Arguments> = HashMap::new();
        for value in &piece.frame.values {
            let name = piece.catalog.name(piece.catalog.name_of(value.site));
            self.counter(value, at(value.at_ns))?;
            if let Some(node) = value.node {
                let of_node = values.entry(node as usize).or_default();
                of_node.insert(name.to_owned(), value.number.to_string().into());
            }
        }
        // Parents come first, which settles the nesting of slices that start together.
        for (index, node) in piece.frame.nodes.iter().enumerate().rev() {
            let mut arguments = values.remove(&index).unwrap_or_default();
            if let Some(name) = piece.frame_name.filter(|_| node.depth == 1) {
                arguments.insert("frame".to_owned(), piece.catalog.name(name).into());
            }
            describe(node, &mut arguments);
            if node.calls() > 0 && (node.fold().is_some() || node.future().is_some()) {
                self.span_apart(node, at(node.start_ns), &arguments)?;
            }
            if node.kind != Kind::Fold {
                self.slice(node, at(local_start_ns(node)), &arguments)?;
            }
        }
        Ok(())
    }

    fn track(&mut self, thread: &Thread) -> Result<(u32, u32)> {
        if let Some(track) = self.tracks.get(&thread.key) {
            return Ok(*track);
        }
        let usable = |id: &u32| (1..FIRST_SPARE_ID).contains(id);
        let pid = Some(thread.process).filter(usable).unwrap_or(FIRST_SPARE_ID);
        let tid =
            u32::try_from(thread.id).ok().filter(usable).filter(|id| self.used_tids.insert(*id));
        let tid = tid.unwrap_or(FIRST_SPARE_ID + 1 + self.tracks.len() as u32);
        // Every other event follows one of these.
        let separator = if self.tracks.is_empty() { "" } else { "," };
        let args = json!({"name": thread_title(thread)});
        let event = json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args});
        write!(self.out, "{separator}\n{event}")?;
        self.tracks.insert(thread.key, (pid, tid));
        Ok((pid, tid))
    }

    fn event(
        &mut self,
        phase: char,
        site: Option<SiteId>,
        at: Point,
        rest: fmt::Arguments,
    ) -> Result<()> {
        let label = site.map_or(r#""name":"parent","cat":"parent""#, |site| {
            self.labels.entry(site).or_insert_with(|| {
                let site = self.run.catalog.site(site);
                let category = if site.category.is_empty() { "scope" } else { &site.category };
                let name = json!(self.run.catalog.name(site.name));
                format!(r#""name":{name},"cat":{}"#, json!(category))
            })
        });
        let (Point { pid, tid, .. }, ts) =
            (at, Micros(at.at_ns.saturating_sub(self.run.origin_ns)));
        Ok(write!(
            self.out,
            ",\n{{\"ph\":\"{phase}\",{label},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts}{rest}}}"
        )?)
    }

    fn slice(&mut self, node: &Node, start: Point, arguments: &Arguments) -> Result<()> {
        if node.kind != Kind::Open {
            let duration = Micros(node.end_ns - start.at_ns);
            let arguments = match arguments.is_empty() {
                true => String::new(),
                false => format!(",\"args\":{}", json!(arguments)),
            };
            self.event(
                'X',
                Some(node.site),
                start,
                format_args!(",\"dur\":{duration}{arguments}"),
            )?;
        }
        // An arrow's end binds to the slice that is open at its time, so it lies just inside.
        let inside = Point { at_ns: start.at_ns.saturating_add(1).min(node.end_ns), ..start };
        if let Some(id) = node.detail.as_ref().and_then(|detail| detail.id) {
            for child in self.arrows.add_parent(id, inside) {
                self.arrow(inside, child)?;
            }
        }
        if let Some(link) =
            node.link().filter(|link| link.parent_id != 0 && node.kind != Kind::Open)
            && let Some(parent) = self.arrows.add_child(link.parent_id, inside)
        {
            self.arrow(parent, inside)?;
        }
        Ok(())
    }

    fn arrow(&mut self, from: Point, to: Point) -> Result<()> {
        let id = self.new_id();
        self.event('s', None, from, format_args!(",\"id\":{id}"))?;
        self.event('f', None, to, format_args!(",\"id\":{id},\"bp\":\"e\""))
    }

    /// A fold or a future's life overlaps its neighbours, so it gets a track of its own.
    fn span_apart(&mut self, node: &Node, start: Point, arguments: &Arguments) -> Result<()> {
        let (id, site, arguments) = (self.new_id(), Some(node.site), json!(arguments));
        let id = format!(",\"id2\":{{\"local\":\"{id:#x}\"}}");
        self.event('b', site, start, format_args!("{id},\"args\":{arguments}"))?;
        self.event('e', site, Point { at_ns: node.end_ns, ..start }, format_args!("{id}"))
    }

    fn counter(&mut self, value: &Value, at: Point) -> Result<()> {
        let number = json!(value.number.to_f64());
        match number.is_null() {
            true => Ok(()),
            false => self.event(
                'C',
                Some(value.site),
                at,
                format_args!(",\"args\":{{\"value\":{number}}}"),
            ),
        }
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn describe(node: &Node, arguments: &mut Arguments) {
    let mut add = |key: &str, value: serde_json::Value| arguments.insert(key.to_owned(), value);
    for (is_set, key) in [
        (node.panicked, "panicked"),
        (node.cancelled, "cancelled"),
        (node.kind == Kind::Unfinished, "unfinished"),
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
}
