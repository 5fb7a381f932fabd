//! Learns where items usually begin and end.
//!
//! A log does not say that an item is finished, or that its id now means another item. Both follow
//! from the way that most items take.

use super::item::Item;
use super::stage::{self, Id, Stage, Timing, WORDS};
use crate::error::Result;
use crate::sorter::Sorted;

/// Two sources may race to be an item's first stage. One that wins one race in this many can
/// begin an item.
const RARE: u64 = 10;

/// How often something held for the stages of one name, out of how many chances.
#[derive(Clone, Copy, Debug, Default)]
struct Votes {
    yes: u64,
    all: u64,
}

impl Votes {
    fn add(&mut self, yes: bool) {
        (self.yes, self.all) = (self.yes + u64::from(yes), self.all + 1);
    }

    fn share(self) -> f64 {
        self.yes as f64 / self.all.max(1) as f64
    }
}

/// For each name, whether most of its votes are yes. Failing any such, those that come nearest.
fn winners(votes: &[Votes]) -> Vec<bool> {
    let best = votes.iter().map(|votes| votes.share()).fold(0.0, f64::max);
    votes.iter().map(|votes| votes.share() > 0.5 || votes.share() == best).collect()
}

/// Each list is by the index of a stage's name.
#[derive(Debug, Default)]
pub(super) struct Route {
    /// An item without one of these has lost its start.
    pub(super) is_first: Vec<bool>,
    /// An item without one of these has not finished.
    pub(super) is_last: Vec<bool>,
    can_begin: Vec<bool>,
    /// Items usually begin with several calls of it.
    repeats: Vec<bool>,
    /// An id has begun again after reaching its last stage.
    reuses_ids: bool,
}

/// Stages of one id, in the order of their starts.
struct Stretch {
    id: Id,
    /// Each name once, the first stage's first.
    names: Vec<usize>,
    /// How many stages came before the first one of another name.
    leading: u64,
    /// The end and name of the stage that ended last.
    last: (u64, usize),
}

impl Stretch {
    fn new(stage: &Stage) -> Self {
        Self { id: stage.id, names: Vec::new(), leading: 0, last: (0, stage.name) }
    }

    fn add(&mut self, stage: &Stage) {
        if !self.names.contains(&stage.name) {
            self.names.push(stage.name);
        }
        self.leading += u64::from(self.names.len() == 1);
        if stage.end_ns > self.last.0 && stage.timing != Timing::Unfinished {
            self.last = (stage.end_ns, stage.name);
        }
    }
}

/// Passes on stretches that end with their id, or before a stage that `cuts` them, and whether one
/// did.
fn stretches(
    stages: &mut Sorted<WORDS>,
    cuts: impl Fn(&Stretch, &Stage) -> bool,
    mut visit: impl FnMut(&Stretch, bool),
) -> Result<()> {
    let mut current: Option<Stretch> = None;
    stage::for_each(stages, |stage| {
        if let Some(over) = current.take_if(|it| it.id != stage.id || cuts(it, &stage)) {
            visit(&over, over.id == stage.id);
        }
        current.get_or_insert_with(|| Stretch::new(&stage)).add(&stage);
        Ok(())
    })?;
    current.inspect(|last| visit(last, false));
    Ok(())
}

impl Route {
    pub(super) fn learn(stages: &mut Sorted<WORDS>, names: usize) -> Result<Self> {
        let [mut first, mut repeated, mut last] = [(); 3].map(|()| vec![Votes::default(); names]);
        let vote_on_start = |id: &Stretch, _| {
            id.names.iter().for_each(|&name| first[name].add(name == id.names[0]));
            if id.names.len() > 1 {
                repeated[id.names[0]].add(id.leading > 1);
            }
        };
        stretches(stages, |_, _| false, vote_on_start)?;
        let is_first = winners(&first);

        // With few ids that come round often, each round has a vote.
        let mut precedes_a_round = vec![false; names];
        let begins_round = |round: &Stretch, stage: &Stage| {
            is_first[stage.name]
                && round.names.len() > 1
                && round.names.contains(&stage.name)
                && stage.start_ns >= round.last.0
        };
        stretches(stages, begins_round, |round, is_cut| {
            round.names.iter().for_each(|&name| last[name].add(name == round.last.1));
            precedes_a_round[round.last.1] |= is_cut;
        })?;
        let is_last = winners(&last);
        Ok(Self {
            reuses_ids: (0..names).any(|name| is_last[name] && precedes_a_round[name]),
            can_begin: (0..names)
                .map(|name| is_first[name] || first[name].yes * RARE >= first[name].all)
                .collect(),
            repeats: repeated.iter().map(|votes| votes.share() > 0.5).collect(),
            is_first,
            is_last,
        })
    }

    /// Whether `stage`, which has the id of `item`, is the first stage of another item.
    pub(super) fn begins_anew(&self, item: &Item, stage: &Stage) -> bool {
        if !self.can_begin[stage.name] || stage.start_ns < item.ended_until_ns {
            return false;
        }
        let has_arrived = item.passed(&self.is_last);
        let Some(earlier) = item.parts.iter().find(|part| part.name == stage.name) else {
            // What came before is the tail of an item whose start the log lacks.
            return self.reuses_ids && has_arrived && !self.is_last[stage.name];
        };
        let others_came_between = earlier.turn != stage.turn;
        match (item.parts.len() > 1, has_arrived) {
            (true, true) => true,
            (false, true) => others_came_between && !self.repeats[stage.name],
            // Where ids are never used again, this is a second try at the same item.
            (has_moved_on, false) => {
                self.reuses_ids
                    && self.is_first[stage.name]
                    && (has_moved_on || (others_came_between && !self.repeats[stage.name]))
            }
        }
    }
}
