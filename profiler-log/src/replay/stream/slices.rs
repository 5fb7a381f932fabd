//! Decides when a thread's frame is due, completes it with the scopes that are open, and emits it.

use super::Stream;
use super::choices::THINNING_BYTES;
use crate::Kind;
use crate::replay::draft::{Draft, Stay};
use crate::replay::plain::Bounds;
use crate::replay::{Replay, Sink};

/// An open root is written this often. With the writer's own delay, that is about once a second.
pub const SLICE_AGE_NS: u64 = 800_000_000;
/// With `PROFILER_KEEP`, a slice is put off for scopes that are younger than this. A slice writes
/// every open scope, and most young ones will turn out not to matter.
const OLD_NS: u64 = SLICE_AGE_NS / 2;
/// A slice is put off for this long at a time, and for this long in all.
const WAIT_NS: u64 = OLD_NS / 2;
const MAX_WAIT_NS: u64 = 2 * SLICE_AGE_NS;
/// A scope keeps its children for this long after `keep`. One that was called in the loop of a `main`
/// would otherwise switch folding off for the rest of the run.
const KEPT_NS: u64 = 10_000_000_000;

/// Which sums a frame includes. With `PROFILER_KEEP` the others wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sums {
    None,
    OfValues,
    /// Folds too.
    All,
}

/// A slice that has been put off.
#[derive(Clone, Copy)]
pub(super) struct PutOff {
    /// It is made as soon as no more scopes than this are open.
    depth: usize,
    retry_ns: u64,
    give_up_ns: u64,
}

impl Stream {
    /// About how much memory is taken by the calls, folds and values that have not been emitted yet.
    pub fn pending_bytes(&self) -> usize {
        self.draft.as_ref().map_or(0, Draft::memory)
    }

    /// When [`Self::refresh`] should next be called, if there is anything for it to write.
    pub fn slice_due_ns(&self) -> Option<u64> {
        let (draft, root) = (self.draft.as_ref()?, self.stack.scopes().first());
        let Some(sums_due_ns) = self.sums_due_ns else {
            return match root {
                // Folded roots are older than the open one.
                Some(_) if self.stack.levels[0].has_folds() => Some(self.sliced_ns + SLICE_AGE_NS),
                Some(root) => Some(self.sliced_ns.max(root.start_ns) + SLICE_AGE_NS),
                None => (draft.bytes() > 0).then_some(0),
            };
        };
        let next_ns = self.sliced_ns + SLICE_AGE_NS;
        let reasons = [
            root.map(|root| next_ns.max(root.start_ns + SLICE_AGE_NS)),
            draft.values.has_values().then_some(next_ns),
            draft.has_sums().then_some(next_ns.max(sums_due_ns)),
        ];
        self.put_off.map(|it| it.retry_ns).or(reasons.into_iter().flatten().min())
    }

    /// Whether a slice at `now_ns` would say more than the last one did.
    pub fn has_changed(&self, now_ns: u64) -> bool {
        self.draft.as_ref().is_some_and(|draft| {
            !draft.frame.nodes.is_empty()
                || draft.values.has_values()
                || self.stack.scopes().last().is_some_and(|top| !top.is_resumed)
                || draft.has_sums() && self.due_sums(now_ns) == Sums::All
        })
    }

    fn due_sums(&self, now_ns: u64) -> Sums {
        if self.sums_due_ns.is_none_or(|due_ns| now_ns >= due_ns) { Sums::All } else { Sums::None }
    }

    /// Where the loop in [`plain`](crate::replay::plain) must stop for [`Self::after_event`].
    #[inline]
    pub(super) fn bounds(&self, replay: &Replay) -> Bounds {
        let other_bytes = self.draft.as_ref().map_or(0, |draft| draft.bytes() - draft.node_bytes);
        let emits_roots = usize::from(!replay.folds_by_default());
        Bounds {
            node_bytes: self
                .thin_at_bytes
                .min(replay.limits.frame_bytes.saturating_sub(other_bytes)),
            depth: self.put_off.map_or(emits_roots, |it| it.depth + 1),
            children: replay.limits.fewest_children,
        }
    }

    /// Emits the frame if it is complete, has grown too large, or was put off until now.
    #[inline]
    pub(super) fn after_event(&mut self, replay: &mut Replay, sink: Sink) {
        let Some(draft) = &self.draft else { return };
        let (depth, max_bytes) = (self.stack.depth(), replay.limits.frame_bytes);
        let root = draft.frame.nodes.last().filter(|_| depth == 0);
        if root.is_some_and(|root| root.is_pinned || !replay.folds_by_default()) {
            if replay.folds_by_default() {
                self.settle_open(replay, |_, _, _| Some(Stay::OnlyPinned));
            }
            let sums = if self.sums_due_ns.is_none() { Sums::All } else { Sums::None };
            self.emit(sums, self.last_ns, replay, sink);
        } else if draft.node_bytes > self.thin_at_bytes || draft.bytes() > max_bytes {
            self.thin_out(replay);
        }
        // The margin keeps a draft that is nearly too large from being thinned after every call.
        if self.draft.as_ref().map_or(0, Draft::bytes) > max_bytes - max_bytes / 8 {
            self.slice_as(Kind::Open, self.last_ns, Sums::All, replay, sink);
        } else if self.put_off.is_some_and(|it| depth <= it.depth) {
            self.slice_as(Kind::Open, self.last_ns, self.due_sums(self.last_ns), replay, sink);
        }
    }

    /// Emits what has ended so far, with the scopes that are open at `now_ns`.
    pub fn slice(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.slice_as(Kind::Open, now_ns, Sums::All, replay, sink);
        self.return_room(replay);
    }

    /// Emits the slice that is [due](Self::slice_due_ns). With `PROFILER_KEEP` it may be put off
    /// for a moment, and leaves out the folds unless those are due too.
    pub fn refresh(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        let depth = self.stack.scopes().partition_point(|open| open.start_ns + OLD_NS <= now_ns);
        let give_up_ns = self.put_off.map_or(now_ns + MAX_WAIT_NS, |it| it.give_up_ns);
        if replay.retention.is_some() && depth < self.stack.depth() && now_ns < give_up_ns {
            self.put_off = Some(PutOff { depth, retry_ns: now_ns + WAIT_NS, give_up_ns });
        } else {
            self.slice_as(Kind::Open, now_ns, self.due_sums(now_ns), replay, sink);
            self.return_room(replay);
        }
    }

    /// Emits what is left, and marks the scopes that are open at `now_ns` as unfinished.
    pub fn finish(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.stack.open_futures().for_each(|(site, id)| replay.futures.forget(site, id));
        self.slice_as(Kind::Unfinished, now_ns, Sums::All, replay, sink);
        if let Some((retention, draft)) = replay.retention.as_mut().zip(self.draft.as_mut()) {
            retention.pause(&mut draft.watcher, None);
        }
    }

    /// Emits what is left of a thread that was still running at `now_ns`. Its scopes stay open.
    pub(crate) fn break_off(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.slice(now_ns, replay, sink);
        self.stack.open_futures().for_each(|(site, id)| replay.futures.forget(site, id));
    }

    /// Emits a frame in which each open scope is a node of this `kind`.
    #[inline(never)]
    pub(super) fn slice_as(
        &mut self,
        kind: Kind,
        now_ns: u64,
        sums: Sums,
        replay: &mut Replay,
        sink: Sink,
    ) {
        self.settle_for_slice(now_ns, replay);
        self.stack.make_certain();
        let unreported_ns = now_ns.saturating_sub(self.states_reported_until_ns());
        let Some(draft) = &mut self.draft else { return };
        let unreported_ns = if draft.frame.thread.measures.states { unreported_ns } else { 0 };
        for (open, node) in self.stack.open_nodes(kind, now_ns, unreported_ns) {
            if sums == Sums::All {
                draft.push_folds((open, node.depth as usize), false, replay);
            }
            draft.push(open, node);
            open.is_resumed = true;
            open.is_kept &= now_ns < self.kept_ns + KEPT_NS;
        }
        (self.sliced_ns, self.put_off) = (now_ns, None);
        self.emit(sums, now_ns, replay, sink);
    }

    /// With `PROFILER_KEEP`, only the outermost slow scope and those inside it keep their
    /// descendants. Old scopes outside it fold their children from now on.
    fn settle_for_slice(&mut self, now_ns: u64, replay: &mut Replay) {
        let mut slow_from = usize::MAX;
        if let Some((retention, draft)) = replay.retention.as_mut().zip(self.draft.as_ref()) {
            let levels = self.stack.levels.iter_mut().enumerate();
            for (depth, open) in levels.skip_while(|(_, open)| open.is_folding) {
                let (age_ns, nodes) = (
                    now_ns.saturating_sub(open.start_ns),
                    open.loose_nodes(draft.frame.nodes.len()),
                );
                if retention.wants_open(open.site.name, age_ns, nodes, now_ns) {
                    retention.budget.charge(nodes);
                    self.charged_nodes += nodes;
                    slow_from = depth;
                    break;
                }
                open.is_folding = age_ns >= OLD_NS;
            }
        }
        let mut depths = 0..;
        self.settle_open(replay, |open, [end, _], replay| {
            let is_slow = depths.next() >= Some(slow_from);
            Some(if is_slow { Stay::WithinQuota } else { open.sparing_stay(end, replay) })
        });
    }

    /// Gives `sink` the frame that a root's end or a slice has completed, unless it is empty.
    fn emit(&mut self, sums: Sums, now_ns: u64, replay: &mut Replay, sink: Sink) {
        let Some(draft) = &mut self.draft else { return };
        if sums == Sums::All && draft.has_sums() {
            // Folded roots go first, because a frame ends with the root that names it.
            let others = draft.frame.nodes.len();
            draft.push_folds((&mut self.stack.levels[0], 0), false, replay);
            draft.frame.nodes.rotate_left(others);
        }
        if sums != Sums::None && draft.values.has_summaries() {
            draft.values.take_summaries(&mut draft.frame);
        }
        if draft.values.has_values() {
            draft.values.complete(&mut draft.frame);
        }
        debug_assert!(draft.frame.is_well_formed());
        let bytes =
            if draft.frame.is_empty() { 0 } else { sink(&draft.frame, &replay.sites.catalog) };
        if let Some(retention) = &mut replay.retention {
            let nodes = [std::mem::take(&mut self.charged_nodes), draft.frame.nodes.len()];
            let other_bytes = retention.budget.settle_charge(nodes, bytes);
            if sums == Sums::All {
                self.sums_due_ns = Some(retention.budget.pace_sums(other_bytes, now_ns));
            }
        }
        draft.frame.clear();
        (draft.node_bytes, self.thin_at_bytes) = (0, THINNING_BYTES);
        self.stack.levels.iter_mut().for_each(|open| open.leave_frame());
    }

    pub(super) fn return_room(&mut self, replay: &mut Replay) {
        if let Some(draft) = &mut self.draft {
            draft.return_room(&mut replay.spares);
        }
    }
}
