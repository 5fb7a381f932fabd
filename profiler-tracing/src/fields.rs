//! Turns a span's fields into values.

use std::fmt::Debug;

use profiler::__private::{Span, SpanEntry, ValueRef};
use tracing_core::Field;
use tracing_core::field::Visit;
use tracing_core::span::Attributes;

use crate::callsite::Callsite;

/// A visitor that records each field as a value of `span`.
pub(crate) struct Values<'a> {
    pub(crate) callsite: &'static Callsite,
    pub(crate) span: &'a Span,
    /// The span's entry on this thread, if it has one.
    pub(crate) entry: Option<SpanEntry>,
}

impl Values<'_> {
    fn add(&self, field: &Field, value: ValueRef<'_>) {
        if let Some(site) = self.callsite.field_if_enabled(field) {
            self.span.value(self.entry, site, value);
        }
    }
}

impl Visit for Values<'_> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, ValueRef::Signed(value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, ValueRef::Unsigned(value.into()));
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        self.add(field, ValueRef::Signed(value));
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        self.add(field, ValueRef::Unsigned(value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, ValueRef::F64(value));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, ValueRef::Bool(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, ValueRef::Text(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, ValueRef::Shown(&format_args!("{value:?}")));
    }
}

/// The field `wanted` of a new span, as text.
pub(crate) fn text_of(span: &Attributes<'_>, wanted: &Field) -> Option<String> {
    struct Finder<'a> {
        wanted: &'a Field,
        text: Option<String>,
    }

    impl Visit for Finder<'_> {
        fn record_str(&mut self, field: &Field, value: &str) {
            self.record_debug(field, &format_args!("{value}"));
        }

        fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
            if field == self.wanted {
                self.text = Some(format!("{value:?}"));
            }
        }
    }

    let mut finder = Finder { wanted, text: None };
    span.record(&mut finder);
    finder.text
}
