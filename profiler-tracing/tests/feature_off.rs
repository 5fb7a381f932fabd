//! With the feature off, the crate changes nothing.

use std::io::Write;

use tracing::Level;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

#[test]
fn nothing_is_installed_or_enabled() {
    // Cargo may have turned the feature on for another package of the same build. `.ci/run` also
    // runs this in a build where it has made sure that the feature is off.
    if profiler::__private::Span::CAN_RECORD {
        let _ =
            writeln!(std::io::stderr(), "skipped: this test needs a build with the feature off");
        return;
    }
    profiler_tracing::init().unwrap();
    let logging = tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO);
    tracing_subscriber::registry().with(logging).with(profiler_tracing::layer()).init();
    assert!(tracing::enabled!(Level::INFO));
    assert!(tracing::debug_span!("unwanted").is_disabled());
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);
}
