//! Events as 64-bit words: what recording threads write.
//!
//! ```text
//!  63                  18 17            2 1    0
//! | ticks, low 46 bits   | site          | 0 0  |  a plain begin
//! | ticks                | ending        | 0 1  |  the end of the innermost open scope
//! | argument, 62 bits                    | 1 0  |  belongs to the next operation
//! | bytes        | count | ALLOCATED     | 1 1  |  allocations in the innermost open scope
//! | ns | calls | sample  | UNTIMED       | 1 1  |  untimed calls since the last begin or end
//! | ticks                | operation     | 1 1  |  any other event
//! ```
//!
//! Every word says what kind it is, so an event may be split between two chunks. 46 bits of ticks
//! last over six hours at 3 GHz, and the writer knows the higher bits from reading the counter
//! itself.

pub mod chunk;
mod decoder;
pub(crate) mod saved;
mod scan;
mod sheets;
mod text;
mod word;

use std::sync::Arc;

pub use decoder::{BadWord, Decoder};
pub use scan::{Sighting, scan};
pub use sheets::Sheets;
pub use text::TextEvent;
pub use word::Word;

use crate::model::without_trailing_zeros;
use crate::{Number, Usage};
use text::{TEXT_BYTES_PER_WORD, pack_text};

/// Stands for a site in events; never 0.
pub type SiteKey = u16;
/// Stands for a call path in events; 0 is the empty path.
pub type PathKey = u16;
/// Stands for one call of `profiler::measure`.
pub type MeasurementKey = u32;

pub(crate) const TICK_SHIFT: u32 = 18;
/// The bits of the counter that a word holds.
pub const TICK_MASK: u64 = u64::MAX >> TICK_SHIFT;
const ARGUMENT_BITS: u32 = 62;
const MAX_ARGUMENT: u64 = (1 << ARGUMENT_BITS) - 1;
/// The most arguments of a begin, a number, a mark or a wait.
const MAX_ARGUMENTS: usize = 4;

// The kinds of word, in its lowest two bits.
const BEGIN: u64 = 0;
const END: u64 = 1;
const ARGUMENT: u64 = 2;
const OPERATION: u64 = 3;

// What a word of the kind `OPERATION` does.
const BEGIN_WITH_EXTRAS: u16 = 0;
const VALUE: u16 = 1;
const MARK: u16 = 2;
const WAITED: u16 = 3;
const TEXT: u16 = 4;
const CLOSE_SPAN: u16 = 5;
const ALLOCATED: u16 = 6;
const USED: u16 = 7;
const HELD_BY: u16 = 8;
const KEEP: u16 = 9;
const UNTIMED: u16 = 10;
const MEASURE: u16 = 11;
/// This operation and all above it are a `USED` whose sleep has been divided. The number beyond it
/// says how many parts in [`WHOLE_SLEEP`] were a wait for a CPU.
const DIVIDED: u16 = 1 << 15;
const WHOLE_SLEEP: u16 = u16::MAX - DIVIDED;

/// Whether `word` is the end of a scope.
pub(crate) fn is_end(word: u64) -> bool {
    word & 3 == END
}

/// The scope that `current()` saw. An `id` of 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parent {
    /// The id that an [`Event::Mark`] gave it.
    pub id: u64,
    /// Its call path, itself included.
    pub path: PathKey,
    /// What measures it; 0 if that is not known. A begin does not store it: see [`Event::Measure`].
    pub measurement: MeasurementKey,
}

/// The parts of a begin that most begins do not have. Ids have at most 62 bits.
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
pub struct Ending(pub(crate) u16);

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
    /// The end of a span's first poll. If [`Word::CLOSE_SPAN`] follows, that poll was the whole
    /// call.
    pub const FIRST_EXIT: Self = Self(32);
    /// With [`Self::LAST_POLL`]: this poll only says that a span is closed, and adds nothing to its
    /// time.
    pub const CLOSES_SPAN: Self = Self(64);
    /// There was no room to record the thread states that were due.
    pub const LACKS_STATES: Self = Self(128);
    /// There was no room to record the scope's last allocations.
    pub const LACKS_ALLOCATIONS: Self = Self(256);
    /// With [`Self::CLOSES_SPAN`]: the span's latest entry may only have dropped its future.
    pub const AFTER_DROP: Self = Self(512);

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

/// Any event but an end. [`Word`] has a quicker form for a begin without extras.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Opens a scope.
    Begin(SiteKey, Extras),
    /// Records a number in the innermost open scope.
    Value(SiteKey, Number),
    /// Records a text in the innermost open scope. Recording threads write it as a [`TextEvent`].
    Text(SiteKey, Arc<str>),
    /// Gives the innermost open scope an id.
    Mark(u64),
    /// The thread has just waited this many nanoseconds for the writer.
    Waited(u64),
    /// What the thread has used since its previous report.
    Used {
        /// The allocations since the last begin or end, and the thread states and page faults of
        /// the last `interval_ns`.
        usage: Usage,
        /// The time since the previous reading, or 0 if this event has no reading.
        interval_ns: u64,
    },
    /// The innermost open scope is a long wait for a lock that another thread had taken.
    HeldBy(Taking),
    /// The innermost open scope is to be written, with its children.
    Keep,
    /// The scopes that begin from here on belong to this measurement.
    Measure(MeasurementKey),
}

/// What a thread has counted since its last begin or end. It comes right before the next one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UntimedCalls {
    /// How many calls that were.
    pub calls: u64,
    /// The sum of their estimated self times, and of what counting them cost.
    pub ns: u64,
    /// The begin that follows is a *sample*: a call that is timed although its site is counted.
    pub precedes_sample: bool,
}

/// Who took a lock, where and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taking {
    /// The system's id of the thread.
    pub thread_id: u64,
    /// The start of the thread's name as UTF-8, padded with zeros.
    pub thread_name: [u8; Self::NAME_BYTES],
    /// The scopes that the thread was in.
    pub path: PathKey,
    /// How many ticks before this event the lock was taken.
    pub ticks_ago: u64,
}

impl Taking {
    /// How much of a thread's name is kept.
    pub const NAME_BYTES: usize = 56;
    const NAME_WORDS: usize = Self::NAME_BYTES / TEXT_BYTES_PER_WORD;

    /// The thread's name without its padding.
    pub(crate) fn name(&self) -> &str {
        std::str::from_utf8(&self.thread_name).unwrap_or_default().trim_end_matches('\0')
    }
}

impl Event {
    /// The most words that a begin, a number, a mark or a wait takes.
    pub const MAX_WORDS: usize = MAX_ARGUMENTS + 1;
    /// The most words that [`Self::Used`] takes.
    pub const MAX_USED_WORDS: usize = 1 + Usage::NUMBERS + 1;
    /// The most words that [`Self::HeldBy`] takes.
    pub const MAX_HELD_BY_WORDS: usize = 3 + Taking::NAME_WORDS + 1;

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
            Self::Text(site, text) => return TextEvent::new(site, &text).encode(ticks, push),
            Self::Mark(id) => (MARK, [id, 0, 0, 0]),
            Self::Keep => (KEEP, [0; MAX_ARGUMENTS]),
            Self::Measure(key) => (MEASURE, [key.into(), 0, 0, 0]),
            Self::Waited(ns) => (WAITED, [ns, 0, 0, 0]),
            Self::Used { usage, interval_ns } => {
                let mut arguments = [interval_ns; 1 + Usage::NUMBERS];
                arguments[1..].copy_from_slice(&usage.to_numbers());
                return encode_operation(
                    USED,
                    &arguments.map(|it| it.min(MAX_ARGUMENT)),
                    ticks,
                    push,
                );
            }
            Self::HeldBy(Taking { thread_id, thread_name, path, ticks_ago }) => {
                let mut arguments = [0; 3 + Taking::NAME_WORDS];
                arguments[..3].copy_from_slice(&[thread_id, path.into(), ticks_ago]);
                for (argument, part) in arguments[3..].iter_mut().zip(pack_text(&thread_name)) {
                    *argument = part;
                }
                return encode_operation(HELD_BY, &arguments, ticks, push);
            }
        };
        encode_operation(operation, &arguments, ticks, push);
    }
}

#[inline(always)]
fn encode_operation(
    operation: u16,
    arguments: &[u64],
    ticks: impl FnOnce() -> u64,
    mut push: impl FnMut(u64),
) {
    without_trailing_zeros(arguments).iter().for_each(|argument| push(argument << 2 | ARGUMENT));
    push(Word::stamped(OPERATION, operation, ticks()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Datum;

    #[test]
    fn events_survive_their_words() {
        let parent = Parent { id: u64::MAX >> 2, path: u16::MAX, measurement: 0 };
        let numbers = [0, 1, -1, i128::MIN, i128::MAX, u64::MAX.into()].map(Number::Int);
        let others =
            [Number::Huge(u128::MAX), Number::F32(!0), Number::F64(!0), Number::Bool(true)];
        let values = numbers.into_iter().chain(others).map(|number| Event::Value(9, number));
        let mut decoder = Decoder::default();
        for event in values.chain([
            Event::Mark(77),
            Event::Keep,
            Event::Measure(u32::MAX),
            Event::Waited(5000),
            Event::Begin(u16::MAX, Extras { parent, ..Extras::default() }),
            Event::Begin(1, Extras { future: 5, earlier_polls: 3, ..Extras::default() }),
        ]) {
            let mut decoded = Vec::new();
            event.clone().encode(|| u64::MAX, |word| decoded.push(decoder.feed(word).unwrap()));
            assert!(decoded.len() <= Event::MAX_WORDS);
            assert_eq!(decoded.into_iter().flatten().collect::<Vec<_>>(), [(event, TICK_MASK)]);
        }
    }

    #[test]
    fn usage_and_holders_survive_their_words() {
        let usage = Usage::from_numbers(&[1, 2, 3, 4, 5, 6, MAX_ARGUMENT, 3]);
        let taking = |thread_name| Taking { thread_id: 7, thread_name, path: 9, ticks_ago: 0 };
        for (event, max_words) in [
            (Event::Used { usage, interval_ns: 8 }, Event::MAX_USED_WORDS),
            (Event::Used { usage: Usage::default(), interval_ns: 0 }, 1),
            (Event::HeldBy(taking([0xff; Taking::NAME_BYTES])), Event::MAX_HELD_BY_WORDS),
            (Event::HeldBy(taking([0; Taking::NAME_BYTES])), 3),
        ] {
            let (mut decoder, mut decoded) = (Decoder::default(), Vec::new());
            event.clone().encode(|| 5, |word| decoded.push(decoder.feed(word).unwrap()));
            assert_eq!((decoded.len(), decoded.pop().unwrap()), (max_words, Some((event, 5))));
        }
    }

    #[test]
    fn allocations_take_one_word_without_ticks_if_they_fit() {
        let (count, bytes) = ((1 << 14) - 1, u32::MAX.into());
        let word = Word::allocated(count, bytes).unwrap();
        assert_eq!((Word::allocations(word), Word::has_ticks(word)), (Some((count, bytes)), false));
        assert_eq!([Word::allocated(count + 1, 0), Word::allocated(1, bytes + 1)], [None, None]);
    }

    #[test]
    fn untimed_calls_take_one_word_without_ticks_and_stop_at_its_limits() {
        let untimed = UntimedCalls { calls: 5, ns: 70, precedes_sample: true };
        let word = Word::untimed(untimed);
        assert_eq!((Word::untimed_calls(word), Word::has_ticks(word)), (Some(untimed), false));
        let huge = Word::untimed(UntimedCalls { calls: !0, ns: !0, precedes_sample: false });
        let most = UntimedCalls { calls: (1 << 17) - 1, ns: (1 << 28) - 1, precedes_sample: false };
        assert_eq!(Word::untimed_calls(huge), Some(most));
    }

    #[test]
    fn texts_are_whole_up_to_the_limit_and_marked_beyond_it() {
        let mut decoder = Decoder::default();
        for (letters, tail) in (0..300).flat_map(|n| ["", "\0", "é", "🦀"].map(|tail| (n, tail)))
        {
            let text = "x".repeat(letters) + tail;
            let (event, mut decoded) = (TextEvent::new(9, &text), Vec::new());
            event.encode(|| 5, |word| decoded.push(decoder.feed(word).unwrap()));
            assert_eq!(decoded.len(), event.words());
            let is_long = text.len() > 256;
            let expected = if is_long { "x".repeat(letters.min(256)) + "…" } else { text };
            assert_eq!(Datum::from(&*expected).is_cut(), is_long);
            assert_eq!(decoded.pop().unwrap(), Some((Event::Text(9, expected.into()), 5)));
        }
    }

    #[test]
    fn a_text_that_lacks_a_word_is_no_event() {
        let (mut words, mut decoder) = (Vec::new(), Decoder::default());
        TextEvent::new(1, "two words long").encode(|| 0, |word| words.push(word));
        words.remove(1);
        assert_eq!(
            words.into_iter().try_for_each(|word| decoder.feed(word).map(drop)),
            Err(BadWord)
        );
    }

    #[test]
    fn the_short_way_to_a_first_poll_gives_the_same_words() {
        let (mut words, extras) = (Vec::new(), Extras { future: 77, ..Extras::default() });
        Event::Begin(9, extras).encode(|| 5, |word| words.push(word));
        assert_eq!(words, Word::first_poll(9, 77, 5));
    }

    #[test]
    fn an_unknown_operation_is_no_event() {
        assert_eq!(Decoder::default().feed(Word::stamped(OPERATION, 999, 0)), Err(BadWord));
    }
}
