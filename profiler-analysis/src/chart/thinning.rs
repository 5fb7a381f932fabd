//! The second pass: turns frames into segments, and gives each a priority.
//!
//! The points of the charts come first, then the scopes around them. Any other scope's priority is
//! its length relative to the whole picture or, inside a plotted call, relative to that call's
//! median. The slowest frames have room of their own, so that they stay whole.

use std::collections::BTreeMap;

use foldhash::HashMap;
use profiler_log::{Kind, Node, UNTIMED, Value};

use super::cells::{TimeCell, stretch_of};
use super::plan::{Interest, Lanes, Plan};
use super::series::Lineup;
use super::shortlist::{Priority, Segment, Shortlist};
use super::verdicts::TypicalCalls;
use crate::Result;
use crate::index::Index;
use crate::index::call::Position;
use crate::index::point::{Group, Spot};
use crate::input::{Input, Piece, RunFacts};

/// A call that the plan wants has at least this priority, and no other segment does.
pub const POINT_PRIORITY: f64 = 2.0 * ANCESTOR_PRIORITY;
/// The priority of the scopes around a wanted call. All remaining segments have at most half of it.
const ANCESTOR_PRIORITY: f64 = 1e12;
/// The reserved priority of a thread's last nodes, which is above that of any slow frame.
const LAST_PRIORITY: f64 = 1e9;
/// An ordinary segment's priority is its width in a picture of this many pixels.
const PIXELS: f64 = 1000.0;
/// In a log with more values than this, a segment keeps only its first [`FEW_VALUES`]. A scope that
/// is still open keeps the latest of each name.
const MANY_VALUES: u64 = 40_000;
const FEW_VALUES: usize = 32;

/// Reads `input` again, and fills the empty `shortlist`. If there are `typical` calls to find, the
/// pass finds them too, and gives each segment its spot.
pub fn thin(
    input: &Input,
    index: &Index,
    plan: &Plan,
    lineup: &Lineup,
    shortlist: Shortlist,
    mut typical: Option<&mut TypicalCalls>,
) -> Result<Shortlist> {
    let (from_ns, to_ns) = index.window();
    let mut pass = SecondPass {
        plan,
        lineup,
        shortlist,
        pixel_ns: (to_ns - from_ns).max(1) as f64 / PIXELS,
        values_per_segment: if index.rows.value_count() > MANY_VALUES {
            FEW_VALUES
        } else {
            usize::MAX
        },
        open: HashMap::default(),
        nodes_before_last: plan.nodes_before_last.clone(),
        call_counts: HashMap::default(),
        last_id: 0,
    };
    let has_paths = typical.is_some();
    let visit = |piece: Piece<'_>| {
        pass.add(&piece);
        typical.iter_mut().for_each(|it| it.add(piece));
        Ok(())
    };
    if has_paths { input.read_with_paths(visit) } else { input.read(visit) }?;
    Ok(pass.finish(&index.run))
}

/// A segment whose descendants are being walked. They can still raise its priority.
struct Ancestor {
    segment: Box<Segment>,
    /// Set within a wanted call, and handed down to the descendants.
    interest: Option<Interest>,
    /// Its lane and its row there. `None` if the timeline has no lane for it.
    place: Option<(u64, u32)>,
}

struct SecondPass<'a> {
    plan: &'a Plan,
    lineup: &'a Lineup,
    shortlist: Shortlist,
    /// The time that one of the [`PIXELS`] stands for.
    pixel_ns: f64,
    values_per_segment: usize,
    /// By the thread's key, the scopes that its latest frame left open, outermost first.
    open: HashMap<u64, Vec<Ancestor>>,
    /// What is left of [`Plan::nodes_before_last`].
    nodes_before_last: HashMap<u64, u64>,
    /// How many calls of each group have been read. Only a log without start times needs this.
    call_counts: HashMap<Group, u64>,
    last_id: u64,
}

impl SecondPass<'_> {
    fn add(&mut self, piece: &Piece) {
        let frame = piece.frame;
        self.shortlist.threads.entry(frame.thread.key).or_insert_with(|| frame.thread.clone());
        let mut values: Vec<&Value> = frame.values.iter().collect();
        values.sort_by_key(|value| value.node);
        // A frame that holds only values says nothing about the scopes that are open.
        let left_open =
            if frame.nodes.is_empty() { None } else { self.open.remove(&frame.thread.key) };
        let mut left_open = Vec::from_iter(left_open.into_iter().flatten().map(Some));
        let (ranks_meanwhile, wanted) =
            (self.plan.ranks_during(frame), self.plan.wanted_in(piece.number));
        let is_special = |(_, node): &(usize, &Node)| {
            !node.is_plain() && node.kind != Kind::Fold || node.link().is_some()
        };
        // The nodes that may matter more than their length says, and so raise their ancestors.
        let mut special =
            Vec::from_iter(frame.nodes.iter().enumerate().filter(is_special).map(|it| it.0));
        special.extend(wanted.into_iter().flat_map(BTreeMap::keys));
        special.sort_unstable();

        let first_of_last =
            self.nodes_before_last.get_mut(&frame.thread.key).map_or(u64::MAX, |left| {
                std::mem::replace(left, left.saturating_sub(frame.nodes.len() as u64))
            });

        let (mut ancestors, mut still_open) = (Vec::<Ancestor>::new(), Vec::new());
        // The depth of the outermost ancestor that is in a series, and of one that was thinned out.
        let (mut series_at, mut thinned_at) = (u32::MAX, u32::MAX);
        let mut is_untimed = false;
        for (index, node) in frame.nodes.iter().enumerate().rev() {
            if node.depth == 1 {
                let name = || piece.catalog.name(piece.catalog.name_of(node.site));
                is_untimed = node.kind == Kind::Fold && name() == UNTIMED;
            }
            // Untimed calls have no place in time, and would seem to lie within other calls.
            if is_untimed {
                continue;
            }
            let level = node.depth as usize - 1;
            let place = self.place_of(piece, node, &mut series_at);
            if node.depth <= thinned_at {
                self.leave_to(node.depth, &mut ancestors, &mut still_open);
                while special.pop_if(|at| *at > index).is_some() {}
                let next_special = special.last().map(|&at| (at, &frame.nodes[at]));
                let has_special = next_special.is_some_and(|(at, it)| {
                    at == index || (it.depth > node.depth && it.end_ns >= node.start_ns)
                });
                // Where calls go by their number, each has to be counted.
                let is_ordinary =
                    !has_special && piece.context.has_start_times && (index as u64) < first_of_last;
                let interest = ancestors.last().and_then(|it| it.interest);
                let is_thinned = is_ordinary
                    && self.shortlist.would_thin_out(self.priority(
                        node,
                        interest,
                        &ranks_meanwhile,
                    ));
                thinned_at = if is_thinned { node.depth } else { u32::MAX };
                if is_ordinary && place.is_none() {
                    continue;
                }
                if let Some(parent) = ancestors.last_mut().filter(|_| is_thinned) {
                    parent.segment.children += 1;
                }
            }
            // Nothing below a scope that is thinned out matters more than it does.
            if node.depth >= thinned_at {
                if let Some(place) = place {
                    self.shortlist.cells.add(TimeCell::of(
                        node,
                        piece.catalog.name_of(node.site),
                        place,
                    ));
                }
                continue;
            }
            let is_same_scope = |open: &mut Ancestor| {
                let before = &open.segment.node;
                before.site == node.site && (node.resumed || before.start_ns == node.start_ns)
            };
            let before = left_open.get_mut(level).and_then(|open| open.take_if(is_same_scope));
            let own = wanted
                .and_then(|it| it.get(&index).copied())
                .or_else(|| self.plan.interest_in_part(&frame.thread, node));
            let mut entered =
                self.enter(piece, node, ancestors.last_mut(), before, own, &ranks_meanwhile);
            entered.place = place;
            if index as u64 >= first_of_last {
                entered.segment.priority.reserved = LAST_PRIORITY;
            }
            entered.segment.spot = (!piece.paths.is_empty()).then(|| Spot::of(*piece, index));
            entered.segment.position = Position { frame: piece.number, node: index };
            let first_own = values.partition_point(|value| value.node < Some(index as u32));
            for value in values.drain(first_own..).filter(|value| value.node == Some(index as u32))
            {
                self.attach(piece, value, &mut entered.segment);
            }
            ancestors.push(entered);
        }
        self.leave_to(1, &mut ancestors, &mut still_open);
        // This frame does not go on with these scopes, so their ends were lost or filtered out.
        for abandoned in left_open.into_iter().flatten() {
            self.offer(abandoned);
        }
        if !still_open.is_empty() {
            still_open.sort_by_key(|open| open.segment.depth);
            self.open.insert(frame.thread.key, still_open);
        }
        for value in values.into_iter().filter(|value| value.node.is_none()) {
            self.add_value_outside_scopes(piece, value);
        }
    }

    /// The lane of `node` and its row there. `series_at` is kept from node to node.
    #[inline(always)]
    fn place_of(&self, piece: &Piece, node: &Node, series_at: &mut u32) -> Option<(u64, u32)> {
        let on_thread = (piece.frame.thread.key, node.depth);
        match self.plan.lanes {
            Lanes::Threads => Some(on_thread),
            Lanes::Series => Some((self.lineup.series_of(piece, node)? as u64, 1)),
            Lanes::ThreadsWithinSeries => {
                if node.depth <= *series_at {
                    *series_at =
                        self.lineup.series_of(piece, node).map_or(u32::MAX, |_| node.depth);
                }
                (node.depth >= *series_at).then_some(on_thread)
            }
        }
    }

    fn add_value_outside_scopes(&mut self, piece: &Piece, value: &Value) {
        // The node is made a poll because a poll counts as no call.
        let node = Node::new(Kind::Poll, value.site, 1, value.at_ns, value.at_ns);
        let mut marker = self.enter(piece, &node, None, None, None, &[]);
        marker.place = (self.plan.lanes == Lanes::Threads).then_some((piece.frame.thread.key, 1));
        marker.segment.is_value = true;
        marker.segment.series = None;
        self.attach(piece, value, &mut marker.segment);
        self.offer(marker);
    }

    /// Makes the segment of `node`, or goes on with `before`, the same scope in an earlier slice.
    /// `own` is set if it is a wanted call, or a part of one.
    fn enter(
        &mut self,
        piece: &Piece,
        node: &Node,
        mut parent: Option<&mut Ancestor>,
        before: Option<Ancestor>,
        own: Option<Interest>,
        ranks_meanwhile: &[usize],
    ) -> Ancestor {
        let (thread, name) = (&piece.frame.thread, piece.catalog.name_of(node.site));
        let mut segment = before.map(|before| before.segment).unwrap_or_else(|| {
            self.last_id += 1;
            if let Some(parent) = &mut parent {
                parent.segment.children += 1;
            }
            self.shortlist.boxed(Segment::new(self.last_id, thread, name, node))
        });
        segment.set_node(node);
        segment.parent = parent.as_ref().map(|parent| parent.segment.id);
        segment.series = self.lineup.series_of(piece, node);
        if !piece.context.has_start_times {
            let frame = Group::Frame(piece.context.frame_name.unwrap_or(name));
            let group = if node.depth == 1 { frame } else { Group::Scope(name) };
            let count = self.call_counts.entry(group).or_default();
            *count += 1;
            segment.number = *count;
        }

        let of_caller = parent.and_then(|parent| parent.interest);
        let inherited = self.plan.interest_in_parent(thread, node).or(of_caller);
        let mut interest = own.into_iter().chain(inherited).reduce(Interest::strongest);
        let ((from, to), calls) = (stretch_of(node), &self.plan.whole_calls);
        if node.link().is_some_and(|link| link.parent_id != 0)
            && interest.is_none_or(|interest| interest.rank.is_none())
            && let Some(rank) = self.overlapped(node, ranks_meanwhile)
            && calls[rank].start <= from
            && to <= calls[rank].end
        {
            // This may be work for a scope deep in that call. The plan knows only the call's own
            // id, so the work is taken to be part of the call.
            interest = Some(Interest {
                scale_ns: interest.map_or(self.pixel_ns, |it| it.scale_ns),
                rank: Some(rank),
            });
        }
        let Priority { mut general, reserved } = self.priority(node, interest, ranks_meanwhile);
        // All polls of a wanted future have an interest, but only the last one is its point.
        if own.is_some() && node.kind != Kind::Poll {
            general += POINT_PRIORITY;
        }
        segment.priority.general = segment.priority.general.max(general);
        segment.priority.reserved = segment.priority.reserved.max(reserved);
        Ancestor { segment, interest, place: None }
    }

    /// The best rank of a whole call that ran while `node` did.
    #[inline(always)]
    fn overlapped(&self, node: &Node, ranks_meanwhile: &[usize]) -> Option<usize> {
        let ((from, to), calls) = (stretch_of(node), &self.plan.whole_calls);
        ranks_meanwhile
            .iter()
            .copied()
            .find(|&rank| calls[rank].start < to && from < calls[rank].end)
    }

    /// In the room for the slowest frames, the scopes inside such a frame come before what other
    /// threads did meanwhile. Next counts the frame's rank, then the length.
    #[inline(always)]
    fn priority(
        &self,
        node: &Node,
        interest: Option<Interest>,
        ranks_meanwhile: &[usize],
    ) -> Priority {
        let scale_ns = interest.map_or(self.pixel_ns, |it| it.scale_ns.min(self.pixel_ns));
        let general = (node.local_ns() as f64 / scale_ns).min(ANCESTOR_PRIORITY / 2.0);
        let (calls, enclosing) = (&self.plan.whole_calls, interest.and_then(|it| it.rank));
        let reserved =
            enclosing.or_else(|| self.overlapped(node, ranks_meanwhile)).map_or(0.0, |rank| {
                let by_rank =
                    calls.len() - rank + if enclosing.is_some() { calls.len() } else { 0 };
                let ((from, to), call) = (stretch_of(node), &calls[rank]);
                // This stays below 1, so it only decides between segments of one rank.
                by_rank as f64
                    + (to - from) as f64
                        / ((to - from) as f64 + (call.end - call.start) as f64 + 1.0)
            });
        Priority { general, reserved }
    }

    fn attach(&self, piece: &Piece, value: &Value, segment: &mut Segment) {
        let (name, values) = (piece.catalog.name_of(value.site), &mut segment.values);
        if values.len() >= self.values_per_segment {
            segment.thinned_values += 1;
            if !matches!(segment.node.kind, Kind::Open | Kind::Unfinished) {
                return;
            }
            let is_outdated = |at: &usize| {
                values[*at].0 == name || values[at + 1..].iter().any(|it| it.0 == values[*at].0)
            };
            values.remove((0..values.len()).find(is_outdated).unwrap_or(0));
        }
        if values.is_empty() {
            // Most scopes with a value have only one.
            values.reserve_exact(1);
        }
        values.push((name, value.datum.clone()));
    }

    /// Finishes the ancestors at `depth` and below. Each raises its parent's priority to its
    /// own, so that the scopes around a segment are not thinned out before the segment is.
    fn leave_to(&mut self, depth: u32, ancestors: &mut Vec<Ancestor>, open: &mut Vec<Ancestor>) {
        while let Some(left) = ancestors.pop_if(|it| it.segment.node.depth >= depth) {
            if let Some(parent) = ancestors.last_mut() {
                let Priority { general, reserved } = &mut parent.segment.priority;
                *general = general.max(left.segment.priority.general.min(ANCESTOR_PRIORITY));
                *reserved = reserved.max(left.segment.priority.reserved);
            }
            match left.segment.node.kind {
                Kind::Open => open.push(left),
                _ => self.offer(left),
            }
        }
    }

    /// Offers a finished segment to the shortlist, if the timeline has a lane for it.
    fn offer(&mut self, Ancestor { mut segment, place, .. }: Ancestor) {
        if let Some(place) = place {
            (segment.lane, segment.depth) = place;
            self.shortlist.offer(segment);
        }
    }

    fn finish(mut self, run: &RunFacts) -> Shortlist {
        let mut open: Vec<Ancestor> = self.open.drain().flat_map(|(_, open)| open).collect();
        open.sort_by_key(|open| open.segment.id);
        for mut open in open {
            // On any other thread the scope did end, and only a filter has hidden its end.
            if run.gaps.open_threads.contains(&open.segment.thread.key) {
                open.segment.node.kind = Kind::Unfinished;
            }
            self.offer(open);
        }
        self.shortlist.shrink_to(usize::MAX, 0.0, usize::MAX);
        self.shortlist
    }
}
