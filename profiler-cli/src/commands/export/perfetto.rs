//! The trace event format, as Perfetto reads it.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::flow::{Flow, Stage};
use profiler_analysis::index::measure::UsageSum;
use profiler_analysis::index::{Index, Wanted};
use profiler_analysis::input::{Input, Piece, RunFacts};
use profiler_analysis::symbols::{Symbols, Whereabouts};
use profiler_analysis::words::{counted, datum_json};
use profiler_log::{Kind, NameId, Node, Number, SiteId, Thread};
use serde::Serialize;
use serde_json::Value as Json;

use super::arguments::{Arguments, describe, with_usage};
use super::arrows::{Arrows, TrackPoint};
use super::off_cpu::OffCpu;
use super::tracks::Tracks;
use super::{flow_arrows, read_to_the_end};

/// The name of the counters that [`OffCpu`] works out.
const OFF_CPU_COUNTER: &str = "mean % of call";

/// Nanoseconds, written as the format's microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

#[derive(Serialize)]
struct About {
    origin_ns: u64,
}

struct PerfettoTrace<'a> {
    out: &'a mut dyn Write,
    /// The outcome of the first pass over the input.
    run: &'a RunFacts,
    /// For each value's name, the key of the thread that recorded it, or `None` if several did.
    sole_threads: HashMap<NameId, Option<u64>>,
    /// Each site's `name` and `cat` fields, as JSON text.
    labels: HashMap<SiteId, String>,
    /// The same fields for what is being written without a site: arrows, or a stack.
    other_label: String,
    tracks: Tracks<'a>,
    arrows: Arrows,
    off_cpu: OffCpu,
    /// The latest id given to an arrow or to a slice on a track of its own.
    last_id: u64,
}

pub(super) fn write(out: &mut dyn Write, input: &Input, flow: Option<&str>) -> Result<RunFacts> {
    // The first pass also finds the earliest time. Times count from there, because readers parse
    // them as floats, and large ones would lose their nanoseconds.
    let mut sole_threads = HashMap::new();
    let index =
        Index::read_also(input, Wanted { values: flow.is_some(), ..Wanted::default() }, |piece| {
            let thread = Some(piece.frame.thread.key);
            for value in &piece.frame.values {
                let sole = sole_threads.entry(piece.catalog.name_of(value.site)).or_insert(thread);
                sole.take_if(|sole| Some(*sole) != thread);
            }
        })?;
    let run = &index.run;
    run.need_start_times("a Perfetto trace")?;
    let flow = flow.map(|typed| index.values.find_id(typed, run)).transpose()?;
    let about = serde_json::to_string(&run.document(About { origin_ns: run.origin_ns }))?;
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let mut trace = PerfettoTrace {
        out,
        run,
        sole_threads,
        labels: HashMap::new(),
        other_label: r#""name":"parent","cat":"parent""#.to_owned(),
        tracks: Tracks::new(input.processes(), &run.label),
        arrows: Arrows::default(),
        off_cpu: OffCpu::default(),
        last_id: 0,
    };
    read_to_the_end(input, |piece| trace.add(piece))?;
    trace.stacks(input)?;
    if let Some(value) = flow {
        trace.flow(&mut Flow::read(input, &index, value)?, run.catalog.name(value))?;
    }
    if trace.arrows.unpaired > 0 {
        let scopes = counted(trace.arrows.unpaired, "scope");
        warn!("no arrow to {scopes}: the parent is not in the trace, or is too far off");
    }
    writeln!(out, "\n],\"otherData\":{about}}}")?;
    Ok(index.run)
}

impl PerfettoTrace<'_> {
    fn add(&mut self, piece: Piece<'_>) -> Result<()> {
        let (pid, tid) = self.tracks.add(piece, self.out)?;
        let at = |at_ns| TrackPoint { pid, tid, at_ns };
        let mut values: HashMap<usize, Arguments> = HashMap::new();
        for value in &piece.frame.values {
            let name = piece.catalog.name(piece.catalog.name_of(value.site));
            let node = value.node.map(|node| node as usize);
            let of_node = node.map(|node| values.entry(node).or_default());
            let json = datum_json(&value.datum);
            match (value.datum.number(), of_node) {
                (Some(number), of_node) => {
                    self.counter(value.site, number, &piece.frame.thread, at(value.at_ns))?;
                    if let Some(of_node) = of_node {
                        of_node.insert(name.to_owned(), json);
                    }
                }
                (None, Some(of_node)) if !of_node.contains_key(name) => {
                    of_node.insert(name.to_owned(), json);
                }
                // A text has no counter, so one that no slice can carry becomes an instant.
                (None, _) => {
                    let rest = format_args!(",\"s\":\"t\",\"args\":{{\"value\":{json}}}");
                    self.event('i', Some(value.site), at(value.at_ns), rest)?;
                }
            }
        }
        // Parents come first, which settles the nesting of slices that start together.
        for (index, node) in piece.frame.nodes.iter().enumerate().rev() {
            let mut arguments = values.remove(&index).unwrap_or_default();
            if let Some(name) = piece.context.frame_name.filter(|_| node.depth == 1) {
                arguments.insert("frame".to_owned(), piece.catalog.name(name).into());
            }
            describe(node, piece.catalog, &mut arguments);
            let measures = piece.frame.thread.measures;
            if node.calls() > 0 && (node.fold().is_some() || node.future().is_some()) {
                let arguments = with_usage(arguments.clone(), UsageSum::of_calls(node, measures));
                self.slice_on_own_track(node, at(node.start_ns), &arguments)?;
            }
            if node.kind != Kind::Fold {
                let arguments = with_usage(arguments, UsageSum::of_stretch(node, measures));
                self.slice(node, at(node.local_start_ns()), &arguments)?;
            }
        }
        self.off_cpu_counters(piece, at(0))
    }

    /// Writes an instant for each stack that was taken in a stall.
    fn stacks(&mut self, input: &Input) -> Result<()> {
        let (run, mut symbols, mut notes) =
            (self.run, Symbols::new(input.binaries()), BTreeSet::new());
        input.read_glimpses(run, vec![run.window.clone()], |piece, glimpse| {
            let Some(backtrace) =
                glimpse.backtrace.as_ref().filter(|_| run.window.contains(&glimpse.at_ns))
            else {
                return Ok(());
            };
            let (seen, (pid, tid)) =
                (Whereabouts::of(backtrace, &mut symbols), self.tracks.add(piece, self.out)?);
            notes.extend(Whereabouts::notes_of([&seen]));
            self.other_label = format!(r#""name":{},"cat":"stack""#, Json::from(seen.describe()));
            let arguments = serde_json::to_string(&seen.fields)?;
            let at = TrackPoint { pid, tid, at_ns: glimpse.at_ns };
            self.event('i', None, at, format_args!(",\"s\":\"t\",\"args\":{arguments}"))
        })?;
        notes.iter().for_each(|note| warn!("{note}"));
        Ok(())
    }

    /// Writes the two counters that show how much of each long call was runnable or blocked.
    fn off_cpu_counters(&mut self, piece: Piece<'_>, track: TrackPoint) -> Result<()> {
        let TrackPoint { pid, tid, .. } = track;
        for level in self.off_cpu.levels(piece.frame) {
            let id = counter_id(&piece.frame.thread, tid);
            // A level starts 1 ns late, so that it follows the end of a level just before it.
            for (at_ns, runnable, blocked) in [
                (level.during_ns.start + 1, level.runnable_percent, level.blocked_percent),
                (level.during_ns.end, 0.0, 0.0),
            ] {
                let ts = Micros(at_ns.saturating_sub(self.run.origin_ns));
                write!(
                    self.out,
                    ",\n{{\"ph\":\"C\",\"name\":\"{OFF_CPU_COUNTER}\",\"cat\":\"thread_state\",\
                     \"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"id\":{id},\
                     \"args\":{{\"runnable\":{runnable:.1},\"blocked\":{blocked:.1}}}}}"
                )?;
            }
        }
        Ok(())
    }

    /// Writes one event, named after `site`, or without one by `other_label`. `rest` is the
    /// text of its other fields, each with a comma before it.
    fn event(
        &mut self,
        phase: char,
        site: Option<SiteId>,
        at: TrackPoint,
        rest: fmt::Arguments,
    ) -> Result<()> {
        let label = site.map_or(self.other_label.as_str(), |site| {
            self.labels.entry(site).or_insert_with(|| {
                let site = self.run.catalog.site(site);
                let category = if site.category.is_empty() { "scope" } else { &site.category };
                let name = Json::from(self.run.catalog.name(site.name));
                format!(r#""name":{name},"cat":{}"#, Json::from(category))
            })
        });
        let (TrackPoint { pid, tid, .. }, ts) =
            (at, Micros(at.at_ns.saturating_sub(self.run.origin_ns)));
        Ok(write!(
            self.out,
            ",\n{{\"ph\":\"{phase}\",{label},\"pid\":{pid},\"tid\":{tid},\"ts\":{ts}{rest}}}"
        )?)
    }

    /// Writes a node's slice on its thread's track, and the arrows of `parent =` that it completes.
    fn slice(&mut self, node: &Node, start: TrackPoint, arguments: &Arguments) -> Result<()> {
        if node.kind != Kind::Open {
            let duration = Micros(node.end_ns - start.at_ns);
            let arguments = match arguments.is_empty() {
                true => String::new(),
                false => format!(",\"args\":{}", serde_json::to_string(arguments)?),
            };
            self.event(
                'X',
                Some(node.site),
                start,
                format_args!(",\"dur\":{duration}{arguments}"),
            )?;
        }
        // Perfetto binds an arrow's end to the slice that is open at that time, so the end is put
        // just inside the slice.
        let inside = TrackPoint { at_ns: start.at_ns.saturating_add(1).min(node.end_ns), ..start };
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

    fn arrow(&mut self, from: TrackPoint, to: TrackPoint) -> Result<()> {
        let id = self.new_id();
        self.event('s', None, from, format_args!(",\"id\":{id}"))?;
        self.event('f', None, to, format_args!(",\"id\":{id},\"bp\":\"e\""))
    }

    /// Draws the arrows of a flow. All slices must have been written.
    fn flow(&mut self, flow: &mut Flow<'_>, name: &str) -> Result<()> {
        self.other_label = format!(r#""name":{},"cat":"flow""#, Json::from(name));
        let without_slice = flow_arrows::for_each(flow, |from, to| {
            let point = |stage: &Stage| {
                let (pid, tid) = self.tracks.get(stage.thread)?;
                Some(TrackPoint {
                    pid,
                    tid,
                    at_ns: stage.entered_ns.saturating_add(1).min(stage.end_ns),
                })
            };
            match point(from).zip(point(to)) {
                // A future may record the value late, and Perfetto drops an arrow that points back.
                Some((from, to)) if from.at_ns > to.at_ns => self.arrow(to, from),
                Some((from, to)) => self.arrow(from, to),
                None => Ok(()),
            }
        })?;
        if without_slice > 0 {
            let stages = counted(without_slice, "stage");
            warn!("no arrow to {stages}: folded, or outside any scope");
        }
        Ok(())
    }

    /// A fold or a future's life overlaps its neighbours, so it gets a track of its own.
    fn slice_on_own_track(
        &mut self,
        node: &Node,
        start: TrackPoint,
        arguments: &Arguments,
    ) -> Result<()> {
        let (id, site, arguments) =
            (self.new_id(), Some(node.site), serde_json::to_string(arguments)?);
        let id = format!(",\"id2\":{{\"local\":\"{id:#x}\"}}");
        self.event('b', site, start, format_args!("{id},\"args\":{arguments}"))?;
        self.event('e', site, TrackPoint { at_ns: node.end_ns, ..start }, format_args!("{id}"))
    }

    /// Writes a value as a counter: one for each thread, if several threads record the value.
    fn counter(
        &mut self,
        site: SiteId,
        number: Number,
        thread: &Thread,
        at: TrackPoint,
    ) -> Result<()> {
        let number = Json::from(number.to_f64());
        if number.is_null() {
            return Ok(());
        }
        let mut id = String::new();
        if self.sole_threads.get(&self.run.catalog.name_of(site)) == Some(&None) {
            id = format!(",\"id\":{}", counter_id(thread, at.tid));
        }
        let rest = format_args!("{id},\"args\":{{\"value\":{number}}}");
        self.event('C', Some(site), at, rest)
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

/// The format's counters belong to the process. This `id` gives a thread a counter of its own.
fn counter_id(thread: &Thread, tid: u32) -> Json {
    let name = if thread.name.is_empty() { "thread" } else { &thread.name };
    format!("{name} {tid}").into()
}
