//! Fills the subtrees of any number of calls, in passes over the input that they all share.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use profiler_log::Node;

use super::awaits::Awaits;
use super::caller_values::{EarlierValues, IndexedFrame};
use super::hold::find_hogs;
use super::subtree::Subtree;
use crate::Result;
use crate::index::Index;
use crate::index::call::CallKey;
use crate::input::{Input, Piece};

/// Bounds on the time and memory that gathering takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Workers can come before their parent in the log, so each level of workers can take a pass.
    pub(crate) passes: usize,
    /// The most [entries](Subtree::entries) in all subtrees. One subtree gets a quarter at most.
    pub(crate) entries: usize,
    /// A node is visited once for each of the calls around it. This limits the mean over a frame.
    pub(crate) visits_per_node: usize,
}

/// Fills `trees`. Where the limits do not allow for all, the last ones are abandoned.
///
/// Without workers one pass is enough, and it reads only the times that the calls lie in.
pub(super) fn gather(
    input: &Input,
    index: &Index,
    trees: &mut [Subtree],
    limits: Limits,
) -> Result<()> {
    // A caller may have recorded its values long before, and a worker may run long after.
    let values_from_ns = index.values.first_in_open_scope_ns.unwrap_or(u64::MAX);
    let times = Vec::from_iter(trees.iter().map(|Subtree { call, workers, .. }| {
        call.node.start_ns.min(values_from_ns)..=if workers.exist {
            u64::MAX
        } else {
            call.node.end_ns
        }
    }));
    let mut gatherer = Gatherer::new(trees, limits);
    let mut passes = 0;
    loop {
        gatherer.pass(input, &times)?;
        passes += 1;
        if passes == limits.passes || !gatherer.needs_pass.contains(&true) {
            for (tree, needs_pass) in gatherer.trees.iter_mut().zip(gatherer.needs_pass) {
                tree.lacks_workers |= needs_pass;
            }
            break;
        }
    }
    let awaits = trees.iter_mut().filter_map(|tree| tree.awaits.as_deref_mut());
    find_hogs(input, awaits.flat_map(Awaits::longest_waits))?;
    trees.iter_mut().for_each(Subtree::add_waits);
    Ok(())
}

/// The top of a branch that belongs in a subtree: the call itself, one of its polls or slices, or
/// a worker. Both fields are indices.
#[derive(Clone, Copy, Debug)]
struct Top {
    tree: usize,
    node: usize,
}

struct Gatherer<'a> {
    trees: &'a mut [Subtree],
    limits: Limits,
    /// The calls themselves, by the numbers of their frames.
    calls: HashMap<u64, Vec<Top>>,
    /// The subtrees that want the nodes with each key.
    wanted: HashMap<CallKey, Vec<usize>>,
    /// For each subtree, whether the next pass must fill it. This is set again when the subtree
    /// gains a scope that can have workers, because those may stand earlier in the log.
    needs_pass: Vec<bool>,
    /// The sum of the subtrees' entries.
    entries: usize,
    /// The subtrees from this index on are all abandoned.
    first_abandoned: usize,
}

impl<'a> Gatherer<'a> {
    fn new(trees: &'a mut [Subtree], limits: Limits) -> Self {
        let mut calls: HashMap<u64, Vec<Top>> = HashMap::default();
        let mut wanted: HashMap<CallKey, Vec<usize>> = HashMap::default();
        for (index, tree) in trees.iter_mut().enumerate() {
            let position = tree.call.position;
            calls.entry(position.frame).or_default().push(Top { tree: index, node: position.node });
            let own = CallKey::of_part(&tree.call.thread, &tree.call.node);
            for key in own.into_iter().chain(tree.take_new_parents()) {
                wanted.entry(key).or_default().push(index);
            }
        }
        let (needs_pass, first_abandoned) = (vec![true; trees.len()], trees.len());
        Self { trees, limits, calls, wanted, needs_pass, entries: 0, first_abandoned }
    }

    fn pass(&mut self, input: &Input, times: &[RangeInclusive<u64>]) -> Result<()> {
        // For each subtree, whether this pass fills it.
        let is_filled = std::mem::replace(&mut self.needs_pass, vec![false; self.trees.len()]);
        for (tree, _) in self.trees.iter_mut().zip(&is_filled).filter(|(_, filled)| **filled) {
            tree.begin_pass();
        }
        self.entries = self.trees.iter().map(Subtree::entries).sum();
        let mut earlier = EarlierValues::default();
        input.read_during(times.to_vec(), |piece| {
            let mut tops = self.find_calls(piece);
            tops.extend(self.wanted_nodes(piece));
            tops.retain(|top| is_filled[top.tree]);
            if !tops.is_empty() {
                tops.sort_unstable_by_key(|top| (top.tree, Reverse(top.node)));
                self.add(&IndexedFrame::new(piece), &tops, &earlier);
            }
            earlier.add(piece);
            Ok(())
        })?;
        debug_assert_eq!(self.entries, self.trees.iter().map(Subtree::entries).sum::<usize>());
        Ok(())
    }

    /// The calls that end in this frame. Their subtrees are told that they were found.
    fn find_calls(&mut self, piece: Piece<'_>) -> Vec<Top> {
        let Some(mut tops) = self.calls.get(&piece.number).cloned() else { return Vec::new() };
        // The file may have been replaced since the call was chosen.
        let identity = |node: &Node| (node.site, node.local_start_ns(), node.end_ns);
        tops.retain(|top| {
            let call = &self.trees[top.tree].call;
            piece.frame.nodes.get(top.node).map(identity) == Some(identity(&call.node))
        });
        tops.iter().for_each(|top| self.trees[top.tree].is_found = true);
        tops
    }

    /// The polls, slices and workers in this frame that some subtree wants.
    fn wanted_nodes(&self, piece: Piece<'_>) -> Vec<Top> {
        let (thread, nodes) = (&piece.frame.thread, &piece.frame.nodes);
        let mut tops = Vec::new();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_plain()) {
            for key in [CallKey::of_part(thread, node), CallKey::of_parent(thread, node)] {
                if let Some(trees) = key.and_then(|key| self.wanted.get(&key)) {
                    tops.extend(trees.iter().map(|&tree| Top { tree, node: index }));
                }
            }
        }
        tops
    }

    fn add(&mut self, frame: &IndexedFrame<'_>, tops: &[Top], earlier: &EarlierValues) {
        let nodes = frame.piece.frame.nodes.len();
        let mut visits_left = nodes.saturating_mul(self.limits.visits_per_node);
        for tops in tops.chunk_by(|a, b| a.tree == b.tree) {
            let index = tops[0].tree;
            let tree = &mut self.trees[index];
            if tree.is_abandoned || visits_left == 0 {
                self.abandon(index);
                continue;
            }
            self.entries -= tree.entries();
            let visits = tree.add(frame, tops.iter().map(|top| top.node), earlier);
            self.entries += tree.entries();
            visits_left = visits_left.saturating_sub(visits);
            for key in tree.take_new_parents() {
                self.wanted.entry(key).or_default().push(index);
                self.needs_pass[index] = true;
            }
            if tree.entries() > self.limits.entries / 4 {
                self.abandon(index);
            }
            while self.entries > self.limits.entries && self.first_abandoned > 0 {
                self.first_abandoned -= 1;
                self.abandon(self.first_abandoned);
            }
        }
    }

    fn abandon(&mut self, index: usize) {
        let tree = &mut self.trees[index];
        if !tree.is_abandoned {
            self.entries -= tree.entries();
            tree.abandon();
            self.entries += tree.entries();
            self.needs_pass[index] = false;
        }
    }
}
