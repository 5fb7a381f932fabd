//! Tells the caller how far a pass has got.

use std::io::{self, Read};

/// Sizes are those of the input before it is unpacked.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// The size of a pipe is not known.
    Begun {
        bytes: Option<u64>,
    },
    /// A further file was found while reading.
    Found {
        bytes: u64,
    },
    Read {
        bytes: u64,
    },
    Ended,
}

/// A stream that reports what is read from it.
pub(super) struct Watched<R>(pub(super) R, pub(super) fn(Progress));

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1(Progress::Read { bytes: count as u64 }))
    }
}
