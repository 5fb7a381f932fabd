//! What is left of scopes that were thinned out: where they ran, in coarse steps.

use std::ops::Range;

use foldhash::HashMap;
use profiler_log::{NameId, Node};

/// Neighbouring scopes in one row of a timeline, merged into one box.
#[derive(Clone, Copy, Debug)]
pub struct TimeCell {
    pub lane: u64,
    pub depth: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The scopes' summed time.
    pub busy_ns: u64,
    pub count: u64,
    /// The time and the name of the longest of the scopes.
    pub longest_ns: u64,
    pub name: NameId,
}

impl TimeCell {
    #[inline(always)]
    pub(super) fn of(node: &Node, name: NameId, (lane, depth): (u64, u32)) -> Self {
        let (start_ns, end_ns) = stretch_of(node);
        let longest_ns = node.fold().map_or(end_ns - start_ns, |fold| fold.max_ns);
        Self { lane, depth, start_ns, end_ns, busy_ns: node.local_ns(), count: 1, longest_ns, name }
    }

    #[inline(always)]
    fn merge(&mut self, other: Self) {
        self.start_ns = self.start_ns.min(other.start_ns);
        self.end_ns = self.end_ns.max(other.end_ns);
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.count += other.count;
        if other.longest_ns > self.longest_ns {
            (self.longest_ns, self.name) = (other.longest_ns, other.name);
        }
    }
}

/// The start and the end of a node's box. For a future's call they are those of its last poll.
#[inline(always)]
pub fn stretch_of(node: &Node) -> (u64, u64) {
    match node.future() {
        Some(_) if node.fold().is_none() => (node.local_start_ns().max(node.start_ns), node.end_ns),
        _ => (node.start_ns, node.end_ns),
    }
}

/// At most `limit` cells. The scopes that start in the same row and the same step of time share one.
/// When more are needed, the step doubles and neighbours merge.
#[derive(Debug)]
pub struct Cells {
    /// By lane, depth and step.
    cells: HashMap<(u64, u32, u64), TimeCell>,
    /// For each of some rows, the step of time of its latest scope, and that step's scopes that are
    /// not yet in `cells`. Neighbours mostly share a step, so this saves nearly all look-ups.
    latest: [Option<(Range<u64>, TimeCell)>; 64],
    step_ns: u64,
    /// The time that the whole picture spans.
    extent_ns: u64,
    limit: usize,
    /// How many scopes it was given.
    pub thinned: u64,
    /// How many of them are in no cell, because there were too many rows even at the widest step.
    pub unplaced: u64,
}

impl Cells {
    /// The number of steps across the picture at the start, and the least that it may fall to.
    const MOST_STEPS: u64 = 1500;
    const FEWEST_STEPS: u64 = 16;

    pub fn new(extent_ns: u64, limit: usize) -> Self {
        let (step_ns, latest) = ((extent_ns / Self::MOST_STEPS).max(1), [const { None }; 64]);
        Self {
            cells: HashMap::default(),
            latest,
            step_ns,
            extent_ns,
            limit,
            thinned: 0,
            unplaced: 0,
        }
    }

    /// Call [`Self::shrink_to`] after the last.
    #[inline(always)]
    pub(super) fn add(&mut self, cell: TimeCell) {
        self.thinned += 1;
        let latest = &mut self.latest[(cell.lane as usize * 7 + cell.depth as usize) % 64];
        match latest {
            Some((step, it))
                if (it.lane, it.depth) == (cell.lane, cell.depth)
                    && step.contains(&cell.start_ns) =>
            {
                it.merge(cell)
            }
            _ => {
                let from_ns = cell.start_ns - cell.start_ns % self.step_ns;
                if let Some((_, earlier)) =
                    latest.replace((from_ns..from_ns.saturating_add(self.step_ns), cell))
                {
                    self.place(earlier);
                }
            }
        }
    }

    #[inline(never)]
    fn place(&mut self, cell: TimeCell) {
        let place = (cell.lane, cell.depth, cell.start_ns / self.step_ns);
        if let Some(known) = self.cells.get_mut(&place) {
            known.merge(cell);
        } else if self.cells.len() < self.limit {
            self.cells.insert(place, cell);
        } else if self.step_ns < self.extent_ns / Self::FEWEST_STEPS {
            self.step_ns *= 2;
            self.shrink_to(self.limit);
            self.place(cell);
        } else {
            self.unplaced += cell.count;
        }
    }

    /// Lowers the limit, and places every cell anew, which merges them until they are within it.
    pub fn shrink_to(&mut self, limit: usize) {
        self.limit = limit.min(self.limit);
        let mut all = self.sorted();
        all.extend(self.latest.iter_mut().filter_map(|it| Some(it.take()?.1)));
        self.cells.clear();
        all.into_iter().for_each(|cell| self.place(cell));
    }

    /// The cells, sorted by lane, depth and time.
    pub fn sorted(&self) -> Vec<TimeCell> {
        let mut cells: Vec<TimeCell> = self.cells.values().copied().collect();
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
                cells.add(TimeCell {
                    lane,
                    depth,
                    start_ns,
                    end_ns,
                    busy_ns,
                    count,
                    longest_ns,
                    name,
                });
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
