//! Pin projection for the future wrapper.

use std::pin::Pin;

/// A future and some state that is not pinned with it. The future is dropped first.
pub(crate) struct Paired<F, S> {
    future: F,
    state: S,
}

impl<F, S> Paired<F, S> {
    pub(crate) fn new(future: F, state: S) -> Self {
        Self { future, state }
    }

    pub(crate) fn project(self: Pin<&mut Self>) -> (Pin<&mut F>, &mut S) {
        // SAFETY: `future` is private to this file, which never moves it or lends it unpinned.
        // `Paired` has no `Drop`, and is `Unpin` only if `F` is.
        unsafe {
            let Self { future, state } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), state)
        }
    }
}
