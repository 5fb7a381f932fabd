//! Receives the frames that a pass decodes: filters them, notes what they hold, and sends them on.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender};

use profiler_log::read::{Context, Gaps};
use profiler_log::{Catalog, Extent, Frame, NameId, Node, PathId};

use super::filter::Sieve;
use super::long_polls::LongPolls;
use super::memory::check_memory;
use super::options::Options;
use super::piece::{Delivery, InlineTime};
use super::run_facts::RunFacts;
use super::wall_time::{self, Futures};
use super::window::{Coverage, Window};
use crate::dense::slot;
use crate::{Error, Result};

/// Which frames a pass needs, of those that the filters keep.
#[derive(Clone, Copy, Debug)]
pub(super) enum Needed<'a> {
    All,
    /// Those that have anything in one of these times, which are in order and do not overlap.
    During(&'a [RangeInclusive<u64>]),
    /// The same, but the frames that hold glimpses, and no others.
    Glimpses(&'a [RangeInclusive<u64>]),
}

/// The same times, in order and without overlaps.
pub(super) fn joined(mut times: Vec<RangeInclusive<u64>>) -> Vec<RangeInclusive<u64>> {
    times.sort_by_key(|it| *it.start());
    times.dedup_by(|next, kept| {
        let overlaps = next.start() <= kept.end();
        if overlaps {
            *kept = *kept.start()..=*kept.end().max(next.end());
        }
        overlaps
    });
    times
}

impl Needed<'_> {
    /// Whether frames with this `extent` are needed, if it is widened by `before_ns` at its start.
    pub(super) fn meets(self, extent: Extent, before_ns: u64) -> bool {
        let (Self::During(times) | Self::Glimpses(times)) = self else { return true };
        let from_ns = extent.first_ended_ns.saturating_sub(before_ns);
        // Their ends rise, so only the first that is not over can have begun.
        let first = times.partition_point(|it| *it.end() < from_ns);
        times.get(first).is_some_and(|it| *it.start() <= extent.last_ns)
    }
}

#[derive(Debug)]
pub(super) struct Intake<'a> {
    pub(super) sieve: Sieve<'a>,
    /// These two are those of the next [`Piece`](super::Piece).
    pub(super) process: usize,
    pub(super) number: u64,
    pub(super) needed: Needed<'a>,
    /// An earlier pass has noted what the frames hold, so this one need not.
    pub(super) is_repeated: bool,
    pub(super) coverage: Coverage,
    has_start_times: bool,
    /// Whether the input had any frame, and whether any has passed the filters.
    pub(super) has_frames: bool,
    pub(super) has_kept_frames: bool,
    has_glimpses: bool,
    /// By the index of a site, whether a scope of it has passed.
    scope_sites: Vec<bool>,
    /// Apollo's frame names that have passed, each at its own index.
    frame_names: Vec<Option<NameId>>,
    futures: Futures,
    long_polls: LongPolls,
    /// For each name of a thread, the key of the only thread that has it.
    thread_names: BTreeMap<Arc<str>, Option<u64>>,
    last_thread: u64,
    /// `None` unless the pass is to give each node its path.
    pub(super) paths: Option<PathFinder>,
    pub(super) delivery: Delivery,
    /// The [sizes](Catalog::sizes) of the catalog when the last delivery was sent.
    sent_sizes: [usize; 3],
    channels: (SyncSender<Delivery>, Receiver<Delivery>),
}

impl<'a> Intake<'a> {
    /// Deliveries go out by the first of the `channels`, and come back by the second.
    pub(super) fn new(
        options: &'a Options,
        window: Window,
        sent_sizes: [usize; 3],
        channels: (SyncSender<Delivery>, Receiver<Delivery>),
    ) -> Self {
        Self {
            sieve: Sieve::new(options, window),
            process: 0,
            number: 0,
            needed: Needed::All,
            is_repeated: false,
            coverage: Coverage::default(),
            has_start_times: true,
            has_frames: false,
            has_kept_frames: false,
            has_glimpses: false,
            scope_sites: Vec::new(),
            frame_names: Vec::new(),
            futures: Futures::new(),
            long_polls: LongPolls::default(),
            thread_names: BTreeMap::new(),
            last_thread: 0,
            paths: None,
            delivery: Delivery::default(),
            sent_sizes,
            channels,
        }
    }

    #[inline]
    pub(super) fn take(
        &mut self,
        frame: &mut Frame,
        context: Context,
        mut inline: Vec<InlineTime>,
        catalog: &mut Catalog,
    ) -> Result<()> {
        if !self.is_repeated {
            self.coverage.add(Extent::of(frame), context.wall_offset_ns);
        }
        self.has_glimpses |= !frame.glimpses.is_empty();
        if frame.glimpses.is_empty() == matches!(self.needed, Needed::Glimpses(_)) {
            return Ok(());
        }
        self.has_frames = true;
        self.has_start_times &= context.has_start_times;
        if std::mem::replace(&mut self.last_thread, frame.thread.key) != frame.thread.key {
            let only = self.thread_names.entry(frame.thread.name.clone());
            only.or_insert(Some(self.last_thread)).take_if(|key| *key != self.last_thread);
        }
        if !self.sieve.apply(frame, context.wall_offset_ns, &mut inline, catalog) {
            return Ok(());
        }
        self.has_kept_frames = true;
        self.number += 1;
        if !self.is_repeated || self.sieve.args.by_wall {
            self.long_polls.add(frame, catalog);
            self.scope_sites.resize(catalog.sites().len(), false);
            for node in &mut frame.nodes {
                self.scope_sites[node.site.index()] = true;
                wall_time::apply(node, catalog, self.sieve.args.by_wall, &mut self.futures);
            }
        }
        if !matches!(self.needed, Needed::All) && !self.needed.meets(Extent::of(frame), 0) {
            return Ok(());
        }
        if let Some(name) = context.frame_name {
            *slot(&mut self.frame_names, name.index()) = Some(name);
        }
        let parcel = self.delivery.add(frame);
        (parcel.number, parcel.process, parcel.context) = (self.number, self.process, context);
        (parcel.to_ns, parcel.inline) = (*self.sieve.range.end(), inline);
        if let Some(finder) = &mut self.paths {
            finder.find(&parcel.frame.nodes, catalog, &mut parcel.paths);
        }
        if self.delivery.size >= Delivery::FULL_SIZE { self.send(catalog) } else { Ok(()) }
    }

    pub(super) fn send(&mut self, catalog: &Catalog) -> Result<()> {
        check_memory(self.sieve.args.max_memory)?;
        let sizes = std::mem::replace(&mut self.sent_sizes, catalog.sizes());
        self.delivery.additions = catalog.additions_since(sizes);
        let (out, back) = &self.channels;
        // If the analysis has stopped, its own error is the one that counts.
        out.send(std::mem::take(&mut self.delivery)).map_err(|_| Error::ClosedPipe)?;
        self.delivery = back.try_recv().unwrap_or_default();
        Ok(())
    }

    /// What is known so far. The catalog is left empty, because the analysis has a copy of its own.
    pub(super) fn facts(&self, label: &str, catalog: &Catalog, gaps: Gaps) -> RunFacts {
        let extent = self.coverage.monotonic;
        let scopes = catalog.sites().zip(&self.scope_sites).filter(|(_, has_passed)| **has_passed);
        let shared = self.thread_names.iter().filter(|(_, only)| only.is_none());
        RunFacts {
            label: label.to_owned(),
            filters: self.sieve.args.flags(),
            catalog: Arc::default(),
            gaps,
            origin_ns: extent.first_ns.min(extent.last_ns),
            end_ns: extent.last_ns,
            last_start_ns: extent.last_start_ns,
            window: self.sieve.range.clone(),
            beyond_window_ns: self.sieve.beyond_window_ns,
            has_glimpses: self.has_glimpses,
            has_start_times: self.has_start_times,
            futures: self.futures.clone(),
            long_polls: self.long_polls,
            by_wall: self.sieve.args.by_wall,
            scope_names: scopes.map(|(site, _)| catalog.name_of(site)).collect(),
            frame_names: self.frame_names.iter().flatten().copied().collect(),
            shared_thread_names: shared.map(|(name, _)| name.clone()).collect(),
        }
    }
}

/// Finds the path of each node in the catalog's table of paths.
#[derive(Debug)]
pub(super) struct PathFinder {
    /// By depth, the path of the latest node there.
    above: Vec<PathId>,
    /// Recent look-ups, as a parent, a site's index and the result. Programs repeat themselves, and
    /// this is several times faster than the table.
    recent: Box<[(PathId, u32, PathId); Self::RECENT]>,
}

impl PathFinder {
    const RECENT: usize = 1 << 13;

    pub(super) fn new() -> Self {
        let nothing = (PathId::EMPTY, u32::MAX, PathId::EMPTY);
        Self { above: vec![PathId::EMPTY], recent: Box::new([nothing; Self::RECENT]) }
    }

    #[inline(never)]
    fn find(&mut self, nodes: &[Node], catalog: &mut Catalog, paths: &mut Vec<PathId>) {
        paths.resize(nodes.len(), PathId::EMPTY);
        for (node, path) in nodes.iter().zip(paths).rev() {
            let (depth, site) = (node.depth as usize, node.site.index() as u32);
            if self.above.len() <= depth {
                self.above.push(PathId::EMPTY);
            }
            let parent = node.link().map_or(self.above[depth - 1], |link| link.path);
            let known =
                &mut self.recent[(parent.index().wrapping_mul(157) + site as usize) % Self::RECENT];
            if (known.0, known.1) != (parent, site) {
                *known = (parent, site, catalog.add_path(Some(parent), catalog.name_of(node.site)));
            }
            (*path, self.above[depth]) = (known.2, known.2);
        }
    }
}
