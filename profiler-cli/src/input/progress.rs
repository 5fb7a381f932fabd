//! A progress bar for long reads, shown only on a terminal.

use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// The bar appears only if reading takes longer than this.
const SHOW_AFTER: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub(super) struct Progress {
    bar: ProgressBar,
    began: Instant,
    has_terminal: bool,
}

impl Progress {
    /// `bytes` is the size of the input before it is unpacked, if that is known.
    pub(super) fn new(bytes: Option<u64>) -> Self {
        let template = match bytes {
            Some(_) => "reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "reading {bytes}",
        };
        let bar = ProgressBar::with_draw_target(bytes, ProgressDrawTarget::hidden());
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style()));
        Self { bar, began: Instant::now(), has_terminal: io::stderr().is_terminal() }
    }

    /// Adds the size of a file that was found only while reading.
    pub(super) fn expect_more(&self, bytes: u64) {
        self.bar.inc_length(bytes);
    }

    /// Wraps `stream` so that reading from it moves the bar.
    pub(super) fn watch<'a>(&'a self, stream: impl Read + 'a) -> Box<dyn Read + 'a> {
        Box::new(Watched { stream, progress: self })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

struct Watched<'a, R> {
    stream: R,
    progress: &'a Progress,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let Progress { bar, began, has_terminal } = self.progress;
        if *has_terminal {
            if bar.is_hidden() && began.elapsed() > SHOW_AFTER {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(count as u64);
        }
        Ok(count)
    }
}
