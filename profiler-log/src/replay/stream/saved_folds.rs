//! Keeps the folds of `PROFILER_KEEP` in a flight recorder's checkpoints until they are due.
//!
//! A checkpoint may come every second. If each wrote all folds to the log, a program with many paths
//! would get a log many times as large.

use super::Stream;
use super::slices::{SLICE_AGE_NS, Sums};
use crate::events::saved::{Loader, Saver};
use crate::replay::draft::Stay;
use crate::replay::sites::Sites;
use crate::replay::{Replay, Sink};
use crate::{Fold, Kind, Link, Node, OTHER_PATHS, UNTIMED, Usage, WallTimes};

/// The sites without a key. One is saved as its index here, plus [`FIRST_STAND_IN`].
const STAND_INS: [&str; 2] = [OTHER_PATHS, UNTIMED];
const FIRST_STAND_IN: u64 = 1 << 16;

impl Stream {
    /// Emits all that a checkpoint cannot hold, and returns the words in which it holds the rest.
    /// Those are taken from `room`.
    pub fn prepare_checkpoint(
        &mut self,
        now_ns: u64,
        room: &mut usize,
        replay: &mut Replay,
        sink: Sink,
    ) -> Vec<u64> {
        if self.pending_bytes() == 0 {
            return Vec::new();
        }
        // A checkpoint's own slice puts the next one off, so overdue folds must not wait for that.
        let may_wait = *room > 0 && self.sums_due_ns.is_some_and(|due| now_ns < due + SLICE_AGE_NS);
        let saved = may_wait.then(|| self.save_folds(now_ns, replay, sink)).flatten();
        match saved.filter(|words| words.len() <= *room) {
            Some(words) => {
                *room -= words.len();
                words
            }
            None => {
                self.slice(now_ns, replay, sink);
                Vec::new()
            }
        }
    }

    /// `None` if a fold cannot be saved.
    fn save_folds(&mut self, now_ns: u64, replay: &mut Replay, sink: Sink) -> Option<Vec<u64>> {
        self.decide_exit(replay, sink);
        let (draft, retention) = self.draft.as_mut().zip(replay.retention.as_ref())?;
        let mut scopes = self.stack.scopes().iter();
        let has_slow_scope = scopes.any(|it| {
            it.is_kept || now_ns.saturating_sub(it.start_ns) > retention.slow_above(it.site.name)
        });
        if has_slow_scope
            || draft.values.bytes() > 0
            || draft.frame.nodes.iter().any(|it| it.is_pinned)
        {
            self.slice_as(Kind::Open, now_ns, Sums::OfValues, replay, sink);
        } else {
            // Without a slice, the open scopes can still be folded when they end.
            self.settle_open(replay, |_, _, _| Some(Stay::OnlyPinned));
        }
        let (draft, mut saver) = (self.draft.as_mut()?, Saver::default());
        for (depth, open) in self.stack.levels.iter_mut().enumerate().filter(|it| it.1.has_folds())
        {
            let folds = draft.copy_folds((open, depth), replay);
            saver.numbers([depth as u64, folds.len() as u64]);
            folds.iter().try_for_each(|node| save_fold(node, &replay.sites, &mut saver))?;
        }
        Some(saver.packed())
    }

    /// Loads what [`Self::prepare_checkpoint`] has returned.
    pub(crate) fn load_folds(&mut self, words: &[u64], replay: &mut Replay) -> Option<()> {
        let numbers = Loader(words).unpacked();
        let mut saved = Loader(&numbers);
        while let Some([depth, count]) = saved.numbers() {
            let folds: Vec<Node> =
                (0..count).map(|_| load_fold(&mut saved, replay)).collect::<Option<_>>()?;
            // Each fold needs its parent, also in a damaged recorder.
            let depths = || folds.iter().map(|node| u64::from(node.depth)).chain([depth]);
            let is_forest =
                depths().zip(depths().skip(1)).all(|(own, next)| own > depth && own <= next + 1);
            let open = self.stack.levels.get_mut(depth as usize).filter(|_| is_forest)?;
            self.draft.as_mut()?.add_folds(&folds, (open, depth as usize), replay);
        }
        Some(())
    }
}

fn save_fold(node: &Node, sites: &Sites, saver: &mut Saver) -> Option<()> {
    let (detail, fold, site) = (node.detail.as_deref()?, node.fold()?, sites.of(node.site));
    let stand_in = || STAND_INS.iter().position(|name| *name == sites.catalog.name(site.name));
    let key = if site.key == 0 { FIRST_STAND_IN + stand_in()? as u64 } else { site.key.into() };
    // The path of a future that was moved to its main caller has no key.
    let path =
        Some(sites.parent_of(detail.link).path).filter(|it| (*it == 0) == detail.link.is_none())?;
    saver.numbers([key, path.into(), node.depth.into(), node.start_ns, node.end_ns, node.self_ns]);
    saver.numbers([detail.waited_ns, detail.passed_over, fold.is_untimed.into()]);
    saver.numbers(detail.usage.to_numbers());
    saver.list(&fold.to_numbers());
    saver.list(&fold.wall_times.as_deref().map(WallTimes::to_numbers).unwrap_or_default());
    Some(())
}

fn load_fold(saved: &mut Loader, replay: &mut Replay) -> Option<Node> {
    let [key, path, depth, start_ns, end_ns, self_ns, waited_ns, passed_over, is_untimed] =
        saved.numbers()?;
    let site = match key.checked_sub(FIRST_STAND_IN) {
        Some(index) => replay.sites.stand_in(STAND_INS.get(index as usize)?),
        None => replay.site(key as u16),
    };
    let mut node = Node::new(Kind::Fold, site.id, depth.try_into().ok()?, start_ns, end_ns);
    node.self_ns = self_ns;
    let detail = node.detail_mut();
    (detail.waited_ns, detail.passed_over) = (waited_ns, passed_over);
    detail.link = replay.sites.path(path as u16).map(|path| Link::new(0, path));
    detail.usage = Usage::from_numbers(&saved.numbers::<{ Usage::NUMBERS }>()?);
    let fold = detail.fold.insert(Fold::from_numbers(saved.list()?)?);
    (fold.is_untimed, fold.wall_times) =
        (is_untimed != 0, WallTimes::from_numbers(saved.list()?).map(Box::new));
    Some(node)
}
