//! With the feature off, the crate changes nothing.

use tracing::Level;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

#[test]
fn nothing_is_installed_or_enabled() {
    // Cargo may have turned the feature on for another package of the same build.
    if profiler::__private::Span::CAN_RECORD {
        return;
    }
    profiler_tracing::init().unwrap();
    let logging = tracing_subscriber::fmt::layer().with_filter(LevelFilter::INFO);
    tracing_subscriber::registry().with(logging).with(profiler_tracing::layer()).init();
    assert!(tracing::enabled!(Level::INFO));
    assert!(tracing::debug_span!("unwanted").is_disabled());
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);
}
