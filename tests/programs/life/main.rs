//! Hosts that start, end, fork and fail in every way.
//!
//! Usage: `life SCENARIO [ARGUMENT]... [SETTING=VALUE]...`. Settings are passed to `init`.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "hosts call the C library")]

#[cfg(target_os = "linux")]
mod scenarios;

fn main() {
    #[cfg(target_os = "linux")]
    scenarios::run();
}
