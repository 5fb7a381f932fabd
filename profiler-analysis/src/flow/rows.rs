//! The rows of an answer's tables.

use std::collections::HashMap;

use profiler_log::readable_ns;
use serde::Serialize;

use super::blame::{self, Delay};
use super::bounds::Bounds;
use super::item::{Item, ItemStatus, Listed};
use super::stage::{Id, Stage, Timing};
use super::tally::ItemSums;
use crate::words::counted;

/// A name or a value in two forms: `whole` for JSON, and `shown`, which is short and printable, for
/// people.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Label {
    pub whole: serde_json::Value,
    #[serde(skip)]
    pub shown: String,
}

/// The stages of one name.
#[derive(Debug, Serialize)]
pub struct NameRow {
    pub name: Label,
    pub count: u64,
    pub median_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub wait_share: Option<f64>,
    pub work_share: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct ItemRow {
    pub value: Label,
    pub start_ns: u64,
    pub total_ns: Option<u64>,
    /// `None` for an unfinished item.
    pub bounds: Option<Bounds>,
    /// `total_ns` and `bounds` in words.
    #[serde(skip)]
    pub latency: String,
    pub stages: Vec<StageRow>,
    pub stages_left_out: u64,
}

#[derive(Debug, Serialize)]
pub struct StageRow {
    pub name: Label,
    /// The time since the item's start. For a folded stage, this is some moment at which it ran.
    pub offset_ns: u64,
    pub wait_ns: Option<u64>,
    pub total_ns: Option<u64>,
    folded: bool,
    unfinished: bool,
    pub stalled: bool,
    items_ahead: Option<u64>,
    behind: Option<Behind>,
    /// The fields from `folded` to `behind`, in words.
    #[serde(skip)]
    pub remark: String,
}

/// The stalled call of another item that a stage waited for.
#[derive(Debug, Serialize)]
struct Behind {
    value: Label,
    stage: Label,
    total_ns: u64,
}

/// What is needed to turn items into rows.
pub(super) struct RowMaker {
    /// The name of the value.
    pub(super) name: Label,
    /// The label of each stage name.
    pub(super) names: Vec<Label>,
    pub(super) ids: HashMap<Id, Label>,
    /// The median time of each stage name.
    pub(super) medians: Vec<u64>,
    pub(super) origin_ns: u64,
    /// Whether any item may have stages that the log lacks. No wait or latency is known then.
    pub(super) lacks_stages: bool,
}

impl RowMaker {
    /// A row for each stage name, in the order in which items usually pass them.
    pub(super) fn names(&self, tally: &ItemSums) -> Vec<NameRow> {
        let all_ns: u128 = tally.names.iter().map(|name| name.work_ns + name.wait_ns).sum();
        let share =
            |ns: u128| (all_ns > 0 && !self.lacks_stages).then(|| ns as f64 / all_ns as f64);
        let mut names = Vec::from_iter(tally.names.iter().zip(&self.names));
        names.sort_by(|a, b| a.0.mean_position().total_cmp(&b.0.mean_position()));
        let rows = names.into_iter().map(|(tally, name)| {
            let known = |ns| (tally.times.count() > 0).then_some(ns);
            NameRow {
                name: name.clone(),
                count: tally.calls,
                median_ns: known(tally.times.percentile(50.0)),
                max_ns: known(tally.times.max()),
                wait_share: share(tally.wait_ns),
                work_share: share(tally.work_ns),
            }
        });
        rows.collect()
    }

    pub(super) fn item(&self, item: &Item, delays: &[Delay]) -> ItemRow {
        let bounds =
            (item.status == ItemStatus::Finished && !self.lacks_stages).then(|| item.total());
        let latency = match bounds {
            Some(bounds) => bounds.shown(),
            None if self.lacks_stages => "latency unknown".to_owned(),
            None => "unfinished".to_owned(),
        };
        let held_up = item.listed.iter().zip(delays).filter(|(_, it)| it.stalled_call().is_some());
        let held_up = Vec::from_iter(held_up.map(|(it, _)| it.ready_ns..it.stage.start_ns));
        let row = |(listed, delay): (&Listed, &Delay)| {
            // A stage does not count as stalled if it is long because a stage inside it was held
            // up.
            let Stage { start_ns, end_ns, .. } = listed.stage;
            let encloses_delay = held_up.iter().any(|it| start_ns <= it.start && it.end <= end_ns);
            self.stage(item, listed, delay, encloses_delay)
        };
        ItemRow {
            value: self.ids[&item.id].clone(),
            start_ns: item.start_ns.saturating_sub(self.origin_ns),
            total_ns: bounds.and_then(Bounds::known_ns),
            bounds,
            latency,
            stages: item.listed.iter().zip(delays).map(row).collect(),
            stages_left_out: item.stage_count - item.listed.len() as u64,
        }
    }

    fn stage(&self, item: &Item, listed: &Listed, delay: &Delay, encloses_delay: bool) -> StageRow {
        let (stage, median_ns) = (&listed.stage, self.medians[listed.stage.name]);
        let is_stall = |ns| blame::is_stall(ns, median_ns, item.total().least_ns);
        let stalled = !encloses_delay && stage.duration_ns().is_some_and(is_stall);
        let items_ahead = (delay.is_queue() && delay.ahead > 0).then_some(delay.ahead);
        let behind = delay.stalled_call().map(|call| Behind {
            value: self.ids[&call.id].clone(),
            stage: self.names[call.name].clone(),
            total_ns: call.end_ns - call.start_ns,
        });
        let before = match &behind {
            Some(Behind { value, stage, total_ns }) => Some(format!(
                "behind {} {}, which stalled in {} for {}",
                self.name.shown,
                value.shown,
                stage.shown,
                readable_ns(*total_ns)
            )),
            None => items_ahead.map(|ahead| format!("behind {}", counted(ahead, "item"))),
        };
        let during = match stage.timing {
            Timing::Folded => Some("folded: times unknown".to_owned()),
            Timing::Unfinished => {
                Some(format!("unfinished after {}", readable_ns(stage.end_ns - stage.start_ns)))
            }
            _ => stalled.then(|| format!("stalled: usually {}", readable_ns(median_ns))),
        };
        StageRow {
            name: self.names[stage.name].clone(),
            offset_ns: stage.start_ns - item.start_ns,
            wait_ns: listed.wait_ns.filter(|_| !self.lacks_stages),
            total_ns: stage.duration_ns(),
            folded: stage.timing == Timing::Folded,
            unfinished: stage.timing == Timing::Unfinished,
            stalled,
            items_ahead,
            behind,
            remark: Vec::from_iter(before.into_iter().chain(during)).join("; "),
        }
    }
}
