//! Encodes frames as blocks.

use super::bits::{BitWriter, Place};
use super::block::{self, HEAD_BYTES, Head};
use super::declarations::Declarations;
use super::plain::PlainCalls;
use super::{CODE_BITS, KINDS, Position, RECORD, record, zigzag};
use crate::model::without_trailing_zeros;
use crate::{
    Batch, Catalog, Datum, Detail, FileState, Fold, Frame, Kind, Measures, Node, Note, PathId,
    SiteId, Usage, Value, ValueSummary,
};

/// A block ends with the first frame that takes it over this size. Blocks are small because a
/// reader loses all of a damaged one.
const BLOCK_BYTES: usize = 16 << 10;
/// The most bytes that closing a block adds.
const BLOCK_END_BYTES: usize = 4;

/// Writes frames as blocks.
#[derive(Debug)]
pub(crate) struct Encoder {
    out: BitWriter,
    /// The offset in `out` of the block that is open, if there is one.
    block_start: Option<usize>,
    /// How many blocks have been begun.
    blocks: u64,
    position: Position,
    /// The key, id and measures of the thread that the block has named last.
    thread: Option<[u64; 3]>,
    declarations: Declarations,
    plain_calls: PlainCalls,
    wall_offset_ns: i64,
    /// The values of `out.place` and `block_start` before the latest frame or note, so that it can
    /// be taken back.
    before_latest: (Place, Option<usize>),
}

impl Encoder {
    pub(crate) fn new() -> Self {
        Self {
            out: BitWriter::default(),
            block_start: None,
            blocks: 0,
            position: Position::new(),
            thread: None,
            declarations: Declarations::default(),
            plain_calls: PlainCalls::new(),
            wall_offset_ns: 0,
            before_latest: Default::default(),
        }
    }

    /// The preamble, and a block with the `header` that a text file would have.
    pub(crate) fn file_start(header: &str) -> Vec<u8> {
        let mut encoder = Self::new();
        encoder.out.bytes(&block::SIGNATURE);
        encoder.out.bytes(&block::status(FileState::Open, 0));
        encoder.open_block();
        encoder.record(record::HEADER, &[], &[header]);
        encoder.seal().to_vec()
    }

    fn open_block(&mut self) {
        self.block_start = Some(self.out.place.bytes);
        self.out.bytes(&[0; HEAD_BYTES]);
    }

    fn close_block(&mut self) {
        let Some(start) = self.block_start.take() else { return };
        self.record(record::END_OF_BLOCK, &[], &[]);
        self.out.bytes(&[]);
        let (head, payload) = self.out.written()[start..].split_at_mut(HEAD_BYTES);
        head.copy_from_slice(&Head::of(payload, self.blocks as u32).to_bytes());
        self.declarations.block_bytes += payload.len();
    }

    /// Makes sure that a block with room is open.
    #[inline]
    fn begin_item(&mut self) {
        if self.block_start.is_some_and(|start| self.out.place.bytes - start >= BLOCK_BYTES) {
            self.close_block();
        }
        self.before_latest = (self.out.place, self.block_start);
        if self.block_start.is_none() {
            self.begin_block();
        }
    }

    #[cold]
    fn begin_block(&mut self) {
        self.open_block();
        (self.blocks, self.position, self.thread) = (self.blocks + 1, Position::new(), None);
        self.declarations.begin_block(self.blocks);
        self.plain_calls.is_ready.fill(false);
        self.record(record::WALL_OFFSET, &[zigzag(self.wall_offset_ns as u64)], &[]);
    }

    fn record(&mut self, kind: u64, numbers: &[u64], texts: &[&str]) {
        self.out.put(RECORD | kind << CODE_BITS, CODE_BITS + record::BITS);
        self.out.number(numbers.len() as u64);
        numbers.iter().for_each(|&number| self.out.number(number));
        self.out.number(texts.len() as u64);
        for text in texts {
            self.out.number(text.len() as u64);
            self.out.bytes(text.as_bytes());
        }
    }

    fn declare(&mut self, kind: u64, numbers: &[u64], texts: &[&str]) {
        let before = self.out.place.bytes;
        self.record(kind, numbers, texts);
        self.declarations.own_bytes += self.out.place.bytes - before;
    }

    #[inline]
    fn declare_site(&mut self, id: SiteId, catalog: &Catalog) {
        if self.declarations.is_site_due(id, self.blocks) {
            let site = catalog.site(id);
            let texts = [catalog.name(site.name), &site.category, &site.module, &site.file];
            let numbers = [id.index() as u64, site.line.into(), site.is_lock.into()];
            self.declare(record::SITE, &numbers, &texts);
        }
    }

    /// Declares a path if that is due, and returns its number. The empty path has the number 0.
    fn declare_path(&mut self, id: PathId, catalog: &Catalog) -> u64 {
        if id == PathId::EMPTY {
            return 0;
        }
        let number = id.index() as u64 + 1;
        if self.declarations.is_path_due(id, self.blocks) {
            let names: Vec<&str> =
                catalog.path(id).into_iter().map(|it| catalog.name(it)).collect();
            self.declare(record::PATH, &[number], &names);
        }
        number
    }

    fn value(&mut self, value: &Value, catalog: &Catalog) {
        self.declare_site(value.site, catalog);
        let at = zigzag(value.at_ns.wrapping_sub(self.position.end_ns));
        let node = value.node.map_or(0, |node| u64::from(node) + 1);
        let (kind, bits) = value.datum.number().map_or((Datum::TEXT_CODE, 0), |it| it.to_bits());
        let numbers =
            [value.site.index() as u64, at, node, kind.into(), bits as u64, (bits >> 64) as u64];
        self.record(record::VALUE, &numbers, value.datum.text().as_slice());
    }

    fn summary(&mut self, summary: &ValueSummary, catalog: &Catalog) {
        let ValueSummary { site, start_ns, end_ns, count, numbers, range, sum } = *summary;
        self.declare_site(site, catalog);
        let mut fields = vec![site.index() as u64, start_ns, end_ns, count, numbers, sum.to_bits()];
        for (kind, bits) in range.into_iter().flatten().map(|number| number.to_bits()) {
            fields.extend([kind.into(), bits as u64, (bits >> 64) as u64]);
        }
        self.record(record::SUMMARY, &fields, &[]);
    }

    fn nodes(&mut self, mut nodes: &[Node], catalog: &Catalog) {
        while let [node, rest @ ..] = nodes {
            let written = self.plain_calls.write(nodes, &mut self.position, &mut self.out);
            if written > 0 {
                nodes = &nodes[written..];
            } else if !self.make_ready(node.site, catalog) {
                self.any_node(node, catalog);
                nodes = rest;
            }
        }
    }

    /// Declares a site if that is due. Returns true if plain calls may name it now, and could not
    /// before.
    fn make_ready(&mut self, site: SiteId, catalog: &Catalog) -> bool {
        self.declare_site(site, catalog);
        let is_ready = &mut self.plain_calls.is_ready;
        is_ready.resize(is_ready.len().max(site.index() + 1), false);
        site.index() >> self.position.site_bits == 0
            && !std::mem::replace(&mut is_ready[site.index()], true)
    }

    /// Writes a node as records, which can express everything.
    #[inline(never)]
    fn any_node(&mut self, node: &Node, catalog: &Catalog) {
        let children_ns = self.position.children(node.depth).local_ns;
        if node.self_ns != node.busy_ns().saturating_sub(children_ns) {
            self.record(record::SELF_TIME, &[node.self_ns], &[]);
        }
        let usage = node.usage(Measures::ALL);
        if usage != Usage::default() {
            self.record(record::USAGE, without_trailing_zeros(&usage.to_numbers()), &[]);
        }
        if let Some(detail) = &node.detail {
            self.detail(detail, catalog);
        }
        let kind = KINDS.iter().position(|kind| *kind == node.kind).unwrap_or_default() as u64;
        let flags = [node.resumed, node.panicked, node.cancelled, node.cut_short];
        let flags = flags.iter().rfold(0, |flags, &flag| flags << 1 | u64::from(flag));
        let (site, duration) = (node.site.index() as u32, node.end_ns - node.start_ns);
        let end = zigzag(node.end_ns.wrapping_sub(self.position.end_ns));
        self.record(
            record::NODE,
            &[site.into(), node.depth.into(), kind, flags, end, duration],
            &[],
        );
        self.position.widen_for_site(site);
        self.position.pass(site, node.depth, [node.start_ns, node.end_ns, node.local_ns()]);
    }

    fn detail(&mut self, detail: &Detail, catalog: &Catalog) {
        let Detail {
            id,
            link,
            future,
            fold,
            waited_ns,
            passed_over,
            usage: _,
            earlier_usage,
            holder,
        } = detail;
        if let Some(earlier) = earlier_usage {
            self.record(record::EARLIER_USAGE, without_trailing_zeros(&earlier.to_numbers()), &[]);
        }
        if let Some(holder) = holder {
            let numbers =
                [holder.thread_id, self.declare_path(holder.path, catalog), holder.taken_ns];
            self.record(record::HOLDER, &numbers, &[&holder.thread_name]);
        }
        if let Some(id) = id {
            self.record(record::ID, &[*id], &[]);
        }
        if let Some(link) = link {
            let path = self.declare_path(link.path, catalog);
            self.record(record::LINK, &[link.parent_id, path], &[]);
        }
        if let Some(it) = future {
            self.record(record::FUTURE, &[it.id, it.polls, it.busy_ns, it.last_poll_ns], &[]);
        }
        if let Some(fold) = fold {
            self.fold(fold);
        }
        if *passed_over > 0 && fold.is_some() {
            self.record(record::PASSED_OVER, &[*passed_over], &[]);
        }
        if *waited_ns > 0 {
            self.record(record::WAITED, &[*waited_ns], &[]);
        }
    }

    fn fold(&mut self, fold: &Fold) {
        self.record(record::FOLD, &fold.to_numbers(), &[]);
        if fold.is_untimed {
            self.record(record::UNTIMED, &[], &[]);
        }
        if let Some(wall) = &fold.wall_times {
            self.record(record::WALL_TIMES, &wall.to_numbers(), &[]);
        }
    }
}

impl Batch for Encoder {
    fn set_wall_offset(&mut self, offset_ns: i64) {
        self.wall_offset_ns = offset_ns;
    }

    fn frame(&mut self, frame: &Frame, catalog: &Catalog) {
        self.begin_item();
        let thread = &frame.thread;
        let numbers = [thread.key, thread.id, thread.measures.to_bits()];
        if self.thread.replace(numbers) != Some(numbers) {
            self.record(record::THREAD, &numbers, &[&thread.name]);
        }
        frame.values.iter().for_each(|value| self.value(value, catalog));
        frame.summaries.iter().for_each(|summary| self.summary(summary, catalog));
        frame.glimpses.iter().for_each(|it| self.record(record::GLIMPSE, &[], &[&it.to_string()]));
        self.nodes(&frame.nodes, catalog);
        if frame.nodes.last().is_none_or(|root| root.kind == Kind::Fold) {
            self.record(record::END_OF_FRAME, &[], &[]);
        }
    }

    fn note(&mut self, note: &Note, _thread_id: u64, at_ns: u64) {
        self.begin_item();
        match note {
            Note::Loss(loss) => self.record(record::LOSS, &[loss.scopes, loss.values, at_ns], &[]),
            Note::Signpost(it) => self.record(record::SIGNPOST, &[], &[&it.to_string()]),
            Note::Stolen(it) => self.record(record::STOLEN, &[it.ns, it.since_ns, at_ns], &[]),
            Note::Settings(text) => self.record(record::SETTINGS, &[at_ns], &[text]),
            Note::Overhead(overhead) => self.record(record::OVERHEAD, &overhead.to_numbers(), &[]),
        }
    }

    fn size(&self) -> usize {
        self.out.place.bytes + self.block_start.map_or(0, |_| BLOCK_END_BYTES)
    }

    fn take_back_latest(&mut self) {
        (self.out.place, self.block_start) = self.before_latest;
        self.forget_declarations();
    }

    fn forget_declarations(&mut self) {
        self.close_block();
        self.declarations = Declarations::default();
    }

    fn seal(&mut self) -> &[u8] {
        self.close_block();
        self.out.written()
    }

    fn clear(&mut self, keep: usize) {
        self.out.clear(keep);
    }
}
