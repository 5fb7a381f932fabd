//! Hosts that start, end, fork and fail in every way.
//!
//! Usage: `life SCENARIO [ARGUMENT]... [SETTING=VALUE]...`. Settings are passed to `init`.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "hosts call the C library")]

#[cfg(any(target_os = "linux", windows))]
mod scenarios;

fn main() {
    #[cfg(any(target_os = "linux", windows))]
    scenarios::run();
}
