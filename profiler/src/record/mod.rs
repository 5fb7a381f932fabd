//! What runs on the user's threads. It knows the transport, and nothing of the writer.
#![allow(missing_docs, reason = "public only for the macros")]

mod block;
mod cut;
mod formatted;
mod function_name;
mod future;
mod idle_blocks;
mod lock;
mod meter;
mod output;
mod paths;
mod place;
mod scope;
mod session;
mod site;
mod sites_by_label;
mod span;
mod states;
mod thread;
mod thread_name;
mod ticket;

pub use block::Block;
pub use future::{Call, continued, future};
pub use lock::LockWait;
pub(crate) use meter::count_allocation;
pub use meter::uncounted;
pub use output::Output;
pub use place::Place;
pub(crate) use scope::{Scope, current};
pub use site::Site;
pub use sites_by_label::SitesByLabel;
pub use span::{Span, SpanEntry, SpanParent};
pub(crate) use thread::{forget_parent_process, retire_thread, unrecorded};
pub use ticket::{Ticket, Trips};

pub(crate) use crate::transport::Parent;
