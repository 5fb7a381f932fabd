//! The filter that `PROFILER_ONLY` sets.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::names::Selection;

/// Decides which sites are recorded, and remembers enough to warn about a filter that matches none.
pub(crate) struct Filter {
    selection: Selection,
    /// Whether any site has been checked against a list that is not empty.
    was_asked: AtomicBool,
    /// Whether any of those sites has passed.
    has_admitted: AtomicBool,
}

impl Filter {
    pub(super) fn new(list: &str) -> Self {
        Self {
            selection: Selection::new(list),
            was_asked: false.into(),
            has_admitted: false.into(),
        }
    }

    /// Whether a site is to be recorded. `paths` holds the paths of its module and its function.
    pub(crate) fn admits(&self, category: &str, paths: &[&str], name: &str) -> bool {
        if self.selection.is_empty() {
            return true;
        }
        let admitted = self.selection.admits(category, paths, name);
        // A name that is made at run time is checked at every call. The flags are therefore only
        // written when they change, so that threads do not contend for their cache line.
        for (flag, is_set) in [(&self.was_asked, true), (&self.has_admitted, admitted)] {
            if is_set && !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
        admitted
    }

    /// Whether some name could pass for a site that makes its names at run time. If none could, the
    /// site need not make them.
    pub(crate) fn may_admit_some_name(&self, category: &str, paths: &[&str]) -> bool {
        self.admits(category, paths, "") || self.selection.may_include_by_name()
    }

    /// The warning to print at exit, if the filter `list` or one of its items matched no scope.
    pub(crate) fn warning(&self, list: &str) -> Option<String> {
        match (self.was_asked.load(Relaxed), self.has_admitted.load(Relaxed)) {
            (false, _) => None,
            (_, false) => Some(format!("PROFILER_ONLY={list} matched no scope; there is no log")),
            (_, true) => self.selection.unmatched().map(|items| {
                format!(
                    "PROFILER_ONLY: {items} matched no category, path or name of a scope that ran"
                )
            }),
        }
    }
}
