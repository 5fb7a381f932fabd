//! What is left of scopes that were thinned out: where they ran, in coarse steps.

use std::collections::HashMap;

use profiler_log::NameId;

/// Neighbouring scopes in one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub(crate) lane: u64,
    pub(crate) depth: u32,
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    pub(crate) busy_ns: u64,
    pub(crate) count: u64,
    /// The longest of them.
    pub(crate) longest_ns: u64,
    pub(crate) name: NameId,
}

/// A bounded number of cells. They widen as needed.
#[derive(Debug)]
pub(crate) struct Cells {
    cells: HashMap<(u64, u32, u64), Cell>,
    step_ns: u64,
    extent_ns: u64,
    limit: usize,
    /// Scopes in rows for which there was no room even at one cell each.
    pub(crate) unplaced: u64,
}

impl Cells {
    const FINEST: u64 = 1500;

    pub(crate) fn new(extent_ns: u64, limit: usize) -> Self {
        let step_ns = (extent_ns / Self::FINEST).max(1);
        Self { cells: HashMap::new(), step_ns, extent_ns, limit, unplaced: 0 }
    }

    pub(crate) fn add(&mut self, cell: Cell) {
        let key = (cell.lane, cell.depth, cell.start_ns / self.step_ns);
        if let Some(known) = self.cells.get_mut(&key) {
            known.start_ns = known.start_ns.min(cell.start_ns);
            known.end_ns = known.end_ns.max(cell.end_ns);
            known.busy_ns = known.busy_ns.saturating_add(cell.busy_ns);
            known.count += cell.count;
            if cell.longest_ns > known.longest_ns {
                (known.longest_ns, known.name) = (cell.longest_ns, cell.name);
            }
        } else if self.cells.len() < self.limit {
            self.cells.insert(key, cell);
        } else if self.step_ns < self.extent_ns / 16 {
            self.step_ns *= 2;
            let narrow = self.sorted();
            self.cells.clear();
            narrow.into_iter().chain([cell]).for_each(|cell| self.add(cell));
        } else {
            self.unplaced += cell.count;
        }
    }

    /// By lane, depth and time.
    pub(crate) fn sorted(&self) -> Vec<Cell> {
        let mut cells: Vec<Cell> = self.cells.values().copied().collect();
        cells.sort_unstable_by_key(|cell| (cell.lane, cell.depth, cell.start_ns));
        cells
    }
}
