//! The signatures of `record::span`, so that `profiler-tracing` compiles. It never calls them.

use super::EnabledSite;
use crate::value::ValueRef;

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

    pub fn lose(_site: Option<EnabledSite>) {}

    pub fn open(&self, _site: Option<EnabledSite>, _parent: SpanParent<'_>) {}

    pub fn is_recorded(&self) -> bool {
        false
    }

    pub fn was_entered(&self) -> bool {
        false
    }

    pub fn enter(&self, _is_in_creator: bool) -> Option<SpanEntry> {
        None
    }

    pub fn ask_for_mark(&self) {}

    pub fn note_move(&self) {}

    pub fn note_held_open(&self) {}

    pub fn miss_entry(&self) {}

    pub fn exit(&self, _entry: SpanEntry) {}

    pub fn cut_short(&self) {}

    pub fn note_exit_elsewhere(&self) {}

    pub fn has_exited_elsewhere(&self) -> bool {
        false
    }

    pub fn value(&self, _entry: Option<SpanEntry>, _site: EnabledSite, _value: ValueRef<'_>) {}

    pub fn close(&self) {}
}
