//! `PROFILER_ONLY`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::names::Selection;

/// Which sites to record, and what has come of that.
pub(crate) struct Filter {
    selection: Selection,
    was_asked: AtomicBool,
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

    /// `paths` are those of the site's module and function.
    pub(crate) fn admits(&self, category: &str, paths: &[&str], name: &str) -> bool {
        if self.selection.is_empty() {
            return true;
        }
        let admitted = self.selection.admits(category, paths, name);
        // Run-time names come here at every call, and threads must not contend for the flags.
        for (flag, is_set) in [(&self.was_asked, true), (&self.has_admitted, admitted)] {
            if is_set && !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        }
        admitted
    }

    /// Whether a site whose names are made at run time has to make them, so that each is judged.
    pub(crate) fn may_admit_some_name(&self, category: &str, paths: &[&str]) -> bool {
        self.admits(category, paths, "") || self.selection.may_include_by_name()
    }

    /// What to say at exit about a list that has let nothing through, or has idle items.
    pub(crate) fn complaint(&self, list: &str) -> Option<String> {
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
