//! The records that describe a run in its flight recorder, each with the code that saves and loads
//! it.

use super::layout::CLOCK_SAMPLE_WORDS;
use crate::events::saved::{Loader, Saver};
use crate::{Format, Header, LocalTime, Loss};

/// What a recorder says about its run.
#[derive(Clone, Debug)]
pub struct Description {
    /// The header of the run's log files.
    pub header: Header,
    /// The format of the run's log files.
    pub format: Format,
    /// The size at which the run rotates its log.
    pub max_file_bytes: u64,
    /// The path of the run's [`Pointer`](super::Pointer).
    pub pointer: String,
}

impl Description {
    pub(super) fn save(&self) -> Option<Saver> {
        let mut saver = Saver::default();
        let format = Format::ALL.iter().position(|format| *format == self.format)?;
        saver.numbers([format as u64, self.max_file_bytes]);
        saver.text(&self.header.to_text(LocalTime::from_seconds(0)));
        saver.text(&self.pointer);
        Some(saver)
    }

    pub(super) fn load(mut saved: Loader) -> Option<Self> {
        let [format, max_file_bytes] = saved.numbers()?;
        let format = *Format::ALL.get(usize::try_from(format).ok()?)?;
        let header = Header::of_lines(saved.text()?.as_bytes()).ok()??;
        Some(Self { header, format, max_file_bytes, pointer: saved.text()? })
    }
}

/// A sample of the clocks, from which a replay converts ticks to time.
pub(super) struct ClockSample {
    /// The ticks and the monotonic nanoseconds of one moment.
    pub(super) anchor: (u64, u64),
    pub(super) ns_per_tick: f64,
    /// What to add to a monotonic time to get local wall time.
    pub(super) wall_offset_ns: i64,
}

impl ClockSample {
    pub(super) fn to_words(&self) -> [u64; CLOCK_SAMPLE_WORDS] {
        let (ticks, ns) = self.anchor;
        [ticks, ns, self.ns_per_tick.to_bits(), self.wall_offset_ns as u64]
    }

    pub(super) fn from_words([ticks, ns, rate, offset]: [u64; CLOCK_SAMPLE_WORDS]) -> Self {
        Self {
            anchor: (ticks, ns),
            ns_per_tick: f64::from_bits(rate),
            wall_offset_ns: offset as i64,
        }
    }
}

/// How far a run's log has been written. It is always a point between two frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogEnd {
    /// The number of the current file. All earlier files are complete.
    pub part: u64,
    /// The length of that file, or 0 if it has not been created yet.
    pub length: u64,
    /// The length of that file's [start](Format::file_start).
    pub start_length: u64,
}

/// How far a stream has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamPosition {
    /// The sequence number of the chunk that is read next.
    pub chunk: u32,
    /// The index of the next word in that chunk.
    pub word: u32,
}

/// What had not been recorded at a checkpoint.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses<'a> {
    /// How much of the recorder's two counters of losses the writer has accounted for.
    pub reported: Loss,
    /// What the writer knows to be lost, and has not been able to note in the log.
    pub unreported: Loss,
    /// By slot, how many of the untimed calls in the recorder's sheets the log has.
    pub untimed: &'a [u64],
}

/// The start of a checkpoint. The streams follow it, and then the suspended futures.
pub(super) struct CheckpointHead<'a> {
    /// The ticks and the monotonic nanoseconds at which the checkpoint was made.
    pub(super) anchor: (u64, u64),
    pub(super) log_end: LogEnd,
    pub(super) losses: Losses<'a>,
    pub(super) stream_count: u64,
}

impl<'a> CheckpointHead<'a> {
    pub(super) fn save(self) -> Saver {
        let Self { anchor: (ticks, ns), log_end, losses, stream_count } = self;
        let mut saver = Saver::default();
        saver.numbers([ticks, ns, log_end.part, log_end.length, log_end.start_length]);
        for loss in [losses.reported, losses.unreported] {
            saver.numbers([loss.scopes, loss.values]);
        }
        saver.numbers([stream_count]);
        saver.list(losses.untimed);
        saver
    }

    pub(super) fn load(saved: &mut Loader<'a>, version: u8) -> Option<Self> {
        let [ticks, ns, part, length, start_length] = saved.numbers()?;
        let mut loss = || saved.numbers().map(|[scopes, values]| Loss::new(scopes, values));
        let (reported, unreported, [stream_count]) = (loss()?, loss()?, saved.numbers()?);
        let losses =
            Losses { reported, unreported, untimed: if version < 3 { &[] } else { saved.list()? } };
        let log_end = LogEnd { part, length, start_length };
        Some(Self { anchor: (ticks, ns), log_end, losses, stream_count })
    }
}
