//! Remembers a thread's name. A scope in one of the thread's last destructors starts a new session,
//! and by then the system may no longer know the name.

use std::cell::Cell;

use super::cut::Cut;
use crate::sys;

const MAX_BYTES: usize = 128;

/// The name and its length. It is not on the heap, because the thread-local that holds it has no
/// destructor to free it.
pub(super) struct ThreadName(Cell<Option<([u8; MAX_BYTES], usize)>>);

impl ThreadName {
    pub(super) const fn new() -> Self {
        Self(Cell::new(None))
    }

    pub(super) fn get(&self) -> String {
        if let Some((bytes, len)) = self.0.get() {
            return String::from_utf8_lossy(&bytes[..len]).into_owned();
        }
        let name = sys::thread_name();
        let (kept, mut bytes) = (Cut::new(&name, MAX_BYTES).to_string(), [0; MAX_BYTES]);
        bytes[..kept.len()].copy_from_slice(kept.as_bytes());
        self.0.set(Some((bytes, kept.len())));
        name
    }

    pub(super) fn forget(&self) {
        self.0.set(None);
    }
}
