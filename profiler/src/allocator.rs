//! The global allocator that counts allocations for scopes.
#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};

use crate::backend::count_allocation;

/// Wraps a global allocator, and gives each scope the count and the bytes of its allocations.
///
/// ```
/// use std::alloc::System;
///
/// #[global_allocator]
/// static ALLOCATOR: profiler::Allocator<System> = profiler::Allocator::new(System);
/// # fn main() {}
/// ```
///
/// A reallocation counts as one allocation of its new size. Failed allocations, frees and the
/// profiler's own allocations are not counted. With the feature off it only passes each call on.
#[derive(Debug, Default)]
pub struct Allocator<Inner> {
    inner: Inner,
}

impl<Inner> Allocator<Inner> {
    /// An allocator that passes every call on to `inner`.
    pub const fn new(inner: Inner) -> Self {
        Self { inner }
    }
}

#[inline(always)]
fn counted(pointer: *mut u8, bytes: usize) -> *mut u8 {
    if !pointer.is_null() {
        count_allocation(bytes);
    }
    pointer
}

// SAFETY: every call goes unchanged to `inner`, which keeps the contract. Counting neither
// allocates nor unwinds.
unsafe impl<Inner: GlobalAlloc> GlobalAlloc for Allocator<Inner> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `inner` needs.
        counted(unsafe { self.inner.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.inner.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`; `pointer` came from `inner`.
        counted(unsafe { self.inner.realloc(pointer, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { self.inner.dealloc(pointer, layout) }
    }
}
