//! The `key=value` fields that follow Apollo's five.

use super::sites::{Sites, Spelling};
use super::syntax::{number, split_once};
use crate::text::escape::unescape;
use crate::{
    Catalog, Datum, Fold, FutureCall, Histogram, Holder, Kind, Link, Measures, Node, Number,
    Overhead, PathId, SiteId, Usage, ValueSummary, WallTimes,
};

/// A line's fields. Unknown ones are ignored.
#[derive(Debug, Default)]
pub(super) struct Fields<'a> {
    pub(super) name: Option<&'a [u8]>,
    category: Option<&'a [u8]>,
    module: Option<&'a [u8]>,
    pub(super) depth: Option<u64>,
    pub(super) key: Option<u64>,
    pub(super) process: Option<u32>,
    pub(super) datum: Option<Datum>,
    pub(super) inside: Option<u64>,
    pub(super) scopes: Option<u64>,
    pub(super) values: Option<u64>,
    pub(super) overhead: [u64; Overhead::FIELDS.len()],
    pub(super) stolen_ns: Option<u64>,
    pub(super) since_ns: Option<u64>,
    pub(super) self_ns: Option<u64>,
    resumed: bool,
    panicked: bool,
    cancelled: bool,
    cut_short: bool,
    waited_ns: u64,
    passed_over: u64,
    numbers: u64,
    range: [Option<Number>; 2],
    sum: f64,
    id: Option<u64>,
    parent: u64,
    under: Option<&'a [u8]>,
    is_future: bool,
    future: FutureCall,
    wall: Option<u64>,
    fold: Fold,
    pub(super) measures: Measures,
    is_lock: bool,
    usage: Option<[u64; Usage::NUMBERS]>,
    earlier_usage: Option<[u64; Usage::NUMBERS]>,
    holder_id: Option<u64>,
    holder_name: &'a [u8],
    holder_path: &'a [u8],
    taken_ns: u64,
}

impl<'a> Fields<'a> {
    /// `None` if a known field has a value that it cannot have.
    pub(super) fn parse(text: &'a [u8]) -> Option<Self> {
        let mut fields = Self::default();
        for (key, value) in text.split(|byte| *byte == b',').filter_map(|f| split_once(f, b'=')) {
            match key {
                b"name" => fields.name = Some(value),
                b"category" => fields.category = Some(value),
                b"module" => fields.module = Some(value),
                b"depth" => fields.depth = Some(number(value)?),
                b"key" => fields.key = Some(number(value)?),
                b"pid" => fields.process = Some(number(value)?.try_into().ok()?),
                b"int" | b"f32" | b"f64" | b"bool" => {
                    fields.datum = Some(Number::parse(key, value)?.into());
                }
                b"text" => fields.datum = Some(Datum::Text(unescape(value).into())),
                b"in" => fields.inside = Some(number(value)?),
                b"scopes" => fields.scopes = Some(number(value)?),
                b"values" => fields.values = Some(number(value)?),
                b"stolen" => fields.stolen_ns = Some(number(value)?),
                b"since" => fields.since_ns = Some(number(value)?),
                b"self" => fields.self_ns = Some(number(value)?),
                b"resumed" => fields.resumed = number(value)? != 0,
                b"panic" => fields.panicked = number(value)? != 0,
                b"cancelled" => fields.cancelled = number(value)? != 0,
                b"cut" => fields.cut_short = number(value)? != 0,
                b"cuts" => fields.fold.cut_short = number(value)?,
                b"passed_over" => fields.passed_over = number(value)?,
                b"numbers" => fields.numbers = number(value)?,
                b"least" | b"greatest" => {
                    let (kind, text) = split_once(value, b':')?;
                    fields.range[usize::from(key == b"greatest")] =
                        Some(Number::parse(kind, text)?);
                }
                b"sum" => fields.sum = Number::parse(b"f64", value)?.to_f64(),
                b"waited" => fields.waited_ns = number(value)?,
                b"id" => fields.id = Some(number(value)?),
                b"parent" => fields.parent = number(value)?,
                b"under" => fields.under = Some(value),
                b"future" => (fields.is_future, fields.future.id) = (true, number(value)?),
                b"polls" => fields.future.polls = number(value)?,
                b"busy" => fields.future.busy_ns = number(value)?,
                b"last" => fields.future.last_poll_ns = number(value)?,
                b"count" => fields.fold.count = number(value)?,
                b"untimed" => fields.fold.is_untimed = number(value)? != 0,
                b"wall" => fields.wall = Some(number(value)?),
                b"min" => fields.fold.min_ns = number(value)?,
                b"max" => fields.fold.max_ns = number(value)?,
                b"self_min" => fields.fold.self_min_ns = number(value)?,
                b"self_max" => fields.fold.self_max_ns = number(value)?,
                b"panics" => fields.fold.panics = number(value)?,
                b"cancels" => fields.fold.cancelled = number(value)?,
                b"times" => add_buckets(value, &mut fields.fold.histogram)?,
                b"wall_min" => fields.wall_times().min_ns = number(value)?,
                b"wall_max" => fields.wall_times().max_ns = number(value)?,
                b"wall_times" => add_buckets(value, &mut fields.wall_times().histogram)?,
                b"measures" => fields.measures = Measures::from_bits(number(value)?),
                b"lock" => fields.is_lock = number(value)? != 0,
                b"holder" => fields.holder_id = Some(number(value)?),
                b"holder_name" => fields.holder_name = value,
                b"holder_in" => fields.holder_path = value,
                b"taken" => fields.taken_ns = number(value)?,
                _ => match Overhead::FIELDS.iter().position(|name| name.as_bytes() == key) {
                    Some(index) => fields.overhead[index] = number(value)?,
                    None => fields.set_usage(key, value)?,
                },
            }
        }
        Some(fields)
    }

    /// Sets a field of a [`Usage`]. Any other key is ignored.
    fn set_usage(&mut self, key: &[u8], value: &[u8]) -> Option<()> {
        let (usage, key) = match key.strip_prefix(b"earlier_") {
            Some(key) => (&mut self.earlier_usage, key),
            None => (&mut self.usage, key),
        };
        if let Some(index) = Usage::FIELDS.iter().position(|name| name.as_bytes() == key) {
            usage.get_or_insert_default()[index] = number(value)?;
        }
        Some(())
    }

    /// Marks the usage as unknown, on a thread that measures any.
    pub(super) fn mark_usage_as_lacking(&mut self, measures: Measures) {
        if measures != Measures::default() {
            self.usage = Some(Usage { lacks: measures, ..Usage::default() }.to_numbers());
        }
    }

    fn wall_times(&mut self) -> &mut WallTimes {
        self.fold.wall_times.get_or_insert_default()
    }

    pub(super) fn spelling(&self, place: &'a [u8], name: &'a [u8]) -> Spelling<'a> {
        Spelling {
            place,
            name,
            category: self.category,
            module: self.module,
            is_lock: self.is_lock,
        }
    }

    pub(super) fn summary(&self, site: SiteId, (start_ns, end_ns): (u64, u64)) -> ValueSummary {
        let (count, range) = (self.fold.count, self.range[0].zip(self.range[1]).map(Into::into));
        ValueSummary { site, start_ns, end_ns, count, numbers: self.numbers, range, sum: self.sum }
    }

    /// Gives a node its flags and detail.
    pub(super) fn apply(
        self,
        node: &mut Node,
        duration: u64,
        sites: &mut Sites,
        catalog: &mut Catalog,
    ) {
        node.resumed = self.resumed;
        node.panicked = self.panicked;
        node.cancelled = self.cancelled;
        node.cut_short = self.cut_short;
        if self.waited_ns > 0 {
            node.detail_mut().waited_ns = self.waited_ns;
        }
        if let Some(numbers) = self.usage {
            node.detail_mut().usage = Usage::from_numbers(&numbers);
        }
        if let Some(numbers) = self.earlier_usage {
            node.detail_mut().earlier_usage = Some(Usage::from_numbers(&numbers).into());
        }
        if let Some(id) = self.holder_id {
            let path = sites.path(self.holder_path, catalog).unwrap_or(PathId::EMPTY);
            let holder = Holder::new(id, &unescape(self.holder_name), path, self.taken_ns);
            node.detail_mut().holder = Some(holder.into());
        }
        if self.id.is_some() {
            node.detail_mut().id = self.id;
        }
        if let Some(path) = self.under.and_then(|list| sites.path(list, catalog)) {
            node.detail_mut().link = Some(Link::new(self.parent, path));
        }
        if self.is_future {
            node.detail_mut().future = Some(self.future);
        }
        if node.kind == Kind::Fold {
            node.detail_mut().passed_over = self.passed_over;
            let wall_ns = self.wall.unwrap_or(duration);
            node.detail_mut().fold = Some(Fold { total_ns: duration, wall_ns, ..self.fold });
        }
    }
}

/// Reads `ns*count;...`.
fn add_buckets(text: &[u8], histogram: &mut Histogram) -> Option<()> {
    for bucket in text.split(|byte| *byte == b';') {
        let (ns, count) = split_once(bucket, b'*')?;
        histogram.add(number(ns)?, number(count)?);
    }
    Some(())
}
