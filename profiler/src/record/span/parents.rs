//! Finds the parent of a span. A span that is not recorded hands its own parent on to its children.

use std::sync::atomic::Ordering::Relaxed;

use super::{Span, state};
use crate::record::paths;
use crate::record::thread::PerThread;
use crate::transport::Parent;

/// Which span a new one belongs under.
#[derive(Clone, Copy)]
pub enum SpanParent<'a> {
    /// This one, wherever the new span is entered.
    Given(&'a Span),
    /// Whatever is open where it is entered, if that is inside this span, its *creator*. Otherwise
    /// what was open where it was made.
    Current(Option<&'a Span>),
    /// Whatever is open where it is entered.
    Root,
}

impl SpanParent<'_> {
    /// The parent of a span that is being made, and its first flags.
    #[inline(always)]
    pub(super) fn resolve(self, thread: &PerThread) -> (Parent, u16) {
        let here = |id| Parent { id, path: paths::of_innermost(thread), measurement: 0 };
        match self {
            Self::Given(parent) => (parent.as_parent(thread), state::HAS_FIXED_PARENT),
            Self::Current(None) => (here(0), 0),
            Self::Current(Some(creator)) => match creator.id.load(Relaxed) {
                0 if creator.stands_in_for_parent(thread) => {
                    (creator.as_parent(thread), state::HAS_FIXED_PARENT)
                }
                0 => (here(creator.parent_id.load(Relaxed)), 0),
                id => (here(id), 0),
            },
            Self::Root => (Parent::default(), 0),
        }
    }
}

impl Span {
    /// The parent of a span that names this one. If this one is not recorded, that is its own parent.
    #[inline(never)]
    fn as_parent(&self, thread: &PerThread) -> Parent {
        let (id, above) = (self.id.load(Relaxed), self.parent_path.load(Relaxed));
        if id == 0 {
            let id =
                if self.has(state::HAS_FIXED_PARENT) { self.parent_id.load(Relaxed) } else { 0 };
            return Parent { id, path: above, measurement: 0 };
        }
        self.ask_for_mark();
        let path = thread.in_session(|_| paths::below(above, self.site.load(Relaxed)));
        Parent { id, path: path.unwrap_or(0), measurement: 0 }
    }

    /// Has the span's id written to the log when it is next the innermost open scope. Children that
    /// run elsewhere name it by that.
    pub fn ask_for_mark(&self) {
        if !self.has(state::NEEDS_MARK | state::MARKED) {
            self.set(state::NEEDS_MARK);
        }
    }

    /// Chooses the span's parent at its first entry.
    pub(super) fn choose_parent(&self, thread: &PerThread, is_in_creator: bool) {
        if self.has(state::HAS_FIXED_PARENT) {
            return;
        }
        if !self.has_left_creator(thread, is_in_creator) {
            self.parent_path.store(paths::of_innermost(thread), Relaxed);
        } else if self.parent_path.load(Relaxed) != 0 {
            self.set(state::HAS_FIXED_PARENT);
        }
    }

    fn has_left_creator(&self, thread: &PerThread, is_in_creator: bool) -> bool {
        thread.depth.get() == 0 || !is_in_creator && self.parent_id.load(Relaxed) != 0
    }

    /// Remembers what the children of a span that is not recorded will need of this entry.
    pub(super) fn enter_unrecorded(&self, thread: &PerThread, is_in_creator: bool) {
        self.entries.store(1, Relaxed);
        self.entered_at.store(thread.depth.get() as u16, Relaxed);
        if self.parent_path.load(Relaxed) != 0 && self.has_left_creator(thread, is_in_creator) {
            self.set(state::HAS_FIXED_PARENT);
        }
    }

    /// For a span that is not recorded: whether its parent is elsewhere, and no scope has begun in it.
    #[inline]
    fn stands_in_for_parent(&self, thread: &PerThread) -> bool {
        self.has(state::HAS_FIXED_PARENT)
            && self.entered_at.load(Relaxed) == thread.depth.get() as u16
    }
}
