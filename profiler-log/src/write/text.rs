//! An output buffer built for short lines of numbers.

/// Eight decimal digits are formatted at a time, in one register.
const GROUP: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// The longest padded text that a [`Cursor`] takes.
pub(super) const MAX_PADDED: usize = 128;
/// Any `u8` is a valid place to copy that to.
const WINDOW: usize = 256 + MAX_PADDED;

/// Encoded lines.
///
/// The bytes past the end stay initialised, so a line can be put together from copies of fixed
/// size that overshoot, which need no call to `memcpy`.
#[derive(Debug, Default)]
pub struct Text {
    bytes: Vec<u8>,
    len: usize,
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

    /// Appends at most 255 bytes, without a bounds check for each part.
    #[inline(always)]
    pub(super) fn append(&mut self, fill: impl FnOnce(&mut Cursor<'_>)) {
        if self.bytes.len() < self.len + WINDOW {
            self.grow(WINDOW);
        }
        if let Some(window) = self.bytes[self.len..].first_chunk_mut() {
            let mut cursor = Cursor { window, at: 0 };
            fill(&mut cursor);
            self.len += usize::from(cursor.at);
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

/// The digits of `value < GROUP` as bytes 0 to 9, first digit lowest.
#[inline(always)]
fn digits(value: u64) -> u64 {
    // Halve into lanes three times; each multiply and shift divides all lanes at once.
    let high = (value * 109_951_163) >> 40;
    let fours = high | (value - high * 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

#[cold]
fn long_number(value: u64) -> ([u8; 20], u8) {
    let (mut text, mut buffer) = ([0; 20], itoa::Buffer::new());
    let digits = buffer.format(value).as_bytes();
    text[..digits.len()].copy_from_slice(digits);
    (text, digits.len() as u8)
}

/// The leading digits of recent timestamps, which change ten times a second.
#[derive(Debug, Default)]
pub(super) struct Leading {
    base: u64,
    text: [u8; 16],
    len: u8,
}

impl Leading {
    #[cold]
    fn move_to(&mut self, time: u64) {
        let (text, len) = long_number(time / GROUP);
        self.text.copy_from_slice(&text[..16]);
        (self.base, self.len) = (time / GROUP * GROUP, len);
    }
}

pub(super) struct Cursor<'a> {
    window: &'a mut [u8; WINDOW],
    at: u8,
}

impl Cursor<'_> {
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
        if value >= GROUP {
            let (text, len) = long_number(value);
            return self.padded(&text, len);
        }
        let digits = digits(value);
        let zeros = (digits.trailing_zeros() / 8).min(7);
        self.padded(&((digits | ZEROS) >> (8 * zeros)).to_le_bytes(), 8 - zeros as u8);
    }

    #[inline(always)]
    fn timestamp(&mut self, time: u64, leading: &mut Leading) {
        if time < GROUP {
            return self.number(time);
        }
        if time < leading.base || time - leading.base >= GROUP {
            leading.move_to(time);
        }
        self.padded(&leading.text, leading.len);
        self.padded(&(digits(time - leading.base) | ZEROS).to_le_bytes(), 8);
    }

    /// Appends `duration,start,end`.
    #[inline(always)]
    pub(super) fn times(&mut self, [duration, start, end]: [u64; 3], leading: &mut Leading) {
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
    let [_, _, six @ ..] = (digits(micros) | ZEROS).to_le_bytes();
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
            text.append(|cursor| cursor.times(times, &mut Leading::default()));
            let expected = format!("{},{},{}", times[0], times[1], times[2]);
            prop_assert_eq!(text.as_bytes(), expected.as_bytes());
        }
    }
}
