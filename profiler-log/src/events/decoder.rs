//! Puts together the events that take several words.

use super::text::{MAX_TEXT_ARGUMENTS, TextEvent, unpack_text};
use super::{
    ARGUMENT, ARGUMENT_BITS, BEGIN_WITH_EXTRAS, DIVIDED, Event, Extras, HELD_BY, KEEP, MARK,
    MEASURE, Parent, PathKey, TEXT, TICK_SHIFT, Taking, USED, VALUE, WAITED, WHOLE_SLEEP,
};
use crate::model::scaled;
use crate::{Number, Usage};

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

    /// A decoder that has already read these arguments, as saved in a checkpoint.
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
                let parent = Parent { id: fourth, path: tag, measurement: 0 };
                Event::Begin(site, Extras { parent, future: second, earlier_polls: third })
            }
            VALUE => {
                let parts = [fourth, third, second].into_iter();
                let bits = parts.fold(0u128, |bits, part| bits << ARGUMENT_BITS | u128::from(part));
                Event::Value(site, Number::from_bits(tag, bits)?)
            }
            TEXT => Event::Text(site, TextEvent::decode(&self.arguments)?),
            MARK => Event::Mark(first),
            KEEP => Event::Keep,
            MEASURE => Event::Measure(first as _),
            WAITED => Event::Waited(first),
            USED | DIVIDED.. => {
                let mut usage = Usage::from_numbers(self.arguments.get(1..).unwrap_or_default());
                if let Some(parts) = operation.checked_sub(DIVIDED) {
                    let runnable_ns = scaled(usage.unknown_ns, parts.into(), WHOLE_SLEEP.into());
                    usage.divide_sleep(runnable_ns, 0, first);
                }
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
