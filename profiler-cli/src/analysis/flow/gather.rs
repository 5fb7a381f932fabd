//! The second pass: finds the start and end of each call that recorded the value.

use std::collections::HashMap;

use profiler_log::{Kind, NameId, Node, SiteId, Value};

use super::stage::{Id, Stage, Timing, WORDS};
use super::survey::{Calls, Survey};
use crate::analysis::call_key::CallKey;
use crate::error::Result;
use crate::input::{Input, Piece};
use crate::sorter::{Sorted, Sorter};

/// What a record of [`Gatherer::parts`] says. A call's records sort in this order.
const ENDED: u64 = 0;
const STILL_RUNNING: u64 = 1;
const RECORDED: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Scope(NameId),
    /// The site of a value that was recorded outside any scope.
    Outside(SiteId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct StageName {
    pub(super) place: Place,
    /// Over all sites of that name.
    pub(super) calls: Calls,
}

pub(super) struct Gathered {
    pub(super) stages: Sorted<WORDS>,
    pub(super) names: Vec<StageName>,
    pub(super) shared_calls: u64,
}

pub(super) fn read(input: &Input, survey: &Survey, value: NameId) -> Result<Gathered> {
    let mut gatherer = Gatherer {
        value,
        sites: survey.sites(value).map(|site| (site, survey.calls(site))).collect(),
        names: Vec::new(),
        name_indices: HashMap::new(),
        parts: Sorter::default(),
        by_start: Sorter::default(),
        shared_calls: 0,
    };
    input.read(|piece| gatherer.add(piece))?;
    gatherer.join_parts()?;
    let Gatherer { names, by_start, shared_calls, .. } = gatherer;
    Ok(Gathered { stages: number_turns(by_start.finish()?, names.len())?, names, shared_calls })
}

struct Gatherer {
    value: NameId,
    sites: HashMap<SiteId, Calls>,
    names: Vec<StageName>,
    name_indices: HashMap<Place, usize>,
    /// The parts of futures and of calls that span slices, after their [`CallKey`] and meaning.
    parts: Sorter<{ 4 + WORDS }>,
    /// Whole stages, after their start.
    by_start: Sorter<{ 1 + WORDS }>,
    shared_calls: u64,
}

impl Gatherer {
    fn add(&mut self, piece: Piece<'_>) -> Result<()> {
        let nodes = &piece.frame.nodes;
        let mut in_whole_calls = Vec::new();
        for value in &piece.frame.values {
            if piece.catalog.name_of(value.site) != self.value {
                continue;
            }
            let Some(index) = value.node.map(|index| index as usize) else {
                let name = self.name(Place::Outside(value.site), Calls::default());
                self.push(moment(piece, value, name))?;
                continue;
            };
            let (node, id) = (&nodes[index], Id::of(value));
            if node.kind == Kind::Fold {
                let stage = self.in_fold(piece, value, node);
                self.push(stage)?;
            } else if let Some(CallKey([a, b, c])) = CallKey::of(piece, node) {
                let stage = self.stage(piece, node, id);
                self.parts.push(stage.after(&[a, b, c, RECORDED]))?;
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
            if let Some(CallKey([a, b, c])) = CallKey::of(piece, node)
                && self.sites.contains_key(&node.site)
            {
                let meaning = if node.kind == Kind::Call { ENDED } else { STILL_RUNNING };
                let stage = self.stage(piece, node, Id::default());
                self.parts.push(stage.after(&[a, b, c, meaning]))?;
            }
        }
        Ok(())
    }

    fn push(&mut self, stage: Stage) -> Result<()> {
        self.by_start.push(stage.after(&[stage.start_ns]))
    }

    fn name(&mut self, place: Place, calls: Calls) -> usize {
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

    /// The stage as far as `node` shows it.
    fn stage(&mut self, piece: Piece<'_>, node: &Node, id: Id) -> Stage {
        let calls = self.sites.get(&node.site).copied().unwrap_or_default();
        Stage {
            id,
            name: self.name(Place::Scope(piece.catalog.name_of(node.site)), calls),
            timing: if node.kind == Kind::Call { Timing::Ended } else { Timing::Unfinished },
            start_ns: node.start_ns,
            end_ns: node.end_ns,
            widest: [node.start_ns, node.end_ns],
            thread: piece.frame.thread.key,
            entered_ns: node.end_ns.saturating_sub(node.local_ns()),
            turn: 0,
        }
    }

    /// A folded call ran when it recorded the value, and for no longer than the longest call.
    fn in_fold(&mut self, piece: Piece<'_>, value: &Value, node: &Node) -> Stage {
        let whole = self.stage(piece, node, Id::of(value));
        let stage = Stage { timing: Timing::Folded, ..moment(piece, value, whole.name) };
        let calls = self.names[whole.name].calls;
        // A fold holds polls too, whose futures may have begun and ended anywhere else.
        let Some(fold) = node.fold().filter(|fold| fold.count > 0 && !calls.are_futures) else {
            return widened(stage, calls.longest_ns);
        };
        let [earliest, latest] = widened(stage, fold.max_ns).widest;
        let widest = [earliest.max(node.start_ns), latest.min(node.end_ns)];
        Stage { widest: [widest[0].min(value.at_ns), widest[1].max(value.at_ns)], ..stage }
    }

    /// Gives each value in [`Self::parts`] the times of its whole call.
    fn join_parts(&mut self) -> Result<()> {
        let mut parts = std::mem::take(&mut self.parts).finish()?;
        let (mut key, mut whole, mut last_id, mut ids) = (None, None::<Stage>, None, 0);
        while let Some(record) = parts.pop()? {
            let ([a, b, c, meaning, ..], part) = (record, Stage::at_end_of(&record));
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

/// The stage of a value in `part`. `whole` is the last that the log says about its call.
fn joined(part: Stage, whole: Option<Stage>, calls: Calls) -> Stage {
    let Stage { id, thread, entered_ns, .. } = part;
    match whole {
        Some(whole) => Stage { id, thread, entered_ns, ..whole },
        // A future's polls can be written while its last one, which has its times, is folded.
        None if calls.folded > 0 => {
            widened(Stage { timing: Timing::Folded, ..part }, calls.longest_ns)
        }
        None => part,
    }
}

/// `stage` as a part of a call that took at most `longest_ns`.
fn widened(stage: Stage, longest_ns: u64) -> Stage {
    let earliest = stage.end_ns.saturating_sub(longest_ns).min(stage.start_ns);
    let latest = stage.start_ns.saturating_add(longest_ns).max(stage.end_ns);
    Stage { widest: [earliest, latest], ..stage }
}

fn moment(piece: Piece<'_>, value: &Value, name: usize) -> Stage {
    let at_ns = value.at_ns;
    Stage {
        id: Id::of(value),
        name,
        timing: Timing::Moment,
        start_ns: at_ns,
        end_ns: at_ns,
        widest: [at_ns; 2],
        thread: piece.frame.thread.key,
        entered_ns: at_ns,
        turn: 0,
    }
}

/// Fills in [`Stage::turn`], and sorts the stages by id.
fn number_turns(mut by_start: Sorted<{ 1 + WORDS }>, names: usize) -> Result<Sorted<WORDS>> {
    let (mut by_id, mut latest) = (Sorter::default(), vec![(None, 0); names]);
    while let Some(record) = by_start.pop()? {
        let stage = Stage::at_end_of(&record);
        let (id, turn) = &mut latest[stage.name];
        *turn += u64::from(id.replace(stage.id) != Some(stage.id));
        by_id.push(Stage { turn: *turn, ..stage }.to_words())?;
    }
    by_id.finish()
}
