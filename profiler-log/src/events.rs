//! Events as 64-bit words: what recording threads write.
//!
//! ```text
//!  63                  18 17            2 1    0
//! | ticks, low 46 bits   | site          | 0 0  |  a plain begin
//! | ticks                | ending        | 0 1  |  the end of the innermost open scope
//! | argument, 62 bits                    | 1 0  |  belongs to the next operation
//! | ticks                | operation     | 1 1  |  any other event
//! ```
//!
//! Every word stands alone, so an event may straddle two chunks. 46 bits last over six hours at
//! 3 GHz; the writer restores the rest from its own readings.

use crate::Number;

/// Stands for a site in events; never 0.
pub type SiteKey = u16;
/// Stands for a call path in events; 0 is the empty path.
pub type PathKey = u16;

pub(crate) const TICK_SHIFT: u32 = 18;
/// The bits of the counter that a word holds.
pub const TICK_MASK: u64 = u64::MAX >> TICK_SHIFT;
const ARGUMENT_BITS: u32 = 62;
const MAX_ARGUMENTS: usize = 4;

const BEGIN: u64 = 0;
const END: u64 = 1;
const ARGUMENT: u64 = 2;
const OPERATION: u64 = 3;

const BEGIN_WITH_EXTRAS: u16 = 0;
const VALUE: u16 = 1;
const MARK: u16 = 2;
const WAITED: u16 = 3;

/// The scope that `current()` saw. An `id` of 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parent {
    /// What its [`Event::Mark`] called it.
    pub id: u64,
    /// Its call path, itself included.
    pub path: PathKey,
}

/// What few begins have. Ids have at most 62 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// What was given as `parent =`.
    pub parent: Parent,
    /// The future that this is a poll of, or 0.
    pub future: u64,
    /// How many of its polls were recorded before this one.
    pub earlier_polls: u64,
}

/// How a scope ended, as flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ending(u16);

impl Ending {
    /// It returned.
    pub const PLAIN: Self = Self(0);
    /// A panic unwound through it.
    pub const PANICKED: Self = Self(1);
    /// The last poll of its future.
    pub const LAST_POLL: Self = Self(2);
    /// Its future was dropped before it completed.
    pub const CANCELLED: Self = Self(4);
    /// One of the future's polls could not be recorded, so its times are unknown.
    pub const DAMAGED: Self = Self(8);
    /// It was still open when the poll around it ended, so it lacks its time after the `.await`.
    pub const CUT_SHORT: Self = Self(16);

    /// With `flag` added, if `set`.
    #[inline]
    pub fn with(self, flag: Self, set: bool) -> Self {
        if set { Self(self.0 | flag.0) } else { self }
    }

    /// Whether `flag` is set.
    #[inline]
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

/// Everything but plain begins and ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Opens a scope.
    Begin(SiteKey, Extras),
    /// Records a number in the innermost open scope.
    Value(SiteKey, Number),
    /// Gives the innermost open scope an id.
    Mark(u64),
    /// The thread has just waited this many nanoseconds for the writer.
    Waited(u64),
}

impl Event {
    /// The most words that one event takes.
    pub const MAX_WORDS: usize = MAX_ARGUMENTS + 1;

    /// Passes the event's words to `push`. The clock is read last, and once.
    #[inline]
    pub fn encode(self, ticks: impl FnOnce() -> u64, mut push: impl FnMut(u64)) {
        let (operation, arguments) = match self {
            Self::Begin(site, extras) if extras == Extras::default() => {
                return push(Word::begin(site, ticks()));
            }
            Self::Begin(site, Extras { parent, future, earlier_polls }) => {
                let keys = u64::from(site) | u64::from(parent.path) << 16;
                (BEGIN_WITH_EXTRAS, [keys, future, earlier_polls, parent.id])
            }
            Self::Value(site, number) => {
                let (kind, bits) = number.to_bits();
                let part = |index: u32| (bits >> (index * ARGUMENT_BITS)) as u64 & u64::MAX >> 2;
                (VALUE, [u64::from(site) | u64::from(kind) << 16, part(0), part(1), part(2)])
            }
            Self::Mark(id) => (MARK, [id, 0, 0, 0]),
            Self::Waited(ns) => (WAITED, [ns, 0, 0, 0]),
        };
        let used = arguments.iter().rposition(|&argument| argument != 0).map_or(0, |last| last + 1);
        arguments[..used].iter().for_each(|argument| push(argument << 2 | ARGUMENT));
        push(Word::stamped(OPERATION, operation, ticks()));
    }
}

/// One word, taken apart.
#[derive(Clone, Copy, Debug)]
pub enum Word {
    /// A begin without extras.
    Begin {
        /// Where the scope is in the source.
        site: SiteKey,
        /// When it began.
        ticks: u64,
    },
    /// The end of the innermost open scope.
    End {
        /// How it ended.
        ending: Ending,
        /// When it ended.
        ticks: u64,
    },
    /// For [`Decoder::feed`].
    Other,
}

impl Word {
    #[inline(always)]
    fn stamped(kind: u64, payload: u16, ticks: u64) -> u64 {
        ticks << TICK_SHIFT | u64::from(payload) << 2 | kind
    }

    /// The word for a begin without extras.
    #[inline(always)]
    pub fn begin(site: SiteKey, ticks: u64) -> u64 {
        Self::stamped(BEGIN, site, ticks)
    }

    /// The word for an end.
    #[inline(always)]
    pub fn end(ending: Ending, ticks: u64) -> u64 {
        Self::stamped(END, ending.0, ticks)
    }

    /// The ticks of `word`, if it is the end of a scope that returned.
    #[inline(always)]
    pub(crate) fn plain_end(word: u64) -> Option<u64> {
        Self::has_payload_of(word, Self::end(Ending::PLAIN, 0)).then_some(Self::ticks(word))
    }

    /// Whether two words are the same but for their ticks.
    #[inline(always)]
    pub(crate) fn has_payload_of(word: u64, other: u64) -> bool {
        (word ^ other) << (u64::BITS - TICK_SHIFT) == 0
    }

    #[inline(always)]
    pub(crate) fn ticks(word: u64) -> u64 {
        word >> TICK_SHIFT
    }

    /// Takes `word` apart.
    #[inline(always)]
    pub fn parse(word: u64) -> Self {
        let (payload, ticks) = ((word >> 2) as u16, word >> TICK_SHIFT);
        match word & 3 {
            BEGIN => Self::Begin { site: payload, ticks },
            END => Self::End { ending: Ending(payload), ticks },
            _ => Self::Other,
        }
    }
}

/// A word that no recording thread writes. The event that it belonged to is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadWord;

/// Collects the words of an [`Event`].
#[derive(Debug, Default)]
pub struct Decoder {
    arguments: [u64; MAX_ARGUMENTS],
    count: usize,
}

impl Decoder {
    /// The event and its ticks, if `word` completes one.
    pub fn feed(&mut self, word: u64) -> Result<Option<(Event, u64)>, BadWord> {
        if word & 3 == ARGUMENT {
            *self.arguments.get_mut(self.count).ok_or(BadWord)? = word >> 2;
            self.count += 1;
            return Ok(None);
        }
        let [first, second, third, fourth] = std::mem::take(self).arguments;
        let (site, tag) = (first as u16, (first >> 16) as u16);
        let event = match (word >> 2) as u16 {
            BEGIN_WITH_EXTRAS => {
                let parent = Parent { id: fourth, path: tag };
                Event::Begin(site, Extras { parent, future: second, earlier_polls: third })
            }
            VALUE => {
                let parts = [fourth, third, second].into_iter();
                let bits = parts.fold(0u128, |bits, part| bits << ARGUMENT_BITS | u128::from(part));
                Event::Value(site, Number::from_bits(tag, bits).ok_or(BadWord)?)
            }
            MARK => Event::Mark(first),
            WAITED => Event::Waited(first),
            _ => return Err(BadWord),
        };
        Ok(Some((event, word >> TICK_SHIFT)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_their_words() {
        let parent = Parent { id: u64::MAX >> 2, path: u16::MAX };
        let numbers = [0, 1, -1, i128::MIN, i128::MAX, u64::MAX.into()].map(Number::Int);
        let others =
            [Number::Huge(u128::MAX), Number::F32(!0), Number::F64(!0), Number::Bool(true)];
        let values = numbers.into_iter().chain(others).map(|number| Event::Value(9, number));
        let mut decoder = Decoder::default();
        for event in values.chain([
            Event::Mark(77),
            Event::Waited(5000),
            Event::Begin(u16::MAX, Extras { parent, ..Extras::default() }),
            Event::Begin(1, Extras { future: 5, earlier_polls: 3, ..Extras::default() }),
        ]) {
            let mut decoded = Vec::new();
            event.encode(|| u64::MAX, |word| decoded.push(decoder.feed(word).unwrap()));
            assert!(decoded.len() <= Event::MAX_WORDS);
            assert_eq!(decoded.into_iter().flatten().collect::<Vec<_>>(), [(event, TICK_MASK)]);
        }
    }

    #[test]
    fn an_unknown_operation_is_no_event() {
        assert_eq!(Decoder::default().feed(Word::stamped(OPERATION, 999, 0)), Err(BadWord));
    }
}
