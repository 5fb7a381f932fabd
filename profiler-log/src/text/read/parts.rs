//! Finds the files that are missing from a run.

use std::collections::BTreeMap;

use super::Gaps;
use crate::{FileState, Header};

/// The state of each file that has been seen: by process and run, and then by the file's number.
#[derive(Debug, Default)]
pub(crate) struct Parts(BTreeMap<(u32, u64), BTreeMap<u64, FileState>>);

impl Parts {
    pub(crate) fn add(&mut self, header: &Header) {
        self.0.entry((header.process, header.run)).or_default().insert(header.part, header.state);
    }

    pub(crate) fn report(&self, gaps: &mut Gaps) {
        for parts in self.0.values() {
            let ends = parts.first_key_value().zip(parts.last_key_value());
            let Some(((first, _), (last, state))) = ends else { continue };
            let between = last - first - (parts.len() as u64 - 1);
            let after = u64::from(*state == FileState::Next);
            gaps.missing_parts = gaps.missing_parts.saturating_add(between).saturating_add(after);
            gaps.start_missing |= *first > 0;
            gaps.end_missing |= *state == FileState::Open;
        }
    }
}
