//! Where a thread's stack is.

use std::mem::MaybeUninit;
use std::ops::Range;

/// The addresses of the stack that the calling thread was started with. This allocates, and for the
/// main thread the C library reads `/proc/self/maps`.
pub(crate) fn own_stack() -> Option<Range<usize>> {
    let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: all pointers are valid for writing, and the attributes are used only if they were made.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(start.addr()..start.addr() + size)
}
