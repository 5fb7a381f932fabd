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
