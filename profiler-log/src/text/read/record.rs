//! Parses a line that is not in the reader's cache.

use super::fields::Fields;
use super::sites::{Cache, Sites};
use super::syntax::{self, Record};
use super::wall_time::WallTime;
use super::{File, KnownCall, LineReader, MAX_DEPTH, Problem, Sink};
use crate::text::escape::unescape;
use crate::{Glimpse, Header, Kind, Loss, Node, Note, Overhead, Stolen, Value};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const HEADER_LINES: [&str; 4] =
    ["Log file created at:", "Running on machine:", "Running duration", "Application fingerprint:"];
/// A log without a header is one of ours if it has one of these notes.
const NOTES: [&str; 11] = [
    "@thread,",
    "@site,",
    "@value,",
    "@poll,",
    "@fold,",
    "@open,",
    "@unfinished,",
    "@span,",
    "@lost,",
    "@settings,",
    "@overhead,",
];

/// A line of the form `depth,name,...`.
struct Line<'a> {
    /// The line from `file:line` on.
    text: &'a [u8],
    /// `file:line`.
    place: &'a [u8],
    depth: u32,
    record: Record<'a>,
    /// It has no newline, so its last fields may be cut or missing.
    may_be_cut: bool,
}

fn checked_depth(depth: u64) -> Result<u32, Problem> {
    u32::try_from(depth).ok().filter(|depth| *depth <= MAX_DEPTH).ok_or(Problem::TooDeep(depth))
}

impl LineReader {
    /// Reads a line of any kind. `may_be_cut` is set for a last line without a newline.
    pub(super) fn read_any_line(
        &mut self,
        line: &[u8],
        may_be_cut: bool,
        sink: Sink,
    ) -> Result<(), Problem> {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        if line.is_empty() {
            return Ok(());
        }
        let parts = syntax::after_prefix(line)
            .and_then(|(thread, text)| Some((thread, text, syntax::place_and_message(text)?)));
        let Some((thread, text, (place, message))) = parts else {
            return self.read_unprefixed(line, may_be_cut, sink);
        };
        if let Some(name) = syntax::frame_name(message).filter(|_| !may_be_cut) {
            let sites = &self.file.sites;
            let name = (!sites.escaped).then(|| sites.name(name, &mut self.catalog));
            self.file.frame_lines.insert(text, name);
            self.threads.select(thread);
            self.threads.begin_frame(name, &mut self.catalog, sink);
            return Ok(());
        }
        let Some((depth, [b',', rest @ ..])) = syntax::first_number(message) else {
            self.skip(may_be_cut);
            return Ok(());
        };
        if !self.file.sites.escaped && NOTES.iter().any(|note| rest.starts_with(note.as_bytes())) {
            self.file = File { sites: Sites::ours(), ..File::default() };
            self.threads.forget_frame_names();
        }
        let record = match self.file.sites.escaped {
            true => Record::escaped(rest),
            false => Record::unescaped(rest),
        };
        let Some(record) = record else {
            self.skip(true);
            return Ok(());
        };
        self.threads.select(thread);
        if let (1, Some((_, end_ns))) = (depth, record.start_and_end) {
            self.note_wall_time(line, end_ns);
        }
        let line = Line { text, place, depth: checked_depth(depth)?, record, may_be_cut };
        if (may_be_cut && !self.looks_whole(&line)) || self.read_record(line, sink)?.is_none() {
            self.skip(true);
        }
        Ok(())
    }

    pub(super) fn skip(&mut self, is_damaged: bool) {
        self.gaps.skipped_lines += 1;
        self.gaps.damaged_lines += u64::from(is_damaged);
    }

    fn read_unprefixed(
        &mut self,
        line: &[u8],
        may_be_cut: bool,
        sink: Sink,
    ) -> Result<(), Problem> {
        if line.starts_with(b"Log line format:") {
            self.file = File::default();
            if let Some(header) = Header::from_format_line(line).map_err(Problem::NewerFormat)? {
                self.file.sites = Sites::ours();
                self.parts.add(&header);
                self.threads.begin_run(header.process, header.run, &mut self.catalog, sink);
            }
        } else if let Some(created) = line.strip_prefix(HEADER_LINES[0].as_bytes()) {
            self.wall_time = WallTime::default();
            self.wall_time.set_created(created);
        } else if !HEADER_LINES.iter().any(|start| line.starts_with(start.as_bytes())) {
            let starts_a_prefix = matches!(line, [b'I'] | [b'I', b'0'..=b'9', ..]);
            self.skip(may_be_cut && starts_a_prefix);
        }
        Ok(())
    }

    /// Whether the numbers of a line that may be cut are consistent, so that it can be used.
    fn looks_whole(&mut self, Line { depth, record, .. }: &Line<'_>) -> bool {
        match record.start_and_end {
            Some(_) => *depth > 0 && record.adds_up(),
            None => {
                self.file.has_start_times == Some(false)
                    && record.duration >= self.threads.tree().children_ns(*depth)
            }
        }
    }

    /// `None` if the line is damaged.
    fn read_record(&mut self, line: Line<'_>, sink: Sink) -> Result<Option<()>, Problem> {
        let Some(mut fields) = Fields::parse(line.record.fields) else { return Ok(None) };
        if line.may_be_cut {
            fields.mark_usage_as_lacking(self.threads.measures());
        }
        let is_note = self.file.sites.escaped && line.record.name.starts_with(b"@");
        // If the duration is not the end less the start, one of the three is wrong, and nothing
        // says which. A fold is the exception: its duration is a sum over its calls.
        let is_fold = is_note && line.record.name == b"@fold";
        if line.record.start_and_end.is_some() && !line.record.adds_up() && !is_fold {
            return Ok(None);
        }
        if !is_note {
            return Ok(self.read_call(line, fields, sink));
        }
        let kind = match line.record.name {
            b"@poll" => Kind::Poll,
            b"@fold" => Kind::Fold,
            b"@open" => Kind::Open,
            b"@unfinished" => Kind::Unfinished,
            _ => return Ok(self.read_note(line, fields, sink)),
        };
        let (Some(name), Some(depth @ 1..), Some((start, end))) =
            (fields.name, fields.depth, line.record.start_and_end)
        else {
            return Ok(None);
        };
        let site = self.file.sites.site(fields.spelling(line.place, name), &mut self.catalog);
        let node = Node::new(kind, site, checked_depth(depth)?, start, end);
        self.push(node, line.record.duration, fields);
        Ok(Some(()))
    }

    fn read_call(&mut self, line: Line<'_>, fields: Fields<'_>, sink: Sink) -> Option<()> {
        let Line { text, place, depth, record, .. } = line;
        // Among lines with start times, one without them has been cut.
        if depth == 0 || (record.start_and_end.is_none() && self.file.has_start_times == Some(true))
        {
            return None;
        }
        let site = self.file.sites.site(fields.spelling(place, record.name), &mut self.catalog);
        self.file.has_start_times = Some(record.start_and_end.is_some());
        self.threads.tree().lacks_start_times |= record.start_and_end.is_none();
        if let Some((text, _)) = syntax::last_times(text).filter(|_| record.fields.is_empty()) {
            self.file.calls.insert(text, KnownCall { site, depth });
        }
        let start = record.start_and_end.map_or(0, |(start, _)| start);
        let node = Node::new(Kind::Call, site, depth, start, start.saturating_add(record.duration));
        self.push(node, record.duration, fields);
        if depth == 1 {
            self.threads.end_frame(&mut self.catalog, sink);
        }
        Some(())
    }

    fn push(&mut self, mut node: Node, duration: u64, fields: Fields<'_>) {
        let self_ns = fields.self_ns;
        fields.apply(&mut node, duration, &mut self.file.sites, &mut self.catalog);
        self.gaps.note(&node, &self.catalog);
        self.threads.tree().push(node, self_ns);
    }

    /// Reads a note that is not a node of the tree.
    fn read_note(&mut self, line: Line<'_>, fields: Fields<'_>, sink: Sink) -> Option<()> {
        let spelling = fields.name.map(|name| fields.spelling(line.place, name));
        match line.record.name {
            b"@thread" => {
                let name = unescape(fields.name?).into();
                self.threads.declare(fields.key?, fields.process, name, fields.measures);
            }
            b"@frame" => self.threads.name_frame(self.catalog.add_name(&unescape(fields.name?))),
            b"@site" => {
                let is_changed = self.file.sites.declare(spelling?, &mut self.catalog);
                if is_changed {
                    self.file.calls = Cache::default();
                }
            }
            b"@value" => {
                let site = self.file.sites.site(spelling?, &mut self.catalog);
                let mut value = Value::new(site, line.record.start_and_end?.0, fields.datum?);
                value.node = fields.inside.and_then(|node| node.try_into().ok());
                self.threads.tree().frame.values.push(value);
            }
            b"@summary" => {
                let site = self.file.sites.site(spelling?, &mut self.catalog);
                let summary = fields.summary(site, line.record.start_and_end?);
                self.gaps.note_summary(&summary);
                self.threads.tree().frame.summaries.push(summary);
            }
            b"@glimpse" => {
                let glimpse = Glimpse::parse(std::str::from_utf8(line.record.fields).ok()?)?;
                self.threads.begin_frame(None, &mut self.catalog, sink);
                self.threads.tree().frame.glimpses.push(glimpse);
                self.threads.end_frame(&mut self.catalog, sink);
            }
            b"@lost" => self.gaps.add(&Note::Loss(Loss::new(fields.scopes?, fields.values?)), 0),
            b"@settings" => {
                let note = Note::Settings(fields.datum?.text()?.to_owned());
                self.gaps.add(&note, line.record.start_and_end?.0);
            }
            b"@stolen" => {
                let stolen = Stolen { ns: fields.stolen_ns?, since_ns: fields.since_ns? };
                self.gaps.add(&Note::Stolen(stolen), line.record.start_and_end?.0);
            }
            b"@overhead" => {
                self.gaps.add(&Note::Overhead(Overhead::from_numbers(fields.overhead)), 0);
            }
            _ => {}
        }
        if line.depth == 1 {
            self.threads.end_frame(&mut self.catalog, sink);
        }
        Some(())
    }
}
