//! Keeps control characters in names from being interpreted by a terminal.

use std::io::{self, Write};

use profiler_log::printable;

/// Writes each control character except the line feed as a JSON escape, such as `\u001b`.
///
/// JSON output thus keeps its meaning, and CSV stays readable.
pub(super) struct Escaping<W> {
    out: W,
    /// The first bytes of a character whose rest has not been written yet.
    pending: Vec<u8>,
}

impl<W> Escaping<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, pending: Vec::new() }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        let whole = match str::from_utf8(&self.pending) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => self.pending.len(),
        };
        let mut buffer = [0; 4];
        for c in String::from_utf8_lossy(&self.pending[..whole]).chars() {
            let text = &*c.encode_utf8(&mut buffer);
            match matches!(c, '\n' | ' '..='~') || printable(text) == text {
                true => self.out.write_all(text.as_bytes())?,
                false => write!(self.out, "\\u{:04x}", u32::from(c))?,
            }
        }
        self.pending.drain(..whole);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_are_escaped_however_the_bytes_are_split() {
        let mut escaping = Escaping::new(Vec::new());
        for byte in "点\x1b[2J\u{9b}\x7f\r\u{202e}\n".bytes() {
            escaping.write_all(&[byte]).unwrap();
        }
        assert_eq!(escaping.out, "点\\u001b[2J\\u009b\\u007f\\u000d\\u202e\n".as_bytes());
    }
}
