//! An output buffer built for short lines of numbers.

/// Eight decimal digits are formatted at a time, in one register.
const GROUP: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// The longest padded text that a [`Cursor`] takes. With a prefix, times and allocations of the
/// greatest lengths, a line then still has fewer than 256 bytes.
pub(super) const MAX_PADDED: usize = 112;
/// The size of a [`Cursor`]'s window. Padded text fits in it at any `u8` offset, so the compiler
/// needs no bounds check.
const WINDOW: usize = 256 + MAX_PADDED;

/// Encoded lines.
///
/// The bytes past the end stay initialised. A line can thus be built from copies of a fixed size
/// that write too much, and those need no call to `memcpy`.
#[derive(Debug, Default)]
pub struct Text {
    bytes: Vec<u8>,
    pub(super) len: usize,
}

/// Room that was reserved in a [`Text`]. It cannot grow, so a loop can keep it in registers.
pub(super) struct Reserved<'a> {
    bytes: &'a mut [u8],
    pub(super) len: usize,
}

impl Reserved<'_> {
    /// A cursor for at most 255 more bytes. `None` if the room is used up.
    #[inline(always)]
    pub(super) fn cursor(&mut self) -> Option<Cursor<'_>> {
        Some(Cursor { window: self.bytes.get_mut(self.len..)?.first_chunk_mut()?, at: 0 })
    }
}

impl Text {
    /// The lines so far.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Takes back everything after the first `len` bytes.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Empties it, and frees what it holds beyond `keep` bytes.
    pub fn clear(&mut self, keep: usize) {
        self.len = 0;
        if self.bytes.len() > keep {
            self.bytes.truncate(keep);
            self.bytes.shrink_to_fit();
        }
    }

    /// Reserves room for at least this many `lines` of 255 bytes. The caller must copy the result's
    /// `len` back when it has finished.
    #[inline(always)]
    pub(super) fn reserve(&mut self, lines: usize) -> Reserved<'_> {
        let room = lines * 255 + WINDOW;
        if self.bytes.len() < self.len + room {
            self.grow(room);
        }
        Reserved { bytes: &mut self.bytes, len: self.len }
    }

    /// Appends at most 255 bytes.
    #[inline(always)]
    pub(super) fn append(&mut self, fill: impl FnOnce(&mut Cursor<'_>)) {
        if let Some(mut cursor) = self.reserve(0).cursor() {
            fill(&mut cursor);
            self.len += cursor.len();
        }
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.bytes.resize((self.len + room).next_multiple_of(4096), 0);
    }

    #[inline]
    pub(super) fn push(&mut self, text: &str) {
        if self.bytes.len() < self.len + text.len() {
            self.grow(text.len());
        }
        self.bytes[self.len..][..text.len()].copy_from_slice(text.as_bytes());
        self.len += text.len();
    }

    /// Appends `,key=value`, given `,key=`.
    pub(super) fn field(&mut self, key: &str, value: u64) {
        self.push(key);
        self.append(|cursor| cursor.number(value));
    }
}

/// The text of 0000 to 9999, with the first digit in the lowest byte. A look-up takes a third of
/// the time of dividing.
static FOUR_DIGITS: [u32; 10_000] = {
    let (mut table, mut value) = ([0; 10_000], 0);
    while value < 10_000 {
        let digits =
            (value / 1000) | (value / 100 % 10) << 8 | (value / 10 % 10) << 16 | (value % 10) << 24;
        table[value as usize] = digits | ZEROS as u32;
        value += 1;
    }
    table
};

/// The eight digits of `value < GROUP`, first digit lowest.
#[inline(always)]
fn digits(value: u64) -> u64 {
    let [high, low] = [value as u32 / 10_000, value as u32 % 10_000];
    u64::from(FOUR_DIGITS[high as usize]) | u64::from(FOUR_DIGITS[low as usize]) << 32
}

#[cold]
fn long_number(value: u64) -> ([u8; 20], u8) {
    let (mut text, mut buffer) = ([0; 20], itoa::Buffer::new());
    let digits = buffer.format(value).as_bytes();
    text[..digits.len()].copy_from_slice(digits);
    (text, digits.len() as u8)
}

/// The text of all but the last eight digits of recent timestamps. It changes only ten times a
/// second.
#[derive(Debug)]
pub(super) struct LeadingDigits {
    base: u64,
    text: [u8; 16],
    len: u8,
}

impl Default for LeadingDigits {
    fn default() -> Self {
        let mut leading = Self { base: 0, text: [0; 16], len: 0 };
        leading.move_to(GROUP);
        leading
    }
}

impl LeadingDigits {
    #[cold]
    fn move_to(&mut self, time: u64) {
        let (text, len) = long_number(time / GROUP);
        self.text.copy_from_slice(&text[..16]);
        (self.base, self.len) = (time / GROUP * GROUP, len);
    }
}

/// Appends the parts of one line, without a bounds check for each.
pub(super) struct Cursor<'a> {
    window: &'a mut [u8; WINDOW],
    at: u8,
}

impl Cursor<'_> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.at.into()
    }

    #[inline(always)]
    pub(super) fn byte(&mut self, byte: u8) {
        self.padded(&[byte], 1);
    }

    /// Appends the first `len` of `padded`.
    #[inline(always)]
    pub(super) fn padded<const N: usize>(&mut self, padded: &[u8; N], len: u8) {
        self.window[self.at.into()..][..N].copy_from_slice(padded);
        self.at += len;
    }

    /// Changes the byte that is `distance` before the end.
    #[inline(always)]
    pub(super) fn patch(&mut self, distance: u8, byte: u8) {
        self.window[usize::from(self.at - distance)] = byte;
    }

    #[inline(always)]
    pub(super) fn number(&mut self, value: u64) {
        if let Some(digits) = FOUR_DIGITS.get(usize::try_from(value).unwrap_or(usize::MAX)) {
            // The length does not wait for the table, and neither does the rest of the line.
            let len = 1 + u8::from(value >= 10) + u8::from(value >= 100) + u8::from(value >= 1000);
            return self.padded(&(digits >> (32 - 8 * len)).to_le_bytes(), len);
        }
        if value >= GROUP {
            let (text, len) = long_number(value);
            return self.padded(&text, len);
        }
        let digits = digits(value);
        let zeros = ((digits ^ ZEROS) | 1 << 56).trailing_zeros() / 8;
        self.padded(&(digits >> (8 * zeros)).to_le_bytes(), 8 - zeros as u8);
    }

    #[inline(always)]
    fn timestamp(&mut self, time: u64, leading: &mut LeadingDigits) {
        let mut low = time.wrapping_sub(leading.base);
        if low >= GROUP || time < leading.base {
            if time < GROUP {
                return self.number(time);
            }
            leading.move_to(time);
            low = time % GROUP;
        }
        self.padded(&leading.text, leading.len);
        self.padded(&digits(low).to_le_bytes(), 8);
    }

    /// Appends `duration,start,end`.
    #[inline(always)]
    pub(super) fn times(&mut self, [duration, start, end]: [u64; 3], leading: &mut LeadingDigits) {
        self.number(duration);
        self.byte(b',');
        self.timestamp(start, leading);
        self.byte(b',');
        self.timestamp(end, leading);
    }
}

/// The six digits of `micros < 1_000_000`.
#[inline]
pub(super) fn six_digits(micros: u64) -> [u8; 6] {
    let [_, _, six @ ..] = digits(micros).to_le_bytes();
    six
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn any_size() -> impl Strategy<Value = u64> {
        let edges = prop::sample::select(vec![0, 9, 10, GROUP - 1, GROUP, GROUP + 1, u64::MAX]);
        prop_oneof![edges, (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)]
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]
        #[test]
        fn numbers_read_as_std_prints_them(times in [any_size(), any_size(), any_size()]) {
            let mut text = Text::default();
            text.append(|cursor| cursor.times(times, &mut LeadingDigits::default()));
            let expected = format!("{},{},{}", times[0], times[1], times[2]);
            prop_assert_eq!(text.as_bytes(), expected.as_bytes());
        }
    }
}
