//! The signatures of `record::span`, so that `profiler-tracing` compiles. It never calls them.

use super::Ticket;
use crate::number::Bits;

#[derive(Clone, Copy)]
pub enum SpanParent<'a> {
    Given(&'a Span),
    Current(Option<&'a Span>),
    Root,
}

#[derive(Clone, Copy)]
pub struct SpanEntry(());

impl SpanEntry {
    pub fn is_open(self) -> bool {
        false
    }

    pub fn end_without_span(self) {}
}

#[derive(Default)]
pub struct Span(());

impl Span {
    pub const CAN_RECORD: bool = false;

    pub fn is_wanted() -> bool {
        false
    }

    pub fn lose(_ticket: Option<Ticket>) {}

    pub fn open(&self, _ticket: Option<Ticket>, _parent: SpanParent<'_>) {}

    pub fn is_recorded(&self) -> bool {
        false
    }

    pub fn was_entered(&self) -> bool {
        false
    }

    pub fn enter<'a>(&self, _creator: impl FnOnce() -> Option<&'a Self>) -> Option<SpanEntry> {
        None
    }

    pub fn miss_entry(&self) {}

    pub fn exit(&self, _entry: SpanEntry) {}

    pub fn cut_short(&self) {}

    pub fn strand(&self) {}

    pub fn is_stranded(&self) -> bool {
        false
    }

    pub fn value(&self, _entry: Option<SpanEntry>, _ticket: Ticket, _bits: Bits<'_>) {}

    pub fn close(&self) {}
}
