//! Fields of any number of bits, lowest bit first.

/// A number is its width in this many bits, and then that many bits. The greatest width means 64.
const NUMBER_WIDTH_BITS: u32 = 6;
const FULL_WIDTH: u32 = (1 << NUMBER_WIDTH_BITS) - 1;

/// How far a [`BitWriter`] has got.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// How many bytes are full.
    pub(super) bytes: usize,
    /// The bits of the next byte, and how many they are: fewer than 8.
    pending: u64,
    pending_bits: u32,
}

#[derive(Debug, Default)]
pub(super) struct BitWriter {
    /// Longer than what has been written, so that each field is one store of 8 bytes.
    buffer: Vec<u8>,
    pub(super) place: Place,
}

/// A [`BitWriter`] that cannot grow, and that fits in registers.
pub(super) struct Run<'a> {
    buffer: &'a mut [u8],
    pub(super) place: Place,
}

impl Run<'_> {
    /// Appends `value`, which must fit in `width` bits, at most 56. False if there is no room.
    #[inline(always)]
    pub(super) fn try_put(&mut self, value: u64, width: u32) -> bool {
        debug_assert!(width <= 56 && value >> width == 0);
        let Place { bytes, pending, pending_bits } = self.place;
        let Some(window) = self.buffer.get_mut(bytes..bytes + 8) else { return false };
        let (word, bits) = (pending | value << pending_bits, pending_bits + width);
        window.copy_from_slice(&word.to_le_bytes());
        let bytes = bytes + bits as usize / 8;
        self.place = Place { bytes, pending: word >> (bits & !7), pending_bits: bits % 8 };
        true
    }
}

impl BitWriter {
    /// A run with room for at least `fields`. Copy its place back afterwards.
    #[inline(always)]
    pub(super) fn reserve(&mut self, fields: usize) -> Run<'_> {
        let end = self.place.bytes + 8 * fields;
        if self.buffer.len() < end {
            self.grow_to(end);
        }
        Run { buffer: &mut self.buffer, place: self.place }
    }

    #[cold]
    fn grow_to(&mut self, length: usize) {
        self.buffer.resize(length.next_multiple_of(4096), 0);
    }

    /// Appends `value`, which must fit in `width` bits, at most 56.
    #[inline]
    pub(super) fn put(&mut self, value: u64, width: u32) {
        let mut run = self.reserve(1);
        run.try_put(value, width);
        self.place = run.place;
    }

    pub(super) fn number(&mut self, value: u64) {
        let width = (u64::BITS - value.leading_zeros()).min(FULL_WIDTH);
        self.put(width.into(), NUMBER_WIDTH_BITS);
        let width = if width == FULL_WIDTH { 64 } else { width };
        self.put(value & u64::from(u32::MAX), width.min(32));
        self.put(value >> 32, width.saturating_sub(32));
    }

    /// Fills the last byte with zeros, and appends `bytes`.
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.put(0, self.place.pending_bits.wrapping_neg() % 8);
        let at = self.place.bytes;
        self.reserve(bytes.len().div_ceil(8)).buffer[at..at + bytes.len()].copy_from_slice(bytes);
        self.place.bytes += bytes.len();
    }

    /// The bytes that are full.
    pub(super) fn written(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.place.bytes]
    }

    /// Empties it, and frees what it holds beyond `keep` bytes.
    pub(super) fn clear(&mut self, keep: usize) {
        self.place = Place::default();
        self.buffer.truncate(keep);
        self.buffer.shrink_to(2 * keep);
    }
}

/// Reads zeros past the end; [`Self::has_overrun`] tells.
#[cfg(feature = "read")]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// In bits.
    at: usize,
}

#[cfg(feature = "read")]
impl<'a> BitReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// At least the next 56 bits.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        #[cold]
        fn padded(rest: &[u8]) -> [u8; 8] {
            std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
        }
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        u64::from_le_bytes(word) >> (self.at % 8)
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, width: u32) {
        self.at += width as usize;
    }

    pub(super) fn take(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.skip(width);
        value
    }

    pub(super) fn number(&mut self) -> u64 {
        let width = self.take(NUMBER_WIDTH_BITS) as u32;
        let width = if width == FULL_WIDTH { 64 } else { width };
        self.take(width.min(32)) | self.take(width.saturating_sub(32)) << 32
    }

    /// The `count` bytes after the current one.
    pub(super) fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        let start = self.at.div_ceil(8);
        let bytes = self.bytes.get(start..)?.get(..usize::try_from(count).ok()?)?;
        self.at = (start + bytes.len()) * 8;
        Some(bytes)
    }

    #[inline(always)]
    pub(super) fn has_overrun(&self) -> bool {
        self.at > self.bytes.len() * 8
    }
}
