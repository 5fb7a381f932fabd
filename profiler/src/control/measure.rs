//! `measure`: statistics of one closure.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use profiler_log::events::MeasurementKey;

use super::calls::{ask, ask_for_snapshot, is_enabled};
use super::start;
use crate::Snapshot;
use crate::record::{Membership, UNMEASURED, unrecorded};
use crate::writer::RequestKind;

pub(crate) fn measure<R>(work: impl FnOnce() -> R) -> (R, Snapshot) {
    let mut snapshot = Snapshot::default();
    let measuring = is_enabled().then(|| Measuring::begin(&mut snapshot));
    let result = work();
    drop(measuring);
    (result, snapshot)
}

/// Ends the measurement when it is dropped, so also if the closure panics.
struct Measuring<'a> {
    key: MeasurementKey,
    before: Membership,
    has_begun: bool,
    snapshot: &'a mut Snapshot,
}

impl<'a> Measuring<'a> {
    fn begin(snapshot: &'a mut Snapshot) -> Self {
        static BEGUN: AtomicU32 = AtomicU32::new(0);
        let key = UNMEASURED + 1 + BEGUN.fetch_add(1, Relaxed) % (u32::MAX - UNMEASURED);
        let before = Membership::get();
        // The writer must run, and know the key, before any event has it.
        let has_begun = unrecorded(|| start::shared().is_ok()) == Some(true)
            && ask(RequestKind::BeginMeasurement { key, outer: before.current }).is_ok()
            && Membership::of(key).take_up();
        Self { key, before, has_begun, snapshot }
    }
}

impl Drop for Measuring<'_> {
    fn drop(&mut self) {
        self.before.take_up();
        *self.snapshot = ask_for_snapshot(RequestKind::EndMeasurement(self.key));
        self.snapshot.unavailable |= !self.has_begun;
    }
}
