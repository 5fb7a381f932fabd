//! What `flush` and `init` can report.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

/// Why [`flush`](crate::flush) or [`init`](crate::init) failed. The program can always go on.
///
/// ```
/// if let Err(error) = profiler::flush() {
///     eprintln!("the profile is incomplete: {error}");
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The log cannot be written.
    #[non_exhaustive]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// The system refused the writer its thread or memory.
    #[non_exhaustive]
    Start {
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// An earlier scope or `init` has fixed the settings.
    AlreadyStarted,
    /// The writer has stopped or is not answering.
    WriterUnavailable,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write { path, cause } => write!(f, "cannot write {}: {cause}", path.display()),
            Self::Start { cause } => write!(f, "cannot start the writer: {cause}"),
            Self::AlreadyStarted => f.write_str("call init once, before the first scope"),
            Self::WriterUnavailable => f.write_str("the writer has stopped or is not answering"),
        }
    }
}

impl std::error::Error for Error {}
