//! Takes lines apart, without allocating.

const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The number whose eight digits are the bytes of `digits`. The first digit is the lowest byte.
#[inline]
fn value_of(digits: u64) -> u64 {
    let twos = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100) + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff
}

/// How many digits `bytes` end with, and the number that those make.
#[inline(always)]
fn last_digits(bytes: [u8; 8]) -> (usize, u64) {
    let word = u64::from_le_bytes(bytes) ^ repeated(b'0');
    let others = (((word & repeated(0x7f)) + repeated(0x76)) | word) & repeated(0x80);
    // Most of a timestamp is whole words of digits. This branch lets the processor go on to the
    // next word without waiting for the count.
    if others == 0 {
        return (8, value_of(word));
    }
    let count = others.swap_bytes().trailing_zeros() / 8;
    (count as usize, value_of(word & !(u64::MAX >> (8 * count))))
}

/// Splits `,number` off the end of `text`.
#[inline(always)]
pub(super) fn last_number(text: &[u8]) -> Option<(&[u8], u64)> {
    let Some(tail) = text.last_chunk::<24>() else { return last_number_of_any_size(text) };
    let word = |at: usize| -> [u8; 8] { std::array::from_fn(|byte| tail[at + byte]) };
    let (high, middle, low) = (word(0), word(8), word(16));
    let (mut count, mut value) = last_digits(low);
    if count == 8 {
        let (more, part) = last_digits(middle);
        (count, value) = (8 + more, value + part * 100_000_000);
    }
    if count == 16 && high[7] != b',' {
        let (more @ 0..4, part) = last_digits(high) else { return last_number_of_any_size(text) };
        (count, value) = (16 + more, value + part * 10_000_000_000_000_000);
    }
    let rest = text[..text.len() - count].strip_suffix(b",")?;
    (count > 0).then_some((rest, value))
}

fn last_number_of_any_size(text: &[u8]) -> Option<(&[u8], u64)> {
    let comma = text.iter().rposition(|byte| !byte.is_ascii_digit())?;
    (text[comma] == b',').then_some((&text[..comma], number(&text[comma + 1..])?))
}

/// `text` as a decimal number.
#[inline]
pub(super) fn number(text: &[u8]) -> Option<u64> {
    let (value, rest) = first_number(text)?;
    rest.is_empty().then_some(value)
}

/// Splits a number off the start of `text`.
#[inline]
pub(super) fn first_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut rest) = (0u64, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        value = value.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        rest = after;
    }
    (rest.len() < text.len()).then_some((value, rest))
}

/// Splits `,duration,start,end` off the end of `text`.
#[inline(always)]
pub(super) fn last_times(text: &[u8]) -> Option<(&[u8], [u64; 3])> {
    let (text, end) = last_number(text)?;
    let (text, start) = last_number(text)?;
    let (text, duration) = last_number(text)?;
    Some((text, [duration, start, end]))
}

/// The thread id in glog's prefix, and the rest of the line from `file:line` on.
#[inline]
pub(super) fn after_prefix(line: &[u8]) -> Option<(u64, &[u8])> {
    let after_date = match line {
        [b'I' | b'W' | b'E' | b'F', _, _, _, _, b' ', rest @ ..] => rest,
        [b'I' | b'W' | b'E' | b'F', _, _, _, _, _, _, _, _, b' ', rest @ ..] => rest,
        _ => return None,
    };
    let (time, rest) = after_date.split_first_chunk::<16>()?;
    if (time[2], time[5], time[15]) != (b':', b':', b' ') {
        return None;
    }
    let (thread, rest) = first_number(rest.trim_ascii_start())?;
    Some((thread, rest.strip_prefix(b" ")?))
}

/// The text before and after the first `separator`.
#[inline]
pub(super) fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|byte| *byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// `file:line` and the message.
pub(super) fn place_and_message(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (place, message) = split_once(text, b']')?;
    Some((place, message.trim_ascii_start()))
}

/// The name in a message that starts a frame.
pub(super) fn frame_name(message: &[u8]) -> Option<&[u8]> {
    let name = message.strip_prefix(b"Frame :").or(message.strip_prefix(b"Frame start:"))?;
    Some(name.trim_ascii())
}

/// A message after its depth.
#[derive(Debug, PartialEq)]
pub(super) struct Record<'a> {
    pub(super) name: &'a [u8],
    pub(super) duration: u64,
    /// Start and end, which older Apollo does not write.
    pub(super) start_and_end: Option<(u64, u64)>,
    /// What follows Apollo's five fields.
    pub(super) fields: &'a [u8],
}

impl<'a> Record<'a> {
    /// Parses a line of ours, whose name has no comma.
    pub(super) fn escaped(text: &'a [u8]) -> Option<Self> {
        let (name, rest) = text.split_at(memchr::memchr(b',', text)?);
        let (duration, rest) = first_number(rest.strip_prefix(b",")?)?;
        let (start, rest) = first_number(rest.strip_prefix(b",")?)?;
        let (end, rest) = first_number(rest.strip_prefix(b",")?)?;
        let fields = if rest.is_empty() { rest } else { rest.strip_prefix(b",")? };
        Some(Self { name, duration, start_and_end: Some((start, end)), fields })
    }

    /// Parses a line of Apollo's. Its name may hold anything, so the numbers are read from the
    /// right.
    pub(super) fn unescaped(text: &'a [u8]) -> Option<Self> {
        let mut before = text;
        loop {
            if let Some((name, [duration, start, end])) = last_times(before) {
                let fields = text.get(before.len() + 1..).unwrap_or_default();
                return Some(Self { name, duration, start_and_end: Some((start, end)), fields });
            }
            if let Some((name, duration)) = last_number(before) {
                let is_whole = before.len() == text.len() && last_number(name).is_none();
                return is_whole.then_some(Self {
                    name,
                    duration,
                    start_and_end: None,
                    fields: &[],
                });
            }
            before = &before[..memchr::memrchr(b',', before)?];
        }
    }

    /// Whether the duration is the end less the start. It is not if the line was cut among them.
    pub(super) fn adds_up(&self) -> bool {
        self.start_and_end.is_some_and(|(start, end)| end.checked_sub(start) == Some(self.duration))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Config::default() })]
        #[test]
        fn numbers_read_as_std_reads_them(text in "[a,9é/:]{0,24},?[0-9]{0,26}") {
            let expected = text
                .rsplit_once(',')
                .and_then(|(rest, digits)| Some((rest.as_bytes(), digits.parse().ok()?)));
            prop_assert_eq!(last_number(text.as_bytes()), expected);
        }
    }
}
