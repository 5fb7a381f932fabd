//! Events as 64-bit words: what recording threads write.
//!
//! ```text
//!  63                  18 17            2 1    0
//! | ticks, low 46 bits   | site          | 0 0  |  a plain begin
//! | ticks                | ending        | 0 1  |  the end of the innermost open scope
//! | argument, 62 bits                    | 1 0  |  belongs to the next operation
//! | bytes        | count | ALLOCATED     | 1 1  |  allocations in the innermost open scope
//! | ticks                | operation     | 1 1  |  any other event
//! ```
//!
//! Every word stands alone, so an event may straddle two chunks. 46 bits last over six hours at
//! 3 GHz; the writer restores the rest from its own readings.

use std::sync::Arc;

use crate::usage::without_trailing_zeros;
use crate::{Datum, Number, Usage};

/// Stands for a site in events; never 0.
pub type SiteKey = u16;
/// Stands for a call path in events; 0 is the empty path.
pub type PathKey = u16;

pub(crate) const TICK_SHIFT: u32 = 18;
/// The bits of the counter that a word holds.
pub const TICK_MASK: u64 = u64::MAX >> TICK_SHIFT;
const ARGUMENT_BITS: u32 = 62;
const MAX_ARGUMENT: u64 = (1 << ARGUMENT_BITS) - 1;
/// The most arguments of a begin, a number, a mark or a wait.
const MAX_ARGUMENTS: usize = 4;
const TEXT_BYTES_PER_WORD: usize = 7;
/// A text's first argument has its site, its length and whether it was cut. The rest are its bytes.
const MAX_TEXT_ARGUMENTS: usize = 1 + Datum::MAX_TEXT_BYTES.div_ceil(TEXT_BYTES_PER_WORD);

const BEGIN: u64 = 0;
const END: u64 = 1;
const ARGUMENT: u64 = 2;
const OPERATION: u64 = 3;

const BEGIN_WITH_EXTRAS: u16 = 0;
const VALUE: u16 = 1;
const MARK: u16 = 2;
const WAITED: u16 = 3;
const TEXT: u16 = 4;
const CLOSE_SPAN: u16 = 5;
const ALLOCATED: u16 = 6;
const USED: u16 = 7;
const HELD_BY: u16 = 8;

/// How many of an `ALLOCATED` word's 46 bits hold the count. The others hold the bytes.
const COUNT_BITS: u32 = 14;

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
    /// The end of a span's first poll, which [`Word::CLOSE_SPAN`] may yet make the whole call.
    pub const FIRST_EXIT: Self = Self(32);
    /// With [`Self::LAST_POLL`]: it only says that a span is complete, and is no part of its time.
    pub const CLOSES_SPAN: Self = Self(64);
    /// There was no room to record the thread states that were due.
    pub const LACKS_STATES: Self = Self(128);
    /// There was no room to record the scope's last allocations.
    pub const LACKS_ALLOCATIONS: Self = Self(256);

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Opens a scope.
    Begin(SiteKey, Extras),
    /// Records a number in the innermost open scope.
    Value(SiteKey, Number),
    /// Records a text there. Recording threads write it as a [`TextEvent`].
    Text(SiteKey, Arc<str>),
    /// Gives the innermost open scope an id.
    Mark(u64),
    /// The thread has just waited this many nanoseconds for the writer.
    Waited(u64),
    /// What the thread has used since its previous report.
    Used {
        /// The allocations since the last begin or end, and all else during `interval_ns`.
        usage: Usage,
        /// The time since the kernel was last asked; 0 if it was not asked now.
        interval_ns: u64,
    },
    /// The innermost open scope is a long wait for a lock that another thread had taken.
    HeldBy(Taking),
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

/// Turns bytes into arguments.
#[inline]
fn pack_text(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let pack = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(TEXT_BYTES_PER_WORD).map(pack)
}

/// The inverse of [`pack_text`], padded with zeros.
fn unpack_text<const BYTES: usize>(arguments: &[u64]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    for (place, part) in bytes.chunks_exact_mut(TEXT_BYTES_PER_WORD).zip(arguments) {
        place.copy_from_slice(&part.to_le_bytes()[..TEXT_BYTES_PER_WORD]);
    }
    bytes
}

/// An [`Event::Text`] that borrows its text, so that recording it allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct TextEvent<'a> {
    site: SiteKey,
    /// At most [`Datum::MAX_TEXT_BYTES`].
    kept: &'a str,
    is_cut: bool,
}

impl<'a> TextEvent<'a> {
    /// Cuts a text that is too long, between two characters.
    #[inline]
    pub fn new(site: SiteKey, text: &'a str) -> Self {
        let ends = 0..=text.len().min(Datum::MAX_TEXT_BYTES);
        let kept = ends.rev().find_map(|end| text.get(..end)).unwrap_or_default();
        Self { site, kept, is_cut: kept.len() < text.len() }
    }

    /// How many words it takes.
    #[inline]
    pub fn words(self) -> usize {
        2 + self.kept.len().div_ceil(TEXT_BYTES_PER_WORD)
    }

    /// As [`Event::encode`].
    #[inline]
    pub fn encode(self, ticks: impl FnOnce() -> u64, mut push: impl FnMut(u64)) {
        let Self { site, kept, is_cut } = self;
        let head = u64::from(site) | (kept.len() as u64) << 16 | u64::from(is_cut) << 32;
        push(head << 2 | ARGUMENT);
        pack_text(kept.as_bytes()).for_each(|part| push(part << 2 | ARGUMENT));
        push(Word::stamped(OPERATION, TEXT, ticks()));
    }

    /// The text in the arguments of an event, with its mark if it was cut.
    fn decode(arguments: &[u64]) -> Option<Arc<str>> {
        let (head, parts) = arguments.split_first()?;
        let (length, is_cut) = (usize::from((head >> 16) as u16), head >> 32 != 0);
        (parts.len() == length.div_ceil(TEXT_BYTES_PER_WORD)).then_some(())?;
        let bytes: [u8; MAX_TEXT_ARGUMENTS * TEXT_BYTES_PER_WORD] = unpack_text(parts);
        let kept = std::str::from_utf8(&bytes[..length]).ok()?;
        Some(if is_cut { [kept, Datum::CUT_MARK].concat().into() } else { kept.into() })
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
    /// Completes the span of the thread's latest [`Ending::FIRST_EXIT`], which had no other poll.
    /// It has no ticks, and is no [`Event`].
    pub const CLOSE_SPAN: u64 = (CLOSE_SPAN as u64) << 2 | OPERATION;

    #[inline(always)]
    fn stamped(kind: u64, payload: u16, ticks: u64) -> u64 {
        ticks << TICK_SHIFT | u64::from(payload) << 2 | kind
    }

    /// The word for a begin without extras.
    #[inline(always)]
    pub fn begin(site: SiteKey, ticks: u64) -> u64 {
        Self::stamped(BEGIN, site, ticks)
    }

    /// What [`Event::encode`] gives for the first poll of a future without a parent.
    #[inline(always)]
    pub fn first_poll(site: SiteKey, future: u64, ticks: u64) -> [u64; 3] {
        let operation = Self::stamped(OPERATION, BEGIN_WITH_EXTRAS, ticks);
        [u64::from(site) << 2 | ARGUMENT, future << 2 | ARGUMENT, operation]
    }

    /// The begin and the end of the plain call that these words amount to, if they are a whole span
    /// with nothing inside it.
    #[inline(always)]
    pub(crate) fn empty_span([keys, id, begin, exit, close]: [u64; 5]) -> Option<[u64; 2]> {
        let (site, ticks) = ((keys >> 2) as SiteKey, Self::ticks(begin));
        let is_one = [keys, id, begin] == Self::first_poll(site, id >> 2, ticks)
            && Self::has_payload_of(exit, Self::end(Ending::FIRST_EXIT, 0))
            && close == Self::CLOSE_SPAN;
        is_one.then(|| [Self::begin(site, ticks), Self::end(Ending::PLAIN, Self::ticks(exit))])
    }

    /// A short form of an [`Event::Used`] that has only allocations. It has no ticks. `None` if the
    /// numbers do not fit.
    #[inline(always)]
    pub fn allocated(count: u64, bytes: u64) -> Option<u64> {
        let fits = count >> COUNT_BITS == 0 && bytes <= TICK_MASK >> COUNT_BITS;
        fits.then(|| Self::stamped(OPERATION, ALLOCATED, bytes << COUNT_BITS | count))
    }

    /// The count and the bytes in `word`, if [`Self::allocated`] made it.
    #[inline(always)]
    pub(crate) fn allocations(word: u64) -> Option<(u64, u64)> {
        let numbers = word >> TICK_SHIFT;
        Self::has_payload_of(word, Self::stamped(OPERATION, ALLOCATED, 0))
            .then_some((numbers & ((1 << COUNT_BITS) - 1), numbers >> COUNT_BITS))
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
    pub(crate) fn has_ticks(word: u64) -> bool {
        word & 3 != ARGUMENT && word != Self::CLOSE_SPAN && Self::allocations(word).is_none()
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
    /// At most [`MAX_TEXT_ARGUMENTS`].
    arguments: Vec<u64>,
}

impl Decoder {
    /// Whether the next word is the first of an event.
    #[inline]
    pub(crate) fn is_between_events(&self) -> bool {
        self.arguments.is_empty()
    }

    /// The arguments of the event that is being read.
    pub(crate) fn arguments(&self) -> &[u64] {
        &self.arguments
    }

    /// A decoder that has read these arguments.
    pub(crate) fn after(arguments: &[u64]) -> Self {
        Self { arguments: arguments.iter().copied().take(MAX_TEXT_ARGUMENTS).collect() }
    }

    /// The event and its ticks, if `word` completes one.
    pub fn feed(&mut self, word: u64) -> Result<Option<(Event, u64)>, BadWord> {
        if word & 3 == ARGUMENT {
            if self.arguments.len() == MAX_TEXT_ARGUMENTS {
                return Err(BadWord);
            }
            self.arguments.push(word >> 2);
            return Ok(None);
        }
        let event = self.event((word >> 2) as u16);
        self.arguments.clear();
        Ok(Some((event.ok_or(BadWord)?, word >> TICK_SHIFT)))
    }

    fn event(&self, operation: u16) -> Option<Event> {
        let argument = |index: usize| self.arguments.get(index).copied().unwrap_or(0);
        let [first, second, third, fourth] = std::array::from_fn(argument);
        let (site, tag) = (first as u16, (first >> 16) as u16);
        Some(match operation {
            BEGIN_WITH_EXTRAS => {
                let parent = Parent { id: fourth, path: tag };
                Event::Begin(site, Extras { parent, future: second, earlier_polls: third })
            }
            VALUE => {
                let parts = [fourth, third, second].into_iter();
                let bits = parts.fold(0u128, |bits, part| bits << ARGUMENT_BITS | u128::from(part));
                Event::Value(site, Number::from_bits(tag, bits)?)
            }
            TEXT => Event::Text(site, TextEvent::decode(&self.arguments)?),
            MARK => Event::Mark(first),
            WAITED => Event::Waited(first),
            USED => {
                let usage = Usage::from_numbers(self.arguments.get(1..).unwrap_or_default());
                Event::Used { usage, interval_ns: first }
            }
            HELD_BY => Event::HeldBy(Taking {
                thread_id: first,
                thread_name: unpack_text(self.arguments.get(3..).unwrap_or_default()),
                path: second as PathKey,
                ticks_ago: third,
            }),
            _ => return None,
        })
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
