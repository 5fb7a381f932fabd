//! The ITT collector, such as VTune's, where the feature `itt` is on and `ittapi` has bindings.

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

/// The id of a task's parent.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only a real collector reads the ids")]
pub(crate) enum Parent {
    /// The task that is open around it on its thread, or 0.
    Enclosing(u64),
    /// One that was given as `parent =`, and may have ended.
    Shared(u64),
}
