//! What runs on the user's threads. It knows the transport, and nothing of the writer.
#![allow(missing_docs, reason = "public only for the macros")]

mod function_name;
mod future;
mod scope;
mod session;
mod site;
mod thread;
mod ticket;

pub use future::future;
pub use scope::{Block, EndSite};
pub(crate) use scope::{Scope, current};
pub use site::Site;
pub(crate) use thread::{forget_parent_process, retire_thread, unrecorded};
pub use ticket::{Ticket, Trips};

pub(crate) use crate::sys::HookLoan;
pub(crate) use crate::transport::Parent;
