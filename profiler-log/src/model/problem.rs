//! Why a log is refused.

use std::fmt;

/// The longest line that is read, in bytes.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// The greatest depth that is read.
pub const MAX_DEPTH: u32 = 1_000_000;

/// An error that ends the reading of a log. Lesser damage is skipped, and counted in
/// [`Gaps`](super::gaps::Gaps).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// A line is longer than [`MAX_LINE_BYTES`].
    LineTooLong,
    /// A scope is deeper than [`MAX_DEPTH`].
    TooDeep(u64),
    /// The header names a format that this version does not know.
    NewerFormat(String),
    /// A compact file has a version that this one does not know.
    NewerCompactFormat(u8),
    /// The temporary file for a huge frame failed.
    Spill(String),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LineTooLong => {
                write!(f, "the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)
            }
            Self::TooDeep(depth) => write!(f, "depth {depth} is beyond the limit of {MAX_DEPTH}"),
            Self::Spill(error) => {
                write!(f, "cannot keep a huge frame in a temporary file: {error}")
            }
            Self::NewerCompactFormat(version) => {
                write!(f, "the log has compact format {version}, which is too new; update perfinfo")
            }
            Self::NewerFormat(version) => {
                write!(f, "the log has format {version}, which is too new; update perfinfo")
            }
        }
    }
}

impl std::error::Error for Problem {}
