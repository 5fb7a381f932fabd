//! Goes through the stages of one value, and puts them together to items.

use profiler_log::NameId;

use super::gather;
use super::item::Item;
use super::route::Route;
use super::stage::{self, Stage};
use crate::Result;
use crate::index::Index;
use crate::index::values::ValueIndex;
use crate::input::{Input, RunFacts};
use crate::sorter::Sorted;

/// All stages of one value, ready to be gone through any number of times.
pub struct Flow<'a> {
    pub(super) run: &'a RunFacts,
    pub(super) values: &'a ValueIndex,
    pub(super) value: NameId,
    /// Sorted by id, and then by start.
    pub(super) stages: Sorted<{ stage::WORDS }>,
    /// The stages' names; [`Stage::name`] is an index into it.
    pub(super) names: Vec<gather::StageName>,
    pub(super) route: Route,
    /// How many calls have recorded more than one id.
    pub(super) shared_calls: u64,
}

/// What [`Flow::walk`] passes on.
pub enum Visit<'a> {
    /// The next stage of the current item, in the order of their starts.
    Stage(&'a Stage),
    /// The current item has no more stages.
    Item(&'a Item),
}

impl<'a> Flow<'a> {
    /// Reads `input` once more. The `index` of it must have the values.
    pub fn read(
        input: &Input,
        Index { run, values, .. }: &'a Index,
        value: NameId,
    ) -> Result<Self> {
        run.need_start_times("a flow")?;
        let gather::Gathered { mut stages, names, shared_calls } =
            gather::read(input, values, value)?;
        let route = Route::learn(&mut stages, names.len())?;
        Ok(Self { run, values, value, stages, names, route, shared_calls })
    }

    /// How many calls of stages were folded without their value. If there are any, latencies are
    /// unknown.
    pub fn hidden_calls(&self) -> u64 {
        self.values.of(self.value).summarised
    }

    /// SiteFacts `visit` for each stage, and for each item after its last stage.
    pub fn walk(&mut self, mut visit: impl FnMut(Visit<'_>) -> Result<()>) -> Result<()> {
        let mut current: Option<Item> = None;
        let route = &self.route;
        stage::for_each(&mut self.stages, |stage| {
            let is_over =
                |item: &mut Item| item.id != stage.id || item.is_over_before(&stage, route);
            let mut is_reuse = false;
            if let Some(mut item) = current.take_if(is_over) {
                is_reuse = item.id == stage.id;
                item.close(route);
                visit(Visit::Item(&item))?;
            }
            current.get_or_insert_with(|| Item::new(&stage, is_reuse)).add(&stage);
            visit(Visit::Stage(&stage))
        })?;
        current.map_or(Ok(()), |mut item| {
            item.close(route);
            visit(Visit::Item(&item))
        })
    }
}
