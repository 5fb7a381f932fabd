//! The loop that nearly all words pass through: plain begins and ends of ordinary calls.
//!
//! It is the writer's main cost, so it calls almost nothing. At any other word it stops, and leaves
//! that word to [`Stream`](super::Stream).

use super::Replay;
use super::calls::Calls;
use super::retention::Threshold;
use super::sites::{KnownSite, Sites};
use super::statistics::Statistics;
use super::timebase::Timebase;
use super::tree::{LONG_NS, Tree};
use crate::events::Word;
use crate::{Distribution, NameId};

/// How many repeated calls [`repeat`] reads at a time.
const REPEATS: usize = 128;

/// A buffer for the start and the end of each of those calls.
pub(super) type CallTimes = [[u64; 2]; REPEATS];

/// Why the loop has stopped.
pub(super) enum Stop {
    NoMoreWords,
    /// See [`Tree::may_be_due`].
    FrameIsDue,
    /// This word was taken from the iterator, and the caller must handle it.
    Unusual(u64),
}

/// Up to `calls` calls may pass, if each takes at most `longest_ns` and ends before `until_ns`.
struct PassLimits {
    calls: usize,
    longest_ns: u64,
    until_ns: u64,
}

/// Says which calls this loop may end by itself. The others, such as long ones, need a decision on
/// whether they are written. The loop is compiled once for each implementation.
trait CallFilter {
    /// The limits for the next calls of `name`.
    fn limits(&self, name: NameId) -> PassLimits;

    /// Notes that this many calls of `name` have passed.
    fn count(&mut self, _name: NameId, _calls: usize) {}

    /// Whether a call may pass. If so, it is counted.
    #[inline(always)]
    fn pass(&mut self, name: NameId, start_ns: u64, end_ns: u64) -> bool {
        let PassLimits { calls, longest_ns, until_ns } = self.limits(name);
        let passes = calls > 0 && end_ns - start_ns <= longest_ns && end_ns < until_ns;
        if passes {
            self.count(name, 1);
        }
        passes
    }
}

/// Passes every call that takes at most `NS`.
struct UpTo<const NS: u64>;

impl<const NS: u64> CallFilter for UpTo<NS> {
    #[inline(always)]
    fn limits(&self, _name: NameId) -> PassLimits {
        PassLimits { calls: usize::MAX, longest_ns: NS, until_ns: u64::MAX }
    }
}

/// Passes the calls that `PROFILER_KEEP` is certain not to keep.
struct BelowThresholds<'a> {
    by_name: &'a mut [Threshold],
    /// These two are copied from the thread's `StallWatcher`.
    above_ns: u64,
    from_ns: u64,
}

impl CallFilter for BelowThresholds<'_> {
    #[inline(always)]
    fn limits(&self, name: NameId) -> PassLimits {
        let threshold = self.by_name[name.index()];
        PassLimits {
            calls: threshold.calls_left as usize,
            longest_ns: threshold.above_ns.min(self.above_ns),
            until_ns: self.from_ns,
        }
    }

    #[inline(always)]
    fn count(&mut self, name: NameId, calls: usize) {
        self.by_name[name.index()].calls_left -= calls as u32;
    }
}

/// Reads words until it has to stop. It counts each call, and adds it to the `tree` if there is
/// one. `last_ns` is the time of the latest event, before and after.
#[inline]
pub(super) fn read<W>(
    words: &mut W,
    last_ns: &mut u64,
    calls: &mut Calls,
    mut tree: Option<&mut Tree>,
    replay: &mut Replay,
) -> Stop
where
    W: Iterator<Item = u64> + Clone,
{
    let Replay { timebase, sites, statistics, call_times, retention, .. } = replay;
    let known = (&*sites, &*timebase, &mut **call_times);
    let watcher = tree.as_mut().and_then(|tree| tree.watcher()).map(|it| (it.above_ns, it.from_ns));
    if let Some((retention, (above_ns, from_ns))) = retention.as_mut().zip(watcher) {
        let filter = BelowThresholds { by_name: &mut retention.thresholds, above_ns, from_ns };
        run::<_, _, true>(words, last_ns, known, calls, statistics, tree, filter)
    } else if tree.is_some() {
        run::<_, _, true>(words, last_ns, known, calls, statistics, tree, UpTo::<LONG_NS>)
    } else {
        run::<_, _, false>(words, last_ns, known, calls, statistics, None, UpTo::<{ u64::MAX }>)
    }
}

/// The loop itself. `FRAMES` says whether there is a `tree`, so that the compiler can drop the
/// checks.
#[inline(never)]
fn run<W: Iterator<Item = u64> + Clone, S: CallFilter, const FRAMES: bool>(
    rest: &mut W,
    last_ns: &mut u64,
    (sites, timebase, call_times): (&Sites, &Timebase, &mut CallTimes),
    calls: &mut Calls,
    statistics: &mut Statistics,
    tree: Option<&mut Tree>,
    mut filter: S,
) -> Stop {
    // Local copies stay in registers.
    let (mut words, mut clock) = (rest.clone(), timebase.reader(*last_ns));
    let mut tree = match tree {
        None if FRAMES => return Stop::NoMoreWords,
        tree => tree.filter(|_| FRAMES),
    };
    let stop = loop {
        let Some(word) = words.next() else { break Stop::NoMoreWords };
        if let Word::Begin { site, ticks } = Word::parse(word) {
            let awaits_root = tree.as_ref().is_some_and(|tree| tree.awaits_root());
            let Some(site) = sites.known(site).filter(|_| !awaits_root) else {
                break Stop::Unusual(word);
            };
            let start_ns = clock.read(ticks, timebase);
            // Look ahead, with copies: if the next word ends this scope, it needs no place on a
            // stack.
            let (mut after_next, mut later) = (words.clone(), clock);
            let end_ns =
                after_next.next().and_then(Word::plain_end).map(|it| later.read(it, timebase));
            let Some(end_ns) = end_ns.filter(|&end_ns| filter.pass(site.name, start_ns, end_ns))
            else {
                calls.begin(*site, start_ns, statistics);
                tree.iter_mut().for_each(|tree| tree.begin());
                continue;
            };
            (words, clock) = (after_next, later);
            calls.leaf(site.name, end_ns - start_ns, statistics);
            tree.iter_mut().for_each(|tree| tree.leaf(site, start_ns, end_ns));
            if words.clone().next().is_some_and(|next| Word::has_payload_of(next, word)) {
                let (mut last_ns, times) = (end_ns, &mut statistics.of(site.name).times);
                let (sum_before, tree) = (times.sum(), tree.as_deref_mut());
                words = repeat(
                    words,
                    &mut last_ns,
                    (site, timebase, call_times),
                    times,
                    tree,
                    &mut filter,
                );
                calls.add_children(times.sum() - sum_before);
                clock.skip_to(last_ns);
            }
        } else {
            let Some((ticks, (name, start_ns))) = Word::plain_end(word).zip(calls.plain_top())
            else {
                break Stop::Unusual(word);
            };
            let end_ns = clock.read(ticks, timebase);
            if !filter.pass(name, start_ns, end_ns) {
                break Stop::Unusual(word);
            }
            if let Some((call, tree)) = calls.end_plain(end_ns, statistics).zip(tree.as_mut()) {
                tree.end_plain(call);
            }
        }
        if tree.as_ref().is_some_and(|tree| tree.may_be_due()) {
            break Stop::FrameIsDue;
        }
    };
    (*rest, *last_ns) = (words, clock.last_ns());
    stop
}

/// Reads further calls of `site` that have no children, as a loop in the host makes them. They need
/// no look-up, and the tree can write or fold many at once. Returns the words that are left.
#[inline(never)]
fn repeat<W: Iterator<Item = u64> + Clone>(
    mut words: W,
    last_ns: &mut u64,
    (site, timebase, call_times): (&KnownSite, &Timebase, &mut CallTimes),
    times: &mut Distribution,
    mut tree: Option<&mut Tree>,
    filter: &mut impl CallFilter,
) -> W {
    let (begin, mut clock) = (Word::begin(site.key, 0), timebase.reader(*last_ns));
    loop {
        let PassLimits { calls, longest_ns, until_ns } = filter.limits(site.name);
        let (room, room_until_ns) =
            tree.as_ref().map_or((REPEATS, u64::MAX), |tree| tree.room_for_leaves(site));
        let until_ns = until_ns.min(room_until_ns).min(clock.last_ns().saturating_add(longest_ns));
        let mut count = 0;
        for call in &mut call_times[..REPEATS.min(calls).min(room)] {
            let (mut rest, mut later) = (words.clone(), clock);
            let Some(first) = rest.next().filter(|&it| Word::has_payload_of(it, begin)) else {
                break;
            };
            let Some(ticks) = rest.next().and_then(Word::plain_end) else { break };
            *call = [later.read(Word::ticks(first), timebase), later.read(ticks, timebase)];
            if call[1] >= until_ns {
                break;
            }
            times.add(call[1] - call[0]);
            (words, clock, count) = (rest, later, count + 1);
        }
        filter.count(site.name, count);
        tree.iter_mut().for_each(|tree| tree.leaves(site, &call_times[..count]));
        if count < REPEATS {
            *last_ns = clock.last_ns();
            return words;
        }
    }
}
