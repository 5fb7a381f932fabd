//! Formats a value's text without allocating.

use std::fmt::{self, Display, Write};

use profiler_log::Datum;

/// Room for a whole character beyond the limit, so that a longer text is seen to be longer.
const CAPACITY: usize = Datum::MAX_TEXT_BYTES + size_of::<char>();

/// As much of a formatted text as a value can hold.
pub(super) struct Formatted {
    /// The first `length` bytes are valid UTF-8.
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Formatted {
    pub(super) fn new(text: &dyn Display) -> Self {
        let mut formatted = Self { bytes: [0; CAPACITY], length: 0 };
        // If the user's formatter fails, what it has written so far is recorded.
        // It runs only for our sake, so what it allocates is ours.
        let _ = super::uncounted(|| write!(formatted, "{text}"));
        formatted
    }

    pub(super) fn as_str(&self) -> &str {
        std::str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }
}

impl Write for Formatted {
    /// Discards the text that does not fit. Returning an error would stop the formatting sooner, but
    /// some formatters panic on errors.
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.length <= Datum::MAX_TEXT_BYTES {
            let kept = super::cut::prefix_within(text, CAPACITY - self.length);
            self.bytes[self.length..][..kept.len()].copy_from_slice(kept.as_bytes());
            self.length += kept.len();
        }
        Ok(())
    }
}
