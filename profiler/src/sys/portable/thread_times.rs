//! Only Linux is asked for thread states. Elsewhere they are unknown.

use profiler_log::replay::Sample;

use crate::sys::ThreadCounts;

pub(crate) fn thread_counts() -> Option<ThreadCounts> {
    None
}

pub(crate) struct Sampler;

impl Sampler {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn may_open_files(&self) -> bool {
        true
    }

    pub(crate) fn sample(&self, _thread_id: u64) -> Option<Sample> {
        None
    }

    pub(crate) fn stolen_by_cpu(&self) -> Vec<u64> {
        Vec::new()
    }

    pub(crate) fn exact_turns(&self, _thread_id: u64) -> Option<u64> {
        None
    }
}
