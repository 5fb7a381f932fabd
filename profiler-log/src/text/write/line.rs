//! Writes the start of a line: glog's prefix, the place in the source, and Apollo's five fields.

use super::text::{LeadingDigits, MAX_PADDED, Reserved, Text, six_digits};
use crate::{LocalTime, Node};

/// `I1030 16:22:31.` is this long, and the microseconds follow.
const MICROS_AT: usize = 15;
const THREAD_AT: usize = MICROS_AT + 6;
const PREFIX_ROOM: usize = 48;
/// Enough for a prefix whose thread id has at most nine digits.
const SHORT_PREFIX: usize = 32;

/// The text `file:line] 0,name,` of a site, padded so that it can be copied with a fixed size.
/// Nearly all lines have it, with their depth in place of the 0.
#[derive(Debug)]
pub(super) struct Template {
    /// For a depth of one digit, and for one of two.
    padded: [[u8; MAX_PADDED]; 2],
    /// The length of the first.
    len: u8,
    /// How far before the end the depth's last digit is.
    depth_distance: u8,
}

impl Template {
    /// `None` if it is too long.
    pub(super) fn new(place: &str, name: &str) -> Option<Self> {
        let (texts, mut padded) =
            (["0", "00"].map(|it| format!("{place}{it}{name}")), [[0; MAX_PADDED]; 2]);
        for (padded, text) in padded.iter_mut().zip(&texts) {
            padded.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        }
        Some(Self { padded, len: texts[0].len() as u8, depth_distance: name.len() as u8 + 1 })
    }
}

/// Writes the starts of lines. All lines of a frame share one prefix.
#[derive(Debug)]
pub(super) struct Lines {
    prefix: [u8; PREFIX_ROOM],
    prefix_len: u8,
    /// The second and the thread id that `prefix` has, so that they are formatted only when they
    /// change.
    second: Option<i64>,
    thread: Option<u64>,
    leading: LeadingDigits,
}

impl Default for Lines {
    fn default() -> Self {
        let (prefix, leading) = ([0; PREFIX_ROOM], LeadingDigits::default());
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
            self.prefix[THREAD_AT..][..text.len()].copy_from_slice(text.as_bytes());
            self.prefix_len = (THREAD_AT + text.len()) as u8;
        }
    }

    /// Appends the prefix and `text`, which starts with `file:line] `.
    #[inline]
    pub(super) fn message(&self, out: &mut Text, text: &str) {
        out.append(|cursor| cursor.padded(&self.prefix, self.prefix_len));
        out.push(text);
    }

    /// Appends a line up to its fifth field. `name` comes with a comma on each side.
    pub(super) fn start(
        &mut self,
        out: &mut Text,
        place: &str,
        depth: u32,
        name: &str,
        times: [u64; 3],
    ) {
        self.message(out, place);
        out.append(|cursor| cursor.number(depth.into()));
        out.push(name);
        out.append(|cursor| cursor.times(times, &mut self.leading));
    }

    /// Appends the whole line of a plain call, whose depth has at most two digits. False if there is
    /// no room.
    #[inline(always)]
    pub(super) fn plain(
        &mut self,
        reserved: &mut Reserved,
        template: &Template,
        call: &Node,
    ) -> bool {
        let Some(mut cursor) = reserved.cursor() else { return false };
        match self.prefix.first_chunk::<SHORT_PREFIX>() {
            Some(short) if usize::from(self.prefix_len) <= SHORT_PREFIX => {
                cursor.padded(short, self.prefix_len)
            }
            _ => cursor.padded(&self.prefix, self.prefix_len),
        }
        let (tens, ones) = (call.depth as u8 / 10, call.depth as u8 % 10);
        let is_long = u8::from(tens > 0);
        cursor.padded(&template.padded[usize::from(is_long)], template.len + is_long);
        cursor.patch(template.depth_distance + is_long, b'0' + tens);
        cursor.patch(template.depth_distance, b'0' + ones);
        cursor.times([call.end_ns - call.start_ns, call.start_ns, call.end_ns], &mut self.leading);
        if call.allocations != 0 {
            cursor.padded(b",allocs=", 8);
            cursor.number(call.allocations.into());
        }
        if call.allocated_bytes != 0 {
            cursor.padded(b",bytes=", 7);
            cursor.number(call.allocated_bytes.into());
        }
        cursor.byte(b'\n');
        reserved.len += cursor.len();
        true
    }
}
