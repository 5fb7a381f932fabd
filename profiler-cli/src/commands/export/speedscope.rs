//! speedscope's format, with a profile of open and close events for each thread.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use profiler_analysis::Result;
use profiler_analysis::index::call::parents_of;
use profiler_analysis::input::{Input, Piece, RunFacts, no_start_times};
use profiler_log::{Kind, NameId, Node};
use serde::Serialize;
use serde_json::Value;

use super::{Named, thread_title};

const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";
/// A log mixes the threads, but the output has one after another. So their events wait in a
/// temporary file, in blocks of this size.
const BLOCK_BYTES: usize = 64 * 1024;

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Named<'a>>,
}

/// One thread's events.
#[derive(Debug, Default)]
struct Profile {
    title: String,
    start_ns: Option<u64>,
    /// The time of the latest event. Speedscope refuses events that go back in time.
    now_ns: u64,
    open: Vec<NameId>,
    events: Vec<u8>,
    /// The offset in the temporary file and the size of each earlier block of events.
    blocks: Vec<(u64, u64)>,
}

pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<RunFacts> {
    let mut spool = tempfile::tempfile()?;
    let mut profiles: BTreeMap<u64, Profile> = BTreeMap::new();
    let run = input.read(|piece| {
        if !piece.context.has_start_times {
            return Err(no_start_times(input.label(), "a speedscope profile"));
        }
        if piece.frame.nodes.is_empty() {
            return Ok(());
        }
        let thread = &piece.frame.thread;
        let new = || Profile { title: thread_title(thread), ..Profile::default() };
        let parents = parents_of(&piece.frame.nodes);
        Ok(profiles.entry(thread.key).or_insert_with(new).add(piece, &parents, &mut spool)?)
    })?;
    let frames = run.catalog.names().map(|(_, name)| Named { name }).collect();
    let (name, shared) = (Value::from(&*run.label), serde_json::to_string(&Shared { frames })?);
    write!(out, r#"{{"$schema":"{SCHEMA}","exporter":"perfinfo","name":{name},"#)?;
    write!(out, r#""shared":{shared},"profiles":["#)?;
    for (index, profile) in profiles.values_mut().enumerate() {
        writeln!(out, "{}", if index > 0 { "," } else { "" })?;
        profile.write(out, &mut spool)?;
    }
    writeln!(out, "]}}")?;
    Ok(run)
}

impl Profile {
    fn add(
        &mut self,
        piece: Piece<'_>,
        parents: &[Option<usize>],
        spool: &mut File,
    ) -> io::Result<()> {
        let nodes = &piece.frame.nodes;
        let spans = spans(nodes, parents);
        let name = |index: usize| piece.catalog.name_of(nodes[index].site);
        let mut is_entered = vec![false; nodes.len()];
        let mut entering = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let upwards = std::iter::successors(Some(index), |at| parents[*at]);
            entering
                .extend(upwards.take_while(|at| !std::mem::replace(&mut is_entered[*at], true)));
            while let Some(at) = entering.pop() {
                let level = nodes[at].depth as usize - 1;
                if !nodes[at].resumed || self.open.get(level) != Some(&name(at)) {
                    self.close_to(level, self.now_ns)?;
                    self.event('O', name(at), spans[at].0)?;
                    self.open.push(name(at));
                }
            }
            let stays_open = usize::from(node.kind == Kind::Open);
            self.close_to(node.depth as usize - 1 + stays_open, spans[index].1)?;
        }
        if self.events.len() >= BLOCK_BYTES {
            self.blocks.push((spool.stream_position()?, self.events.len() as u64));
            spool.write_all(&std::mem::take(&mut self.events))?;
        }
        Ok(())
    }

    fn close_to(&mut self, depth: usize, at_ns: u64) -> io::Result<()> {
        self.now_ns = self.now_ns.max(at_ns);
        while self.open.len() > depth
            && let Some(name) = self.open.pop()
        {
            self.event('C', name, at_ns)?;
        }
        Ok(())
    }

    /// Times count from the thread's first event, which keeps them exact as floats.
    fn event(&mut self, kind: char, name: NameId, at_ns: u64) -> io::Result<()> {
        self.now_ns = self.now_ns.max(at_ns);
        let separator = if self.start_ns.is_some() { "," } else { "" };
        let (at, frame) = (self.now_ns - *self.start_ns.get_or_insert(self.now_ns), name.index());
        write!(self.events, r#"{separator}{{"type":"{kind}","frame":{frame},"at":{at}}}"#)
    }

    fn write(&mut self, out: &mut dyn Write, spool: &mut File) -> io::Result<()> {
        self.close_to(0, self.now_ns)?;
        let (name, end) =
            (Value::from(&*self.title), self.now_ns - self.start_ns.unwrap_or(self.now_ns));
        write!(out, r#"{{"type":"evented","name":{name},"unit":"nanoseconds","#)?;
        write!(out, r#""startValue":0,"endValue":{end},"events":["#)?;
        for (place, size) in &self.blocks {
            spool.seek(SeekFrom::Start(*place))?;
            io::copy(&mut Read::by_ref(spool).take(*size), out)?;
        }
        out.write_all(&self.events)?;
        write!(out, "]}}")
    }
}

/// Each node's start and end, such that they nest.
///
/// A fold becomes one block as long as its calls together, and its siblings move to make room.
fn spans(nodes: &[Node], parents: &[Option<usize>]) -> Vec<(u64, u64)> {
    let mut widths = vec![0u64; nodes.len()];
    let mut earlier_siblings_ns = vec![0u64; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        widths[index] = widths[index].max(node.local_ns());
        if let Some(parent) = parents[index] {
            earlier_siblings_ns[index] = widths[parent];
            widths[parent] = widths[parent].saturating_add(widths[index]);
        }
    }
    let mut spans = vec![(0u64, 0u64); nodes.len()];
    // For each depth, the time by which the next node at that depth must end. Nodes are placed from
    // the last to the first.
    let mut limits = vec![u64::MAX];
    for (index, node) in nodes.iter().enumerate().rev() {
        let level = node.depth as usize - 1;
        limits.truncate(level + 1);
        let parent_start = parents[index].map_or(0, |parent| spans[parent].0);
        let earliest = parent_start.saturating_add(earlier_siblings_ns[index]);
        let start = node.end_ns.min(limits[level]).saturating_sub(widths[index]).max(earliest);
        spans[index] = (start, start.saturating_add(widths[index]));
        limits[level] = start;
        limits.push(spans[index].1);
    }
    spans
}
