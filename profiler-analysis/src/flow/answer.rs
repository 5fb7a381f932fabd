//! The answer about a flow, which the terminal, JSON and the report all show.
//!
//! `docs/reference/json.md` explains the JSON fields.

use std::collections::HashMap;

use profiler_log::{Datum, Distribution, Number, printable};
use serde::Serialize;

use super::blame::{self, Delay};
use super::bounds::Bounds;
use super::gather::StagePlace;
use super::item::Item;
use super::rows::{ItemRow, Label, NameRow, RowMaker};
use super::stage::Id;
use super::tally::ItemSums;
use super::walk::Flow;
use crate::Result;
use crate::input::Input;
use crate::names::ShortNames;
use crate::words::{counted, datum_json, grouped};

#[derive(Debug, Serialize)]
pub struct FlowAnswer {
    pub name: Label,
    /// The items that finished. `None` if calls were folded without their value, so that whole items
    /// may be missing.
    pub count: Option<u64>,
    min_ns: Option<u64>,
    mean_ns: Option<u64>,
    median_ns: Option<u64>,
    p90_ns: Option<u64>,
    p99_ns: Option<u64>,
    max_ns: Option<u64>,
    exact: bool,
    #[serde(serialize_with = "as_object")]
    pub bounds: Vec<(&'static str, Bounds)>,
    unfinished_items: u64,
    items_without_start: u64,
    items_with_folded_stages: u64,
    reused_values: u64,
    pub stages: Vec<NameRow>,
    pub items: Vec<ItemRow>,
    pub first_unfinished: Vec<ItemRow>,
    pub notes: Vec<String>,
    /// Whether the value looks like the id of items that pass through a pipeline: latencies could
    /// be measured, and most items have stages of several names.
    #[serde(skip)]
    pub travels: bool,
}

impl FlowAnswer {
    /// How many items there were, or that this cannot be known.
    pub fn heading(&self) -> String {
        match self.count {
            None => {
                "the number of items and their latencies cannot be known from this log".to_owned()
            }
            Some(count) => format!("{} from end to end", counted(count, "item")),
        }
    }
}

fn as_object<S: serde::Serializer>(pairs: &[(&str, Bounds)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().copied())
}

impl Flow<'_> {
    /// Works out the answer, with the `top` slowest items. `input` is read again if their ids are
    /// not integers, because only hashes of those were kept.
    pub fn answer(&mut self, input: &Input, top: usize) -> Result<FlowAnswer> {
        let (mut tally, lacks_stages) = (ItemSums::of(self, top)?, self.hidden_calls() > 0);
        if lacks_stages && tally.reused > 0 {
            // With stages missing, different items that have the same value cannot be told apart,
            // so none is listed.
            tally.slowest.clear();
            tally.first_unfinished.clear();
        }
        let medians = Vec::from_iter(tally.names.iter().map(|name| name.times.percentile(50.0)));
        let shown = Vec::from_iter(tally.slowest.values().chain(tally.first_unfinished.values()));
        let delays_of = |item: &&Item| {
            let delay = |at: usize| Delay::new(item.listed[at], &item.listed[at + 1..]);
            Vec::from_iter((0..item.listed.len()).map(delay))
        };
        let mut delays = Vec::from_iter(shown.iter().map(delays_of));
        blame::find_causes(&mut self.stages, delays.iter_mut().flatten().collect(), &medians)?;

        let stalled = delays.iter().flatten().filter_map(|delay| Some(delay.stalled_call()?.id));
        let ids = self.label_ids(input, shown.iter().map(|item| item.id).chain(stalled))?;
        let (name, names) = self.label_names();
        let rows =
            RowMaker { name, names, ids, medians, origin_ns: self.run.origin_ns, lacks_stages };
        let mut items = Vec::from_iter(shown.iter().zip(&delays).map(|(a, b)| rows.item(a, b)));
        let first_unfinished = items.split_off(tally.slowest.len());

        let latencies = &tally.latencies;
        let percentile = |percent| latencies.bounds(|times| times.percentile(percent));
        let bounds = [
            ("min", percentile(0.0)),
            ("mean", latencies.bounds(Distribution::mean)),
            ("median", percentile(50.0)),
            ("p90", percentile(90.0)),
            ("p99", percentile(99.0)),
            ("max", percentile(100.0)),
        ];
        let is_measured = latencies.count() > 0 && !lacks_stages;
        let [min_ns, mean_ns, median_ns, p90_ns, p99_ns, max_ns] =
            bounds.map(|(_, bounds)| bounds.known_ns().filter(|_| is_measured));
        Ok(FlowAnswer {
            count: (!lacks_stages).then_some(latencies.count()),
            min_ns,
            mean_ns,
            median_ns,
            p90_ns,
            p99_ns,
            max_ns,
            exact: is_measured
                && latencies.is_exact()
                && bounds.iter().all(|(_, it)| it.least_ns == it.most_ns),
            bounds: if is_measured { bounds.into() } else { Vec::new() },
            unfinished_items: tally.unfinished,
            items_without_start: tally.start_missing,
            items_with_folded_stages: tally.folded,
            reused_values: tally.reused,
            stages: rows.names(&tally),
            items,
            first_unfinished,
            notes: self.notes(&tally, &rows.names),
            travels: is_measured && tally.travelled * 2 > latencies.count(),
            name: rows.name,
        })
    }

    /// Finds the value that each of `ids` stands for.
    fn label_ids(
        &self,
        input: &Input,
        ids: impl Iterator<Item = Id>,
    ) -> Result<HashMap<Id, Label>> {
        let label = |datum: &Datum| Label { whole: datum_json(datum), shown: datum.to_string() };
        // A text of digits has the same id as that number. So if the value was ever a text, the log
        // must say which of the two it was.
        let number = |id: Id| id.integer().filter(|_| !self.values.of(self.value).has_texts);
        let mut labels: HashMap<Id, Option<Label>> =
            ids.map(|id| (id, number(id).map(|it| label(&Number::Int(it).into())))).collect();
        if labels.values().any(Option::is_none) {
            input.read(|piece| {
                let values = piece.frame.values.iter();
                for value in values.filter(|it| piece.catalog.name_of(it.site) == self.value) {
                    if let Some(missing @ None) = labels.get_mut(&Id::of(value)) {
                        *missing = Some(label(&value.datum));
                    }
                }
                Ok(())
            })?;
        }
        Ok(labels.into_iter().map(|(id, label)| (id, label.unwrap_or_default())).collect())
    }

    /// The labels of the value's name and of the stages' names.
    fn label_names(&self) -> (Label, Vec<Label>) {
        let (catalog, short) = (&self.run.catalog, ShortNames::new(&self.run.catalog));
        let label =
            |name| Label { whole: catalog.name(name).into(), shown: short.get(name).into() };
        let stages = self.names.iter().map(|name| match name.place {
            StagePlace::Scope(name) => label(name),
            StagePlace::Outside(site) => {
                let source = format!("{}:{}", catalog.site(site).file, catalog.site(site).line);
                Label { shown: printable(&source), whole: source.into() }
            }
        });
        (label(self.value), stages.collect())
    }

    /// A sentence for each thing that the figures leave out or assume.
    fn notes(&self, tally: &ItemSums, names: &[Label]) -> Vec<String> {
        let names_where = |wanted: &dyn Fn(usize) -> bool| {
            let wanted = (0..names.len()).filter(|name| wanted(*name));
            Vec::from_iter(wanted.map(|name| names[name].shown.as_str())).join(" or ")
        };
        let first = names_where(&|name| self.route.is_first[name]);
        let stops = tally.names.iter().zip(names).filter(|(tally, _)| tally.stopped > 0);
        let stops = stops.map(|(it, name)| format!("{} at {}", grouped(it.stopped), name.shown));
        let stops = Vec::from_iter(stops).join(", ");
        let mut notes = Vec::new();
        let mut note = |count: u64, noun: &str, rest: &str| {
            notes.extend((count > 0).then(|| format!("{} {rest}", counted(count, noun))));
        };
        note(
            self.hidden_calls(),
            "call",
            "of stages folded without the value, so latencies and waits are unknown, and only \
             the other calls are counted; record with PROFILER_KEEP=all",
        );
        note(tally.unfinished, "item", &format!("unfinished, and not counted; last seen: {stops}"));
        note(tally.start_missing, "item", &format!("not counted, for lack of a start in {first}"));
        note(tally.reused, "item", &format!("began in {first} with a value that was used before"));
        note(
            tally.folded,
            "item",
            "with a folded stage, whose start and end are unknown: latencies allow for that, the \
             table of stages leaves them out; PROFILER_MAX_CHILDREN=0 folds fewer calls",
        );
        note(self.shared_calls, "call", "recorded several values, each getting the whole call");
        note(
            self.values.of(self.value).cut_texts,
            "text",
            "cut when recorded: those that begin alike count as one value",
        );
        let futures = names_where(&|name| self.names[name].calls.are_futures);
        if !futures.is_empty() {
            notes.push(format!("work in {futures} includes the time that a future awaits"));
        }
        if self.values.clocks_differ() {
            notes.push(
                "the logs seem to be from different machines or boots, so times between them mean \
                 nothing"
                    .to_owned(),
            );
        }
        notes
    }
}
