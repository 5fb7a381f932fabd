//! Starts and stops the profiler, handles forks, and passes the host's calls to the writer.
//!
//! This module may import all the others. They call it only through [`lazy_start`], because the
//! first scope has to start the profiler.

mod calls;
mod exit;
mod fork;
mod measure;
mod run;
mod stage;
mod start;

pub(crate) use calls::{flush, init, is_enabled, log_path, reset, set_collecting, snapshot};
pub(crate) use measure::measure;

/// The functions through which a scope starts the profiler.
pub(crate) mod lazy_start {
    pub(crate) use super::start::{retry_writer, settings, shared};
}
