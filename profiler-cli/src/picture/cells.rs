//! What is left of scopes that were thinned out: where they ran, in coarse steps.

use std::collections::HashMap;

use profiler_log::NameId;

/// Neighbouring scopes in one row of a timeline, merged into one box.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub(crate) lane: u64,
    pub(crate) depth: u32,
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// The scopes' summed time.
    pub(crate) busy_ns: u64,
    pub(crate) count: u64,
    /// The time and the name of the longest of the scopes.
    pub(crate) longest_ns: u64,
    pub(crate) name: NameId,
}

/// The scopes that start in the same row and the same step of time share a cell.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Place {
    lane: u64,
    depth: u32,
    step: u64,
}

/// At most `limit` cells. When more are needed, the step of time doubles and neighbours merge.
#[derive(Debug)]
pub(crate) struct Cells {
    cells: HashMap<Place, Cell>,
    step_ns: u64,
    /// The time that the whole picture spans.
    extent_ns: u64,
    limit: usize,
    /// How many scopes are in no cell, because there were too many rows even at the widest step.
    pub(crate) unplaced: u64,
}

impl Cells {
    /// The number of steps across the picture at the start, and the least that it may fall to.
    const MOST_STEPS: u64 = 1500;
    const FEWEST_STEPS: u64 = 16;

    pub(crate) fn new(extent_ns: u64, limit: usize) -> Self {
        let step_ns = (extent_ns / Self::MOST_STEPS).max(1);
        Self { cells: HashMap::new(), step_ns, extent_ns, limit, unplaced: 0 }
    }

    pub(crate) fn add(&mut self, cell: Cell) {
        let place =
            Place { lane: cell.lane, depth: cell.depth, step: cell.start_ns / self.step_ns };
        if let Some(known) = self.cells.get_mut(&place) {
            known.start_ns = known.start_ns.min(cell.start_ns);
            known.end_ns = known.end_ns.max(cell.end_ns);
            known.busy_ns = known.busy_ns.saturating_add(cell.busy_ns);
            known.count += cell.count;
            if cell.longest_ns > known.longest_ns {
                (known.longest_ns, known.name) = (cell.longest_ns, cell.name);
            }
        } else if self.cells.len() < self.limit {
            self.cells.insert(place, cell);
        } else if self.step_ns < self.extent_ns / Self::FEWEST_STEPS {
            self.step_ns *= 2;
            self.place_again();
            self.add(cell);
        } else {
            self.unplaced += cell.count;
        }
        debug_assert!(self.cells.len() <= self.limit);
    }

    /// Lowers the limit, and merges cells until they are within it.
    pub(crate) fn shrink_to(&mut self, limit: usize) {
        self.limit = limit;
        self.place_again();
    }

    /// Adds every cell anew, after the step or the limit has changed.
    fn place_again(&mut self) {
        let earlier = self.sorted();
        self.cells.clear();
        for cell in earlier {
            self.add(cell);
        }
    }

    /// The cells, sorted by lane, depth and time.
    pub(crate) fn sorted(&self) -> Vec<Cell> {
        let mut cells: Vec<Cell> = self.cells.values().copied().collect();
        cells.sort_unstable_by_key(|cell| (cell.lane, cell.depth, cell.start_ns));
        cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_merges_cells_and_loses_no_lane() {
        let name = profiler_log::Catalog::default().add_name("scope");
        let mut cells = Cells::new(1500, 3000);
        for lane in 0..3 {
            for start_ns in 0..1000 {
                let (end_ns, busy_ns, longest_ns) = (start_ns + 1, 1, 1);
                let (depth, count) = (1, 1);
                cells.add(Cell { lane, depth, start_ns, end_ns, busy_ns, count, longest_ns, name });
            }
        }
        cells.shrink_to(100);
        let kept = cells.sorted();
        assert!(kept.len() <= 100);
        for lane in 0..3 {
            let counts = kept.iter().filter(|cell| cell.lane == lane).map(|cell| cell.count);
            assert_eq!(counts.sum::<u64>(), 1000);
        }
    }
}
