//! Values that wait until their span is the innermost open scope.

use std::sync::{Mutex, MutexGuard, PoisonError};

use profiler_log::Number;

use crate::record::enabled_site::number_or_text;
use crate::record::formatted::Formatted;
use crate::record::thread::THREAD;
use crate::record::{EnabledSite, uncounted};
use crate::sys;
use crate::value::ValueRef;

enum OwnedValue {
    Number(Number),
    Text(Box<str>),
}

/// The lock is never held while the user's code runs or the thread waits for a chunk. It is std's,
/// because parking_lot keeps waiting threads in a global table, which a fork could leave locked.
#[derive(Default)]
pub(super) struct PendingValues(Mutex<Vec<(EnabledSite, OwnedValue)>>);

impl PendingValues {
    pub(super) fn add(&self, site: EnabledSite, value: ValueRef<'_>) {
        let value = match number_or_text(&value) {
            Ok(number) => OwnedValue::Number(number),
            Err(text) => {
                let text = Formatted::new(text);
                OwnedValue::Text(uncounted(|| text.as_str().into()))
            }
        };
        let mut values = self.lock();
        // Each site is a field, so a span has few, and the later value replaces the earlier.
        values.retain(|earlier| earlier.0.key() != site.key());
        uncounted(|| values.push((site, value)));
    }

    /// Records them in the innermost open scope.
    pub(super) fn record(&self) {
        for (site, value) in self.take() {
            match value {
                OwnedValue::Number(number) => site.number(number),
                OwnedValue::Text(text) => site.text(&text),
            }
        }
    }

    pub(super) fn lose(&self) {
        lose_values(self.take().len());
    }

    pub(super) fn clear(&self) {
        self.take();
    }

    fn take(&self) -> Vec<(EnabledSite, OwnedValue)> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(EnabledSite, OwnedValue)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn lose_values(count: usize) {
    sys::local(&THREAD).with(|thread| thread.in_session(|session| session.lose_values(count)));
}
