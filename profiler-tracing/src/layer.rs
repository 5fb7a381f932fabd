//! The layer, whose spans have their ids and their handles counted by the subscriber below it.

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

// It must not say that it has no interest in events: a layer that does so disables them for all.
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
