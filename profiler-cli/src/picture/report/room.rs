//! How much a page holds of each thing that grows with the log.

/// The page's limits. All follow from the number of segments, so that they shrink together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    pub(super) segments: usize,
}

impl Room {
    /// The room of a page whose names and values are of ordinary length.
    pub(super) const FULL: Self = Self { segments: 100_000 };

    /// Very many names leave less memory for segments.
    pub(super) fn beside(names: usize) -> Self {
        Self { segments: Self::FULL.segments / (1 + names / 20_000) }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { segments: (self.segments as f64 * factor) as usize }
    }

    pub(super) fn values(self) -> usize {
        self.segments / 2
    }

    pub(super) fn cells(self) -> usize {
        self.segments / 5
    }

    pub(super) fn flame_paths(self) -> usize {
        self.segments / 12
    }

    pub(super) fn summary_rows(self) -> usize {
        self.segments / 50
    }
}
