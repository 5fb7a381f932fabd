//! The exit status of a command.

use profiler_analysis::{Error, Result};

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
