//! One pass over an input. A thread of its own turns bytes into filtered frames, while the caller's
//! thread analyses them.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, mpsc};

use profiler_log::Catalog;
use profiler_log::read::{Gaps, Reader, Sink};

use super::intake::Intake;
use super::memory::check_memory;
use super::options::Options;
use super::piece::Arrival;
use super::run_facts::RunFacts;
use super::window::Window;
use crate::words::counted;
use crate::{Error, Result};

const CHUNK_BYTES: usize = 64 * 1024;
/// The reading thread may be this many deliveries ahead.
const DELIVERIES_AHEAD: usize = 3;

/// What is kept from pass to pass, so that all give the same ids to names, paths and threads.
#[derive(Debug)]
pub(super) struct Ids {
    reader: Reader,
    /// The analysis's copy of the reader's catalog.
    catalog: Arc<Catalog>,
}

impl Default for Ids {
    fn default() -> Self {
        Self { reader: Reader::with_spill(tempfile::tempfile), catalog: Arc::default() }
    }
}

impl Ids {
    /// Runs `read` on a new thread, and gives `receive` what it reads. Returns the facts that `read`
    /// does, with their catalog.
    pub(super) fn pass<'a>(
        &'a mut self,
        options: &'a Options,
        window: Window,
        read: impl FnOnce(&mut Pass<'a>) -> Result<RunFacts> + Send,
        mut receive: impl FnMut(Arrival<'_>) -> Result<()>,
    ) -> Result<RunFacts> {
        self.reader = std::mem::take(&mut self.reader).restarted();
        let ((out, arrivals), (give_back, back)) =
            (mpsc::sync_channel(DELIVERIES_AHEAD), mpsc::channel());
        let intake = Intake::new(options, window, self.catalog.sizes(), (out, back));
        let mut pass =
            Pass { reader: &mut self.reader, intake, gaps: Gaps::default(), chunk: Vec::new() };
        let run = std::thread::scope(|scope| {
            let reading =
                scope.spawn(move || read(&mut pass).and_then(|run| pass.send().map(|()| run)));
            for mut delivery in arrivals {
                delivery.unpack(&mut self.catalog, &mut receive)?;
                // The reading thread may have ended, and then needs it no more.
                let _ = give_back.send(delivery);
            }
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let mut catalog = self.catalog.clone();
        Catalog::qualify_shared_names(&mut catalog);
        Ok(RunFacts { catalog, ..run })
    }
}

/// The reading thread's side of a pass.
#[derive(Debug)]
pub(super) struct Pass<'a> {
    pub(super) reader: &'a mut Reader,
    pub(super) intake: Intake<'a>,
    /// The gaps that `reader` does not know of: those of OpenCV's traces, and a truncated gzip
    /// stream.
    pub(super) gaps: Gaps,
    chunk: Vec<u8>,
}

impl Pass<'_> {
    /// Runs `step` on the reader, and takes the frames that it completes. After the first error,
    /// the remaining frames are dropped.
    pub(super) fn drive<T>(&mut self, step: impl FnOnce(&mut Reader, Sink) -> T) -> Result<T> {
        let mut taken = Ok(());
        let outcome = step(self.reader, &mut |frame, context, catalog| {
            if taken.is_ok() {
                taken = self.intake.take(frame, context, Vec::new(), catalog);
            }
        });
        taken.map(|()| outcome)
    }

    /// Sends the frames that have been taken, however few they are.
    pub(super) fn send(&mut self) -> Result<()> {
        self.intake.send(self.reader.catalog())
    }

    /// Reads some more of a log, and returns whether there was any.
    pub(super) fn read_chunk(&mut self, text: &mut dyn Read, name: &Path) -> Result<bool> {
        let mut chunk = std::mem::take(&mut self.chunk);
        chunk.resize(CHUNK_BYTES, 0);
        let count = match text.read(&mut chunk) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.gaps.end_missing = true;
                0
            }
            Err(error) => return Err(Error::at(name, error)),
        };
        let number = self.intake.number;
        let fed = self.drive(|reader, sink| reader.feed(&chunk[..count], sink))?;
        fed.map_err(|problem| self.error_at_line(name, problem))?;
        // New names take memory even if no frame is sent.
        if self.intake.number == number && !self.intake.is_repeated {
            check_memory(self.intake.sieve.args.max_memory)?;
        }
        self.chunk = chunk;
        Ok(count > 0)
    }

    pub(super) fn end_file(&mut self, name: &Path) -> Result<()> {
        self.drive(Reader::end_file)?.map_err(|problem| self.error_at_line(name, problem))
    }

    pub(super) fn finish(&mut self, label: &str) -> Result<()> {
        self.drive(Reader::finish)?.map_err(|problem| Error::at(label.as_ref(), problem))
    }

    /// An error that names the file and the current line.
    fn error_at_line(&self, name: &Path, problem: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{}: {problem}", name.display(), self.reader.line()))
    }

    /// Returns the outcome of the pass, or an error that says why no frame was passed on.
    pub(super) fn conclude(&self, label: &str) -> Result<RunFacts> {
        let (run, intake) = (self.facts(label), &self.intake);
        if intake.has_frames && !intake.has_kept_frames {
            return Err(Error::new(format!(
                "{label}: {}",
                intake.sieve.why_nothing_passed(intake.coverage)
            )));
        }
        if !intake.has_frames && run.gaps.dropped.is_empty() {
            let lines = counted(run.gaps.skipped_lines, "line");
            let cause = match run.gaps.skipped_lines {
                0 if run.gaps.damaged_blocks > 0 => "all its blocks are damaged".to_owned(),
                0 => "it is empty, or only a header".to_owned(),
                all if all == run.gaps.damaged_lines => {
                    format!("{lines} skipped as cut or damaged")
                }
                _ => format!("{lines} skipped as neither perf.INFO nor an OpenCV trace"),
            };
            return Err(Error::new(format!("{label}: no scopes in it: {cause}")));
        }
        Ok(run)
    }

    /// The outcome of the pass so far.
    pub(super) fn facts(&self, label: &str) -> RunFacts {
        let mut gaps = self.reader.gaps();
        gaps.end_missing |= self.gaps.end_missing;
        gaps.dropped += self.gaps.dropped;
        gaps.unfinished += self.gaps.unfinished;
        gaps.skipped_lines += self.gaps.skipped_lines;
        gaps.damaged_lines += self.gaps.damaged_lines;
        self.intake.facts(label, self.reader.catalog(), gaps)
    }
}
