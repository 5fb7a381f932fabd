//! Learns where items usually begin and end.
//!
//! A log does not say that an item is finished, or that its id now means another item. Both are
//! inferred from the route that most items take.

use super::stage::{self, Id, Stage, Timing, WORDS};
use crate::Result;
use crate::sorter::Sorted;

/// Two sources may race to be an item's first stage. A stage can begin an item if it comes first at
/// least once in this many times.
const RARE: u64 = 10;

/// How often something was true of the stages of one name, and how often it was checked.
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

/// For each name, whether most of its votes are yes. If that is so for no name, those with the
/// highest share win.
fn winners(votes: &[Votes]) -> Vec<bool> {
    let best = votes.iter().map(|votes| votes.share()).fold(0.0, f64::max);
    votes.iter().map(|votes| votes.share() > 0.5 || votes.share() == best).collect()
}

/// The usual route of items. Each list has an entry for each stage name.
#[derive(Debug, Default)]
pub(super) struct Route {
    /// The stages that items usually begin with. An item without one of these lacks its start.
    pub(super) is_first: Vec<bool>,
    /// The stages that items usually end with. An item without one of these has not finished.
    pub(super) is_last: Vec<bool>,
    /// The stages that are first at least sometimes. See [`RARE`].
    pub(super) can_begin: Vec<bool>,
    /// The stages of which items usually begin with several calls.
    pub(super) repeats: Vec<bool>,
    /// Whether any id has begun again after reaching a last stage.
    pub(super) reuses_ids: bool,
}

/// A summary of consecutive stages of one id, which may be one item or several.
struct Round {
    id: Id,
    /// The stages' names, each once, in the order of first appearance.
    names: Vec<usize>,
    /// How many stages came before the first one of another name.
    leading: u64,
    /// The end and the name of the stage that ended last.
    last_end_ns: u64,
    last_name: usize,
}

impl Round {
    fn new(stage: &Stage) -> Self {
        Self { id: stage.id, names: Vec::new(), leading: 0, last_end_ns: 0, last_name: stage.name }
    }

    fn add(&mut self, stage: &Stage) {
        if !self.names.contains(&stage.name) {
            self.names.push(stage.name);
        }
        self.leading += u64::from(self.names.len() == 1);
        if stage.end_ns > self.last_end_ns && stage.timing != Timing::Unfinished {
            (self.last_end_ns, self.last_name) = (stage.end_ns, stage.name);
        }
    }
}

/// Divides the stages into stretches. A stretch ends when the id changes, or before a stage for
/// which `cuts` returns true. `visit` gets each stretch, and whether `cuts` ended it.
fn stretches(
    stages: &mut Sorted<WORDS>,
    cuts: impl Fn(&Round, &Stage) -> bool,
    mut visit: impl FnMut(&Round, bool),
) -> Result<()> {
    let mut current: Option<Round> = None;
    stage::for_each(stages, |stage| {
        if let Some(over) = current.take_if(|it| it.id != stage.id || cuts(it, &stage)) {
            visit(&over, over.id == stage.id);
        }
        current.get_or_insert_with(|| Round::new(&stage)).add(&stage);
        Ok(())
    })?;
    if let Some(last) = current {
        visit(&last, false);
    }
    Ok(())
}

impl Route {
    pub(super) fn learn(stages: &mut Sorted<WORDS>, names: usize) -> Result<Self> {
        let no_votes = || vec![Votes::default(); names];
        let (mut first, mut repeated, mut last) = (no_votes(), no_votes(), no_votes());
        let vote_on_start = |stretch: &Round, _| {
            for &name in &stretch.names {
                first[name].add(name == stretch.names[0]);
            }
            if stretch.names.len() > 1 {
                repeated[stretch.names[0]].add(stretch.leading > 1);
            }
        };
        stretches(stages, |_, _| false, vote_on_start)?;
        let is_first = winners(&first);

        // A few ids may be used again and again, as the slots of a ring buffer are. So each use of
        // an id, called a round here, gets its own vote on the last stage.
        let mut precedes_a_round = vec![false; names];
        let begins_round = |round: &Round, stage: &Stage| {
            is_first[stage.name]
                && round.names.len() > 1
                && round.names.contains(&stage.name)
                && stage.start_ns >= round.last_end_ns
        };
        stretches(stages, begins_round, |round, is_cut| {
            for &name in &round.names {
                last[name].add(name == round.last_name);
            }
            precedes_a_round[round.last_name] |= is_cut;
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
}
