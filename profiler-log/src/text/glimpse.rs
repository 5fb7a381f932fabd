//! A [`Glimpse`] as `key=value` fields. The compact format and the flight recorder hold this text too.

use std::fmt;

use super::escape::{escape, escape_step, unescape};
use crate::{Backtrace, Binary, Glimpse, LockTaking};

/// Writes a field whose value is a list, unless that is empty.
fn list(out: &mut fmt::Formatter, key: &str, items: impl Iterator<Item = String>) -> fmt::Result {
    let items = Vec::from_iter(items.map(|item| escape_step(&item)));
    if items.is_empty() { Ok(()) } else { write!(out, ",{key}={}", items.join(";")) }
}

impl fmt::Display for Glimpse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "at={},since={},covers={}", self.at_ns, self.since_ns, self.covers_ns)?;
        write!(out, ",silent={}", self.silent_ns)?;
        list(out, "inside", self.scopes.iter().cloned())?;
        list(out, "futures", self.futures.iter().map(u64::to_string))?;
        for LockTaking { thread_id, thread_name, path, taken_ns } in &self.takings {
            let first = [thread_id.to_string(), taken_ns.to_string(), thread_name.clone()];
            list(out, "taker", first.into_iter().chain(path.iter().cloned()))?;
        }
        let Some(it) = &self.backtrace else { return Ok(()) };
        write!(out, ",asleep={},whole={}", u8::from(it.is_blocked), u8::from(it.is_whole))?;
        for (key, text) in
            [("call", &it.system_call), ("target", &it.target), ("why", &it.obstacle)]
        {
            if !text.is_empty() {
                write!(out, ",{key}={}", escape(text))?;
            }
        }
        for Binary { path, build_id } in &it.binaries {
            list(out, "binary", [build_id, path].into_iter().cloned())?;
        }
        list(out, "stack", it.addresses.iter().map(|(binary, at)| format!("{binary}+{at:x}")))
    }
}

impl Glimpse {
    /// `None` if the text is damaged. Unknown fields are ignored.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (mut this, mut backtrace, mut has_backtrace) =
            (Self::default(), Backtrace::default(), false);
        for (key, value) in text.split(',').filter_map(|field| field.split_once('=')) {
            let mut items = value.split(';').map(|item| unescape(item.as_bytes()));
            match key {
                "at" => this.at_ns = value.parse().ok()?,
                "since" => this.since_ns = value.parse().ok()?,
                "covers" => this.covers_ns = value.parse().ok()?,
                "silent" => this.silent_ns = value.parse().ok()?,
                "inside" => this.scopes = items.collect(),
                "futures" => {
                    this.futures = items.map(|id| id.parse().ok()).collect::<Option<_>>()?
                }
                "taker" => this.takings.push(LockTaking {
                    thread_id: items.next()?.parse().ok()?,
                    taken_ns: items.next()?.parse().ok()?,
                    thread_name: items.next()?,
                    path: items.collect(),
                }),
                "asleep" => (has_backtrace, backtrace.is_blocked) = (true, value == "1"),
                "whole" => backtrace.is_whole = value == "1",
                "call" => backtrace.system_call = unescape(value.as_bytes()),
                "target" => backtrace.target = unescape(value.as_bytes()),
                "why" => backtrace.obstacle = unescape(value.as_bytes()),
                "binary" => {
                    backtrace
                        .binaries
                        .push(Binary { build_id: items.next()?, path: items.next()? });
                }
                "stack" => {
                    for item in items {
                        let (binary, at) = item.split_once('+')?;
                        let binary =
                            binary.parse().ok().filter(|it| *it < backtrace.binaries.len());
                        backtrace.addresses.push((binary?, u64::from_str_radix(at, 16).ok()?));
                    }
                }
                _ => {}
            }
        }
        this.backtrace = has_backtrace.then_some(backtrace);
        (this.since_ns.max(this.silent_ns) <= this.at_ns).then_some(this)
    }
}
