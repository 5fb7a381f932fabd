//! The loop that nearly all words pass through: plain begins and ends of ordinary calls.
//!
//! It is the writer's main cost, so it calls almost nothing and leaves all else to its caller.

use super::Replay;
use super::calls::Calls;
use super::retention::Gate;
use super::sites::{KnownSite, Sites};
use super::statistics::Statistics;
use super::timebase::Timebase;
use super::tree::{LONG_NS, Tree};
use crate::events::Word;
use crate::{Distribution, NameId};

/// How many repeated calls are taken at a time.
const REPEATS: usize = 128;

/// Room for the starts and ends of repeated calls.
pub(super) type Spans = [[u64; 2]; REPEATS];

/// Why the loop has stopped.
pub(super) enum Stop {
    NoMoreWords,
    /// See [`Tree::needs_attention`].
    FrameIsDue,
    /// It has taken this word, and done nothing with it.
    Unusual(u64),
}

/// Tells the calls that need no decision. The loop is compiled once for each.
trait Sieve {
    /// How many calls of `name` may pass, if each is at most so long and ends before that time.
    fn room(&self, name: NameId) -> (usize, u64, u64);

    fn count(&mut self, _name: NameId, _calls: usize) {}

    #[inline(always)]
    fn pass(&mut self, name: NameId, start_ns: u64, end_ns: u64) -> bool {
        let (calls, longest_ns, until_ns) = self.room(name);
        let passes = calls > 0 && end_ns - start_ns <= longest_ns && end_ns < until_ns;
        if passes {
            self.count(name, 1);
        }
        passes
    }
}

/// Calls that are at most so long.
struct UpTo<const NS: u64>;

impl<const NS: u64> Sieve for UpTo<NS> {
    #[inline(always)]
    fn room(&self, _name: NameId) -> (usize, u64, u64) {
        (usize::MAX, NS, u64::MAX)
    }
}

/// Calls that `PROFILER_KEEP` has no interest in.
struct Gates<'a> {
    by_name: &'a mut [Gate],
    above_ns: u64,
    from_ns: u64,
}

impl Sieve for Gates<'_> {
    #[inline(always)]
    fn room(&self, name: NameId) -> (usize, u64, u64) {
        let gate = self.by_name[name.index()];
        (gate.calls_left as usize, gate.above_ns.min(self.above_ns), self.from_ns)
    }

    #[inline(always)]
    fn count(&mut self, name: NameId, calls: usize) {
        self.by_name[name.index()].calls_left -= calls as u32;
    }
}

/// Counts calls, and adds them to the `tree` if there is one.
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
    let Replay { timebase, sites, statistics, spans, retention, .. } = replay;
    let known = (&*sites, &*timebase, &mut **spans);
    let witness = tree.as_mut().and_then(|tree| tree.witness()).map(|it| (it.above_ns, it.from_ns));
    if let Some((retention, (above_ns, from_ns))) = retention.as_mut().zip(witness) {
        let sieve = Gates { by_name: &mut retention.gates, above_ns, from_ns };
        run::<_, _, true>(words, last_ns, known, calls, statistics, tree, sieve)
    } else if tree.is_some() {
        run::<_, _, true>(words, last_ns, known, calls, statistics, tree, UpTo::<LONG_NS>)
    } else {
        run::<_, _, false>(words, last_ns, known, calls, statistics, None, UpTo::<{ u64::MAX }>)
    }
}

#[inline(never)]
fn run<W: Iterator<Item = u64> + Clone, S: Sieve, const FRAMES: bool>(
    rest: &mut W,
    last_ns: &mut u64,
    (sites, timebase, spans): (&Sites, &Timebase, &mut Spans),
    calls: &mut Calls,
    statistics: &mut Statistics,
    tree: Option<&mut Tree>,
    mut sieve: S,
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
            let (mut after_next, mut later) = (words.clone(), clock);
            let end_ns =
                after_next.next().and_then(Word::plain_end).map(|it| later.read(it, timebase));
            let Some(end_ns) = end_ns.filter(|&end_ns| sieve.pass(site.name, start_ns, end_ns))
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
                words =
                    repeat(words, &mut last_ns, (site, timebase, spans), times, tree, &mut sieve);
                calls.add_children(times.sum() - sum_before);
                clock.skip_to(last_ns);
            }
        } else {
            let Some((ticks, (name, start_ns))) = Word::plain_end(word).zip(calls.plain_top())
            else {
                break Stop::Unusual(word);
            };
            let end_ns = clock.read(ticks, timebase);
            if !sieve.pass(name, start_ns, end_ns) {
                break Stop::Unusual(word);
            }
            if let Some((call, tree)) = calls.end_plain(end_ns, statistics).zip(tree.as_mut()) {
                tree.end_plain(call);
            }
        }
        if tree.as_ref().is_some_and(|tree| tree.needs_attention()) {
            break Stop::FrameIsDue;
        }
    };
    (*rest, *last_ns) = (words, clock.last_ns());
    stop
}

/// Takes further calls of `site` without children, as a loop makes them. Nothing has to be looked
/// up for those, and the tree can decide about many at once.
#[inline(never)]
fn repeat<W: Iterator<Item = u64> + Clone>(
    mut words: W,
    last_ns: &mut u64,
    (site, timebase, spans): (&KnownSite, &Timebase, &mut Spans),
    times: &mut Distribution,
    mut tree: Option<&mut Tree>,
    sieve: &mut impl Sieve,
) -> W {
    let (begin, mut clock) = (Word::begin(site.key, 0), timebase.reader(*last_ns));
    loop {
        let (calls, longest_ns, until_ns) = sieve.room(site.name);
        let room = tree.as_ref().map_or((REPEATS, u64::MAX), |tree| tree.room_for_leaves(site));
        let until_ns = until_ns.min(room.1).min(clock.last_ns().saturating_add(longest_ns));
        let mut count = 0;
        for span in &mut spans[..REPEATS.min(calls).min(room.0)] {
            let (mut rest, mut later) = (words.clone(), clock);
            let Some(first) = rest.next().filter(|&it| Word::has_payload_of(it, begin)) else {
                break;
            };
            let Some(ticks) = rest.next().and_then(Word::plain_end) else { break };
            *span = [later.read(Word::ticks(first), timebase), later.read(ticks, timebase)];
            if span[1] >= until_ns {
                break;
            }
            times.add(span[1] - span[0]);
            (words, clock, count) = (rest, later, count + 1);
        }
        sieve.count(site.name, count);
        tree.iter_mut().for_each(|tree| tree.leaves(site, &spans[..count]));
        if count < REPEATS {
            *last_ns = clock.last_ns();
            return words;
        }
    }
}
