//! The guarantees of `docs/guarantees.md`.

use profiler_tests::{Scenario, aperf};

#[test]
fn aperf_reads_what_a_program_wrote() {
    let run = Scenario::new(env!("CARGO_BIN_EXE_life")).arg("hello").run();
    let log = run.succeeded_quietly().log();
    assert_eq!(log.counts("hello").written, 1);
    let Some(files) = aperf(&log.files) else { return };
    assert_eq!(files[0]["hello"], [log.totals("hello").total_ns as f64 / 1e6]);
}
