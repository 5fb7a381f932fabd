//! The limit on memory.
//!
//! Commands keep figures for each name, path and thread, and an input can have any number of those.
//! Watching the memory of the whole process bounds all of them, for all commands.

use crate::words::parse_bytes;
use crate::{Error, Result};

/// Leaves room below 200 MB for putting the answer together.
const DEFAULT_BYTES: u64 = 140 << 20;
/// Asking the system takes a few microseconds, so it is done once in this many scopes.
const SCOPES_PER_CHECK: usize = 4096;

#[derive(Debug)]
pub(super) struct MemoryLimit {
    bytes: u64,
    unchecked_scopes: usize,
}

impl MemoryLimit {
    pub(super) fn new(bytes: Option<u64>) -> Self {
        Self { bytes: bytes.unwrap_or(DEFAULT_BYTES), unchecked_scopes: 0 }
    }

    /// Notes that about `scopes` more scopes were read, and fails if the process is over the limit.
    #[inline]
    pub(super) fn check_after(&mut self, scopes: usize) -> Result<()> {
        self.unchecked_scopes += scopes;
        if self.unchecked_scopes < SCOPES_PER_CHECK { Ok(()) } else { self.check() }
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        self.unchecked_scopes = 0;
        match memory_stats::memory_stats() {
            Some(used) if used.physical_mem as u64 > self.bytes => Err(Error::new(format!(
                "the input has too many names, call paths or threads for the limit of {} MiB of \
                 memory; raise it, as in --max-memory {}M",
                self.bytes >> 20,
                (self.bytes.max(DEFAULT_BYTES) >> 20) * 10
            ))),
            _ => Ok(()),
        }
    }
}

/// Parses the value of `--max-memory`. A size under 1 MiB is refused, as it probably lacks its unit.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    parse_bytes(text)
        .ok()
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or("expected a size such as 500M or 2G")
}
