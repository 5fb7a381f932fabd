//! Chooses which of a thread's calls stay in its draft, and which are folded.

use super::Stream;
use crate::replay::draft::{Draft, Stay};
use crate::replay::retention::{CallContext, Decision, StallWatcher};
use crate::replay::stack::{Open, Outcome};
use crate::replay::{LONG_NS, Replay, Sink};
use crate::{LONG_POLL_NS, Node, Value};

/// A call that is written for the sake of a descendant keeps up to this many nodes unfolded. Folds
/// of that few nodes would take more room than the nodes.
pub(super) const FEW_NODES: usize = 64;
/// With `PROFILER_KEEP`, an open scope's descendants may be folded once they are this many.
const MANY_NODES: usize = 4096;
/// A draft is thinned out whenever its nodes have doubled and grown by this much memory. It thus
/// stays in the cache, and no node is looked at often.
pub(super) const THINNING_BYTES: usize = 512 << 10;
/// With `PROFILER_KEEP`, a scope keeps only the latest of each site beyond this many values.
const FEW_VALUES: u32 = 256;

impl Open {
    /// How many of its descendants, whose nodes come before `end`, are not pinned yet.
    pub(super) fn loose_nodes(&self, end: usize) -> usize {
        let pinned = self.children.as_ref().map_or(0, |children| children.pinned_nodes);
        end - self.first_node as usize - pinned
    }

    /// Which of its children stay, if it is written for the sake of its time or of a descendant.
    pub(super) fn sparing_stay(&self, end: usize, replay: &Replay) -> Stay {
        let has_few = !self.is_folding && self.loose_nodes(end) <= FEW_NODES;
        let folds = if replay.retention.is_some() { !has_few } else { replay.is_behind };
        if folds && !self.is_kept { Stay::OnlyPinned } else { Stay::WithinQuota }
    }
}

impl Stream {
    /// Call it after [`Replay::change_keep`].
    pub fn follow_keep(&mut self, replay: &Replay) {
        (self.sums_due_ns, self.put_off) = (replay.retention.as_ref().map(|_| 0), None);
        self.stack.levels[1..].iter_mut().for_each(|open| open.is_folding = false);
        if let Some(draft) = &mut self.draft {
            draft.watcher = StallWatcher::default();
        }
    }

    /// Ends the innermost scope, decides whether it is written, and appends it to the draft.
    pub(super) fn end_as(&mut self, outcome: Outcome, replay: &mut Replay, sink: Sink) {
        let ended = self.stack.end(self.last_ns, outcome, &mut replay.statistics);
        let Some((mut open, mut node)) = ended else { return };
        self.end_sample(&open, &node, replay);
        self.measured.end(open.site.name, &node, &mut replay.measurements);
        let Some(draft) = &mut self.draft else { return };
        self.occupancy.end(&self.stack.levels, open.site.name, open.start_ns..self.last_ns);
        let (depth, end) = (node.depth as usize, draft.frame.nodes.len());
        let decision = decide(&open, &mut node, self.stack.innermost(), draft, replay);
        node.is_pinned = decision != Decision::MayFold || open.is_certain || open.is_kept;
        if !node.is_pinned && replay.retention.is_some() {
            replay.futures.keep_mark(&node);
        }
        let stay = match node.is_pinned && decision != Decision::WriteSubtree {
            true => open.sparing_stay(end, replay),
            false => Stay::WithinQuota,
        };
        if stay == Stay::OnlyPinned || open.child_count > replay.limits.fewest_children {
            draft.settle((&mut open, depth, end), stay, replay);
        }
        draft.push_folds((&mut open, depth), !node.resumed, replay);
        let is_pinned = node.is_pinned;
        draft.push(&open, node);
        if is_pinned {
            self.stack.make_certain();
            if let Some(retention) = &mut replay.retention {
                let end = draft.frame.nodes.len();
                let parent = self.stack.innermost().children.get_or_insert_default();
                parent.pinned_nodes += end - open.first_node as usize;
                // Slices and `keep` write a scope whatever the budget says.
                if !open.is_kept && (decision != Decision::MayFold || !open.is_resumed) {
                    retention.budget.charge(open.loose_nodes(end));
                    self.charged_nodes += open.loose_nodes(end);
                }
                // The callers' latest values, such as a frame's number, tell which call this was.
                draft.values.keep_latest();
            }
        }
        self.after_event(replay, sink);
    }

    /// Adds a value to the innermost scope, or to the frame itself if no scope is open.
    pub(super) fn add_value(&mut self, mut value: Value, replay: &Replay) {
        let Some(Draft { values, .. }) = &mut self.draft else { return };
        let (is_in_scope, open) = (self.stack.depth() > 0, self.stack.innermost());
        let own = open.children.get_or_insert_default();
        if is_in_scope && own.tag == 0 {
            own.tag = values.new_tag();
        }
        (value.node, own.value_count) =
            (is_in_scope.then_some(own.tag), own.value_count.saturating_add(1));
        if is_in_scope && replay.sites.is_field_of(value.site, open.site.id) {
            return values.overwrite(value, open.start_ns);
        }
        match replay.retention.is_some() && (open.is_folding || own.value_count > FEW_VALUES) {
            true => values.replace_latest(value),
            false => values.push(value),
        }
    }

    /// Settles the thread's own level and each open scope for which `choose` says how. It is given
    /// the scope, the end of its ended descendants' nodes, and the end of all nodes.
    pub(super) fn settle_open(
        &mut self,
        replay: &mut Replay,
        mut choose: impl FnMut(&Open, [usize; 2], &mut Replay) -> Option<Stay>,
    ) {
        let Some(draft) = &mut self.draft else { return };
        let (levels, mut removed) = (&mut self.stack.levels, 0);
        for depth in 0..levels.len() {
            let all = draft.frame.nodes.len();
            if let Some(inner) = levels.get_mut(depth + 1) {
                inner.first_node -= removed;
            }
            let end = levels.get(depth + 1).map_or(all, |inner| inner.first_node as usize);
            if let Some(stay) = choose(&levels[depth], [end, all], replay) {
                let now_removed =
                    draft.settle((&mut levels[depth], depth, end), stay, replay) as u32;
                if let Some(inner) = levels.get_mut(depth + 1) {
                    inner.first_node -= now_removed;
                }
                removed += now_removed;
            }
        }
        if replay.retention.is_some() {
            draft.values.summarise_folded();
        }
    }

    /// Folds what it can of a draft that has grown large, without waiting for the open scopes to end.
    #[cold]
    pub(super) fn thin_out(&mut self, replay: &mut Replay) {
        self.settle_open(replay, |open, [_, all], replay| {
            let is_large = open.is_folding || all - open.first_node as usize > MANY_NODES;
            let folds = if replay.retention.is_some() { is_large } else { replay.is_behind };
            let has_many = open.child_count > replay.limits.fewest_children;
            (folds && !open.is_kept)
                .then_some(Stay::OnlyPinned)
                .or(has_many.then_some(Stay::WithinQuota))
        });
        self.thin_at_bytes = 2 * self.draft.as_ref().map_or(0, |it| it.node_bytes) + THINNING_BYTES;
    }
}

/// Decides whether a call or a poll that has just ended is written for its own sake.
fn decide(
    open: &Open,
    node: &mut Node,
    parent: &Open,
    draft: &mut Draft,
    replay: &mut Replay,
) -> Decision {
    let Some(retention) = &mut replay.retention else {
        let was_held = node
            .held_by()
            .is_some_and(|it| node.local_start_ns().saturating_sub(it.taken_ns) > LONG_POLL_NS);
        return if node.wall_ns() > LONG_NS || was_held {
            Decision::Write
        } else {
            Decision::MayFold
        };
    };
    let context = CallContext {
        thread: draft.frame.thread.key,
        is_outermost: parent.is_folding,
        is_certain: open.is_certain || open.is_kept,
        loose_nodes: open.loose_nodes(draft.frame.nodes.len()),
        progress: replay.futures.progress(node),
    };
    retention.judge(open.site.name, node, context, &mut draft.watcher)
}
