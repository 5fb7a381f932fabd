//! What a test does when the machine lacks something.

use std::io::Write;

/// Says that the calling test is skipped for want of `missing`. Fails instead if `CI` is set.
#[track_caller]
pub fn skip(missing: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI must provide {missing}");
    let thread = std::thread::current();
    // Not `eprintln!`, which the harness hides when a test passes.
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "skipped {test}: it needs {missing}");
}
