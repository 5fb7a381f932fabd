//! Reads the [glimpses](Glimpse) of stalled threads, which no other pass gets.

use std::ops::RangeInclusive;

use profiler_log::Glimpse;

use super::intake::Needed;
use super::{Input, Piece, RunFacts};
use crate::Result;

impl Input {
    /// Calls `visit` with each glimpse in these `times`. `run` is from an earlier pass.
    pub fn read_glimpses(
        &self,
        run: &RunFacts,
        times: Vec<RangeInclusive<u64>>,
        mut visit: impl FnMut(Piece<'_>, &Glimpse) -> Result<()>,
    ) -> Result<()> {
        if run.has_glimpses && !times.is_empty() {
            let each =
                |piece: Piece| piece.frame.glimpses.iter().try_for_each(|it| visit(piece, it));
            self.pass(false, Needed::Glimpses(&super::intake::joined(times)), each)?;
        }
        Ok(())
    }

    /// See [`Options::binaries`](super::Options::binaries).
    pub fn binaries(&self) -> &[std::path::PathBuf] {
        &self.filter.binaries
    }
}
