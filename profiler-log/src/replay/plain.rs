//! The loop that nearly all words pass through: plain begins and ends.
//!
//! It is the writer's main cost, so it calls almost nothing and leaves all else to its caller.

use super::Replay;
use super::calls::Calls;
use super::sites::KnownSite;
use super::statistics::Statistics;
use super::timebase::Timebase;
use super::tree::Tree;
use crate::events::Word;

/// How many repeated calls are taken at a time.
const REPEATS: usize = 128;

/// Room for the starts and ends of repeated calls.
pub(super) type Spans = [[u64; 2]; REPEATS];

/// Why the loop has stopped.
pub(super) enum Stop {
    NoMoreWords,
    /// The frame is complete, or has grown too large.
    FrameIsDue,
    /// It has taken this word, and done nothing with it.
    Unusual(u64),
}

/// Counts calls.
#[inline(never)]
pub(super) fn count<W>(
    words: &mut W,
    last_ns: &mut u64,
    calls: &mut Calls,
    replay: &mut Replay,
) -> Stop
where
    W: Iterator<Item = u64> + Clone,
{
    read(words, last_ns, calls, None, replay)
}

/// Counts calls, and adds them to `tree`.
#[inline(never)]
pub(super) fn build<W>(
    words: &mut W,
    last_ns: &mut u64,
    calls: &mut Calls,
    tree: &mut Tree,
    replay: &mut Replay,
) -> Stop
where
    W: Iterator<Item = u64> + Clone,
{
    read(words, last_ns, calls, Some(tree), replay)
}

#[inline(always)]
fn read<W>(
    rest: &mut W,
    last_ns: &mut u64,
    calls: &mut Calls,
    mut tree: Option<&mut Tree>,
    replay: &mut Replay,
) -> Stop
where
    W: Iterator<Item = u64> + Clone,
{
    let Replay { timebase, sites, statistics, spans, is_behind, .. } = replay;
    // Local copies stay in registers.
    let (mut words, mut clock, is_behind) = (rest.clone(), timebase.reader(*last_ns), *is_behind);
    let stop = loop {
        let Some(word) = words.next() else { break Stop::NoMoreWords };
        if let Word::Begin { site, ticks } = Word::parse(word) {
            let awaits_root = tree.as_ref().is_some_and(|tree| tree.awaits_root(is_behind));
            let Some(site) = sites.known(site).filter(|_| !awaits_root) else {
                break Stop::Unusual(word);
            };
            let start_ns = clock.read(ticks, timebase);
            let mut after_next = words.clone();
            let Some(ticks) = after_next.next().and_then(Word::plain_end) else {
                calls.begin(*site, start_ns, statistics);
                tree.iter_mut().for_each(|tree| tree.begin());
                continue;
            };
            words = after_next;
            let end_ns = clock.read(ticks, timebase);
            calls.leaf(site.name, end_ns - start_ns, statistics);
            if let Some(tree) = &mut tree {
                tree.leaf(site, start_ns, end_ns, is_behind);
            }
            if words.clone().next().is_some_and(|next| Word::has_payload_of(next, word)) {
                let tree = tree.as_deref_mut();
                let state = (&mut *calls, &mut *statistics, tree);
                let mut last_ns = end_ns;
                words = repeat(words, &mut last_ns, site, timebase, state, spans, is_behind);
                clock.skip_to(last_ns);
            }
        } else {
            let Some(ticks) = Word::plain_end(word).filter(|_| calls.is_plain()) else {
                break Stop::Unusual(word);
            };
            let call = calls.end_plain(clock.read(ticks, timebase), statistics);
            if let Some((tree, call)) = tree.as_mut().zip(call) {
                tree.end_plain(call, is_behind);
            }
        }
        if tree.as_ref().is_some_and(|tree| tree.has_ended_root() || tree.is_too_large()) {
            break Stop::FrameIsDue;
        }
    };
    (*rest, *last_ns) = (words, clock.last_ns());
    stop
}

/// Takes further calls of `site` without children, as a loop makes them. Nothing has to be looked
/// up for those, and the tree can decide about many at once.
#[inline(never)]
fn repeat<W>(
    mut words: W,
    last_ns: &mut u64,
    site: &KnownSite,
    timebase: &Timebase,
    (calls, statistics, mut tree): (&mut Calls, &mut Statistics, Option<&mut Tree>),
    spans: &mut Spans,
    is_behind: bool,
) -> W
where
    W: Iterator<Item = u64> + Clone,
{
    let (begin, times) = (Word::begin(site.key, 0), &mut statistics.of(site.name).times);
    let (sum_before, mut clock) = (times.sum(), timebase.reader(*last_ns));
    loop {
        let (room, until_ns) = match &tree {
            Some(tree) => tree.room_for_leaves(site, clock.last_ns(), is_behind),
            None => (REPEATS, u64::MAX),
        };
        let mut count = 0;
        for span in &mut spans[..room.min(REPEATS)] {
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
        tree.iter_mut().for_each(|tree| tree.leaves(site, &spans[..count], is_behind));
        if count < REPEATS {
            calls.add_children(times.sum() - sum_before);
            *last_ns = clock.last_ns();
            return words;
        }
    }
}
