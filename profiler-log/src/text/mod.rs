//! The text log: Apollo's perf.INFO with our additions. `docs/internals/log-format.md` specifies it.

pub(crate) mod escape;
mod glimpse;
mod header;
#[cfg(feature = "read")]
pub(crate) mod read;
mod write;

pub use header::Header;
pub(crate) use write::TextBatch;
pub use write::{Encoder, Text};
