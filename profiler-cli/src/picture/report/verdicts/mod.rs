//! The verdicts on the page's calls. A *verdict* is what `perfinfo slowest` says about one call, and
//! it comes from the same code.
//!
//! The report's own two passes find the typical calls (`typical`). Of the calls on the page, those
//! that matter most are then chosen (`choice`), and one more pass gathers them all at once. Further
//! passes are needed only for workers, and to check the holders of locks.

mod choice;
mod rows;
mod typical;

use foldhash::HashMap;
use profiler_analysis::Result;
use profiler_analysis::cause::SlowCall;
use profiler_analysis::cause::gather::{Limits, gather};
use profiler_analysis::cause::holder::check_holders;
use profiler_analysis::cause::ranking::Call;
use profiler_analysis::cause::subtree::Subtree;
use profiler_analysis::input::Input;
use profiler_log::NameId;

use crate::picture::series::Surveyed;
use crate::picture::shortlist::Shortlist;
use choice::{Chosen, choose};
pub(super) use rows::VerdictRows;
pub(super) use typical::{Medians, TypicalCalls};

/// An entry takes a few hundred bytes.
const LIMITS: Limits = Limits { passes: 8, entries: 60_000, visits_per_node: 32 };

/// A call on the page, compared with the typical call of its name.
struct Verdict {
    segment_id: u64,
    /// A key of [`Verdicts::typical`].
    name: NameId,
    call: SlowCall,
}

#[derive(Default)]
pub(super) struct Verdicts {
    typical: HashMap<NameId, Subtree>,
    /// The most important first, because a page without room for all drops the last ones.
    verdicts: Vec<Verdict>,
}

impl Verdicts {
    pub(super) fn find(
        input: &Input,
        surveyed: &Surveyed,
        shortlist: &Shortlist,
        typical_calls: &TypicalCalls,
    ) -> Result<Self> {
        let chosen = choose(surveyed, shortlist, typical_calls);
        if chosen.is_empty() {
            return Ok(Self::default());
        }
        // If memory runs short, `gather` abandons the last subtrees. So each typical call stands
        // just before the first call that needs it.
        let mut trees = Vec::new();
        let mut add_tree = |call: Call| {
            trees.push(Subtree::new(call, &surveyed.run.catalog, &typical_calls.workers));
            trees.len() - 1
        };
        let mut typical_trees: HashMap<NameId, usize> = HashMap::default();
        let mut slow_trees = Vec::new();
        for Chosen { segment, name, typical } in &chosen {
            typical_trees.entry(*name).or_insert_with(|| add_tree(Call::clone(typical)));
            slow_trees.push(add_tree(Call::new(segment.position, &segment.thread, &segment.node)));
        }
        gather(input, &mut trees, LIMITS)?;

        // A subtree that lacks something could lead to another cause than the command's.
        let mut whole = Vec::from_iter(trees.into_iter().map(|it| it.is_whole().then_some(it)));
        let typical: HashMap<NameId, Subtree> = typical_trees
            .into_iter()
            .filter_map(|(name, index)| Some((name, whole[index].take()?)))
            .collect();
        let judge = |(Chosen { segment, name, .. }, index): (Chosen, usize)| {
            let tree = whole[index].take().filter(|tree| typical_calls.is_ranked(name, tree))?;
            let call = SlowCall::new(tree, typical.get(&name)?);
            Some(Verdict { segment_id: segment.id, name, call })
        };
        let mut verdicts = Vec::from_iter(chosen.into_iter().zip(slow_trees).filter_map(judge));
        check_holders(input, verdicts.iter_mut().flat_map(|verdict| verdict.call.waits()))?;
        Ok(Self { typical, verdicts })
    }
}
