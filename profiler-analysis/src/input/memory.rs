//! The limit on memory.
//!
//! Commands keep figures for each name, path and thread, and an input can have any number of those.
//! Watching the memory of the whole process bounds all of them, for all commands.

use crate::words::parse_bytes;
use crate::{Error, Result};

/// Leaves room below 200 MB for putting the answer together.
const DEFAULT_BYTES: u64 = 150 << 20;

/// Fails if the process is over the limit. Asking the system takes a few microseconds.
pub(super) fn check_memory(limit: Option<u64>) -> Result<()> {
    let bytes = limit.unwrap_or(DEFAULT_BYTES);
    match memory_stats::memory_stats() {
        Some(used) if used.physical_mem as u64 > bytes => Err(Error::new(format!(
            "the input has too many names, call paths or threads for the limit of {} MiB of \
             memory; raise it, as in --max-memory {}M",
            bytes >> 20,
            (bytes.max(DEFAULT_BYTES) >> 20) * 10
        ))),
        _ => Ok(()),
    }
}

/// Parses the value of `--max-memory`. A size under 1 MiB is refused, as it probably lacks its unit.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    parse_bytes(text)
        .ok()
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or("expected a size such as 500M or 2G")
}
