//! A stage, and its encoding as a record that can be sorted in a file.

use std::hash::{DefaultHasher, Hash, Hasher};

use profiler_log::{Datum, Number, Value};

use crate::Result;
use crate::sorter::Sorted;

/// The length of an encoded stage.
pub(super) const WORDS: usize = 11;

/// A recorded value of any type, in a fixed size. An integer is stored as it is, and anything else
/// as a 128-bit hash of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id([u64; 3]);

impl Id {
    /// The first word of an id is one of these two.
    const INTEGER: u64 = 0;
    const HASH: u64 = 1;

    pub(super) fn of(value: &Value) -> Self {
        match &value.datum {
            Datum::Number(Number::Int(integer)) => Self::of_integer(*integer),
            Datum::Number(other) => Self::of_text(&other.to_string()),
            Datum::Text(text) => Self::of_text(text),
        }
    }

    fn of_integer(integer: i128) -> Self {
        Self([Self::INTEGER, (integer >> 64) as u64, integer as u64])
    }

    /// A text of digits gets the id of that integer, because one process may record as text what
    /// another records as a number.
    fn of_text(text: &str) -> Self {
        if let Some(integer) = text.parse::<i128>().ok().filter(|it| it.to_string() == text) {
            return Self::of_integer(integer);
        }
        let half = |seed: u8| {
            let mut hasher = DefaultHasher::new();
            (seed, text).hash(&mut hasher);
            hasher.finish()
        };
        Self([Self::HASH, half(0), half(1)])
    }

    pub(super) fn integer(self) -> Option<i128> {
        let [class, high, low] = self.0;
        (class == Self::INTEGER).then_some(i128::from(high) << 64 | i128::from(low))
    }
}

/// What the log says about when a stage ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The stage's start and end are known.
    Ended,
    /// The stage was still running at its `end_ns`.
    Unfinished,
    /// The stage was folded, so it is only known to have run at least from `start_ns` to `end_ns`.
    Folded,
    /// The value was recorded outside any scope, so the stage is a moment.
    Moment,
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub(super) id: Id,
    /// An index into the names of its flow.
    pub(super) name: usize,
    pub timing: Timing,
    pub start_ns: u64,
    /// Never before `start_ns`.
    pub end_ns: u64,
    /// The earliest that the stage can have begun, and the latest that it can have ended. They
    /// differ from `start_ns` and `end_ns` only if it was folded.
    pub(super) earliest_start_ns: u64,
    pub(super) latest_end_ns: u64,
    /// The key of the thread that recorded the value.
    pub thread: u64,
    /// When the call, or the poll that recorded the value, began on that thread.
    pub entered_ns: u64,
    /// A number that rises whenever a stage of this name has another id than the one before it. Two
    /// stages of one name and id thus have the same turn only if no other id came between them.
    pub(super) turn: u64,
}

impl Stage {
    pub(super) fn duration_ns(&self) -> Option<u64> {
        matches!(self.timing, Timing::Ended | Timing::Moment).then(|| self.end_ns - self.start_ns)
    }

    /// Encodes the stage so that records sort by id and then by start, with a stage before those
    /// that it encloses.
    pub(super) fn to_words(self) -> [u64; WORDS] {
        let Self { id: Id([a, b, c]), start_ns, end_ns, thread, entered_ns, turn, .. } = self;
        let (earliest, latest) = (self.earliest_start_ns, self.latest_end_ns);
        let name = (self.name as u64) << 2 | self.timing as u64;
        [a, b, c, start_ns, !end_ns, turn, name, thread, entered_ns, earliest, latest]
    }

    pub(super) fn from_words(words: [u64; WORDS]) -> Self {
        let [a, b, c, start_ns, end, turn, name, thread, entered_ns, earliest, latest] = words;
        let timings = [Timing::Ended, Timing::Unfinished, Timing::Folded, Timing::Moment];
        Self {
            id: Id([a, b, c]),
            name: (name >> 2) as usize,
            timing: timings[name as usize & 3],
            start_ns,
            end_ns: !end,
            earliest_start_ns: earliest,
            latest_end_ns: latest,
            thread,
            entered_ns,
            turn,
        }
    }

    /// Encodes the stage behind `key`, so that the record sorts by that key.
    pub(super) fn with_key<const N: usize>(self, key: &[u64]) -> [u64; N] {
        let mut record = [0; N];
        record[..N - WORDS].copy_from_slice(key);
        record[N - WORDS..].copy_from_slice(&self.to_words());
        record
    }

    /// Decodes a record that [`Self::with_key`] has made.
    pub(super) fn from_keyed<const N: usize>(record: &[u64; N]) -> Self {
        Self::from_words(std::array::from_fn(|word| record[N - WORDS + word]))
    }
}

/// Visits all stages from the first.
pub(super) fn for_each(
    stages: &mut Sorted<WORDS>,
    mut visit: impl FnMut(Stage) -> Result<()>,
) -> Result<()> {
    stages.rewind()?;
    while let Some(words) = stages.pop()? {
        visit(Stage::from_words(words))?;
    }
    Ok(())
}
