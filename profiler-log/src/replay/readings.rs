//! Completes a thread's readings with what only the writer can find out.

use crate::Usage;

/// What the writer knows of one thread's states.
#[derive(Debug, Default)]
pub struct Readings {}

impl Readings {
    /// The whole usage of the reading that covers the `interval_ns` up to `now_ns`.
    pub(super) fn complete(&mut self, usage: Usage, _interval_ns: u64, _now_ns: u64) -> Usage {
        usage
    }
}
