//! One item, put together from its stages in the order of their starts.

use super::bounds::Bounds;
use super::route::Route;
use super::stage::{Id, Stage, Timing};

/// An item lists this many stages at most. Its times count all of them.
const LISTED_STAGES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemStatus {
    Finished,
    /// A stage never ended, or the item never reached a stage that items usually end with.
    Unfinished,
    /// The item lacks a stage that items usually begin with.
    StartMissing,
}

/// An item's totals for its stages of one name.
#[derive(Clone, Copy, Debug)]
pub(super) struct NameShare {
    pub(super) name: usize,
    /// The [`Stage::turn`] of the latest of these stages.
    pub(super) turn: u64,
    /// The time for which one of these stages was running, and had begun later than any other of
    /// the item's running stages.
    pub(super) work_ns: u64,
    /// The time before these stages in which none of the item's stages was running.
    pub(super) wait_ns: u64,
}

/// A stage in the list of an item's stages.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    pub(super) stage: Stage,
    /// How long the item waited before this stage. `None` if that is unknown because of folding.
    pub(super) wait_ns: Option<u64>,
    /// The last moment before this stage's start at which another stage of the item began or ended.
    pub(super) ready_ns: u64,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub(super) id: Id,
    /// Whether an earlier item had the same id.
    pub(super) is_reuse: bool,
    /// Final only once the item is closed.
    pub status: ItemStatus,
    pub(super) start_ns: u64,
    end_ns: u64,
    /// The limits of the item's start and end. They differ from `start_ns` and `end_ns` only if a
    /// stage was folded.
    earliest_start_ns: u64,
    latest_end_ns: u64,
    /// The latest end among the stages that are not unfinished.
    pub(super) ended_until_ns: u64,
    pub(super) has_folded_stage: bool,
    /// One entry for each name, in the order of first appearance. After [`Self::close`], their
    /// times add up to the item's.
    pub(super) parts: Vec<NameShare>,
    pub(super) listed: Vec<Listed>,
    pub(super) stage_count: u64,
    /// The name of the stage that began last.
    pub(super) last_name: usize,
    /// The stages that are running, in the order of their starts. Their ends decrease: a stage is
    /// removed if one that began later outlasts it, because it can get no more time.
    running: Vec<Running>,
    /// The time up to here has been divided among `parts`.
    shared_until_ns: u64,
}

#[derive(Clone, Copy, Debug)]
struct Running {
    end_ns: u64,
    /// An index into [`Item::parts`].
    part: usize,
}

impl Item {
    pub(super) fn new(first: &Stage, is_reuse: bool) -> Self {
        Self {
            id: first.id,
            is_reuse,
            status: ItemStatus::Finished,
            start_ns: first.start_ns,
            end_ns: first.start_ns,
            earliest_start_ns: first.start_ns,
            latest_end_ns: first.start_ns,
            ended_until_ns: 0,
            has_folded_stage: false,
            parts: Vec::new(),
            listed: Vec::new(),
            stage_count: 0,
            last_name: first.name,
            running: Vec::new(),
            shared_until_ns: first.start_ns,
        }
    }

    pub(super) fn add(&mut self, stage: &Stage) {
        debug_assert!(stage.id == self.id && stage.start_ns >= self.shared_until_ns);
        let ready_ns = self.share_until(stage.start_ns);
        let wait_ns = stage.start_ns.saturating_sub(self.end_ns);
        let is_wait_known = self.stage_count == 0
            || wait_ns == 0
            || (stage.timing != Timing::Folded && self.latest_end_ns == self.end_ns);
        let part =
            self.parts.iter().position(|part| part.name == stage.name).unwrap_or_else(|| {
                self.parts.push(NameShare { name: stage.name, turn: 0, work_ns: 0, wait_ns: 0 });
                self.parts.len() - 1
            });
        self.parts[part].turn = stage.turn;
        self.parts[part].wait_ns += wait_ns;
        while self.running.pop_if(|running| running.end_ns <= stage.end_ns).is_some() {}
        self.running.push(Running { end_ns: stage.end_ns, part });

        self.end_ns = self.end_ns.max(stage.end_ns);
        self.earliest_start_ns = self.earliest_start_ns.min(stage.earliest_start_ns);
        self.latest_end_ns = self.latest_end_ns.max(stage.latest_end_ns);
        match stage.timing {
            Timing::Unfinished => self.status = ItemStatus::Unfinished,
            _ => self.ended_until_ns = self.ended_until_ns.max(stage.end_ns),
        }
        self.has_folded_stage |= stage.timing == Timing::Folded;
        (self.stage_count, self.last_name) = (self.stage_count + 1, stage.name);
        if self.listed.len() < LISTED_STAGES {
            let wait_ns = is_wait_known.then_some(wait_ns);
            self.listed.push(Listed { stage: *stage, wait_ns, ready_ns });
        }
    }

    /// Divides the time up to `now_ns` among the running stages. Returns the last moment at which
    /// one of them began or ended.
    fn share_until(&mut self, now_ns: u64) -> u64 {
        let mut changed_ns = self.shared_until_ns;
        while let Some(&Running { end_ns, part }) = self.running.last() {
            self.parts[part].work_ns += end_ns.min(now_ns) - changed_ns;
            if end_ns > now_ns {
                break;
            }
            changed_ns = end_ns;
            self.running.pop();
        }
        self.shared_until_ns = now_ns;
        changed_ns
    }

    /// Whether the item has a stage whose name is marked in `names`.
    pub(super) fn passed(&self, names: &[bool]) -> bool {
        self.parts.iter().any(|part| names[part.name])
    }

    /// Whether `stage`, which has this item's id, is the first stage of another item.
    pub(super) fn is_over_before(&self, stage: &Stage, route: &Route) -> bool {
        if !route.can_begin[stage.name] || stage.start_ns < self.ended_until_ns {
            return false;
        }
        let has_arrived = self.passed(&route.is_last);
        let Some(earlier) = self.parts.iter().find(|part| part.name == stage.name) else {
            // The stages so far may be the end of an item that began before the log did.
            return route.reuses_ids && has_arrived && !route.is_last[stage.name];
        };
        let others_came_between = earlier.turn != stage.turn;
        match (self.parts.len() > 1, has_arrived) {
            (true, true) => true,
            (false, true) => others_came_between && !route.repeats[stage.name],
            // The item has not finished. If ids are never used again, this is a second try at the
            // same item.
            (has_moved_on, false) => {
                route.reuses_ids
                    && route.is_first[stage.name]
                    && (has_moved_on || (others_came_between && !route.repeats[stage.name]))
            }
        }
    }

    /// Completes the item after its last stage, and decides its status.
    pub(super) fn close(&mut self, route: &Route) {
        self.share_until(self.end_ns);
        if !self.passed(&route.is_last) {
            self.status = ItemStatus::Unfinished;
        } else if self.status == ItemStatus::Finished && !self.passed(&route.is_first) {
            self.status = ItemStatus::StartMissing;
        }
    }

    /// The item's latency: from its first stage's start to its last stage's end.
    pub fn total(&self) -> Bounds {
        Bounds {
            least_ns: self.end_ns - self.start_ns,
            most_ns: self.latest_end_ns - self.earliest_start_ns,
        }
    }
}
