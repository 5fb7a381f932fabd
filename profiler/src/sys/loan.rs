//! Lets `perf_block_end!` run a block's `sync` closure, which hygiene hides from it.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use crate::guard::RunOnce;

type Loans = Vec<(u64, *const dyn RunOnce)>;

thread_local! {
    /// Without a destructor; the list is freed whenever it becomes empty.
    static LOANS: RefCell<ManuallyDrop<Loans>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// While this lives, [`HookLoan::run`] can reach the hook.
///
/// It must not be forgotten. Only `perf_block!` makes one, in a local that user code cannot name.
/// Such a local can leak only inside a leaked future, which is why hooks that are not on the stack
/// are never lent.
pub(crate) struct HookLoan<'a> {
    scope: Option<u64>,
    _hook: PhantomData<&'a Cell<*const ()>>,
}

impl<'a> HookLoan<'a> {
    /// Lends `hook` under the token of its `scope`, if there is one.
    pub(crate) fn new(scope: Option<u64>, hook: &'a dyn RunOnce) -> Self {
        let scope = scope.filter(|_| is_on_stack(std::ptr::from_ref(hook).addr()));
        if let Some(scope) = scope {
            // SAFETY: only the lifetime changes, and `drop` takes the pointer back within it.
            let hook: *const (dyn RunOnce + 'static) = unsafe { std::mem::transmute(hook) };
            with_loans(|loans| loans.push((scope, hook)));
        }
        Self { scope, _hook: PhantomData }
    }

    /// Runs the hook lent for `scope`, if there is one.
    pub(crate) fn run(scope: u64) {
        let loan = with_loans(|loans| loans.iter().rfind(|loan| loan.0 == scope).copied());
        if let Some((_, hook)) = loan.flatten() {
            // SAFETY: it is listed, so its loan is alive, and the hook with it. The loan is a local
            // of a frame below this call, so it stays alive until the hook returns.
            unsafe { &*hook }.run_once();
        }
    }
}

impl Drop for HookLoan<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(scope) = self.scope {
            with_loans(|loans| {
                loans.retain(|loan| loan.0 != scope);
                if loans.is_empty() {
                    *loans = Vec::new();
                }
            });
        }
    }
}

/// Whether `address` is in a running call of this thread. Nearness alone does not tell, because
/// the heap can begin right above a stack.
#[inline(never)]
fn is_on_stack(address: usize) -> bool {
    let (pointer, stack) = (super::stack_pointer(), super::stack_bounds());
    stack.contains(&pointer) && (pointer..stack.end).contains(&address)
}

/// `None` only inside an allocation that the list itself makes, where nothing can be lent either.
fn with_loans<R>(work: impl FnOnce(&mut Loans) -> R) -> Option<R> {
    LOANS.with(|loans| Some(work(&mut *loans.try_borrow_mut().ok()?)))
}

#[cfg(all(test, target_os = "linux", not(profiler_portable)))]
mod tests {
    use super::*;

    #[test]
    fn the_stack_ends_where_the_heap_could_begin() {
        let check = || {
            let (local, heap) = ([0u8; 100_000], Box::new(0u8));
            assert!(is_on_stack(std::ptr::from_ref(&local[99_999]).addr()));
            assert!(!is_on_stack(std::ptr::from_ref(&*heap).addr()));
            assert!(!is_on_stack(crate::sys::stack_bounds().end));
        };
        std::thread::spawn(check).join().unwrap();
    }
}
