//! Stores numbers and texts as words, and loads them again. Records that are overwritten in place
//! get a checksum, because the process can die while it writes one.

use crate::{Measures, Thread};

/// A thread's measures are saved in the same word as its key, from this bit up.
const MEASURES_SHIFT: u32 = 56;

/// Collects the words of one record.
#[derive(Debug, Default)]
pub(crate) struct Saver(pub(crate) Vec<u64>);

impl Saver {
    /// How many words have been saved.
    pub(crate) fn words(&self) -> usize {
        self.0.len()
    }

    /// Reads back what has been saved.
    #[cfg(test)]
    pub(crate) fn loader(&self) -> Loader<'_> {
        Loader(&self.0)
    }

    pub(crate) fn numbers<const N: usize>(&mut self, numbers: [u64; N]) {
        self.0.extend(numbers);
    }

    pub(crate) fn list(&mut self, numbers: &[u64]) {
        self.0.push(numbers.len() as u64);
        self.0.extend(numbers);
    }

    /// Saves `numbers` as a list, which is empty for `None`.
    pub(crate) fn optional<const N: usize>(&mut self, numbers: Option<[u64; N]>) {
        self.list(numbers.as_slice().as_flattened());
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.0.push(text.len() as u64);
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        self.0.extend(text.as_bytes().chunks(8).map(word));
    }

    /// Saves `thread` in at most `max_words`, and shortens its name if necessary.
    pub(crate) fn thread(&mut self, thread: &Thread, max_words: usize) {
        let ends = 0..=thread.name.len().min(max_words.saturating_sub(3).saturating_mul(8));
        self.numbers([thread.key | thread.measures.to_bits() << MEASURES_SHIFT, thread.id]);
        self.text(ends.rev().find_map(|end| thread.name.get(..end)).unwrap_or_default());
    }

    /// The saved words as a list of bytes, in which small numbers take little room: seven bits in
    /// each, and the eighth set if more follow.
    pub(crate) fn packed(self) -> Vec<u64> {
        let mut bytes = Vec::new();
        for mut number in self.0 {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
        // The last word is filled up with the start of a number that never ends.
        let word =
            |bytes: &[u8]| bytes.iter().rfold(u64::MAX, |word, &byte| word << 8 | u64::from(byte));
        bytes.chunks(8).map(word).collect()
    }

    /// The saved words, preceded by one word that holds their count and their checksum.
    pub(crate) fn with_checksum(mut self) -> Vec<u64> {
        self.0.insert(0, (self.0.len() as u64) << 32 | u64::from(checksum(&self.0)));
        self.0
    }
}

fn checksum(words: &[u64]) -> u32 {
    crc32fast::hash(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

/// Reads what a [`Saver`] wrote. Its methods return `None` if the words run out.
pub(crate) struct Loader<'a>(pub(crate) &'a [u64]);

impl<'a> Loader<'a> {
    /// Reads the result of [`Saver::with_checksum`]. Returns `None` if the checksum is wrong.
    pub(crate) fn checked(words: &'a [u64]) -> Option<Self> {
        let (head, rest) = words.split_first()?;
        let words = rest.get(..(head >> 32) as usize)?;
        (checksum(words) == *head as u32).then_some(Self(words))
    }

    /// The inverse of [`Saver::packed`].
    pub(crate) fn unpacked(self) -> Vec<u64> {
        let bytes = Vec::from_iter(self.0.iter().flat_map(|word| word.to_le_bytes()));
        let numbers =
            bytes.split_inclusive(|byte| *byte < 0x80).filter(|it| it.last() < Some(&0x80));
        numbers
            .map(|it| it.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
            .collect()
    }

    pub(crate) fn numbers<const N: usize>(&mut self) -> Option<[u64; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    pub(crate) fn list(&mut self) -> Option<&'a [u64]> {
        let [count] = self.numbers()?;
        self.take(count)
    }

    fn take(&mut self, count: u64) -> Option<&'a [u64]> {
        let (taken, rest) = self.0.split_at_checked(count.try_into().ok()?)?;
        self.0 = rest;
        Some(taken)
    }

    pub(crate) fn text(&mut self) -> Option<String> {
        let [length] = self.numbers()?;
        let bytes = self.take(length.div_ceil(8))?.iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8(bytes.take(length as usize).collect()).ok()
    }

    pub(crate) fn thread(&mut self) -> Option<Thread> {
        let [key, id] = self.numbers()?;
        let mut thread = Thread::new(key & ((1 << MEASURES_SHIFT) - 1), 0, id, &self.text()?);
        thread.measures = Measures::from_bits(key >> MEASURES_SHIFT);
        Some(thread)
    }
}
