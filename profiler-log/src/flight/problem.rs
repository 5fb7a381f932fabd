//! What can go wrong when a flight recorder is read.

use std::io;

/// Why a flight recorder cannot be replayed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    /// The recorder cannot be read, or the recovered log cannot be written.
    Io(io::Error),
    /// The process died before its first scope, or completed its log and could not delete the
    /// recorder.
    Unused,
    /// Another version of the profiler wrote the recorder.
    OtherVersion,
    /// The recorder's description or its checkpoint is corrupt.
    Damaged,
    /// The process had more threads or open scopes than a checkpoint has room for.
    TooSmall,
    /// The process is alive, and fills the recorder faster than it can be copied.
    TooBusy,
}

impl Problem {
    /// Whether a later try, or another version, may be able to recover the recorder. A recovery
    /// that fails in such a way keeps the recorder, and any other removes it.
    pub fn is_worth_retrying(&self) -> bool {
        matches!(self, Self::Io(_) | Self::OtherVersion)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Io(error) => return error.fmt(f),
            Self::Unused => "it holds nothing",
            Self::OtherVersion => "another version of the profiler wrote it",
            Self::Damaged => "it is damaged",
            Self::TooSmall => "it was too small for the program's threads",
            Self::TooBusy => "its program fills it faster than it can be read",
        })
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
