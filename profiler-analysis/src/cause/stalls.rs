//! Chooses the worst calls of any name, by how much longer they took than is usual on their path.
//!
//! A stall makes each of its callers slow too. So a call is left out if stalls inside it explain its
//! extra time. If they do not, it stands for them.
//!
//! By wall time, a long poll is a stall too. It stands for its own future, and for those it held up.

use std::cmp::Reverse;

use profiler_log::{Distribution, Kind, Node, readable_ns};

use super::condition::Matches;
use super::explain::Suspect;
use super::question::{Overview, Question};
use super::ranking::{Call, Candidates};
use super::victims::{StallingPoll, StallingPolls};
use crate::Result;
use crate::index::call::Clock;
use crate::index::point::Spot;
use crate::index::tree::upwards;
use crate::index::usual::{Baseline, BySpot};
use crate::index::{Index, Wanted};
use crate::input::Input;
use crate::names::{LISTED, ShortNames};
use crate::stacks::{Hang, StackFinder};

/// A stall helps to explain a caller if it has at least one part in this many of its extra time.
/// Many small ones are better told as one slow caller.
const SIGNIFICANT_PART: u64 = 8;

#[derive(Debug)]
struct Stall {
    call: Call,
    spot: Spot,
    extra_ns: u64,
}

/// The worst stalls so far.
struct Stalls<'a> {
    index: &'a Index,
    /// The worst first.
    list: Vec<Stall>,
    /// More are kept than are shown, because one caller can replace many.
    room: usize,
}

impl Stalls<'_> {
    /// A call needs more extra time than this to get on the list.
    #[inline(always)]
    fn least_ns(&self) -> u64 {
        self.list.get(self.room - 1).map_or(0, |last| last.extra_ns)
    }

    /// Whether `outer` called `inner`, or had it as a worker.
    fn is_around(&self, outer: &Stall, inner: &Stall) -> bool {
        let (catalog, [own, other]) =
            (&self.index.run.catalog, [&outer.call.node, &inner.call.node]);
        // A worker can end a little after the parent that waited for it.
        if !(own.start_ns..=own.end_ns).contains(&other.start_ns.midpoint(other.end_ns))
            || own.start_ns > other.start_ns
        {
            return false;
        }
        let is_same_thread = outer.call.thread.key == inner.call.thread.key;
        if is_same_thread && own.future().is_none() && other.future().is_none() {
            return own.depth < other.depth;
        }
        let travels =
            own.future().is_some() || self.index.workers.of(catalog.name_of(own.site)).exist;
        (is_same_thread || travels)
            && outer.call.thread.run_key == inner.call.thread.run_key
            && upwards(inner.spot.path, catalog).skip(1).any(|(path, _)| path == outer.spot.path)
    }

    /// The calls inside `stall` must have been offered before it.
    fn offer(&mut self, stall: Stall) {
        let inside = self.list.iter().filter(|it| self.is_around(&stall, it)).map(|it| it.extra_ns);
        let explained_ns = inside
            .filter(|ns| *ns >= stall.extra_ns / SIGNIFICANT_PART)
            .fold(0, u64::saturating_add);
        let threshold_ns = self.index.baselines.of(stall.spot).threshold_ns();
        let is_spike = threshold_ns.is_some_and(|ns| stall.call.ns > ns);
        // A long call varies by itself. Unless it is a spike, it must not hide the stalls in it.
        if explained_ns >= stall.extra_ns - stall.extra_ns / if is_spike { 4 } else { 2 } {
            return;
        }
        let mut list = std::mem::take(&mut self.list);
        list.retain(|it| !(is_spike && self.is_around(&stall, it)));
        list.insert(list.partition_point(|it| it.extra_ns >= stall.extra_ns), stall);
        list.truncate(self.room);
        self.list = list;
    }

    /// The `top` worst. Workers and futures can follow their callers in the log, so all are first
    /// offered again, the deepest first.
    fn worst(mut self, top: usize) -> Vec<Stall> {
        let mut all = std::mem::take(&mut self.list);
        all.sort_by_cached_key(|it| {
            Reverse(upwards(it.spot.path, &self.index.run.catalog).count())
        });
        all.into_iter().for_each(|stall| self.offer(stall));
        self.list.truncate(top);
        self.list
    }
}

pub(super) fn choose_stalls(
    input: &Input,
    question: &Question,
    overview: &mut Overview,
) -> Result<(Index, Vec<Suspect>)> {
    let Question { top, clock, .. } = *question;
    let wanted = Wanted { usual: Some(clock), values: true, workers: true, ..Wanted::default() };
    let mut stacks = StackFinder::default();
    let mut polls = StallingPolls::default();
    let index = Index::read_also(input, wanted, |piece| {
        stacks.add(piece);
        // A poll does not have the values of its call, so `--where` could not choose among them.
        if clock == Clock::Wall && question.conditions.is_empty() {
            polls.add(piece, top);
        }
    })?;
    let mut matches = Matches::of_all(input, &question.conditions, &index)?;
    let mut stalls = Stalls { index: &index, list: Vec::new(), room: 8 * top + 32 };
    let (mut typical, mut worst_folded) = (BySpot::<Candidates>::default(), None::<Stall>);
    input.read_with_paths(|piece| {
        polls.find_victims(piece);
        let fits = Vec::from_iter(matches.iter_mut().map(|it| it.of_nodes(piece)));
        for (at, node) in piece.frame.nodes.iter().enumerate() {
            let spot = Spot::of(piece, at);
            let Baseline { count, median_ns, .. } = index.baselines.of(spot);
            let ns = match node.kind {
                _ if count < 2 => None,
                Kind::Call => clock.of(node, &piece.frame.thread),
                _ => clock.add_to(&mut Distribution::default(), node, &piece.frame.thread),
            };
            let Some(ns) = ns else { continue };
            let (call, extra_ns) =
                (|| Call::at(piece, at, clock, ns), ns.saturating_sub(median_ns));
            if node.kind == Kind::Call {
                typical.entry(spot).offer(ns, Some(median_ns), call);
            }
            if extra_ns > stalls.least_ns() && fits.iter().all(|fits| fits[at]) {
                let stall = Stall { call: call(), spot, extra_ns };
                if node.kind == Kind::Call {
                    if !polls.explain(&stall.call, extra_ns) {
                        stalls.offer(stall);
                    }
                } else if worst_folded.as_ref().is_none_or(|it| it.extra_ns < extra_ns) {
                    worst_folded = Some(stall);
                }
            }
        }
        Ok(())
    })?;

    stalls.list.retain(|it| !polls.explain(&it.call, it.extra_ns));
    let (worst, polls) = (stalls.worst(top), polls.finish());
    let short = ShortNames::new(&index.run.catalog);
    let mut extras =
        Vec::from_iter(worst.iter().map(|it| it.extra_ns).chain(polls.iter().map(|it| it.call.ns)));
    extras.sort_unstable_by_key(|ns| Reverse(*ns));
    let least_ns = extras.get(top - 1).copied().unwrap_or(0);
    overview.warnings.extend(hangs(&index, stacks, least_ns, &short));
    let is_shown = |folded: &Stall| {
        let meets = |it: &Node| {
            it.start_ns <= folded.call.node.end_ns && folded.call.node.start_ns <= it.end_ns
        };
        let stalls = worst.iter().filter(|it| it.call.thread.key == folded.call.thread.key);
        // A long poll delays futures that end on any thread.
        let mut shown = stalls
            .map(|it| (&it.call, it.extra_ns))
            .chain(polls.iter().map(|it| (&it.call, it.call.ns)));
        shown.any(|(call, extra_ns)| meets(&call.node) && extra_ns >= folded.extra_ns / 2)
    };
    if let Some(Stall { call, extra_ns, .. }) =
        worst_folded.filter(|it| it.extra_ns > least_ns && !is_shown(it))
    {
        let (name, extra) =
            (short.get(index.run.catalog.name_of(call.node.site)), readable_ns(extra_ns));
        overview.warnings.push(format!(
            "a call of {name} took {extra} more than usual, but was folded and cannot be shown"
        ));
    }
    overview.notes.extend(Matches::caveats(&matches));
    if clock == Clock::Busy {
        overview.notes.extend(index.run.futures_note(index.run.scope_names.iter().copied()));
    }
    let mut suspects = Vec::from_iter(worst.into_iter().map(|Stall { call, spot, extra_ns }| {
        let median_ns = index.baselines.of(spot).median_ns;
        let nearest = typical.get(spot).and_then(|it| it.nearest(median_ns));
        let typical = nearest.filter(|it| it.ns.abs_diff(median_ns) <= extra_ns / 2).cloned();
        let name = index.run.catalog.name_of(call.node.site);
        Suspect { name, longest_ns: u64::MAX, call, typical, median_ns, victims: None }
    }));
    suspects.extend(polls.into_iter().map(|StallingPoll { call, victims }| {
        let (name, victims) = (index.run.catalog.name_of(call.node.site), Some(victims));
        Suspect { name, longest_ns: u64::MAX, call, typical: None, median_ns: 0, victims }
    }));
    suspects.sort_by_key(|it| Reverse(it.call.ns.saturating_sub(it.median_ns)));
    suspects.truncate(top);
    Ok((index, suspects))
}

/// A line for each thread that is still in a call which has taken far longer than usual. A hang has
/// not ended, and so is no call that could be ranked.
fn hangs(index: &Index, stacks: StackFinder, least_ns: u64, short: &ShortNames) -> Vec<String> {
    let mut lines = Vec::new();
    for stack in stacks.finish().into_iter().filter(|it| it.never_ends(&index.run)) {
        let hang = stack.hang(|it| index.baselines.of(it.origin.spot));
        let Some(Hang { scope, usual, extra_ns }) = hang.filter(|it| it.extra_ns > least_ns) else {
            continue;
        };
        let thread = index.run.thread_label(&stack.thread.name, stack.thread.id);
        let name = short.get(index.run.catalog.name_of(scope.node.site));
        let [age, median] = [extra_ns + usual.median_ns, usual.median_ns].map(readable_ns);
        let line = format!(
            "{thread} has not left {name} after {age}, though that usually takes {median}; see `perfinfo stacks`"
        );
        lines.push((Reverse(extra_ns), line));
    }
    lines.sort();
    lines.into_iter().take(LISTED).map(|(_, line)| line).collect()
}
