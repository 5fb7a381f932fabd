//! The values of a frame that is being built.
//!
//! A value's scope has no node yet, and nodes move when others are folded. So until the frame is
//! complete, a value's `node` holds a *tag*: a number that its scope has too.

use foldhash::HashMap;

use super::sites::LINE_BYTES;
use super::trim;
use crate::{Frame, SiteId, Value, ValueSummary};

/// About how much memory a summary and its line take.
const SUMMARY_BYTES: usize = 256;

/// About how much memory a value and its line take. A text is held once in the frame, and may take
/// three times its size in a line.
fn bytes_of(value: &Value) -> usize {
    2 * LINE_BYTES + 4 * value.datum.text().map_or(0, str::len)
}

#[derive(Default)]
pub(super) struct Values {
    list: Vec<Value>,
    /// By tag and site, the values that the next one of the same tag and site will replace.
    latest: HashMap<(Option<u32>, SiteId), Value>,
    /// The memory of `list` and `latest`.
    bytes: usize,
    last_tag: u32,
    /// The tags of calls that were folded, each with the tag of its fold. That is 0 if the values
    /// are to be summarised.
    folded: HashMap<u32, u32>,
    summaries: HashMap<SiteId, ValueSummary>,
}

impl Values {
    pub(super) fn bytes(&self) -> usize {
        self.bytes + self.summaries.len() * SUMMARY_BYTES
    }

    pub(super) fn has_values(&self) -> bool {
        self.bytes > 0
    }

    pub(super) fn has_summaries(&self) -> bool {
        !self.summaries.is_empty()
    }

    /// A tag that is valid until the frame is complete. It is never 0.
    pub(super) fn new_tag(&mut self) -> u32 {
        self.last_tag = self.last_tag.checked_add(1).unwrap_or(1);
        self.last_tag
    }

    pub(super) fn push(&mut self, value: Value) {
        self.bytes += bytes_of(&value);
        self.list.push(value);
    }

    /// Adds a field of the innermost scope, in the place of its earlier value since `start_ns`.
    pub(super) fn overwrite(&mut self, value: Value, start_ns: u64) {
        let mut inside = self.list.iter().rev().take_while(|it| it.at_ns >= start_ns);
        if let Some(later) = inside.position(|it| (it.node, it.site) == (value.node, value.site)) {
            self.bytes -= bytes_of(&self.list.remove(self.list.len() - 1 - later));
        }
        self.push(value);
    }

    /// Adds a value, and summarises the one that was added before with the same tag and site.
    pub(super) fn replace_latest(&mut self, value: Value) {
        self.bytes += bytes_of(&value);
        if let Some(earlier) = self.latest.insert((value.node, value.site), value) {
            self.bytes -= summarise(&mut self.summaries, &earlier);
        }
    }

    /// Makes sure that the latest values are not replaced.
    pub(super) fn keep_latest(&mut self) {
        self.list.extend(self.latest.drain().map(|(_, value)| value));
    }

    /// Notes that the call with this `tag` is now part of the fold with the tag `fold`.
    pub(super) fn note_folded(&mut self, tag: u32, fold: u32) {
        self.folded.insert(tag, fold);
    }

    /// With `PROFILER_KEEP`, summarises the values of the calls that were folded.
    pub(super) fn summarise_folded(&mut self) {
        let Self { list, latest, bytes, folded, summaries, .. } = self;
        if folded.is_empty() {
            return;
        }
        let mut stays = |value: &Value| {
            let is_folded = value.node.is_some_and(|tag| folded.contains_key(&tag));
            if is_folded {
                *bytes -= summarise(summaries, value);
            }
            !is_folded
        };
        list.retain(&mut stays);
        latest.retain(|_, value| stays(value));
        folded.clear();
    }

    /// Removes those values of the innermost scope, which has this `tag`, that are `wanted`.
    pub(super) fn take_own(
        &mut self,
        tag: u32,
        start_ns: u64,
        wanted: impl Fn(&Value) -> bool,
    ) -> Vec<Value> {
        let is_own = |value: &Value| value.node == Some(tag) && wanted(value);
        let inside = self.list.iter().rev().take_while(|value| value.at_ns >= start_ns).count();
        let inside = self.list.drain(self.list.len() - inside..);
        let (mut own, others): (Vec<_>, Vec<_>) = inside.partition(is_own);
        self.list.extend(others);
        own.extend(self.latest.values().filter(|value| is_own(value)).cloned());
        self.latest.retain(|_, value| !is_own(value));
        self.bytes -= own.iter().map(bytes_of).sum::<usize>();
        own.iter_mut().for_each(|value| value.node = None);
        own
    }

    /// Moves the values into `frame`, whose nodes are complete.
    pub(super) fn complete(&mut self, frame: &mut Frame) {
        self.keep_latest();
        let tagged = (0..).zip(&frame.nodes).filter(|(_, node)| node.tag != 0);
        let indices: HashMap<u32, u32> = tagged.map(|(index, node)| (node.tag, index)).collect();
        for value in &mut self.list {
            let tags = std::iter::successors(value.node, |tag| self.folded.get(tag).copied());
            value.node = tags.last().and_then(|tag| indices.get(&tag).copied());
        }
        self.list.sort_by_key(|value| value.at_ns);
        frame.values.append(&mut self.list);
        self.folded.clear();
        self.bytes = 0;
    }

    pub(super) fn take_summaries(&mut self, frame: &mut Frame) {
        frame.summaries.extend(self.summaries.drain().map(|(_, summary)| summary));
        frame.summaries.sort_by_key(|summary| summary.site);
    }

    pub(super) fn trim(&mut self) {
        trim(&mut self.list);
        self.folded.shrink_to(0);
    }
}

/// Adds a value to its site's summary, and returns the memory that the value took.
fn summarise(summaries: &mut HashMap<SiteId, ValueSummary>, value: &Value) -> usize {
    summaries.entry(value.site).or_insert_with(|| ValueSummary::new(value.site)).add(value);
    bytes_of(value)
}
