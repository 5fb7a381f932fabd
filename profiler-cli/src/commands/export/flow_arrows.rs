//! Works out which stages of an item an arrow should join.

use profiler_analysis::Result;
use profiler_analysis::flow::{Flow, Stage, Timing, Visit};

/// A stage gets arrows from this many parallel ones at most.
const WIDEST: usize = 256;

/// Calls `draw` with each stage and one that it follows, and returns how many stages have no slice
/// for an arrow to end in.
///
/// A stage follows the stages that ended last before it began. If there are none, it follows the
/// first of those that are still running.
pub(super) fn for_each(
    flow: &mut Flow<'_>,
    mut draw: impl FnMut(&Stage, &Stage) -> Result<()>,
) -> Result<u64> {
    let (mut running, mut ended, mut without_slice) = (Vec::<Stage>::new(), Vec::new(), 0);
    flow.walk(|step| {
        let stage = match step {
            Visit::Stage(stage) if matches!(stage.timing, Timing::Folded | Timing::Moment) => {
                without_slice += 1;
                return Ok(());
            }
            Visit::Stage(stage) => stage,
            Visit::Item(_) => {
                running.clear();
                ended.clear();
                return Ok(());
            }
        };
        let has_ended = |other: &Stage| other.end_ns <= stage.start_ns;
        if running.iter().any(has_ended) {
            ended = running.extract_if(.., |other| has_ended(other)).collect();
            ended.dedup_by(|later, earlier| encloses(earlier, later));
        }
        // A stage that runs inside another follows that one, and not what came before both.
        let caller = running.iter().rfind(|other| {
            encloses(other, stage) && ended.iter().all(|it| it.end_ns <= other.start_ns)
        });
        match caller.or(running.first().filter(|_| ended.is_empty())) {
            Some(before) => draw(before, stage)?,
            None => ended.iter().try_for_each(|before| draw(before, stage))?,
        }
        if running.len() < WIDEST {
            running.push(*stage);
        }
        Ok(())
    })?;
    Ok(without_slice)
}

fn encloses(outer: &Stage, inner: &Stage) -> bool {
    outer.thread == inner.thread && outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns
}
