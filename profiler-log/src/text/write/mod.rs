//! Encodes frames as lines of text. `docs/internals/log-format.md` describes the result.

mod batch;
mod fields;
mod line;
mod sites;
mod text;

pub(crate) use batch::TextBatch;
pub use text::Text;

use crate::text::escape::{escape, frame_name};
use crate::{
    Catalog, Datum, Frame, Kind, Measures, NameId, Node, Note, Number, Overhead, Thread, Value,
    ValueSummary,
};
use line::Lines;
use sites::{SiteText, SiteTexts};

/// What lines without a site have instead of `file:line] `.
const NOWHERE: &str = "profiler:0] ";
/// A depth below this has at most two digits.
const PLAIN_DEPTHS: usize = 100;
/// Room is reserved for this many lines at a time.
const RESERVED_LINES: usize = 64;
const THREAD_SLOTS: usize = 1024;

/// Turns frames into lines, and remembers which sites and threads the current file has declared.
#[derive(Debug)]
pub struct Encoder {
    lines: Lines,
    sites: SiteTexts,
    /// Changes whenever sites and threads have to be declared again.
    epoch: u64,
    /// The id, key, measures and epoch of recently declared threads, each in a slot chosen by its
    /// id. If another thread takes the slot, as one that reuses the id does, the first is declared
    /// again.
    declared_threads: Box<[[u64; 4]]>,
    wall_offset_ns: i64,
    /// See [`Self::name_processes_other_than`].
    header_process: Option<u32>,
    /// By depth, the time of children whose parent is yet to come.
    child_ns: Vec<u64>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self {
            lines: Lines::default(),
            sites: SiteTexts::default(),
            epoch: 1,
            declared_threads: vec![[0; 4]; THREAD_SLOTS].into(),
            wall_offset_ns: 0,
            header_process: None,
            child_ns: Vec::new(),
        }
    }
}

impl Encoder {
    /// Sets what to add to a monotonic time to get local wall time.
    pub fn set_wall_offset(&mut self, offset_ns: i64) {
        self.wall_offset_ns = offset_ns;
    }

    /// Declares sites and threads anew from here on: for a new file, or after text was discarded.
    pub fn forget_declarations(&mut self) {
        self.epoch += 1;
    }

    /// For a file that holds several processes. Each thread then states its process, unless that is
    /// `process`, the one in the header.
    pub fn name_processes_other_than(&mut self, process: u32) {
        self.header_process = Some(process);
    }

    /// Appends a frame.
    pub fn frame(&mut self, out: &mut Text, frame: &Frame, catalog: &Catalog) {
        if !frame.glimpses.is_empty() {
            return self.glimpses(out, frame);
        }
        self.titled_frame(out, frame, catalog, |encoder, out, _| {
            encoder.frame_line(out, frame.nodes.last(), catalog);
        });
    }

    /// Appends a frame under the `name` that Apollo gave it. Without a name, it continues the
    /// thread's previous frame.
    pub fn apollo_frame(
        &mut self,
        out: &mut Text,
        frame: &Frame,
        name: Option<NameId>,
        catalog: &Catalog,
    ) {
        self.titled_frame(out, frame, catalog, |encoder, out, end_ns| {
            let Some(name) = name.map(|name| catalog.name(name)) else { return };
            encoder.lines.message(out, &format!("{NOWHERE}Frame : {}\n", frame_name(name)));
            encoder.lines.start(out, NOWHERE, 0, ",@frame,", [0, end_ns, end_ns]);
            out.push(&format!(",name={}\n", escape(name)));
        });
    }

    /// Appends a frame. `title` appends its first lines, and is given the time at which the frame
    /// ends.
    #[inline(always)]
    fn titled_frame(
        &mut self,
        out: &mut Text,
        frame: &Frame,
        catalog: &Catalog,
        title: impl FnOnce(&mut Self, &mut Text, u64),
    ) {
        let root = frame.nodes.last();
        let whole = root.filter(|root| root.kind == Kind::Call);
        let (start_ns, end_ns) = match whole {
            Some(root) => (root.start_ns, root.end_ns),
            None => time_covered(frame),
        };
        self.set_prefix(end_ns, frame.thread.id);
        title(self, out, end_ns);
        self.declare_thread_if_due(out, &frame.thread, end_ns);
        for value in &frame.values {
            self.value(out, value, catalog);
        }
        for summary in &frame.summaries {
            self.summary(out, summary, catalog);
        }
        self.child_ns.clear();
        self.child_ns.resize(PLAIN_DEPTHS, 0);
        let mut nodes = &frame.nodes[..];
        while let [node, rest @ ..] = nodes {
            let left = self.plain_calls(out, nodes);
            if left.len() == nodes.len() {
                self.any_node(out, node, catalog);
            }
            nodes = if left.len() == nodes.len() { rest } else { left };
        }
        if whole.is_none() {
            let times = [end_ns - start_ns, start_ns, end_ns];
            self.lines.start(out, NOWHERE, 1, ",@span,", times);
            out.push("\n");
        }
    }

    /// Starts lines that belong to no frame. aperf fails on a file that does not start with a frame, and
    /// draws a series for each name, but none for a frame without one.
    fn leave_frames(&mut self, out: &mut Text) {
        self.lines.message(out, &format!("{NOWHERE}Frame :\n"));
    }

    #[cold]
    fn glimpses(&mut self, out: &mut Text, frame: &Frame) {
        for glimpse in &frame.glimpses {
            self.set_prefix(glimpse.at_ns, frame.thread.id);
            self.leave_frames(out);
            self.declare_thread_if_due(out, &frame.thread, glimpse.at_ns);
            self.lines.start(out, NOWHERE, 0, ",@glimpse,", [0, glimpse.at_ns, glimpse.at_ns]);
            out.push(&format!(",{glimpse}\n"));
        }
    }

    #[inline(always)]
    fn declare_thread_if_due(&mut self, out: &mut Text, thread: &Thread, at_ns: u64) {
        let slot = &mut self.declared_threads[thread.id as usize % THREAD_SLOTS];
        let declaration = [thread.id, thread.key, thread.measures.to_bits(), self.epoch];
        if std::mem::replace(slot, declaration) != declaration {
            self.declare_thread(out, thread, at_ns);
        }
    }

    fn declare_thread(&mut self, out: &mut Text, thread: &Thread, at_ns: u64) {
        self.lines.start(out, NOWHERE, 0, ",@thread,", [0, at_ns, at_ns]);
        out.field(",key=", thread.key);
        if self.header_process.is_some_and(|process| process != thread.process) {
            out.field(",pid=", thread.process.into());
        }
        if thread.measures != Measures::default() {
            out.field(",measures=", thread.measures.to_bits());
        }
        out.push(&format!(",name={}\n", escape(&thread.name)));
    }

    /// Appends `note`, between two frames.
    pub fn note(&mut self, out: &mut Text, note: &Note, thread_id: u64, at_ns: u64) {
        self.set_prefix(at_ns, thread_id);
        let (name, fields) = match note {
            Note::Signpost(signpost) => {
                self.leave_frames(out);
                self.lines.start(out, NOWHERE, 0, ",@signpost,", [0, at_ns, at_ns]);
                return out.push(&format!(",{signpost}\n"));
            }
            Note::Stolen(stolen) => {
                self.leave_frames(out);
                self.lines.start(out, NOWHERE, 0, ",@stolen,", [0, at_ns, at_ns]);
                return out.push(&format!(",stolen={},since={}\n", stolen.ns, stolen.since_ns));
            }
            Note::Loss(loss) => ("lost", format!(",scopes={},values={}", loss.scopes, loss.values)),
            Note::Settings(text) => ("settings", format!(",text={}", escape(text))),
            Note::Overhead(overhead) => {
                let fields = Overhead::FIELDS.iter().zip(overhead.to_numbers());
                ("overhead", fields.map(|(key, ns)| format!(",{key}={ns}")).collect())
            }
        };
        self.lines.message(out, &format!("{NOWHERE}Frame : @{name}\n"));
        self.lines.start(out, NOWHERE, 1, &format!(",@{name},"), [0, at_ns, at_ns]);
        out.push(&(fields + "\n"));
    }

    fn set_prefix(&mut self, at_ns: u64, thread_id: u64) {
        self.lines.set_prefix(self.wall_offset_ns.wrapping_add_unsigned(at_ns), thread_id);
    }

    fn frame_line(&mut self, out: &mut Text, root: Option<&Node>, catalog: &Catalog) {
        let Some(root) = root else {
            return self.lines.message(out, &format!("{NOWHERE}Frame : @values\n"));
        };
        let site = self.sites.get(root.site, catalog);
        self.lines.message(out, &site.frame_line);
        out.push(match root.kind {
            Kind::Call => "\n",
            Kind::Poll => " @poll\n",
            Kind::Fold => " @fold\n",
            Kind::Open => " @slice\n",
            Kind::Unfinished => " @unfinished\n",
        });
    }

    fn value(&mut self, out: &mut Text, value: &Value, catalog: &Catalog) {
        let site = self.sites.get(value.site, catalog);
        site.declare(out, &mut self.lines, self.epoch, value.at_ns);
        self.lines.start(out, &site.place, 0, ",@value,", [0, value.at_ns, value.at_ns]);
        out.push(&site.name_field);
        out.push(&match &value.datum {
            Datum::Number(number) => format!(",{}={number}", number.key()),
            Datum::Text(text) => format!(",text={}", escape(text)),
        });
        if let Some(node) = value.node {
            out.field(",in=", node.into());
        }
        site.end_line(out);
    }

    fn summary(&mut self, out: &mut Text, summary: &ValueSummary, catalog: &Catalog) {
        let ValueSummary { site, start_ns, end_ns, count, numbers, range, sum } = *summary;
        let site = self.sites.get(site, catalog);
        site.declare(out, &mut self.lines, self.epoch, end_ns);
        self.lines.start(out, &site.place, 0, ",@summary,", [end_ns - start_ns, start_ns, end_ns]);
        out.push(&site.name_field);
        out.field(",count=", count);
        out.field(",numbers=", numbers);
        if let Some([least, greatest]) = range {
            let (least_key, greatest_key, sum) =
                (least.key(), greatest.key(), Number::F64(sum.to_bits()));
            out.push(&format!(
                ",least={least_key}:{least},greatest={greatest_key}:{greatest},sum={sum}"
            ));
        }
        site.end_line(out);
    }

    /// Appends `nodes` for as long as they are plain calls, as nearly all are.
    /// Returns the rest.
    #[inline(never)]
    fn plain_calls<'a>(&mut self, out: &mut Text, mut nodes: &'a [Node]) -> &'a [Node] {
        let Some(child_ns) = self.child_ns.first_chunk_mut::<PLAIN_DEPTHS>() else { return nodes };
        let (sites, epoch) = (&self.sites.by_site[..], self.epoch);
        let mut reserved = out.reserve(nodes.len().min(RESERVED_LINES));
        while let [node, rest @ ..] = nodes {
            let (depth, ns) = (node.depth as usize, node.end_ns.wrapping_sub(node.start_ns));
            let Some(Some(SiteText { template: Some(template), declared_in, .. })) =
                sites.get(node.site.index())
            else {
                break;
            };
            let is_written = node.is_plain()
                && (1..PLAIN_DEPTHS).contains(&depth)
                && node.self_ns == ns.wrapping_sub(child_ns[depth])
                && *declared_in == epoch
                && self.lines.plain(&mut reserved, template, node);
            if !is_written {
                break;
            }
            (child_ns[depth], child_ns[depth - 1]) = (0, child_ns[depth - 1].saturating_add(ns));
            nodes = rest;
        }
        out.len = reserved.len;
        nodes
    }

    #[inline(never)]
    fn any_node(&mut self, out: &mut Text, node: &Node, catalog: &Catalog) {
        let depth = node.depth as usize;
        self.child_ns.resize(self.child_ns.len().max(depth + 1), 0);
        let children_ns = std::mem::take(&mut self.child_ns[depth]);
        let siblings_ns = &mut self.child_ns[depth.saturating_sub(1)];
        *siblings_ns = siblings_ns.saturating_add(node.local_ns());
        let site = self.sites.get(node.site, catalog);
        site.declare(out, &mut self.lines, self.epoch, node.end_ns);
        let note = match node.kind {
            Kind::Call => None,
            Kind::Poll => Some(",@poll,"),
            Kind::Fold => Some(",@fold,"),
            Kind::Open => Some(",@open,"),
            Kind::Unfinished => Some(",@unfinished,"),
        };
        let duration_ns = if node.kind == Kind::Fold { node.busy_ns() } else { node.wall_ns() };
        let (first_field, name) = note.map_or((node.depth, site.scope.as_str()), |note| (0, note));
        let times = [duration_ns, node.start_ns, node.end_ns];
        self.lines.start(out, &site.place, first_field, name, times);
        if note.is_some() {
            out.push(&site.name_field);
            out.field(",depth=", node.depth.into());
        }
        if node.self_ns != node.busy_ns().saturating_sub(children_ns) {
            out.field(",self=", node.self_ns);
        }
        fields::push_node(out, node, catalog);
        site.end_line(out);
    }
}

/// The time that a frame without an ended root covers.
fn time_covered(frame: &Frame) -> (u64, u64) {
    // A resumed scope began in an earlier frame, so only its end belongs to this one.
    let start_of = |node: &Node| if node.resumed { node.end_ns } else { node.start_ns };
    let nodes = frame.nodes.iter().map(|node| (start_of(node), node.end_ns));
    let values = frame.values.iter().map(|value| (value.at_ns, value.at_ns));
    let summaries = frame.summaries.iter().map(|summary| (summary.start_ns, summary.end_ns));
    nodes
        .chain(values)
        .chain(summaries)
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Site;

    #[test]
    fn a_thread_is_introduced_again_when_its_id_has_changed_hands() {
        let mut catalog = Catalog::default();
        let site = Site::new(catalog.add_name("a"), "a.rs", 1);
        let nodes = vec![Node::new(Kind::Call, catalog.add_site(site), 1, 0, 0)];
        let (mut encoder, mut text) = (Encoder::default(), Text::default());
        for key in [1, 1, 2, 1] {
            let frame = Frame {
                thread: Thread::new(key, 0, 77, ""),
                nodes: nodes.clone(),
                ..Frame::default()
            };
            encoder.frame(&mut text, &frame, &catalog);
        }
        let text = std::str::from_utf8(text.as_bytes()).unwrap();
        let keys: Vec<_> = text.split(",key=").skip(1).map(|rest| &rest[..1]).collect();
        assert_eq!(keys, ["1", "2", "1"]);
    }
}
