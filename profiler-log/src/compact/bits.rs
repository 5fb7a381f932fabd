//! Writes and reads fields of any number of bits, lowest bit first.

/// A number is stored as its width, in this many bits, followed by that many bits. [`FULL_WIDTH`]
/// stands for 64.
pub(super) const NUMBER_WIDTH_BITS: u32 = 6;
const FULL_WIDTH: u32 = (1 << NUMBER_WIDTH_BITS) - 1;

/// How far a [`BitWriter`] has got.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// How many bytes are full.
    pub(super) bytes: usize,
    /// The bits of the byte that is not full yet, and how many there are. That is fewer than 8.
    pending: u64,
    pending_bits: u32,
}

#[derive(Debug, Default)]
pub(super) struct BitWriter {
    /// Longer than what has been written, so that each field is one store of 8 bytes.
    buffer: Vec<u8>,
    pub(super) place: Place,
}

/// Room that was reserved in a [`BitWriter`]. It cannot grow, so a loop can keep it in registers.
pub(super) struct Reserved<'a> {
    buffer: &'a mut [u8],
    pub(super) place: Place,
}

impl Reserved<'_> {
    /// Appends `value`, which must fit in `width` bits, at most 56. There must be room for it.
    #[inline(always)]
    pub(super) fn put(&mut self, value: u64, width: u32) {
        debug_assert!(width <= 56 && value >> width == 0);
        let Place { bytes, pending, pending_bits } = self.place;
        let (word, bits) = (pending | value << pending_bits, pending_bits + width);
        self.buffer[bytes..bytes + 8].copy_from_slice(&word.to_le_bytes());
        let bytes = bytes + bits as usize / 8;
        self.place = Place { bytes, pending: word >> (bits & !7), pending_bits: bits % 8 };
    }
}

impl BitWriter {
    /// Reserves room for at least this many `fields`. The caller must copy the result's `place`
    /// back when it has finished.
    #[inline(always)]
    pub(super) fn reserve(&mut self, fields: usize) -> Reserved<'_> {
        let end = self.place.bytes + 8 * fields;
        if self.buffer.len() < end {
            self.grow_to(end);
        }
        Reserved { buffer: &mut self.buffer, place: self.place }
    }

    #[cold]
    fn grow_to(&mut self, length: usize) {
        self.buffer.resize(length.next_multiple_of(4096), 0);
    }

    /// Appends `value`, which must fit in `width` bits, at most 56.
    #[inline]
    pub(super) fn put(&mut self, value: u64, width: u32) {
        let mut reserved = self.reserve(1);
        reserved.put(value, width);
        self.place = reserved.place;
    }

    pub(super) fn number(&mut self, value: u64) {
        let width = (u64::BITS - value.leading_zeros()).min(FULL_WIDTH);
        if width <= 56 - NUMBER_WIDTH_BITS {
            return self
                .put(u64::from(width) | value << NUMBER_WIDTH_BITS, NUMBER_WIDTH_BITS + width);
        }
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

/// Reads fields. Beyond the end it reads zeros, and [`Self::has_overrun`] becomes true.
#[cfg(feature = "read")]
#[derive(Clone, Copy)]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// The index of the next bit.
    at: usize,
}

#[cfg(feature = "read")]
impl<'a> BitReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The next bits, without consuming them. At least 56 of them are valid.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        #[cold]
        fn padded(rest: &[u8]) -> [u8; 8] {
            std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
        }
        let word = match self.bytes.get(self.at / 8..self.at / 8 + 8).and_then(<[u8]>::first_chunk)
        {
            Some(word) => *word,
            None => padded(self.bytes.get(self.at / 8..).unwrap_or_default()),
        };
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

    /// Skips to the next whole byte, and reads `count` bytes.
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
