//! Emits a thread's frame, with the scopes that are still open.

use super::Stream;
use crate::replay::tree::{Decision, OLD_NS, Tree};
use crate::replay::{Replay, Sink};
use crate::{Kind, Node};

impl Stream {
    /// About how much memory is taken by the calls, folds and values that have not been emitted yet.
    pub fn pending_bytes(&self) -> usize {
        self.tree.as_ref().map_or(0, Tree::pending_bytes)
    }

    /// When [`Self::refresh`] should next be called, if there is anything for it to write.
    pub fn slice_due_ns(&self) -> Option<u64> {
        self.tree.as_ref()?.slice_due_ns()
    }

    /// Whether a slice at `now_ns` would say more than the last one did.
    pub fn has_changed(&self, now_ns: u64) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.has_changed(now_ns))
    }

    /// Emits the frame if it is complete, has grown too large, or was put off until now.
    #[inline(always)]
    pub(super) fn after_end(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        let Some(tree) = &mut self.tree else { return };
        if tree.has_ended_root() {
            tree.emit(None, replay, sink);
        }
        if tree.is_too_large() || tree.has_awaited_end() {
            let with_folds = tree.is_too_large() || tree.are_folds_due(now_ns);
            self.slice_as(Kind::Open, now_ns, with_folds, replay, sink);
        }
    }

    /// Emits what has ended so far, with the scopes that are open at `now_ns`.
    pub fn slice(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.slice_as(Kind::Open, now_ns, true, replay, sink);
        self.tree.iter_mut().for_each(Tree::trim);
    }

    /// Emits the slice that is [due](Self::slice_due_ns). With `PROFILER_KEEP` it may be put off
    /// for a moment, and leaves out the folds unless those are due too.
    pub fn refresh(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        let Some(tree) = &mut self.tree else { return };
        let old =
            self.calls.starts().take_while(|(_, start_ns)| start_ns + OLD_NS <= now_ns).count();
        if !tree.put_off_slice(old, now_ns) {
            let with_folds = tree.are_folds_due(now_ns);
            self.slice_as(Kind::Open, now_ns, with_folds, replay, sink);
            self.tree.iter_mut().for_each(Tree::trim);
        }
    }

    /// Emits what is left, and marks the scopes that are open at `now_ns` as unfinished.
    pub fn finish(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.decide_exit(replay, sink);
        self.calls.open_futures().for_each(|(site, id)| replay.futures.forget(site, id));
        self.slice_as(Kind::Unfinished, now_ns, true, replay, sink);
        let watcher = self.tree.as_mut().and_then(Tree::watcher);
        if let Some((retention, watcher)) = replay.retention.as_mut().zip(watcher) {
            retention.pause(watcher, None);
        }
    }

    /// Emits what is left of a thread that was still running at `now_ns`. Its scopes stay open.
    pub(crate) fn break_off(mut self, now_ns: u64, replay: &mut Replay, sink: Sink) {
        self.slice(now_ns, replay, sink);
        self.calls.open_futures().for_each(|(site, id)| replay.futures.forget(site, id));
    }

    /// Emits a frame in which each open scope is a node of this `kind`.
    #[inline(never)]
    fn slice_as(
        &mut self,
        kind: Kind,
        now_ns: u64,
        with_folds: bool,
        replay: &mut Replay,
        sink: Sink,
    ) {
        let reported_ns = self.states_reported_until_ns();
        let Some(tree) = &mut self.tree else { return };
        // With `PROFILER_KEEP`, only the outermost slow scope and those inside it keep their
        // descendants. Old scopes outside it fold their children from now on.
        let mut whole_from = 0;
        if let Some(retention) = &mut replay.retention {
            whole_from = tree.folding_scopes();
            for (name, start_ns) in self.calls.starts().skip(whole_from) {
                if retention.wants_open(name, start_ns, now_ns) {
                    break;
                }
                if start_ns + OLD_NS <= now_ns && tree.folding_scopes() == whole_from {
                    tree.fold_next_scope();
                }
                whole_from += 1;
            }
        }
        let decision = |node: &Node| {
            if node.depth as usize > whole_from { Decision::WriteSubtree } else { Decision::Write }
        };
        let unreported_ns =
            if tree.measures().states { now_ns.saturating_sub(reported_ns) } else { 0 };
        let open =
            self.calls.open_nodes(kind, now_ns, unreported_ns).map(|node| (decision(&node), node));
        tree.slice(open, now_ns, with_folds);
        replay.retention.iter_mut().for_each(|it| it.charge(tree.take_uncharged_bytes()));
        tree.emit(with_folds.then_some(now_ns), replay, sink);
    }
}
