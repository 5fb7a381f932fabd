//! Keeps a thread's name from its first session, for those that its last destructors start. The
//! system may no longer know the name by then.

use std::cell::Cell;

use super::cut::Cut;
use crate::sys;

const MAX_BYTES: usize = 128;

/// The name and its length. It is kept inline, because nothing would free it.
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
