//! Forwarding to an ITT collector, such as VTune's. Without the feature `itt`, or on a target that
//! `ittapi` does not support, `absent.rs` takes the place of `forward.rs`.

#[cfg_attr(not(feature = "itt"), path = "absent.rs")]
#[cfg_attr(
    all(
        feature = "itt",
        not(any(
            target_os = "linux",
            target_os = "macos",
            target_os = "windows",
            target_os = "freebsd",
            target_os = "openbsd",
        ))
    ),
    path = "absent.rs"
)]
mod forward;

pub(crate) use forward::*;

/// What `profiler-c` answers when ITT asks for the collector's version.
pub(crate) const OUR_VERSION: &std::ffi::CStr = c"profiler-c";

/// The id of a task's parent.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only a real collector reads the ids")]
pub(crate) enum Parent {
    /// The task that encloses the new one on its thread, or 0 if there is none.
    Enclosing(u64),
    /// A task that was given as `parent =`. It may have ended.
    Shared(u64),
}
