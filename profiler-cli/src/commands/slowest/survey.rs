//! The pass that ranks the calls of the chosen name.

use profiler_analysis::Result;
use profiler_analysis::cause::condition::Matches;
use profiler_analysis::cause::nesting::{ByNesting, Nesting};
use profiler_analysis::cause::ranking::{Order, Position, Ranking};
use profiler_analysis::cause::workers::WorkersByName;
use profiler_analysis::input::Input;
use profiler_analysis::words::counted;
use profiler_log::{NameId, readable_ns};

/// Which calls the user has asked for.
pub(super) struct Choice {
    /// For each `--where`, the calls that fit it.
    pub(super) matches: Vec<Matches>,
    /// The moment of `--near`, on the log's clock.
    pub(super) near_ns: Option<u64>,
}

impl Choice {
    pub(super) fn takes_all(&self) -> bool {
        self.matches.is_empty() && self.near_ns.is_none()
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) all: ByNesting<Ranking>,
    /// The written calls that fit the [`Choice`], unless it takes all.
    pub(super) chosen: ByNesting<Ranking>,
    /// How many calls are in folds of which some call may fit `--where`.
    pub(super) folded_matches: u64,
    pub(super) workers: WorkersByName,
}

impl Survey {
    pub(super) fn read(
        input: &Input,
        name: NameId,
        order: Order,
        choice: &mut Choice,
    ) -> Result<Self> {
        let (mut this, mut frame, mut nesting) = (Self::default(), 0, Nesting::default());
        input.read(|piece| {
            this.workers.add(piece);
            // For each condition, whether each node fits it.
            let fits = Vec::from_iter(choice.matches.iter_mut().map(|it| it.of_nodes(piece)));
            for &call in nesting.calls_in(piece).iter().filter(|call| call.name == name) {
                let position = Position { frame, node: call.index };
                this.all.of(call).add(piece, position, order);
                if choice.takes_all() || !fits.iter().all(|fits| fits[call.index]) {
                    continue;
                }
                let (node, chosen) = (&piece.frame.nodes[call.index], this.chosen.of(call));
                if let Some(fold) = node.fold() {
                    this.folded_matches = this.folded_matches.saturating_add(fold.count);
                    continue;
                }
                if let Some((near_ns, nearest)) = choice.near_ns.zip(chosen.slowest.first()) {
                    if near_ns.abs_diff(node.start_ns) >= near_ns.abs_diff(nearest.node.start_ns) {
                        continue;
                    }
                    *chosen = Ranking::default();
                }
                chosen.add(piece, position, order);
            }
            frame += 1;
            Ok(())
        })?;
        Ok(this)
    }

    /// What the ranking leaves out.
    pub(super) fn notes(&self, name: NameId, by_wall: bool) -> Vec<String> {
        let ByNesting { outermost, inner } = &self.all;
        let mut notes = Vec::new();
        if outermost.times.count() > 0 && inner.times.count() > 0 {
            let calls = counted(inner.times.count(), "recursive call");
            notes.push(format!("only outermost calls are ranked; {calls} lie within them"));
        }
        let ranked = self.all.as_ref().ranked(|it| it.is_empty());
        if ranked.folded > 0 {
            let calls = counted(ranked.folded, "call");
            let longest = readable_ns(ranked.longest_folded_ns);
            notes.push(format!("{calls} folded and not shown; the longest took {longest}"));
        }
        let folded_workers = self.workers.of(name).folded;
        if folded_workers > 0 {
            let calls = counted(folded_workers, "worker call");
            notes.push(format!("{calls} folded, and so shown under no caller"));
        }
        if !by_wall && ranked.longest_wall_ns > ranked.times.max() {
            let wall = readable_ns(ranked.longest_wall_ns);
            notes.push(format!("ranked by busy time; --wall ranks by latency, up to {wall} here"));
        }
        notes
    }
}
