//! Tasks. The end of one names only its domain, so each thread keeps the guards of its open tasks.

use std::cell::RefCell;
use std::ffi::c_char;
use std::mem::ManuallyDrop;

use profiler::__private::{ForeignScope, uncounted};
use smallvec::SmallVec;

use super::handles::{Domain, Entry};
use super::ignored::{self, Ignored};
use crate::{begin_here, recorder};

/// This bounds the memory of a thread whose tasks never end.
const MAX_OPEN: usize = 1 << 15;

type Tasks = SmallVec<[(&'static Entry, ForeignScope); 16]>;

thread_local! {
    /// It has no destructor, so that tasks work in the destructors of others.
    static OPEN: RefCell<ManuallyDrop<Tasks>> =
        const { RefCell::new(ManuallyDrop::new(Tasks::new_const())) };
}

/// `__itt_id`.
#[repr(C)]
pub(super) struct Id([u64; 3]);

/// `None` if an allocator that marks tasks has come back here.
fn with_open<R>(work: impl FnOnce(&mut Tasks) -> R) -> Option<R> {
    OPEN.with(|open| open.try_borrow_mut().ok().map(|mut open| work(&mut open)))
}

/// Opens a task, which has the scope that `begin` gives.
unsafe fn open(domain: *const Domain, begin: impl FnOnce(&Entry) -> ForeignScope) {
    // SAFETY: ITT's rules.
    let domain = unsafe { Entry::of_domain(domain) };
    with_open(|open| {
        if open.len() == MAX_OPEN {
            // The oldest tasks are the likeliest to have missed their ends.
            open.drain(..MAX_OPEN / 2).for_each(|_| ignored::count(Ignored::Unbalanced));
        }
        if open.len() == open.capacity() {
            uncounted(|| open.reserve(1));
        }
        open.push((domain, begin(domain)));
    });
}

pub(super) unsafe extern "C" fn begin(
    domain: *const Domain,
    _id: Id,
    _parent: Id,
    name: Option<&*const c_char>,
) {
    let name = name.map_or(c"(unnamed task)".as_ptr(), |name| *name);
    // SAFETY: ITT's rules.
    unsafe {
        open(domain, |domain| match ignored::is_too_early() {
            true => ForeignScope::default(),
            false => begin_here(&domain.place, name),
        });
    }
}

/// For a task that has the address of a function in place of a name.
pub(super) unsafe extern "C" fn begin_unnamed(domain: *const Domain, id: Id, parent: Id) {
    // SAFETY: ITT's rules.
    unsafe { begin(domain, id, parent, None) }
}

/// For a task with a time of its own. It is not recorded, but must pair with its end.
pub(super) unsafe extern "C" fn begin_ignored(domain: *const Domain) {
    ignored::count(Ignored::OwnClock);
    // SAFETY: ITT's rules.
    unsafe { open(domain, |_| ForeignScope::default()) }
}

pub(super) unsafe extern "C" fn end(domain: *const Domain) {
    // SAFETY: ITT's rules.
    let domain = unsafe { Entry::of_domain(domain) };
    with_open(|open| {
        match open.iter().rposition(|task| std::ptr::eq(task.0, domain)) {
            Some(level) => (recorder().end)(&mut open.remove(level).1),
            None => ignored::count(Ignored::Unbalanced),
        }
        if open.is_empty() && open.spilled() {
            open.shrink_to_fit();
        }
    });
}
