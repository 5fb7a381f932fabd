//! Texts in events. They are packed into arguments, seven bytes to a word.

use std::sync::Arc;

use super::{ARGUMENT, OPERATION, SiteKey, TEXT, Word};
use crate::Datum;

pub(super) const TEXT_BYTES_PER_WORD: usize = 7;
/// A text's first argument has its site, its length and whether it was cut. The rest are its bytes.
pub(super) const MAX_TEXT_ARGUMENTS: usize =
    1 + Datum::MAX_TEXT_BYTES.div_ceil(TEXT_BYTES_PER_WORD);

/// Turns bytes into arguments.
#[inline]
pub(super) fn pack_text(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let pack = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(TEXT_BYTES_PER_WORD).map(pack)
}

/// The inverse of [`pack_text`], padded with zeros.
pub(super) fn unpack_text<const BYTES: usize>(arguments: &[u64]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    for (place, part) in bytes.chunks_exact_mut(TEXT_BYTES_PER_WORD).zip(arguments) {
        place.copy_from_slice(&part.to_le_bytes()[..TEXT_BYTES_PER_WORD]);
    }
    bytes
}

/// An [`Event::Text`](super::Event::Text) that borrows its text, so that recording it allocates nothing.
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

    /// As [`Event::encode`](super::Event::encode).
    #[inline]
    pub fn encode(self, ticks: impl FnOnce() -> u64, mut push: impl FnMut(u64)) {
        let Self { site, kept, is_cut } = self;
        let head = u64::from(site) | (kept.len() as u64) << 16 | u64::from(is_cut) << 32;
        push(head << 2 | ARGUMENT);
        pack_text(kept.as_bytes()).for_each(|part| push(part << 2 | ARGUMENT));
        push(Word::stamped(OPERATION, TEXT, ticks()));
    }

    /// The text in the arguments of an event, followed by [`Datum::CUT_MARK`] if it was cut.
    pub(super) fn decode(arguments: &[u64]) -> Option<Arc<str>> {
        let (head, parts) = arguments.split_first()?;
        let (length, is_cut) = (usize::from((head >> 16) as u16), head >> 32 != 0);
        (parts.len() == length.div_ceil(TEXT_BYTES_PER_WORD)).then_some(())?;
        let bytes: [u8; MAX_TEXT_ARGUMENTS * TEXT_BYTES_PER_WORD] = unpack_text(parts);
        let kept = std::str::from_utf8(&bytes[..length]).ok()?;
        Some(if is_cut { [kept, Datum::CUT_MARK].concat().into() } else { kept.into() })
    }
}
