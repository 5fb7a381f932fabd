//! The lines of OpenCV's trace files.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use profiler_log::read::{Gaps, MAX_LINE_BYTES, Problem};

use crate::input::decode::Stream;
use crate::{Error, Result};

pub(super) struct Lines<'a> {
    name: PathBuf,
    text: BufReader<Stream<'a>>,
    line: Vec<u8>,
    number: u64,
    /// Whether the last bytes read were NULs. A run of NULs counts as one damaged line, however
    /// long it is.
    is_in_nuls: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(name: &Path, text: Stream<'a>) -> Self {
        let (name, text) = (name.to_owned(), BufReader::new(text));
        Self { name, text, line: Vec::new(), number: 0, is_in_nuls: false }
    }

    /// Returns the next line that `parse` understands, and counts the skipped ones in `gaps`.
    pub(super) fn next<T>(
        &mut self,
        gaps: &mut Gaps,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            self.line.clear();
            self.number += 1;
            let mut limited = self.text.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            match limited.read_until(b'\n', &mut self.line) {
                Ok(0) => return Ok(None),
                Ok(_) if self.line.contains(&0) => {
                    let is_new = !self.is_in_nuls || self.line[0] != 0;
                    gaps.skipped_lines += u64::from(is_new);
                    gaps.damaged_lines += u64::from(is_new);
                    self.is_in_nuls = self.line.ends_with(&[0]);
                    continue;
                }
                Ok(count) if count > MAX_LINE_BYTES => {
                    return Err(self.error_at_line(Problem::LineTooLong));
                }
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    gaps.end_missing = true;
                    return Ok(None);
                }
                Err(error) => return Err(Error::at(&self.name, error)),
            }
            let line = String::from_utf8_lossy(self.line.trim_ascii());
            if let Some(parsed) = parse(&line) {
                return Ok(Some(parsed));
            }
            if !line.is_empty() && !line.starts_with('#') {
                gaps.skipped_lines += 1;
                let is_damaged = matches!(line.as_bytes(), [b'b' | b'e' | b'l', b',', ..]);
                gaps.damaged_lines += u64::from(is_damaged);
            }
        }
    }

    /// An error that names the current file and line.
    pub(super) fn error_at_line(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{}: {cause}", self.name.display(), self.number))
    }
}

/// A line of the main file.
pub(super) enum Entry {
    ThreadFile(String),
    Location { id: u64, file: String, line: u32, name: String, flags: u64 },
}

impl Entry {
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Some(name) = text.strip_prefix("#thread file:") {
            return Some(Self::ThreadFile(name.trim().to_owned()));
        }
        let (id, rest) = text.strip_prefix("l,")?.split_once(",\"")?;
        let (file, rest) = rest.split_once("\",")?;
        let (line, rest) = rest.split_once(",\"")?;
        let (name, rest) = rest.rsplit_once("\",")?;
        let flags = rest.split(',').next()?;
        let flags = match flags.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok()?,
            None => flags.parse().ok()?,
        };
        let (id, line) = (id.parse().ok()?, line.parse().ok()?);
        Some(Self::Location { id, file: file.to_owned(), line, name: name.to_owned(), flags })
    }
}

/// A line of a thread's file.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Event {
    pub(super) thread: u64,
    pub(super) at_ns: u64,
    pub(super) location: u64,
    pub(super) task: u64,
    /// Only the end of a region has a duration.
    pub(super) duration: Option<u64>,
    pub(super) parent_thread: Option<u64>,
    pub(super) parent_task: Option<u64>,
    pub(super) ipp_ns: u64,
    pub(super) opencl_ns: u64,
    /// How many regions inside this one OpenCV has left out.
    pub(super) skipped: u64,
}

impl Event {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        let kind = fields.next().filter(|kind| matches!(*kind, "b" | "e"))?;
        let mut number = || fields.next()?.parse::<u64>().ok();
        let (thread, at_ns, location, task) = (number()?, number()?, number()?, number()?);
        let duration = if kind == "e" { Some(number()?) } else { None };
        let mut event = Self { thread, at_ns, location, task, duration, ..Self::default() };
        for (key, value) in fields.filter_map(|field| field.split_once('=')) {
            match key {
                "parentThread" => event.parent_thread = value.parse().ok(),
                "parent" => event.parent_task = value.parse().ok(),
                "skip" => event.skipped = value.parse().ok()?,
                "tIPP" => event.ipp_ns = value.parse().ok()?,
                "tOCL" => event.opencl_ns = value.parse().ok()?,
                _ => {}
            }
        }
        Some(event)
    }
}
