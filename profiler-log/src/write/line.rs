//! What every line has: glog's prefix, a call site, and Apollo's five fields.

use super::LocalTime;
use super::text::{Leading, TIMES_ROOM, Text, six_digits};

/// `I1030 16:22:31.` is this long, and the microseconds follow.
const MICROS_AT: usize = 15;
const THREAD_AT: usize = MICROS_AT + 6;
const PREFIX_ROOM: usize = 48;
const PIECE: usize = 32;

/// Text that is copied often, padded so that it can be copied in whole pieces.
#[derive(Debug)]
pub(super) struct Snippet {
    pieces: Box<[[u8; PIECE]]>,
    len: usize,
}

impl Snippet {
    pub(super) fn new(text: &str) -> Self {
        let mut pieces = vec![[0; PIECE]; text.len().div_ceil(PIECE)].into_boxed_slice();
        pieces.as_flattened_mut()[..text.len()].copy_from_slice(text.as_bytes());
        Self { pieces, len: text.len() }
    }

    #[inline]
    fn put(&self, cursor: &mut super::text::Cursor<'_>) {
        let mut left = self.len;
        for piece in &self.pieces {
            cursor.padded(piece, left.min(PIECE));
            left = left.wrapping_sub(PIECE);
        }
    }
}

/// Starts lines. All lines of a frame share one prefix.
#[derive(Debug)]
pub(super) struct Lines {
    prefix: [u8; PREFIX_ROOM],
    prefix_len: usize,
    second: Option<i64>,
    thread: Option<u64>,
    leading: Leading,
}

impl Default for Lines {
    fn default() -> Self {
        let (prefix, leading) = ([0; PREFIX_ROOM], Leading::default());
        Self { prefix, prefix_len: 0, second: None, thread: None, leading }
    }
}

impl Lines {
    pub(super) fn set_prefix(&mut self, local_ns: i64, thread: u64) {
        let second = local_ns.div_euclid(1_000_000_000);
        if self.second.replace(second) != Some(second) {
            let text = LocalTime::from_seconds(second).prefix();
            self.prefix[..MICROS_AT].copy_from_slice(text.as_bytes());
        }
        let micros = local_ns.rem_euclid(1_000_000_000) as u64 / 1000;
        self.prefix[MICROS_AT..THREAD_AT].copy_from_slice(&six_digits(micros));
        if self.thread.replace(thread) != Some(thread) {
            let text = format!(" {thread:>5} ");
            self.prefix_len = THREAD_AT + text.len();
            self.prefix[THREAD_AT..self.prefix_len].copy_from_slice(text.as_bytes());
        }
    }

    /// Appends the prefix, `place` (`file:line] `) and a whole `message`.
    #[inline]
    pub(super) fn message(&self, out: &mut Text, place: &Snippet, message: &Snippet) {
        out.append(PREFIX_ROOM + place.len + message.len + PIECE, |cursor| {
            cursor.padded(&self.prefix, self.prefix_len);
            place.put(cursor);
            message.put(cursor);
        });
    }

    /// Appends a line up to its fifth field. `name` comes with a comma on each side.
    #[inline]
    pub(super) fn start(
        &mut self,
        out: &mut Text,
        place: &Snippet,
        depth: u32,
        name: &Snippet,
        times: [u64; 3],
    ) {
        out.append(PREFIX_ROOM + place.len + name.len + PIECE + TIMES_ROOM, |cursor| {
            cursor.padded(&self.prefix, self.prefix_len);
            place.put(cursor);
            match depth {
                0..10 => cursor.bytes(&[b'0' + depth as u8]),
                _ => cursor.number(depth.into()),
            }
            name.put(cursor);
            cursor.times(times, &mut self.leading);
        });
    }

    #[inline]
    pub(super) fn end(out: &mut Text) {
        out.append(1, |cursor| cursor.bytes(b"\n"));
    }
}
