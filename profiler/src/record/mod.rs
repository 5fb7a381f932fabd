//! The code that runs on the host's threads. It hands events to the transport, and knows nothing of
//! the writer.
//!
//! To follow one scope, read these files in order:
//!
//! 1. `site.rs`: each macro has a static [`Site`], whose first call applies the filters and gets it a key.
//! 2. `scope.rs`, and `block.rs` for a `perf_block!`: the guard begins the scope, and ends it when it is dropped.
//!    If the site is switched over, `counting.rs` counts the call instead.
//! 3. `fast_path.rs` stores a stamp in the chunk of the thread, whose state is in `thread.rs`.
//! 4. `session/`: the slow path does whatever the fast path has declined.
#![allow(missing_docs, reason = "public only for the macros")]

mod block;
mod coroutines;
mod counting;
mod cut;
mod enabled_site;
mod fast_path;
mod foreign;
mod formatted;
mod function_name;
mod future;
mod lock;
mod meter;
mod open_scope;
mod output;
mod paths;
mod position;
mod scope;
mod scopeless_blocks;
mod session;
mod site;
mod sites_by_label;
mod span;
mod stamping;
mod states;
mod thread;
mod thread_name;

pub use block::Block;
pub use enabled_site::{EnabledSite, TripCount};
pub use foreign::ForeignScope;
pub(crate) use foreign::{ForeignSite, Source, warn};
pub use future::{FutureRecorder, continued, future};
pub use lock::LockWait;
pub(crate) use meter::count_allocation;
pub use meter::uncounted;
pub use output::Output;
pub use position::Position;
pub(crate) use scope::{Scope, current, keep};
pub(crate) use session::measuring::{Membership, UNMEASURED};
pub use site::Site;
pub use sites_by_label::SitesByLabel;
pub use span::{Span, SpanEntry, SpanParent};
pub(crate) use thread::{end_thread, forget_parent_process, unrecorded};

pub(crate) use crate::transport::Parent;
