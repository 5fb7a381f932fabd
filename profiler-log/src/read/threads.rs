//! Sorts records by thread, and hands on each frame when it ends.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::spill::{MakeFile, SLICE_NODES, Spill};
use super::tree::Tree;
use super::{Context, Gaps, Sink};
use crate::{Catalog, Frame, Kind, Measures, NameId, Thread};

/// What is known under one of the system's thread ids.
#[derive(Debug, Default)]
struct Lane {
    id: u64,
    /// Set by a `@thread` note, or else by the first frame.
    thread: Option<Thread>,
    frame_name: Option<NameId>,
    has_frame_line: bool,
    has_had_frame: bool,
    tree: Option<Box<Tree>>,
}

/// The threads of the run that is being read.
#[derive(Debug, Default)]
pub(super) struct Threads {
    process: u32,
    /// Tells runs apart.
    run: u64,
    lanes: Vec<Lane>,
    lane_of: HashMap<u64, usize>,
    current: usize,
    /// Our keys, by process, run and the key in the log.
    keys: HashMap<(u32, u64, u64), u64>,
    last_key: u64,
    /// How many nodes are open in each thread's latest frame.
    open: HashMap<u64, u64>,
    #[expect(clippy::vec_box, reason = "the boxes move to and from lanes")]
    spare_trees: Vec<Box<Tree>>,
    invented_clock_ns: u64,
    unfinished: u64,
    began_mid_frame: bool,
    /// See [`Context::wall_offset_ns`].
    pub(super) wall_offset_ns: Option<i64>,
    /// Why a huge frame could not be read back.
    pub(super) failure: Option<io::Error>,
}

impl Threads {
    /// Ends every frame in the making, and goes on with another run unless it is the same.
    pub(super) fn begin_run(&mut self, process: u32, run: u64, catalog: &mut Catalog, sink: Sink) {
        self.end_all(catalog, sink);
        if (process, run) != (self.process, self.run) || run == 0 {
            (self.process, self.run) = (process, run);
            self.lanes.clear();
            self.lane_of.clear();
            self.wall_offset_ns = None;
        }
    }

    pub(super) fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    /// Chooses the thread that the other methods work on.
    #[inline]
    pub(super) fn select(&mut self, id: u64) {
        if self.lanes.get(self.current).is_none_or(|lane| lane.id != id) {
            self.switch_to(id);
        }
    }

    fn switch_to(&mut self, id: u64) {
        self.current = *self.lane_of.entry(id).or_insert_with(|| {
            self.lanes.push(Lane { id, ..Lane::default() });
            self.lanes.len() - 1
        });
    }

    pub(super) fn introduce(
        &mut self,
        key_in_log: u64,
        process: Option<u32>,
        name: Arc<str>,
        measures: Measures,
    ) {
        let process = process.unwrap_or(self.process);
        let key = *self.keys.entry((process, self.run, key_in_log)).or_insert_with(|| {
            self.last_key += 1;
            self.last_key
        });
        let lane = &mut self.lanes[self.current];
        lane.thread = Some(Thread { key, process, id: lane.id, name, measures });
    }

    /// What the current thread measures.
    pub(super) fn measures(&self) -> Measures {
        self.lanes[self.current].thread.as_ref().map(|thread| thread.measures).unwrap_or_default()
    }

    #[inline]
    pub(super) fn begin_frame(&mut self, name: Option<NameId>, catalog: &mut Catalog, sink: Sink) {
        self.end_frame(catalog, sink);
        let lane = &mut self.lanes[self.current];
        (lane.frame_name, lane.has_frame_line) = (name, true);
    }

    /// Gives the frame that has just begun the name that Apollo had for it.
    pub(super) fn name_frame(&mut self, name: NameId) {
        self.lanes[self.current].frame_name = Some(name);
    }

    /// Hands on a frame of a compact log, whose thread has its key in the log.
    pub(super) fn take_whole_frame(
        &mut self,
        frame: &mut Frame,
        catalog: &mut Catalog,
        sink: Sink,
    ) {
        self.select(frame.thread.id);
        // A new name is made each time that the log names a thread.
        let known = self.lanes[self.current].thread.as_ref();
        if !known.is_some_and(|known| Arc::ptr_eq(&known.name, &frame.thread.name)) {
            self.introduce(
                frame.thread.key,
                None,
                frame.thread.name.clone(),
                frame.thread.measures,
            );
        }
        self.begin_frame(None, catalog, sink);
        let own = &mut self.tree().frame;
        std::mem::swap(&mut own.nodes, &mut frame.nodes);
        std::mem::swap(&mut own.values, &mut frame.values);
        std::mem::swap(&mut own.summaries, &mut frame.summaries);
        self.end_frame(catalog, sink);
    }

    /// For a log that turns out to be ours, where a frame's name only repeats its root's.
    pub(super) fn forget_frame_names(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.frame_name = None);
    }

    #[inline]
    pub(super) fn tree(&mut self) -> &mut Tree {
        let spare = &mut self.spare_trees;
        self.lanes[self.current].tree.get_or_insert_with(|| spare.pop().unwrap_or_default())
    }

    #[inline]
    pub(super) fn end_frame(&mut self, catalog: &mut Catalog, sink: Sink) {
        if let Some(mut tree) = self.lanes[self.current].tree.take() {
            if tree.spill.is_some() {
                self.hand_on_slices(&mut tree, catalog, sink);
            }
            if !tree.frame.is_empty() {
                self.hand_on(&mut tree, catalog, sink);
            }
            tree.clear();
            self.spare_trees.push(tree);
        }
    }

    pub(super) fn end_all(&mut self, catalog: &mut Catalog, sink: Sink) {
        for lane in 0..self.lanes.len() {
            self.current = lane;
            self.end_frame(catalog, sink);
        }
    }

    /// Moves most of the current thread's frame to a file, if it has grown huge.
    pub(super) fn spill(&mut self, make_file: MakeFile) -> io::Result<()> {
        let tree = self.lanes.get_mut(self.current).and_then(|lane| lane.tree.as_mut());
        let Some(tree) = tree.filter(|tree| tree.frame.nodes.len() > SLICE_NODES) else {
            return Ok(());
        };
        let spill = match &mut tree.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(make_file()?)),
        };
        // One node stays, so that the frame has a last piece even if the log stops here.
        let last = tree.frame.nodes.pop();
        spill.take(&mut tree.frame.nodes)?;
        tree.frame.nodes.extend(last);
        Ok(())
    }

    #[cold]
    fn hand_on_slices(&mut self, tree: &mut Tree, catalog: &mut Catalog, sink: Sink) {
        let Some(spill) = tree.spill.take() else { return };
        let mut rest = std::mem::take(&mut tree.frame.nodes);
        // The frame's last piece accounts for the whole.
        let before = (self.unfinished, self.lanes[self.current].has_frame_line);
        let replayed = spill.replay(&mut rest, |nodes| {
            tree.frame.nodes = nodes;
            self.hand_on(tree, catalog, sink);
            (self.unfinished, self.lanes[self.current].has_frame_line) = before;
        });
        self.failure = self.failure.take().or(replayed.err());
        tree.frame.nodes = rest;
    }

    fn hand_on(&mut self, tree: &mut Tree, catalog: &mut Catalog, sink: Sink) {
        let stand_ins = tree.complete(catalog);
        if tree.lacks_start_times {
            tree.lay_out(&mut self.invented_clock_ns);
        }
        let lane = &mut self.lanes[self.current];
        let thread = lane.thread.get_or_insert_with(|| {
            self.last_key += 1;
            Thread::new(self.last_key, self.process, lane.id, "")
        });
        let frame = &mut tree.frame;
        if frame.thread.key != thread.key || !Arc::ptr_eq(&frame.thread.name, &thread.name) {
            frame.thread = thread.clone();
        }
        if let Some(root) = frame.nodes.last() {
            let count = |kind| frame.nodes.iter().filter(|node| node.kind == kind).count() as u64;
            if !self.open.is_empty() {
                self.open.remove(&thread.key);
            }
            if root.kind != Kind::Call || stand_ins > 0 {
                self.unfinished += count(Kind::Unfinished);
                let open = count(Kind::Open);
                if open > 0 {
                    self.open.insert(thread.key, open);
                }
            }
        }
        let has_frame_line = std::mem::take(&mut lane.has_frame_line);
        let has_had_frame = std::mem::replace(&mut lane.has_had_frame, true);
        self.began_mid_frame |= !has_frame_line && !has_had_frame;
        let context = Context {
            frame_name: lane.frame_name,
            continues_frame: !has_frame_line && lane.frame_name.is_some(),
            has_start_times: !tree.lacks_start_times,
            wall_offset_ns: self.wall_offset_ns,
        };
        sink(frame, context, catalog);
    }

    pub(super) fn report(&self, gaps: &mut Gaps) {
        gaps.unfinished += self.unfinished + self.open.values().sum::<u64>();
        gaps.open_threads.extend(self.open.keys());
        gaps.start_missing |= self.began_mid_frame;
    }
}
