//! Follows items from end to end, by a value that each of their stages records.
//!
//! A *stage* is a call that recorded the value, and its *id* is what it recorded. An *item*
//! consists of the stages with the same id, until that id is used again for another item. An item
//! *waits* while none of its stages runs.
//!
//! Frames are not in time order, and an item may stay open for the whole log, so the stages are
//! sorted through temporary files. Memory then depends on the number of names, not of items.

mod answer;
mod blame;
mod gather;
mod item;
mod route;
mod rows;
mod stage;
mod survey;
mod tally;

use profiler_log::NameId;

use crate::Result;
use crate::input::{Input, RunFacts};
use crate::sorter::Sorted;
pub use answer::{Answer, Bounds, Label};
pub use item::{Item, ItemStatus};
use route::Route;
pub use rows::ItemRow;
pub use stage::{Stage, Timing};
pub use survey::Survey;
pub use tally::Latencies;

/// All stages of one value, ready to be gone through any number of times.
pub struct Flow<'a> {
    run: &'a RunFacts,
    survey: &'a Survey,
    value: NameId,
    /// Sorted by id, and then by start.
    stages: Sorted<{ stage::WORDS }>,
    /// The stages' names; [`Stage::name`] is an index into it.
    names: Vec<gather::StageName>,
    route: Route,
    /// How many calls have recorded more than one id.
    shared_calls: u64,
}

/// What [`Flow::walk`] passes on.
pub enum Step<'a> {
    /// The next stage of the current item, in the order of their starts.
    Stage(&'a Stage),
    /// The current item has no more stages.
    Item(&'a Item),
}

impl<'a> Flow<'a> {
    /// Reads `input` once more. `survey` and `run` come from an earlier pass over it.
    pub fn read(
        input: &Input,
        survey: &'a Survey,
        run: &'a RunFacts,
        value: NameId,
    ) -> Result<Self> {
        run.need_start_times("a flow")?;
        let gather::Gathered { mut stages, names, shared_calls } =
            gather::read(input, survey, value)?;
        let route = Route::learn(&mut stages, names.len())?;
        Ok(Self { run, survey, value, stages, names, route, shared_calls })
    }

    /// How many calls of stages were folded without their value. If there are any, latencies are
    /// unknown.
    pub fn hidden_calls(&self) -> u64 {
        self.survey.summarised(self.value)
    }

    /// Calls `visit` for each stage, and for each item after its last stage.
    pub fn walk(&mut self, mut visit: impl FnMut(Step<'_>) -> Result<()>) -> Result<()> {
        let mut current: Option<Item> = None;
        let route = &self.route;
        stage::for_each(&mut self.stages, |stage| {
            let is_over =
                |item: &mut Item| item.id != stage.id || route.starts_another_item(item, &stage);
            let mut is_reuse = false;
            if let Some(mut item) = current.take_if(is_over) {
                is_reuse = item.id == stage.id;
                item.close(route);
                visit(Step::Item(&item))?;
            }
            current.get_or_insert_with(|| Item::new(&stage, is_reuse)).add(&stage);
            visit(Step::Stage(&stage))
        })?;
        current.map_or(Ok(()), |mut item| {
            item.close(route);
            visit(Step::Item(&item))
        })
    }
}
