//! Starts and ends Tracy's client. `benches/real/measure.rs` uses this file too.

use std::time::{Duration, Instant};

use tracy_client::Client;

/// Runs `measure` once the reader in `bench` has connected, and then ends the process.
pub(crate) fn with_reader(measure: impl FnOnce()) -> ! {
    let (_client, started) = (Client::start(), Instant::now());
    while !Client::is_connected() {
        assert!(started.elapsed() < Duration::from_secs(30), "no reader connected to Tracy");
        std::thread::sleep(Duration::from_millis(10));
    }
    measure();
    assert!(Client::is_connected(), "Tracy's reader left, so its scopes went nowhere");
    profiler_benches::clocks::exit_at_once()
}
