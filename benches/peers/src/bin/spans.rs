//! Takes one measurement of a `tracing` span without fields, under one subscriber.

#[path = "../tracy.rs"]
mod tracy;

use profiler_benches::{Subject, measure, report_counts};
use tracing_subscriber::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let subscriber = std::env::args().nth(1).unwrap_or_default();
    let registry = tracing_subscriber::registry();
    match subscriber.as_str() {
        "subscriber" => profiler_tracing::init()?,
        "layer" => registry.with(profiler_tracing::layer()).try_init()?,
        "registry" => registry.try_init()?,
        "empty-layer" => registry.with(tracing_subscriber::layer::Identity::new()).try_init()?,
        "tracing-chrome" => {
            let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().build();
            registry.with(layer).try_init()?;
            let guard = std::sync::Mutex::new(guard);
            measure(&Spans(|| guard.lock().iter().for_each(|guard| guard.flush())), "1");
            return Ok(());
        }
        "tracing-tracy" => {
            registry.with(tracing_tracy::TracyLayer::default()).try_init()?;
            tracy::with_reader(|| measure(&Spans(|| ()), "1"));
        }
        _ => return Err("this program is run by `bench`".into()),
    }
    measure(&Spans(|| _ = profiler::flush()), "1");
    report_counts();
    Ok(())
}

/// Holds what hands a round's spans on to the background work.
struct Spans<F>(F);

impl<F: Fn() + Sync> Subject for Spans<F> {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        let _span = tracing::info_span!("scope").entered();
        body();
    }

    fn settle(&self) {
        self.0();
    }
}
