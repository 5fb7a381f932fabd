//! A host whose clocks misbehave, or advance only when it sets them.
//!
//! It prints a line per scope with what the profiler should have measured.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "it replaces the clocks")]

#[cfg(target_os = "linux")]
mod fake;
#[cfg(target_os = "linux")]
mod scenarios;

fn main() {
    #[cfg(target_os = "linux")]
    scenarios::run();
}
