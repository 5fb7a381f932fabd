//! Runs a program from `programs/` as a real process and reads what it wrote.
//!
//! ```text
//! let run = Scenario::new(env!("CARGO_BIN_EXE_life")).arg("hello").run();
//! assert_eq!(run.succeeded().log().counts("hello").written, 1);
//! ```

mod aperf;
mod log;
mod platform;
mod scenario;
mod tools;

pub use aperf::aperf;
pub use log::{Counts, Log, header_of, log_files};
pub use platform::{Platform, foreign_program};
pub use scenario::{Run, Running, Scenario, wait_until};
pub use tools::{perfinfo, perfinfo_output, skip, with_mount};
