//! dial9, which has no scopes of its own, with one custom event for each.

use std::time::Duration;

use dial9::core::clock_monotonic_ns;
use dial9::format::TraceEvent;
use dial9::{DiskBuffer, Recorder};
use profiler_benches::Subject;
use profiler_benches::clocks::counter;
use profiler_benches::trees::{NAMES, Named};

/// It holds the end and not the start, because dial9 spends more bytes on a timestamp that is
/// earlier than the one before it.
#[derive(TraceEvent)]
#[traceevent(wire_slot)]
struct Scope {
    #[traceevent(timestamp)]
    end_ns: u64,
    name: u8,
    duration_ns: u64,
}

/// It is given the counter, scaled to nanoseconds, which is cheaper than its own clock.
pub(crate) struct Dial9 {
    recorder: Recorder,
    first_tick: u64,
    first_ns: u64,
    /// With 32 binary places.
    ns_per_tick: u64,
}

impl Dial9 {
    /// Records to a file in the working directory, which is whole once this is dropped.
    pub(crate) fn start() -> std::io::Result<Self> {
        let (first_tick, first_ns) = (counter(), clock_monotonic_ns());
        std::thread::sleep(Duration::from_millis(50));
        let ns_per_tick = ((clock_monotonic_ns() - first_ns) << 32) / (counter() - first_tick);
        let recorder = dial9::recorder(DiskBuffer::single_file("dial9.bin")?).build();
        Ok(Self { recorder, first_tick, first_ns, ns_per_tick })
    }

    #[inline(always)]
    fn ns(&self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.ns_per_tick)) >> 32) as u64
    }
}

impl Named for Dial9 {
    #[inline(always)]
    fn named<const NAME: usize>(&self, body: impl FnOnce()) {
        let start = counter();
        body();
        let end = counter();
        self.recorder.handle().record_event(Scope {
            end_ns: self.first_ns + self.ns(end - self.first_tick),
            name: NAME as u8,
            duration_ns: self.ns(end - start),
        });
    }
}

impl Subject for Dial9 {
    #[inline(always)]
    fn scope(&self, body: impl FnOnce()) {
        self.named::<NAMES>(body);
    }
}
