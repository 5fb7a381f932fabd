//! A quick look at some words, by which a thread finds the sites that flood it.

use super::{
    ALLOCATED, ARGUMENT, BEGIN_WITH_EXTRAS, CLOSE_SPAN, DIVIDED, Ending, SiteKey, TICK_MASK, USED,
    WAITED, Word,
};

/// Only this many of the innermost open scopes are followed.
const LEVELS: usize = 64;

/// What [`scan`] has seen of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// A whole call, with its begin's stamp and its length.
    Call {
        /// When it began.
        ticks: u64,
        /// How many ticks it took.
        length: u64,
    },
    /// A count cannot stand for such a call: it has values, an id, or several polls.
    Irreplaceable,
}

/// Tells `note` of the scopes that begin in `words`.
pub fn scan(words: impl Iterator<Item = u64>, mut note: impl FnMut(SiteKey, Sighting)) {
    // The site and stamp of each, and whether it is a poll. It is a ring, in which `known` count.
    let (mut open, mut depth, mut known) = ([(0, 0, false); LEVELS], 0usize, 0);
    let (mut arguments, mut count) = ([0; 3], 0);
    for word in words {
        let top = (known > 0).then_some(open[depth % LEVELS]);
        let begun = match Word::parse(word) {
            Word::Begin { site, ticks } => (site, ticks, false),
            Word::End { ending, ticks: end } => {
                let Some((site, ticks, is_poll)) = top else { continue };
                let is_whole =
                    !is_poll || ending.has(Ending::LAST_POLL) || ending.has(Ending::FIRST_EXIT);
                let length = end.wrapping_sub(ticks) & TICK_MASK;
                note(
                    site,
                    if is_whole {
                        Sighting::Call { ticks, length }
                    } else {
                        Sighting::Irreplaceable
                    },
                );
                (depth, known) = (depth - 1, known - 1);
                continue;
            }
            Word::Other if word & 3 == ARGUMENT => {
                if let Some(argument) = arguments.get_mut(count) {
                    (*argument, count) = (word >> 2, count + 1);
                }
                continue;
            }
            Word::Other => {
                let [keys, future, earlier_polls] = std::mem::take(&mut arguments);
                count = 0;
                match ((word >> 2) as u16, top) {
                    (BEGIN_WITH_EXTRAS, _) => {
                        if earlier_polls > 0 {
                            note(keys as SiteKey, Sighting::Irreplaceable);
                        }
                        (keys as SiteKey, Word::ticks(word), future != 0)
                    }
                    (ALLOCATED | USED | DIVIDED.. | WAITED | CLOSE_SPAN, _) | (_, None) => continue,
                    (_, Some((site, ..))) => {
                        note(site, Sighting::Irreplaceable);
                        continue;
                    }
                }
            }
        };
        (depth, known) = (depth + 1, LEVELS.min(known + 1));
        open[depth % LEVELS] = begun;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Number;
    use crate::events::{Event, Extras};

    #[test]
    fn whole_calls_are_told_from_those_with_values_or_several_polls() {
        let (mut words, mut seen) = (vec![Word::end(Ending::PLAIN, 1)], Vec::new());
        let poll = |site, earlier_polls| {
            Event::Begin(site, Extras { future: 9, earlier_polls, ..Extras::default() })
        };
        for (events, ending) in [
            (vec![Event::Begin(1, Extras::default())], Ending::PLAIN),
            (
                vec![Event::Begin(2, Extras::default()), Event::Value(7, Number::Int(1))],
                Ending::PLAIN,
            ),
            (vec![poll(3, 0)], Ending::LAST_POLL),
            (vec![poll(4, 0)], Ending::PLAIN),
            (vec![poll(5, 1)], Ending::LAST_POLL),
        ] {
            events.into_iter().for_each(|event| event.encode(|| 10, |word| words.push(word)));
            words.extend([Word::allocated(1, 8).unwrap(), Word::end(ending, 13)]);
        }
        scan(words.into_iter(), |site, sighting| seen.push((site, sighting)));
        let (call, other) = (Sighting::Call { ticks: 10, length: 3 }, Sighting::Irreplaceable);
        assert_eq!(
            seen,
            [(1, call), (2, other), (2, call), (3, call), (4, other), (5, other), (5, call)]
        );
    }
}
