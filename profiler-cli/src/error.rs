//! How a command ends.

use std::io;
use std::path::Path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status of a command that ran to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExitStatus {
    /// Status 0.
    Pass,
    /// Status 1: a regression, a broken budget or a divergence.
    Fail,
}

impl ExitStatus {
    /// The result of a command that has `printed` its answer. A closed pipe must not turn a
    /// failure into a pass.
    pub(crate) fn after(self, printed: Result<()>) -> Result<Self> {
        match printed {
            Ok(()) | Err(Error::ClosedPipe) => Ok(self),
            Err(error) => Err(error),
        }
    }
}

/// Why a command stopped.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Error {
    /// Bad input or usage: status 2.
    Message(String),
    /// Nobody reads the output any more: status 0, in silence.
    ClosedPipe,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    /// Something wrong with a file.
    pub(crate) fn at(path: &Path, cause: impl std::fmt::Display) -> Self {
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

impl From<csv::Error> for Error {
    fn from(error: csv::Error) -> Self {
        let message = error.to_string();
        match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            _ => Self::Message(message),
        }
    }
}
