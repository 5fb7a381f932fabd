//! Signposts, by which a reader can skip the parts of a file that lie outside some time.
//!
//! A signpost ends a *stretch* of the file and says which times that holds. After it all sites and
//! threads are declared anew, so reading can begin there. Its text is the same in both formats.

use std::fmt;
use std::ops::Range;

use crate::{Frame, Kind};

/// The times in some frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extent {
    /// The earliest time. It is above `last_ns` if there is none.
    pub first_ns: u64,
    /// The same, but a scope that is still open counts from its slice's time and not its start.
    /// Otherwise `main` would make every stretch reach back to the start of the run.
    pub first_ended_ns: u64,
    /// When the latest scope or fold began.
    pub last_start_ns: u64,
    /// The latest time.
    pub last_ns: u64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { first_ns: u64::MAX, first_ended_ns: u64::MAX, last_start_ns: 0, last_ns: 0 }
    }
}

impl Extent {
    /// The times in one frame.
    #[inline]
    pub fn of(frame: &Frame) -> Self {
        let mut this = Self::default();
        for node in &frame.nodes {
            this.first_ns = this.first_ns.min(node.start_ns);
            let ended_ns = if node.kind == Kind::Open { node.end_ns } else { node.start_ns };
            this.first_ended_ns = this.first_ended_ns.min(ended_ns);
            this.last_start_ns = this.last_start_ns.max(node.start_ns);
            this.last_ns = this.last_ns.max(node.end_ns);
        }
        frame.values.iter().for_each(|value| this.include(value.at_ns, value.at_ns));
        frame.summaries.iter().for_each(|summary| this.include(summary.start_ns, summary.end_ns));
        frame.glimpses.iter().for_each(|glimpse| this.include(glimpse.at_ns, glimpse.at_ns));
        this
    }

    /// Whether it has no time.
    pub fn is_empty(self) -> bool {
        self.first_ns > self.last_ns
    }

    /// Widens it for something that is no scope.
    pub fn include(&mut self, first_ns: u64, last_ns: u64) {
        self.join(Self { first_ns, first_ended_ns: first_ns, last_start_ns: 0, last_ns });
    }

    /// Widens it to hold `other`.
    #[inline]
    pub fn join(&mut self, other: Self) {
        self.first_ns = self.first_ns.min(other.first_ns);
        self.first_ended_ns = self.first_ended_ns.min(other.first_ended_ns);
        self.last_start_ns = self.last_start_ns.max(other.last_start_ns);
        self.last_ns = self.last_ns.max(other.last_ns);
    }
}

/// What is known of one stretch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signpost {
    /// Where the stretch is in the file. It starts at 0 or with the previous signpost, and this
    /// signpost follows its end.
    pub bytes: Range<u64>,
    /// The times in it.
    pub extent: Extent,
    /// What to add to those times to get local wall time, at the end of the stretch.
    pub wall_offset_ns: i64,
}

impl Signpost {
    const KEY: &str = "stretch=";
    /// A signpost's text ends within this many bytes after the end of its stretch.
    pub const REACH: u64 = 400;

    /// The signposts among `bytes`, which stand at `offset` in a file, from the last to the first.
    /// One that is damaged or has been moved is left out.
    #[cfg(feature = "read")]
    pub fn all_in(bytes: &[u8], offset: u64) -> impl Iterator<Item = Self> {
        memchr::memmem::rfind_iter(bytes, Self::KEY).filter_map(move |at| {
            let fields = bytes[at + Self::KEY.len()..].split(|byte| matches!(byte, b'/' | b'.'));
            let mut numbers = fields.map(|field| std::str::from_utf8(field).ok()?.parse().ok());
            let mut next = || numbers.next().flatten();
            let (stretch, first_ns, first_ended_ns) = (next()?..next()?, next()?, next()?);
            let extent =
                Extent { first_ns, first_ended_ns, last_start_ns: next()?, last_ns: next()? };
            let this = Self { bytes: stretch, extent, wall_offset_ns: next()? as i64 };
            let is_in_place = (offset + at as u64).wrapping_sub(this.bytes.end) < Self::REACH;
            let is_whole = bytes[at..].starts_with(this.to_string().as_bytes());
            (is_in_place && is_whole && !this.bytes.is_empty()).then_some(this)
        })
    }
}

impl fmt::Display for Signpost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.bytes;
        let Extent { first_ns, first_ended_ns, last_start_ns, last_ns } = self.extent;
        let times = format!("{first_ns}/{first_ended_ns}/{last_start_ns}/{last_ns}");
        let text = format!("{}{start}/{end}/{times}/{}.", Self::KEY, self.wall_offset_ns as u64);
        write!(out, "{text}{}", crc32fast::hash(text.as_bytes()))
    }
}
