//! Blocks whose guards are alive but that have no open scope, because they are not recorded or have
//! been ended. `perf_block_end!` must know of them in order to end the right block.

use std::cell::Cell;

use super::Position;
use super::open_scope::flag;
use super::thread::PerThread;

/// How many entries are kept in the thread-local itself.
const SHALLOW_ENTRIES: usize = 16;

/// Set in the token of a block that is not recorded. It must still pair with its end, or that would
/// close a recorded block further out.
pub(super) const SKIPPED: u64 = 1;
/// Set in the token of a block that has been ended, and that later ends must not get past. It keeps
/// them from the blocks of an outer call, when both calls are inlined into one stack frame.
pub(super) const BARRIER: u64 = 2;

/// A `perf_block!` whose guard has not been dropped.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The token of its scope, or an unused one with [`SKIPPED`]. It may also have [`BARRIER`].
    pub(super) token: u64,
    pub(super) stack_pointer: usize,
    /// `None` only in unused slots.
    pub(super) position: Option<&'static Position>,
}

impl Entry {
    const UNUSED: Self = Self { token: 0, stack_pointer: 0, position: None };

    /// Whether it began before the scope or block with this token.
    #[inline]
    pub(super) fn is_older_than(self, token: u64) -> bool {
        self.token >> flag::BITS < token >> flag::BITS
    }
}

/// A stack of entries, whose tokens rise towards the top. Entries that do not fit here are in a
/// vector of the session, which the methods take as `deep`.
pub(super) struct ScopelessBlocks {
    /// The number of entries, those in `deep` included.
    len: Cell<usize>,
    shallow: [Cell<Entry>; SHALLOW_ENTRIES],
}

impl ScopelessBlocks {
    pub(super) const fn new() -> Self {
        Self { len: Cell::new(0), shallow: [const { Cell::new(Entry::UNUSED) }; SHALLOW_ENTRIES] }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.len.get() == 0
    }

    #[inline(always)]
    pub(super) fn is_deep(&self) -> bool {
        self.len.get() > SHALLOW_ENTRIES
    }

    /// The top entry, unless there is none or it is deep.
    #[inline(always)]
    pub(super) fn shallow_top(&self) -> Option<Entry> {
        self.shallow.get(self.len.get().wrapping_sub(1)).map(Cell::get)
    }

    /// Removes the top entry if it is shallow and has exactly this token.
    #[inline(always)]
    pub(super) fn try_pop(&self, token: u64) -> bool {
        let is_top = self.shallow_top().is_some_and(|top| top.token == token);
        if is_top {
            self.len.set(self.len.get() - 1);
        }
        is_top
    }

    fn get(&self, deep: &[Entry], level: usize) -> Entry {
        self.shallow.get(level).map_or_else(|| deep[level - SHALLOW_ENTRIES], Cell::get)
    }

    fn set(&self, deep: &mut [Entry], level: usize, entry: Entry) {
        match self.shallow.get(level) {
            Some(slot) => slot.set(entry),
            None => deep[level - SHALLOW_ENTRIES] = entry,
        }
    }

    /// How many entries are older than `token`.
    fn level_of(&self, deep: &[Entry], token: u64) -> usize {
        let mut levels = 0..self.len.get();
        levels.rfind(|&level| self.get(deep, level).is_older_than(token)).map_or(0, |it| it + 1)
    }

    fn truncate(&self, deep: &mut Vec<Entry>, len: usize) {
        debug_assert_eq!(deep.len(), self.len.get().saturating_sub(SHALLOW_ENTRIES));
        self.len.set(len);
        deep.truncate(len.saturating_sub(SHALLOW_ENTRIES));
        if deep.capacity() > 4 * deep.len().max(SHALLOW_ENTRIES) {
            deep.shrink_to(2 * deep.len());
        }
    }

    /// Removes the entries that did not begin before the scope with this token.
    pub(super) fn remove_from(&self, deep: &mut Vec<Entry>, token: u64) {
        self.truncate(deep, self.level_of(deep, token));
    }

    /// Removes the entry with this token, if there is one. Those above it can only belong to
    /// suspended futures or coroutines, and stay.
    fn remove(&self, deep: &mut Vec<Entry>, token: u64) {
        let (level, len) = (self.level_of(deep, token), self.len.get());
        if level < len && self.get(deep, level).token & !BARRIER == token {
            for above in level + 1..len {
                let entry = self.get(deep, above);
                self.set(deep, above - 1, entry);
            }
            self.truncate(deep, len - 1);
        }
    }

    /// Empties the stack when the session, and with it the deep entries, goes away.
    pub(super) fn clear(&self) {
        self.len.set(0);
    }
}

impl PerThread {
    #[inline(always)]
    pub(super) fn push_scopeless_block(
        &self,
        token: u64,
        stack_pointer: usize,
        position: &'static Position,
    ) {
        #[cold]
        #[inline(never)]
        fn push_deep(
            thread: &PerThread,
            token: u64,
            stack_pointer: usize,
            position: &'static Position,
        ) {
            thread.in_session(|session| {
                session.deep_scopeless_blocks.push(Entry {
                    token,
                    stack_pointer,
                    position: Some(position),
                });
                thread.scopeless_blocks.len.set(thread.scopeless_blocks.len.get() + 1);
            });
        }
        let len = self.scopeless_blocks.len.get();
        match self.scopeless_blocks.shallow.get(len) {
            Some(slot) => {
                slot.set(Entry { token, stack_pointer, position: Some(position) });
                self.scopeless_blocks.len.set(len + 1);
            }
            None => push_deep(self, token, stack_pointer, position),
        }
    }

    /// Removes the entry of the block with this token, if it has one.
    #[inline]
    pub(super) fn remove_scopeless_block(&self, token: u64) {
        #[cold]
        #[inline(never)]
        fn search_and_remove(thread: &PerThread, token: u64) {
            thread.in_session(|it| {
                thread.scopeless_blocks.remove(&mut it.deep_scopeless_blocks, token)
            });
        }
        let blocks = &self.scopeless_blocks;
        let has_none =
            blocks.is_empty() || blocks.shallow_top().is_some_and(|top| top.is_older_than(token));
        if !(has_none || blocks.try_pop(token) || blocks.try_pop(token | BARRIER)) {
            search_and_remove(self, token);
        }
    }
}
