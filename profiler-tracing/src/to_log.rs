//! Passes events and spans on to the crate `log`.
//!
//! With its feature `log`, `tracing` does that itself, but only while there is no subscriber. Ours
//! therefore has to write the same records in its place.

use std::fmt::{self, Debug, Display};

use tracing_core::field::Visit;
use tracing_core::span::Record;
use tracing_core::{Event, Field, Level, Metadata};

const LIFE_CYCLE: &str = "tracing::span";
const ACTIVITY: &str = "tracing::span::active";

/// Whether `tracing` writes to `log` at present. Only this macro knows its features.
pub(crate) fn is_done_by_tracing() -> bool {
    tracing::if_log_enabled! { Level::ERROR, { true } else { false } }
}

fn level_of(metadata: &Metadata<'_>) -> log::Level {
    match *metadata.level() {
        Level::ERROR => log::Level::Error,
        Level::WARN => log::Level::Warn,
        Level::INFO => log::Level::Info,
        Level::DEBUG => log::Level::Debug,
        _ => log::Level::Trace,
    }
}

/// Whether the logger wants a record of this level and target about the event or span `source`.
fn is_wanted(source: &Metadata<'_>, level: log::Level, target: &str) -> bool {
    level <= log::STATIC_MAX_LEVEL
        && level_of(source) <= log::max_level()
        && log::logger().enabled(&log::Metadata::builder().level(level).target(target).build())
}

fn write(source: &Metadata<'_>, level: log::Level, target: &str, text: fmt::Arguments<'_>) {
    let mut record = log::Record::builder();
    record.level(level).target(target).args(text);
    record.module_path(source.module_path()).file(source.file()).line(source.line());
    log::logger().log(&record.build());
}

pub(crate) fn wants_event(metadata: &Metadata<'_>) -> bool {
    // If the logger is `tracing-log`'s, it asks us in turn, under these names.
    !matches!(metadata.name(), "log record" | "log event")
        && is_wanted(metadata, level_of(metadata), metadata.target())
}

pub(crate) fn event(event: &Event<'_>) {
    let (source, fields) = (event.metadata(), Fields(true, |it: &mut dyn Visit| event.record(it)));
    write(source, level_of(source), source.target(), format_args!("{fields}"));
}

/// For a new span, and for each later `record`.
pub(crate) fn values(span: &Metadata<'_>, values: &Record<'_>) {
    let target = if values.is_empty() { LIFE_CYCLE } else { span.target() };
    if is_wanted(span, level_of(span), target) {
        let fields = Fields(false, |it: &mut dyn Visit| values.record(it));
        write(span, level_of(span), target, format_args!("{};{fields}", span.name()));
    }
}

/// The mark and the target of a record about something that happens to a span.
pub(crate) type Step = (&'static str, &'static str);
pub(crate) const ENTERED: Step = ("->", ACTIVITY);
pub(crate) const EXITED: Step = ("<-", ACTIVITY);
pub(crate) const DROPPED: Step = ("--", LIFE_CYCLE);

pub(crate) fn step(span: &Metadata<'_>, (mark, target): Step) {
    if is_wanted(span, log::Level::Trace, target) {
        write(span, log::Level::Trace, target, format_args!("{mark} {};", span.name()));
    }
}

/// Whether the fields begin the record, and a function that shows them to a visitor.
struct Fields<F>(bool, F);

impl<F: Fn(&mut dyn Visit)> Display for Fields<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { formatter, is_first: self.0, result: Ok(()) };
        (self.1)(&mut printer);
        printer.result
    }
}

struct Printer<'a, 'b> {
    formatter: &'a mut fmt::Formatter<'b>,
    is_first: bool,
    result: fmt::Result,
}

impl Visit for Printer<'_, '_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.record_debug(field, &format_args!("{value}")),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let result = match (std::mem::take(&mut self.is_first), field.name()) {
            (true, "message") => write!(self.formatter, "{value:?}"),
            (true, name) => write!(self.formatter, "{name}={value:?}"),
            (false, name) => write!(self.formatter, " {name}={value:?}"),
        };
        self.result = self.result.and(result);
    }
}
