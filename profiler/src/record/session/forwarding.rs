//! Passes the begins and ends of scopes on to a collector, such as VTune's.

use super::Session;
use crate::collector;
use crate::record::open_scope::{OpenScope, flag};
use crate::record::thread::PerThread;
use crate::transport::Parent;
use crate::transport::registry::SiteKey;

impl Session {
    /// Begins the scope for the collector. Returns the flags that say whether the collector took it
    /// as a task, and as a frame.
    pub(super) fn forward_begin(
        &self,
        thread: &PerThread,
        site: SiteKey,
        token: u64,
        given: Parent,
    ) -> u64 {
        let config = &self.shared.settings.config;
        let ids = config.itt_parent.then(|| {
            // A scope that the collector did not take has no id there.
            let task = self.stack(thread).rfind(|open| open.has(flag::ITT_TASK));
            let parent = match given.id {
                0 => collector::Parent::Enclosing(task.map_or(0, |open| thread.id_of(open.token))),
                id => collector::Parent::Shared(id),
            };
            (thread.id_of(token), parent)
        });
        let frame = collector::begin_frame(site, config.itt_frame.as_deref());
        let task = collector::begin_task(site, ids);
        (u64::from(frame) * flag::ITT_FRAME) | (u64::from(task) * flag::ITT_TASK)
    }

    /// Ends whatever [`Self::forward_begin`] began for this scope.
    #[inline]
    pub(super) fn forward_end(&self, thread: &PerThread, open: OpenScope) {
        if open.has(flag::ITT_TASK) {
            let id = self.shared.settings.config.itt_parent.then(|| thread.id_of(open.token));
            collector::end_task(open.site, id, open.has(flag::ITT_SHARED));
        }
        if open.has(flag::ITT_FRAME) {
            collector::end_frame(open.site);
        }
    }
}
