//! Only Linux is asked for thread states. Elsewhere they are unknown.

use crate::sys::{ThreadCounts, Unreadable};

pub(crate) fn thread_cpu_ns() -> Option<u64> {
    None
}

pub(crate) fn thread_counts() -> Option<ThreadCounts> {
    None
}

#[derive(Default)]
pub(crate) struct Schedstat {}

impl Schedstat {
    pub(crate) fn runnable_ns(&mut self, _keep: bool) -> Result<u64, Unreadable> {
        Err(Unreadable::ForGood)
    }

    pub(crate) fn close_all() {}
}
