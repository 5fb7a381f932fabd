//! Which build of the programs the tests run.

use std::path::PathBuf;

/// What the programs were built for. `.ci/platforms` names it in `TEST_PLATFORM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// The same platform as the tests, perhaps with another compiler.
    Native,
    /// Linux, with the portable code that all other systems use.
    Portable,
    /// Linux with musl.
    Musl,
    /// Linux on aarch64, under qemu.
    Aarch64,
    /// Windows, under Wine.
    Windows,
}

impl Platform {
    /// The platform under test.
    pub fn current() -> Self {
        match std::env::var("TEST_PLATFORM").as_deref() {
            Err(_) | Ok("oldest_rust") => Self::Native,
            Ok("portable") => Self::Portable,
            Ok("musl") => Self::Musl,
            Ok("aarch64") => Self::Aarch64,
            Ok("windows") => Self::Windows,
            Ok(other) => panic!("no such platform: {other}"),
        }
    }

    /// Whether the profiler uses its portable code on this platform.
    pub fn is_portable(self) -> bool {
        matches!(self, Self::Portable | Self::Windows)
    }

    /// Whether this platform's programs are for x86-64.
    pub fn is_x86_64(self) -> bool {
        cfg!(target_arch = "x86_64") && self != Self::Aarch64
    }
}

/// The program `name` as built for another platform, if `TEST_PROGRAMS` names a folder of those.
pub fn foreign_program(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("TEST_PROGRAMS")?).join(name))
}
