//! Reads OpenCV's traces, which have a main file that lists the locations, and a file of events for
//! each thread. OpenCV calls a scope a *region*, and a site a *location*.

mod lines;
mod stack;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fs::File;
use std::path::Path;

use profiler_log::read::{Context, MAX_DEPTH, Problem};
use profiler_log::{Kind, Link, Loss, Site, SiteId};

use super::decode::{Stream, decoded};
use super::pass::Pass;
use super::piece::InlineTime;
use super::progress::{Progress, Watched};
use crate::{Error, Result};
use lines::{Entry, Event, Lines};
use stack::{OpenRegions, Region};

const IPP: &str = "IPP";
const OPENCL: &str = "OpenCL";
/// Under a long root, a slice is passed on once it has this many nodes.
const SLICE_NODES: usize = 50_000;

struct Trace<'a, 'b> {
    pass: &'a mut Pass<'b>,
    sites: HashMap<u64, SiteId>,
    threads: BTreeMap<u64, OpenRegions>,
}

/// Reads the trace whose main file is `text`.
pub(super) fn read(pass: &mut Pass<'_>, text: Stream<'_>, name: &Path) -> Result<()> {
    let progress = pass.intake.sieve.args.progress();
    let mut trace = Trace { pass, sites: HashMap::new(), threads: BTreeMap::new() };
    let mut files = Vec::new();
    let mut main = Lines::new(name, text);
    while let Some(entry) = main.next(&mut trace.pass.gaps, Entry::parse)? {
        match entry {
            Entry::ThreadFile(file) => files.push(thread_file(&main, name, &file, progress)?),
            Entry::Location { id, file, line, name, flags } => {
                let catalog = trace.pass.reader.catalog_mut();
                let mut site = Site::new(catalog.add_name(&name), &file, line);
                site.category = category_of(flags).to_owned();
                trace.sites.insert(id, catalog.add_site(site));
            }
        }
    }
    trace.merge(&mut files)?;
    trace.finish()
}

fn category_of(flags: u64) -> &'static str {
    match flags & 0xF0000 {
        0x10000 => IPP,
        0x20000 => OPENCL,
        _ => "",
    }
}

fn thread_file<'a>(
    main: &Lines<'_>,
    main_path: &Path,
    name: &str,
    progress: fn(Progress),
) -> Result<Lines<'a>> {
    let path = main_path.with_file_name(name.rsplit(['/', '\\']).next().unwrap_or(name));
    let file = File::open(&path)
        .or_else(|error| File::open(path.with_added_extension("gz")).map_err(|_| error))
        .map_err(|error| {
            main.error_at_line(format!(
                "its thread file {} cannot be read: {error}",
                path.display()
            ))
        })?;
    progress(Progress::Found { bytes: file.metadata().map_or(0, |metadata| metadata.len()) });
    let text =
        decoded(Box::new(Watched(file, progress))).map_err(|error| Error::at(&path, error))?;
    Ok(Lines::new(&path, text))
}

impl Trace<'_, '_> {
    /// Takes the events of all threads in the order of time, so that a region's parent on another
    /// thread is still open when the region begins.
    fn merge(&mut self, files: &mut [Lines<'_>]) -> Result<()> {
        let mut next = vec![None; files.len()];
        let mut order: BinaryHeap<_> = (0..files.len()).map(|file| Reverse((0, file))).collect();
        while let Some(Reverse((_, file))) = order.pop() {
            if let Some(event) = next[file] {
                self.take(event, &files[file])?;
            }
            next[file] = files[file].next(&mut self.pass.gaps, Event::parse)?;
            order.extend(next[file].map(|event: Event| Reverse((event.at_ns, file))));
        }
        Ok(())
    }

    fn take(&mut self, event: Event, file: &Lines<'_>) -> Result<()> {
        let reader = &mut self.pass.reader;
        let stack = self
            .threads
            .entry(event.thread)
            .or_insert_with(|| OpenRegions::new(reader.new_thread(event.thread)));
        stack.latest_ns = stack.latest_ns.max(event.at_ns);
        if event.duration.is_none() && stack.open.len() >= MAX_DEPTH as usize {
            return Err(file.error_at_line(Problem::TooDeep(u64::from(MAX_DEPTH) + 1)));
        }
        let understood = match event.duration {
            None => self.begin(event),
            Some(duration) => self.end(event, duration),
        };
        if understood.is_none() {
            self.pass.gaps.skipped_lines += 1;
            self.pass.gaps.damaged_lines += 1;
        }
        let Some(stack) = self.threads.get_mut(&event.thread) else { return Ok(()) };
        if stack.open.is_empty() || stack.frame.nodes.len() >= SLICE_NODES {
            stack.slice();
            pass_on_frame(self.pass, stack)?;
        }
        Ok(())
    }

    /// Returns `None` if the event makes no sense, as does [`Self::end`].
    fn begin(&mut self, event: Event) -> Option<()> {
        let site = *self.sites.get(&event.location)?;
        let link = self.link_of(event);
        let open = &mut self.threads.get_mut(&event.thread)?.open;
        let parent = link.map(|link| link.path).or(open.last().map(|region| region.path));
        let catalog = self.pass.reader.catalog_mut();
        let path = catalog.add_path(parent, catalog.name_of(site));
        let (task, start_ns) = (event.task, event.at_ns);
        let (id, children_ns, resumed) = (None, 0, false);
        open.push(Region { task, site, path, start_ns, id, link, children_ns, resumed });
        Some(())
    }

    /// The link to the event's parent on another thread, which gets an id for that purpose.
    fn link_of(&mut self, event: Event) -> Option<Link> {
        let stack = self.threads.get_mut(&event.parent_thread?)?;
        let parent = stack.open.iter_mut().rfind(|open| Some(open.task) == event.parent_task)?;
        let id = *parent.id.insert(stack.frame.thread.key << 40 ^ parent.task);
        Some(Link::new(id, parent.path))
    }

    fn end(&mut self, event: Event, duration: u64) -> Option<()> {
        let stack = self.threads.get_mut(&event.thread)?;
        let at = stack.open.iter().rposition(|region| region.task == event.task)?;
        if event.at_ns.checked_sub(stack.open[at].start_ns) != Some(duration) {
            return None;
        }
        while stack.open.len() > at + 1 {
            stack.close(Kind::Unfinished, None);
            self.pass.gaps.unfinished += 1;
        }
        stack.close(Kind::Call, Some(duration));
        self.pass.gaps.dropped += Loss::new(event.skipped, 0);
        let node = stack.frame.nodes.len() - 1;
        for (category, ns) in [(IPP, event.ipp_ns), (OPENCL, event.opencl_ns)] {
            stack.inline.extend((ns > 0).then_some(InlineTime { node, category, ns }));
        }
        Some(())
    }

    fn finish(mut self) -> Result<()> {
        for stack in self.threads.values_mut() {
            while !stack.open.is_empty() {
                stack.close(Kind::Unfinished, None);
                self.pass.gaps.unfinished += 1;
            }
            pass_on_frame(self.pass, stack)?;
        }
        Ok(())
    }
}

/// Passes the stack's frame on, and starts an empty one.
fn pass_on_frame(pass: &mut Pass<'_>, stack: &mut OpenRegions) -> Result<()> {
    if !stack.frame.nodes.is_empty() {
        let (inline, catalog) = (std::mem::take(&mut stack.inline), pass.reader.catalog_mut());
        pass.intake.take(&mut stack.frame, Context::default(), inline, catalog)?;
    }
    stack.frame.nodes.clear();
    Ok(())
}
