//! The layer. The subscriber below it gives spans their ids, and counts their handles.

use tracing_core::Subscriber;
use tracing_core::span::{Attributes, Id, Record};
use tracing_subscriber::layer::Context;

use crate::spans::Spans;
use crate::table;

pub(crate) struct Layer(Spans);

impl Layer {
    pub(crate) fn new() -> Self {
        Self(Spans::new())
    }
}

// The layer ignores events, but must not say so: a layer that disables events disables them for all
// layers.
impl<S: Subscriber> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, _: Context<'_, S>) {
        self.0.open(attributes, |_| table::take(self.0.key(id.into_u64())));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        self.0.record(id, values);
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        self.0.enter(id);
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        self.0.exit(id);
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if let Some(slot) = self.0.slot(&id) {
            Spans::close(slot);
        }
    }
}
