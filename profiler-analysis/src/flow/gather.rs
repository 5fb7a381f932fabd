//! The second pass: finds the start and end of each call that recorded the value.

use std::collections::HashMap;

use profiler_log::{Kind, NameId, Node, SiteId, Value};

use super::stage::{Id, Stage, Timing, WORDS};
use crate::Result;
use crate::index::call::CallKey;
use crate::index::values::{SiteFacts, ValueIndex};
use crate::input::{Input, Piece};
use crate::sorter::{Sorted, Sorter};

/// The kinds of record in [`StageFinder::parts`]: a call has ended, is still running, or has recorded
/// the value. A call's records sort in this order.
const ENDED: u64 = 0;
const STILL_RUNNING: u64 = 1;
const RECORDED: u64 = 2;

/// Where a value was recorded. Stages with the same place count as having the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum StagePlace {
    Scope(NameId),
    /// The site of a value that was recorded outside any scope.
    Outside(SiteId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StageName {
    pub(super) place: StagePlace,
    /// What is known about the calls, over all sites of that name.
    pub(super) calls: SiteFacts,
}

pub(super) struct Gathered {
    pub(super) stages: Sorted<WORDS>,
    pub(super) names: Vec<StageName>,
    pub(super) shared_calls: u64,
}

pub(super) fn read(input: &Input, survey: &ValueIndex, value: NameId) -> Result<Gathered> {
    let mut gatherer = StageFinder {
        value,
        sites: survey.of(value).sites.iter().map(|&site| (site, survey.calls(site))).collect(),
        names: Vec::new(),
        name_indices: HashMap::new(),
        parts: Sorter::default(),
        by_start: Sorter::default(),
        shared_calls: 0,
    };
    input.read(|piece| gatherer.add(piece))?;
    gatherer.join_parts()?;
    let StageFinder { names, by_start, shared_calls, .. } = gatherer;
    Ok(Gathered { stages: number_turns(by_start.finish()?, names.len())?, names, shared_calls })
}

struct StageFinder {
    value: NameId,
    sites: HashMap<SiteId, SiteFacts>,
    names: Vec<StageName>,
    name_indices: HashMap<StagePlace, usize>,
    /// Records about futures and about calls that span slices, whose value and times can be in
    /// different frames. Each is a stage, sorted by its [`CallKey`] and the kind of record.
    parts: Sorter<{ 4 + WORDS }>,
    /// The stages whose times are known, sorted by their start.
    by_start: Sorter<{ 1 + WORDS }>,
    /// How many calls have recorded more than one id.
    shared_calls: u64,
}

impl StageFinder {
    fn add(&mut self, piece: Piece<'_>) -> Result<()> {
        let nodes = &piece.frame.nodes;
        let mut in_whole_calls = Vec::new();
        for value in &piece.frame.values {
            if piece.catalog.name_of(value.site) != self.value {
                continue;
            }
            let Some(index) = value.node.map(|index| index as usize) else {
                let name = self.name(StagePlace::Outside(value.site), SiteFacts::default());
                self.push(moment(piece, value, name))?;
                continue;
            };
            let (node, id) = (&nodes[index], Id::of(value));
            if node.kind == Kind::Fold {
                let stage = self.in_fold(piece, value, node);
                self.push(stage)?;
            } else if let Some(CallKey([a, b, c])) = CallKey::of_part(&piece.frame.thread, node) {
                let stage = self.stage(piece, node, id);
                self.parts.push(stage.with_key(&[a, b, c, RECORDED]))?;
            } else {
                in_whole_calls.push((index, id));
            }
        }
        in_whole_calls.sort_unstable();
        in_whole_calls.dedup();
        for of_call in in_whole_calls.chunk_by(|a, b| a.0 == b.0) {
            self.shared_calls += u64::from(of_call.len() > 1);
            for &(index, id) in of_call {
                let stage = self.stage(piece, &nodes[index], id);
                self.push(stage)?;
            }
        }
        for node in nodes.iter().filter(|node| !matches!(node.kind, Kind::Poll | Kind::Fold)) {
            if let Some(CallKey([a, b, c])) = CallKey::of_part(&piece.frame.thread, node)
                && self.sites.contains_key(&node.site)
            {
                let meaning = if node.kind == Kind::Call { ENDED } else { STILL_RUNNING };
                let stage = self.stage(piece, node, Id::default());
                self.parts.push(stage.with_key(&[a, b, c, meaning]))?;
            }
        }
        Ok(())
    }

    fn push(&mut self, stage: Stage) -> Result<()> {
        self.by_start.push(stage.with_key(&[stage.start_ns]))
    }

    /// Returns the index of the name for `place`, and merges `calls` into what is known about it.
    fn name(&mut self, place: StagePlace, calls: SiteFacts) -> usize {
        let index = *self.name_indices.entry(place).or_insert_with(|| {
            self.names.push(StageName { place, calls });
            self.names.len() - 1
        });
        let known = &mut self.names[index].calls;
        known.are_futures |= calls.are_futures;
        known.folded = known.folded.max(calls.folded);
        known.longest_ns = known.longest_ns.max(calls.longest_ns);
        index
    }

    /// The stage of `node`, with only the times that this node has.
    fn stage(&mut self, piece: Piece<'_>, node: &Node, id: Id) -> Stage {
        let calls = self.sites.get(&node.site).copied().unwrap_or_default();
        Stage {
            id,
            name: self.name(StagePlace::Scope(piece.catalog.name_of(node.site)), calls),
            timing: if node.kind == Kind::Call { Timing::Ended } else { Timing::Unfinished },
            start_ns: node.start_ns,
            end_ns: node.end_ns,
            earliest_start_ns: node.start_ns,
            latest_end_ns: node.end_ns,
            thread: piece.frame.thread.key,
            entered_ns: node.local_start_ns(),
            turn: 0,
        }
    }

    /// The stage of a value that was recorded in a fold. All that is known is that the call was
    /// running at that moment, and took no longer than the longest call.
    fn in_fold(&mut self, piece: Piece<'_>, value: &Value, node: &Node) -> Stage {
        let whole = self.stage(piece, node, Id::of(value));
        let stage = Stage { timing: Timing::Folded, ..moment(piece, value, whole.name) };
        let calls = self.names[whole.name].calls;
        // A fold can also hold polls, whose futures may have begun before the fold and ended after
        // it.
        let Some(fold) = node.fold().filter(|fold| fold.count > 0 && !calls.are_futures) else {
            return widened(stage, calls.longest_ns);
        };
        let wide = widened(stage, fold.max_ns);
        Stage {
            earliest_start_ns: wide.earliest_start_ns.max(node.start_ns).min(value.at_ns),
            latest_end_ns: wide.latest_end_ns.min(node.end_ns).max(value.at_ns),
            ..stage
        }
    }

    /// Turns each value in [`Self::parts`] into a stage with the times of its whole call.
    fn join_parts(&mut self) -> Result<()> {
        let mut parts = std::mem::take(&mut self.parts).finish()?;
        let (mut key, mut whole, mut last_id, mut ids) = (None, None::<Stage>, None, 0);
        while let Some(record) = parts.pop()? {
            let ([a, b, c, meaning, ..], part) = (record, Stage::from_keyed(&record));
            if key.replace([a, b, c]) != key {
                (whole, last_id, ids) = (None, None, 0);
            }
            if meaning != RECORDED {
                let says_more =
                    |known: Stage| known.timing == Timing::Unfinished && part.end_ns > known.end_ns;
                whole = if whole.is_none_or(says_more) { Some(part) } else { whole };
            } else if last_id.replace(part.id) != last_id {
                ids += 1;
                self.shared_calls += u64::from(ids == 2);
                self.push(joined(part, whole, self.names[part.name].calls))?;
            }
        }
        Ok(())
    }
}

/// The stage of a value that was recorded in `part` of a call. `whole` is the latest record of that
/// call, if the log has one.
fn joined(part: Stage, whole: Option<Stage>, calls: SiteFacts) -> Stage {
    let Stage { id, thread, entered_ns, .. } = part;
    match whole {
        Some(whole) => Stage { id, thread, entered_ns, ..whole },
        // A future's earlier polls can be written although its last poll, which has its times, is
        // folded.
        None if calls.folded > 0 => {
            widened(Stage { timing: Timing::Folded, ..part }, calls.longest_ns)
        }
        None => part,
    }
}

/// Widens the limits of `stage`, given that it is a part of a call that took at most `longest_ns`.
fn widened(stage: Stage, longest_ns: u64) -> Stage {
    Stage {
        earliest_start_ns: stage.end_ns.saturating_sub(longest_ns).min(stage.start_ns),
        latest_end_ns: stage.start_ns.saturating_add(longest_ns).max(stage.end_ns),
        ..stage
    }
}

/// A stage of no length, at the moment at which `value` was recorded.
fn moment(piece: Piece<'_>, value: &Value, name: usize) -> Stage {
    let at_ns = value.at_ns;
    Stage {
        id: Id::of(value),
        name,
        timing: Timing::Moment,
        start_ns: at_ns,
        end_ns: at_ns,
        earliest_start_ns: at_ns,
        latest_end_ns: at_ns,
        thread: piece.frame.thread.key,
        entered_ns: at_ns,
        turn: 0,
    }
}

/// Fills in [`Stage::turn`], and sorts the stages by id.
fn number_turns(mut by_start: Sorted<{ 1 + WORDS }>, names: usize) -> Result<Sorted<WORDS>> {
    let (mut by_id, mut latest) = (Sorter::default(), vec![(None, 0); names]);
    while let Some(record) = by_start.pop()? {
        let stage = Stage::from_keyed(&record);
        let (id, turn) = &mut latest[stage.name];
        *turn += u64::from(id.replace(stage.id) != Some(stage.id));
        by_id.push(Stage { turn: *turn, ..stage }.to_words())?;
    }
    by_id.finish()
}
