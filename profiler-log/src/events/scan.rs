//! A quick look at some words, by which a thread finds the sites that flood it.

use super::{
    ALLOCATED, ARGUMENT, BEGIN_WITH_EXTRAS, CLOSE_SPAN, DIVIDED, Ending, SiteKey, TICK_MASK,
    UNTIMED, USED, WAITED, Word,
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
    /// A count cannot stand for such a call: the program has recorded values in it, or taken its id.
    Irreplaceable,
    /// It is a span with fields, or with an id.
    Detailed,
    /// It has several polls. Their lengths do not tell how long it takes.
    Suspended,
}

/// A scope that [`scan`] has seen the begin of.
#[derive(Clone, Copy, Default)]
struct Open {
    site: SiteKey,
    ticks: u64,
    is_poll: bool,
    /// It has values or an id.
    has_more: bool,
}

/// Tells `note` of the scopes that begin in `words`.
pub fn scan(words: impl Iterator<Item = u64>, mut note: impl FnMut(SiteKey, Sighting)) {
    // It is a ring, in which the innermost `known` count.
    let (mut open, mut depth, mut known) = ([Open::default(); LEVELS], 0usize, 0);
    let (mut arguments, mut count) = ([0; 3], 0);
    for word in words {
        let top = (known > 0).then_some(&mut open[depth % LEVELS]);
        let begun = match Word::parse(word) {
            Word::Begin { site, ticks } => Open { site, ticks, ..Open::default() },
            Word::End { ending, ticks: end } => {
                let Some(&mut Open { site, ticks, is_poll, has_more }) = top else { continue };
                let is_span = ending.has(Ending::FIRST_EXIT) || ending.has(Ending::CLOSES_SPAN);
                let is_whole = !is_poll || is_span || ending.has(Ending::LAST_POLL);
                if has_more {
                    note(site, if is_span { Sighting::Detailed } else { Sighting::Irreplaceable });
                }
                let length = end.wrapping_sub(ticks) & TICK_MASK;
                note(
                    site,
                    if is_whole { Sighting::Call { ticks, length } } else { Sighting::Suspended },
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
                        let (site, ticks) = (keys as SiteKey, Word::ticks(word));
                        if earlier_polls > 0 {
                            note(site, Sighting::Suspended);
                        }
                        Open { site, ticks, is_poll: future != 0, has_more: false }
                    }
                    (ALLOCATED | UNTIMED | USED | DIVIDED.. | WAITED | CLOSE_SPAN, _)
                    | (_, None) => continue,
                    (_, Some(top)) => {
                        top.has_more = true;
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
            (vec![poll(6, 0), Event::Value(7, Number::Int(1))], Ending::FIRST_EXIT),
        ] {
            events.into_iter().for_each(|event| event.encode(|| 10, |word| words.push(word)));
            words.extend([Word::allocated(1, 8).unwrap(), Word::end(ending, 13)]);
        }
        scan(words.into_iter(), |site, sighting| seen.push((site, sighting)));
        let is_call = |it: &(_, _)| it.1 == Sighting::Call { ticks: 10, length: 3 };
        let (calls, others): (Vec<_>, Vec<_>) = seen.into_iter().partition(is_call);
        assert!(calls.iter().map(|it| it.0).eq([1, 2, 3, 5, 6]));
        let [of_4, of_5] = [4, 5].map(|site| (site, Sighting::Suspended));
        assert_eq!(others, [(2, Sighting::Irreplaceable), of_4, of_5, (6, Sighting::Detailed)]);
    }
}
