//! Sorts lines by thread, and emits each frame when it ends.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use super::spill::{MakeFile, SLICE_NODES, Spill};
use super::tree::Tree;
use super::{Context, Gaps, Sink};
use crate::{Catalog, Frame, Kind, Measures, NameId, Thread};

/// The state of reading the lines that have one thread id.
#[derive(Debug, Default)]
struct ThreadState {
    id: u64,
    /// Set by a `@thread` note, or else by the first frame.
    thread: Option<Thread>,
    frame_name: Option<NameId>,
    /// The current frame began with a `Frame :` line.
    has_frame_line: bool,
    has_had_frame: bool,
    /// The frame that is being read, if there is one.
    tree: Option<Box<Tree>>,
}

/// The threads of the run that is being read.
#[derive(Debug, Default)]
pub(crate) struct Threads {
    process: u32,
    /// The run's id, or 0 if the log has none.
    run: u64,
    /// The run's [`Thread::run_key`].
    run_key: u32,
    /// The same for every run so far, by its process and its id. A run without an id is always new.
    run_keys: HashMap<(u32, u64), u32>,
    last_run_key: u32,
    states: Vec<ThreadState>,
    /// By thread id, an index into `states`.
    index_of: HashMap<u64, usize>,
    /// The index in `states` that [`Self::select`] has chosen.
    current: usize,
    /// Each thread's [`Thread::key`], by its process, its run and its key in the log. Keys in a log
    /// are unique only within their run.
    keys: HashMap<(u32, u64, u64), u64>,
    /// How many threads have had no key in the log.
    unkeyed: u64,
    /// How many nodes are open in each thread's latest frame.
    open: HashMap<u64, u64>,
    #[expect(clippy::vec_box, reason = "the boxes move to and from states")]
    spare_trees: Vec<Box<Tree>>,
    /// For logs without start times: the made-up end of the latest frame.
    invented_clock_ns: u64,
    unfinished: u64,
    began_mid_frame: bool,
    /// See [`Context::wall_offset_ns`].
    pub(crate) wall_offset_ns: Option<i64>,
    /// Why a huge frame could not be read back.
    pub(super) failure: Option<io::Error>,
}

impl Threads {
    /// Ends every frame that is being read, and starts another run, unless it is the same as
    /// before.
    pub(crate) fn begin_run(&mut self, process: u32, run: u64, catalog: &mut Catalog, sink: Sink) {
        self.end_all(catalog, sink);
        if (process, run) != (self.process, self.run) || run == 0 {
            (self.process, self.run) = (process, run);
            self.last_run_key = self.last_run_key.wrapping_add(1);
            self.run_key = match run {
                0 => self.last_run_key,
                _ => *self.run_keys.entry((process, run)).or_insert(self.last_run_key),
            };
            self.states.clear();
            self.index_of.clear();
            self.wall_offset_ns = None;
        }
    }

    /// A thread of the current run, with a new key and no name.
    pub(crate) fn new_thread(&mut self, id: u64) -> Thread {
        self.unkeyed += 1;
        let key = self.key_for((0, u64::MAX, self.unkeyed));
        Thread { run_key: self.run_key, ..Thread::new(key, self.process, id, "") }
    }

    fn key_for(&mut self, identity: (u32, u64, u64)) -> u64 {
        let next = self.keys.len() as u64 + 1;
        *self.keys.entry(identity).or_insert(next)
    }

    /// Forgets all but the threads' keys.
    pub(crate) fn restarted(self) -> Self {
        Self { keys: self.keys, ..Self::default() }
    }

    /// Forgets which scopes were open, because their ends may be in frames that are skipped.
    pub(crate) fn forget_open_scopes(&mut self) {
        self.open.clear();
    }

    /// Chooses the thread that the other methods work on.
    #[inline]
    pub(super) fn select(&mut self, id: u64) {
        if self.states.get(self.current).is_none_or(|state| state.id != id) {
            self.switch_to(id);
        }
    }

    fn switch_to(&mut self, id: u64) {
        self.current = *self.index_of.entry(id).or_insert_with(|| {
            self.states.push(ThreadState { id, ..ThreadState::default() });
            self.states.len() - 1
        });
    }

    /// Says which thread the current thread id stands for from now on.
    pub(super) fn declare(
        &mut self,
        key_in_log: u64,
        process: Option<u32>,
        name: Arc<str>,
        measures: Measures,
    ) {
        let process = process.unwrap_or(self.process);
        let key = self.key_for((process, self.run, key_in_log));
        let (state, run_key) = (&mut self.states[self.current], self.run_key);
        state.thread = Some(Thread { key, run_key, process, id: state.id, name, measures });
    }

    /// What the current thread measures.
    pub(super) fn measures(&self) -> Measures {
        self.states[self.current].thread.as_ref().map(|thread| thread.measures).unwrap_or_default()
    }

    #[inline]
    pub(super) fn begin_frame(&mut self, name: Option<NameId>, catalog: &mut Catalog, sink: Sink) {
        self.end_frame(catalog, sink);
        let state = &mut self.states[self.current];
        (state.frame_name, state.has_frame_line) = (name, true);
    }

    /// Gives the frame that has just begun the name that Apollo had for it.
    pub(super) fn name_frame(&mut self, name: NameId) {
        self.states[self.current].frame_name = Some(name);
    }

    /// Emits a frame of a compact log. Its thread still has the key that the log gave it.
    pub(crate) fn take_whole_frame(
        &mut self,
        frame: &mut Frame,
        catalog: &mut Catalog,
        sink: Sink,
    ) {
        self.select(frame.thread.id);
        // The decoder allocates a new name each time that the log declares a thread. So the same
        // pointer means the same thread.
        let known = self.states[self.current].thread.as_ref();
        if !known.is_some_and(|known| Arc::ptr_eq(&known.name, &frame.thread.name)) {
            self.declare(frame.thread.key, None, frame.thread.name.clone(), frame.thread.measures);
        }
        self.begin_frame(None, catalog, sink);
        let own = &mut self.tree().frame;
        std::mem::swap(&mut own.nodes, &mut frame.nodes);
        std::mem::swap(&mut own.values, &mut frame.values);
        std::mem::swap(&mut own.summaries, &mut frame.summaries);
        std::mem::swap(&mut own.glimpses, &mut frame.glimpses);
        self.end_frame(catalog, sink);
    }

    /// Forgets the frames' names, once a log without a header turns out to be ours. There a frame's
    /// name only repeats that of its root.
    pub(super) fn forget_frame_names(&mut self) {
        self.states.iter_mut().for_each(|state| state.frame_name = None);
    }

    #[inline]
    pub(super) fn tree(&mut self) -> &mut Tree {
        let spare = &mut self.spare_trees;
        self.states[self.current].tree.get_or_insert_with(|| spare.pop().unwrap_or_default())
    }

    #[inline]
    pub(super) fn end_frame(&mut self, catalog: &mut Catalog, sink: Sink) {
        if let Some(mut tree) = self.states[self.current].tree.take() {
            if tree.spill.is_some() {
                self.emit_slices(&mut tree, catalog, sink);
            }
            if !tree.frame.is_empty() {
                self.emit(&mut tree, catalog, sink);
            }
            tree.clear();
            self.spare_trees.push(tree);
        }
    }

    pub(crate) fn end_all(&mut self, catalog: &mut Catalog, sink: Sink) {
        for index in 0..self.states.len() {
            self.current = index;
            self.end_frame(catalog, sink);
        }
    }

    /// Moves most of the current thread's frame to a file, if it has grown huge.
    pub(super) fn spill(&mut self, make_file: MakeFile) -> io::Result<()> {
        let tree = self.states.get_mut(self.current).and_then(|state| state.tree.as_mut());
        let Some(tree) = tree.filter(|tree| tree.frame.nodes.len() > SLICE_NODES) else {
            return Ok(());
        };
        let spill = match &mut tree.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(make_file()?)),
        };
        // One node stays in memory, so that the frame is not empty even if the log stops here.
        let last = tree.frame.nodes.pop();
        spill.take(&mut tree.frame.nodes)?;
        tree.frame.nodes.extend(last);
        Ok(())
    }

    #[cold]
    fn emit_slices(&mut self, tree: &mut Tree, catalog: &mut Catalog, sink: Sink) {
        let Some(spill) = tree.spill.take() else { return };
        let mut rest = std::mem::take(&mut tree.frame.nodes);
        // Unfinished scopes and the frame line are counted once, with the frame's last piece.
        let before = (self.unfinished, self.states[self.current].has_frame_line);
        let replayed = spill.replay(&mut rest, |nodes| {
            tree.frame.nodes = nodes;
            self.emit(tree, catalog, sink);
            (self.unfinished, self.states[self.current].has_frame_line) = before;
        });
        self.failure = self.failure.take().or(replayed.err());
        tree.frame.nodes = rest;
    }

    fn emit(&mut self, tree: &mut Tree, catalog: &mut Catalog, sink: Sink) {
        let stand_ins = tree.complete(catalog);
        if tree.lacks_start_times {
            tree.lay_out(&mut self.invented_clock_ns);
        }
        let thread = match self.states[self.current].thread.take() {
            Some(thread) => thread,
            None => self.new_thread(self.states[self.current].id),
        };
        let state = &mut self.states[self.current];
        let thread = state.thread.insert(thread);
        let frame = &mut tree.frame;
        if frame.thread.key != thread.key || !Arc::ptr_eq(&frame.thread.name, &thread.name) {
            frame.thread = thread.clone();
        }
        if let Some(root) = frame.nodes.last() {
            if !self.open.is_empty() {
                self.open.remove(&thread.key);
            }
            if root.kind != Kind::Call || stand_ins > 0 {
                let mut open = 0;
                for node in frame.nodes.iter().filter(|node| node.kind != Kind::Call) {
                    self.unfinished += u64::from(node.kind == Kind::Unfinished);
                    open += u64::from(node.kind == Kind::Open);
                }
                if open > 0 {
                    self.open.insert(thread.key, open);
                }
            }
        }
        let has_frame_line = std::mem::take(&mut state.has_frame_line);
        let has_had_frame = std::mem::replace(&mut state.has_had_frame, true);
        self.began_mid_frame |= !has_frame_line && !has_had_frame;
        let context = Context {
            frame_name: state.frame_name,
            continues_frame: !has_frame_line && state.frame_name.is_some(),
            has_start_times: !tree.lacks_start_times,
            wall_offset_ns: self.wall_offset_ns,
        };
        sink(frame, context, catalog);
    }

    pub(crate) fn report(&self, gaps: &mut Gaps) {
        gaps.unfinished += self.unfinished + self.open.values().sum::<u64>();
        gaps.open_threads.extend(self.open.keys());
        gaps.start_missing |= self.began_mid_frame;
    }
}
