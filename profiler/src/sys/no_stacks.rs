//! Stands in for `linux/stacks` where no stacks can be taken, or the feature `stacks` is off.

use profiler_log::Backtrace;

use super::Seen;

pub(crate) enum Camera {}
pub(crate) enum Exposure {}

impl Camera {
    pub(crate) fn new() -> Option<Self> {
        None
    }

    pub(crate) fn look(
        &mut self,
        _thread_id: u64,
        _is_wanted: impl FnOnce(u64, bool) -> bool,
    ) -> Seen {
        match *self {}
    }

    pub(crate) fn develop(&mut self, _exposure: Exposure) -> (Option<u64>, Backtrace) {
        match *self {}
    }
}

impl Exposure {
    pub(crate) fn is_ready(&self) -> bool {
        match *self {}
    }
}
