//! Values that wait until their span is the innermost open scope.

use parking_lot::Mutex;
use profiler_log::Number;

use crate::number::Bits;
use crate::record::formatted::Formatted;
use crate::record::thread::THREAD;
use crate::record::ticket::number_or_text;
use crate::record::{Ticket, uncounted};
use crate::sys;

/// Beyond this many, one is counted as lost for each new one.
const MAX_VALUES: usize = 64;

enum Held {
    Number(Number),
    Text(Box<str>),
}

/// The lock is never held while the user's code runs or the recorder waits.
#[derive(Default)]
pub(super) struct HeldValues(Mutex<Vec<(Ticket, Held)>>);

impl HeldValues {
    pub(super) fn hold(&self, ticket: Ticket, bits: Bits<'_>) {
        let value = match number_or_text(&bits) {
            Ok(number) => Held::Number(number),
            Err(text) => {
                let text = Formatted::new(text);
                Held::Text(uncounted(|| text.as_str().into()))
            }
        };
        let mut values = self.0.lock();
        uncounted(|| values.push((ticket, value)));
        if values.len() > MAX_VALUES {
            // The span's first fields say which call it is, so one that was recorded again goes.
            let repeated = values[..MAX_VALUES].iter().position(|it| it.0.site() == ticket.site());
            values.remove(repeated.unwrap_or(MAX_VALUES));
            drop(values);
            lose_values(1);
        }
    }

    /// Records them in the innermost open scope.
    pub(super) fn record(&self) {
        for (ticket, value) in self.take() {
            match value {
                Held::Number(number) => ticket.number(number),
                Held::Text(text) => ticket.text(&text),
            }
        }
    }

    pub(super) fn lose(&self) {
        lose_values(self.take().len());
    }

    pub(super) fn clear(&self) {
        self.take();
    }

    fn take(&self) -> Vec<(Ticket, Held)> {
        std::mem::take(&mut self.0.lock())
    }
}

fn lose_values(count: usize) {
    sys::local(&THREAD).with(|thread| thread.in_session(|session| session.lose_values(count)));
}
