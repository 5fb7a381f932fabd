//! Lets `perf_block_end!` run a block's `sync` closure, which macro hygiene hides from it.
//!
//! The block lends the closure by putting a pointer to it on a thread-local list. The borrow
//! checker cannot follow that pointer, so two rules keep it valid:
//!
//! 1. Only a plain function lends, because its locals are always dropped before their memory or
//!    their borrows end. That is not true of a future, which can be leaked, or be dropped by the
//!    very closure that it lent.
//! 2. Only the stack frame that lent a closure runs it. Another stack frame could belong to
//!    another coroutine, from which the lender's stack can be unwound.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::local;

#[derive(Clone, Copy)]
struct Lent {
    /// Identifies the block that lent the closure.
    token: u64,
    /// Identifies the stack frame that lent it.
    stack_pointer: usize,
    closure: *const dyn Fn(),
}

thread_local! {
    /// The closures that this thread has lent. The list has no destructor, so its memory is freed
    /// whenever it becomes empty.
    static LENT: RefCell<ManuallyDrop<Vec<Lent>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    /// Set if an entry could not be taken off the list. Any entry may then dangle, so none is run.
    static STALE: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, a `perf_block_end!` in the same stack frame can run the closure.
#[doc(hidden)]
pub struct SyncClosureLoan<'a> {
    token: Option<u64>,
    _closure: PhantomData<&'a dyn Fn()>,
}

impl<'a> SyncClosureLoan<'a> {
    /// Lends `closure` under its block's `token`. Without a token it lends nothing.
    ///
    /// # Safety
    ///
    /// If there is a token, the result and `closure` must be locals of the calling function, which
    /// must not be the body of a future, and the result must not be moved or forgotten.
    #[inline(always)]
    pub unsafe fn new(token: Option<u64>, closure: &'a dyn Fn()) -> Self {
        let token = token.filter(|_| is_list_free());
        if let Some(token) = token {
            // SAFETY: only the lifetime changes, and `drop` takes the pointer back within it.
            let closure: *const (dyn Fn() + 'static) = unsafe { std::mem::transmute(closure) };
            lend(Lent { token, stack_pointer: super::stack_pointer(), closure });
        }
        Self { token, _closure: PhantomData }
    }

    /// Makes room for one more loan, so that [`Self::new`] allocates nothing.
    #[cold]
    pub(crate) fn reserve() {
        with_list(|list| list.reserve(1));
    }

    /// Runs the closure that was lent under `token`, and returns whether there was one.
    ///
    /// `stack_pointer` must be that of a function which is waiting for this call to return.
    pub(crate) fn run(token: u64, stack_pointer: usize) -> bool {
        let lent = with_list(|list| list.iter().rfind(|it| it.token == token).copied()).flatten();
        let Some(lent) =
            lent.filter(|it| it.stack_pointer == stack_pointer && !local(&STALE).get())
        else {
            return false;
        };
        // SAFETY: the entry is listed, so the function that lent it has not ended. Live stacks do
        // not overlap, so the equal stack pointer puts that function on the stack that is running
        // now, where it cannot end before this call does.
        unsafe { (*lent.closure)() };
        true
    }
}

impl Drop for SyncClosureLoan<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(token) = self.token {
            take_back(token);
        }
    }
}

#[cold]
fn is_list_free() -> bool {
    with_list(|_| ()).is_some()
}

#[cold]
fn lend(lent: Lent) {
    with_list(|list| list.push(lent));
}

#[cold]
fn take_back(token: u64) {
    let remove = |list: &mut Vec<Lent>| {
        if let Some(index) = list.iter().rposition(|it| it.token == token) {
            list.remove(index);
        }
        if list.is_empty() {
            *list = Vec::new();
        }
    };
    if with_list(remove).is_none() {
        local(&STALE).set(true);
    }
}

/// Runs `work` on the list. Returns `None` if the list is in use, which happens only when an
/// instrumented allocator is called to grow or free it.
fn with_list<R>(work: impl FnOnce(&mut Vec<Lent>) -> R) -> Option<R> {
    let list = local(&LENT);
    let mut list = list.try_borrow_mut().ok()?;
    Some(work(&mut list))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::stack_pointer;

    #[test]
    fn a_closure_runs_only_for_the_frame_that_lent_it_and_only_while_it_is_lent() {
        let runs = Cell::new(0);
        let closure = || runs.set(runs.get() + 1);
        let frame = stack_pointer();
        {
            // SAFETY: both are locals of this plain function, and the loan is dropped in place.
            let _loan = unsafe { SyncClosureLoan::new(Some(7), &closure) };
            assert!(!SyncClosureLoan::run(7, frame - 64) && !SyncClosureLoan::run(7, frame + 64));
            assert!(!SyncClosureLoan::run(8, frame));
            assert!(SyncClosureLoan::run(7, frame));
        }
        assert!(!SyncClosureLoan::run(7, frame));
        assert_eq!(runs.get(), 1);
    }
}
