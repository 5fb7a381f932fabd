//! Starts, steers and stops the other modules.
//!
//! It may import all of them. They call it only through [`lazy_start`], because the first scope
//! has to bring the profiler up.

mod calls;
mod exit;
mod fork;
mod run;
mod stage;
mod start;

pub(crate) use calls::{flush, init, is_enabled, log_path, reset, set_collecting, snapshot};

/// What a scope calls to bring the profiler up.
pub(crate) mod lazy_start {
    pub(crate) use super::start::{recorder, retry_writer, settings};
}
