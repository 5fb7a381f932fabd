//! Why a command stops.

use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command stopped.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    /// Bad input or usage: status 2.
    Message(String),
    /// Nobody reads the output any more: status 0, in silence.
    ClosedPipe,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    /// Something wrong with a file.
    pub fn at(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Message(format!("{}: {cause}", path.display()))
    }
}

/// For errors in writing the output. Those in reading name their file with [`Error::at`].
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Message(format!("cannot write the output: {error}")),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}
