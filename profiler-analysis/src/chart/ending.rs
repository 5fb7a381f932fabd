//! How a run ends: what has become of its processes, and the scopes that its threads never left.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use profiler_log::read::MISSING_SCOPE;
use profiler_log::{Kind, Node, SUSPENDED_FUTURES, SiteId, Thread};

use crate::Result;
use crate::index::point::{Group, Point};
use crate::index::usual::Baseline;
use crate::index::{Index, Wanted};
use crate::input::{Input, Life, Piece, selects};
use crate::stacks::{Hang, OpenScope, Stack, StackFinder};

/// A group has at most this many points of scopes that never ended, the longest.
const UNENDED_POINTS: usize = 20;
/// A scope without a usual time may be meant to last. It is a point only if its thread has mostly
/// stood still in it, and if it began after the first of this many parts of the run.
const EARLY_PART: u64 = 20;
/// Of the futures that were suspended at the end, this many of each site are looked at, the oldest.
const SUSPENDED_OF_SITE: usize = 3;
/// Of the threads that are in no scope, only this many are kept, those that recorded last.
const IDLE_THREADS: usize = 16;

pub struct RunEnd {
    /// For each of [`Input::processes`].
    pub lives: Vec<Life>,
    /// Each thread's, at the end of its log. Threads that hang come first, the worst first. The others
    /// follow by when they last recorded something, the latest first. A suspended future is a stack of
    /// its own, and is here only if it hangs.
    pub stacks: Vec<Stack>,
    /// How many futures were between two polls.
    pub suspended: usize,
    /// The points of the scopes that never ended.
    points: HashMap<Group, Vec<Point>>,
}

impl RunEnd {
    /// Makes the first pass of a picture, and so also returns the index.
    pub fn read(input: &Input, wanted: Wanted) -> Result<(Index, Self)> {
        // A process that ends meanwhile must not be taken for one that had ended.
        let lives = Vec::from_iter(input.lives().into_iter().map(|(life, _)| life));
        let (mut finder, mut suspended) =
            (StackFinder::default(), HashMap::<SiteId, usize>::default());
        let index = Index::read_also(input, wanted, |piece| {
            if let [future @ Node { kind: Kind::Unfinished, .. }] = &piece.frame.nodes[..]
                && is_suspended(&piece.frame.thread)
            {
                let count = suspended.entry(future.site).or_default();
                *count += 1;
                if *count > SUSPENDED_OF_SITE {
                    return;
                }
            }
            // Pictures show a scope whole, also where it goes on beyond `--to`.
            finder.add(Piece { to_ns: u64::MAX, ..piece })
        })?;
        let (run, selection, mut stacks) = (&index.run, input.selection(), finder.finish());
        // A recovery puts untimed calls on a made-up thread.
        stacks.retain(|stack| stack.thread.id != 0 || !stack.open.is_empty());
        for stack in &mut stacks {
            let never_ends = run.reaches_end() || stack.never_ends(run);
            // The filters may have hidden the end of a scope that they do not want.
            stack.open.retain(|OpenScope { node, .. }| {
                never_ends
                    && node.start_ns <= *run.window.end()
                    && selects(&selection, node.site, &run.catalog)
                    && run.catalog.name(run.catalog.name_of(node.site)) != MISSING_SCOPE
            });
        }
        stacks.retain(|it| !is_suspended(&it.thread) || hang_of(it, &index).is_some());
        stacks.sort_by_cached_key(|it| {
            let (is_thread, hang) = (!is_suspended(&it.thread), hang_of(it, &index));
            // A future that waits too long does not explain a death.
            let hang = hang.filter(|_| is_thread || !lives.contains(&Life::Died));
            Reverse((hang.map(|it| (is_thread, it.extra_ns)), is_thread, it.last_event_ns))
        });
        let mut idle = 0..;
        stacks.retain(|it| !it.open.is_empty() || idle.next() < Some(IDLE_THREADS));
        stacks.shrink_to_fit();
        let points = unended_points(&stacks, &index);
        Ok((index, Self { lives, stacks, suspended: suspended.values().sum(), points }))
    }

    pub fn points_of(&self, group: Group) -> &[Point] {
        self.points.get(&group).map_or(&[], Vec::as_slice)
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.points.values().flatten()
    }
}

/// The hang of a thread or, by its name's wall times, of a suspended future.
pub fn hang_of<'a>(stack: &'a Stack, index: &Index) -> Option<Hang<'a>> {
    stack.hang(|scope| {
        if !is_suspended(&stack.thread) {
            return index.baselines.of(scope.origin.spot);
        }
        let row = index.rows.get(Group::Scope(index.run.catalog.name_of(scope.node.site)));
        row.map(|row| Baseline::of(row.times(true))).unwrap_or_default()
    })
}

/// Whether `thread` is the made-up one that has the futures which were between two polls at the end.
pub fn is_suspended(thread: &Thread) -> bool {
    &*thread.name == SUSPENDED_FUTURES
}

fn unended_points(stacks: &[Stack], index: &Index) -> HashMap<Group, Vec<Point>> {
    let (run, mut points) = (&index.run, HashMap::<Group, Vec<Point>>::default());
    let early_ns = run.origin_ns + (run.end_ns - run.origin_ns) / EARLY_PART;
    // A suspended future's age is a wall time, which says nothing of its busy time.
    for stack in
        stacks.iter().filter(|it| run.has_start_times && (run.by_wall || !is_suspended(&it.thread)))
    {
        let (mut names, silent_ns) =
            (HashSet::default(), stack.at_ns.saturating_sub(stack.last_event_ns));
        for &OpenScope { ref node, start_ns, origin } in &stack.open {
            let has_usual_time = index.baselines.of(origin.spot).threshold_ns().is_some();
            let stands_still = start_ns > early_ns && silent_ns >= (stack.at_ns - start_ns) / 2;
            // A recursion counts once.
            if !names.insert(run.catalog.name_of(node.site)) || !(has_usual_time || stands_still) {
                continue;
            }
            let point = Point::new(node, &stack.thread, origin, stack.at_ns - start_ns);
            let frame = Group::Frame(origin.spot.frame_name.unwrap_or(point.name));
            for group in
                [Group::Scope(point.name)].into_iter().chain((node.depth == 1).then_some(frame))
            {
                let longest = points.entry(group).or_default();
                let place = longest.partition_point(|it| it.busy_ns >= point.busy_ns);
                longest.insert(place, Point { name: group.name(), ..point });
                longest.truncate(UNENDED_POINTS);
            }
        }
    }
    points
}
