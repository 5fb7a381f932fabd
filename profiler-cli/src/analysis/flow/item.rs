//! One item, put together from its stages in the order of their starts.

use super::answer::Bounds;
use super::route::Route;
use super::stage::{Id, Stage, Timing};

/// An item lists this many stages at most. Its times count all of them.
const LISTED_STAGES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Finished,
    /// A stage never ended, or it never reached the stage that items end with.
    Unfinished,
    /// It lacks the stage that items begin with.
    StartMissing,
}

/// What the stages of one name are to an item.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) name: usize,
    /// The [`Stage::turn`] of the latest.
    pub(super) turn: u64,
    /// The time in which one of them was the item's most recently begun running stage.
    pub(super) work_ns: u64,
    /// The time before them in which no stage ran.
    pub(super) wait_ns: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    pub(super) stage: Stage,
    /// `None` if folding hides it.
    pub(super) wait_ns: Option<u64>,
    /// When the item last began or ended a stage before this one began.
    pub(super) ready_ns: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(super) id: Id,
    pub(super) is_reuse: bool,
    /// Known once it is closed.
    pub(crate) fate: Fate,
    pub(super) start_ns: u64,
    end_ns: u64,
    /// As [`Stage::widest`].
    widest: [u64; 2],
    /// The latest end of a stage that did end.
    pub(super) ended_until_ns: u64,
    pub(super) has_folded_stage: bool,
    /// In the order of their first stages. Once closed, their times add up to the item's.
    pub(super) parts: Vec<Part>,
    pub(super) listed: Vec<Listed>,
    pub(super) stage_count: u64,
    /// The name of the stage that began last.
    pub(super) last_name: usize,
    /// The ends and parts of running stages, latest begun last. The ends fall, because a stage
    /// that another outlasts gets no more time.
    running: Vec<(u64, usize)>,
    /// The time before this has been given to `parts`.
    shared_until_ns: u64,
}

impl Item {
    pub(super) fn new(first: &Stage, is_reuse: bool) -> Self {
        Self {
            id: first.id,
            is_reuse,
            fate: Fate::Finished,
            start_ns: first.start_ns,
            end_ns: first.start_ns,
            widest: [first.start_ns; 2],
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
            || (stage.timing != Timing::Folded && self.widest[1] == self.end_ns);
        let part =
            self.parts.iter().position(|part| part.name == stage.name).unwrap_or_else(|| {
                self.parts.push(Part { name: stage.name, turn: 0, work_ns: 0, wait_ns: 0 });
                self.parts.len() - 1
            });
        self.parts[part].turn = stage.turn;
        self.parts[part].wait_ns += wait_ns;
        while self.running.pop_if(|(end_ns, _)| *end_ns <= stage.end_ns).is_some() {}
        self.running.push((stage.end_ns, part));

        self.end_ns = self.end_ns.max(stage.end_ns);
        self.widest = [self.widest[0].min(stage.widest[0]), self.widest[1].max(stage.widest[1])];
        match stage.timing {
            Timing::Unfinished => self.fate = Fate::Unfinished,
            _ => self.ended_until_ns = self.ended_until_ns.max(stage.end_ns),
        }
        self.has_folded_stage |= stage.timing == Timing::Folded;
        (self.stage_count, self.last_name) = (self.stage_count + 1, stage.name);
        if self.listed.len() < LISTED_STAGES {
            let wait_ns = is_wait_known.then_some(wait_ns);
            self.listed.push(Listed { stage: *stage, wait_ns, ready_ns });
        }
    }

    /// Gives the time up to `now_ns` to the running stages, and returns when one last began or
    /// ended.
    fn share_until(&mut self, now_ns: u64) -> u64 {
        let mut changed_ns = self.shared_until_ns;
        while let Some(&(end_ns, part)) = self.running.last() {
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

    /// Whether it has a stage whose name is marked in `names`.
    pub(super) fn passed(&self, names: &[bool]) -> bool {
        self.parts.iter().any(|part| names[part.name])
    }

    pub(super) fn close(&mut self, route: &Route) {
        self.share_until(self.end_ns);
        if !self.passed(&route.is_last) {
            self.fate = Fate::Unfinished;
        } else if self.fate == Fate::Finished && !self.passed(&route.is_first) {
            self.fate = Fate::StartMissing;
        }
    }

    /// From its first stage's start to its last one's end.
    pub(crate) fn total(&self) -> Bounds {
        Bounds { least_ns: self.end_ns - self.start_ns, most_ns: self.widest[1] - self.widest[0] }
    }
}
