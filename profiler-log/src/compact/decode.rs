//! Decodes a block's payload into frames. No input makes it panic or loop for ever.

use foldhash::HashMap;

use super::bits::BitReader;
use super::decode_plain::read_plain_calls;
use super::{CODE_BITS, KINDS, Position, RECORD, record, unzigzag};
use crate::model::problem::MAX_DEPTH;
use crate::{
    Catalog, Datum, Detail, Fold, Frame, FutureCall, Glimpse, Holder, Kind, Link, Loss, Measures,
    Node, Note, Number, Overhead, PathId, Site, SiteId, Stolen, Thread, Usage, Value, ValueSummary,
    WallTimes,
};

// The profiler never writes more than this. The limits bound the memory that a damaged block can
// take.
const MAX_SITES: u64 = 1 << 17;
const MAX_FIELDS: u64 = 1 << 14;
const MAX_FRAME_BYTES: usize = 256 << 20;

/// What a block holds.
pub(crate) enum Item<'a> {
    /// The three lines of a text file's header.
    Header(&'a [u8]),
    /// What to add to a monotonic time to get local wall time.
    WallOffset(i64),
    /// The frame's thread still has the key that the log gave it. The receiver may change the
    /// frame.
    Frame(&'a mut Frame),
    /// With its time, if it is a change of settings.
    Note(Note, u64),
}

/// Receives each item of a block.
pub(crate) type Take<'a> = &'a mut dyn FnMut(Item<'_>, &mut Catalog);

/// What the numbers of sites and paths stand for in one file.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    sites: Vec<Option<SiteId>>,
    paths: HashMap<u64, PathId>,
    frame: Frame,
}

impl Decoder {
    /// Passes on what a block holds. False if a part of it could not be understood.
    pub(crate) fn block(&mut self, payload: &[u8], catalog: &mut Catalog, take: Take) -> bool {
        let mut block = Block {
            file: self,
            catalog,
            take,
            bits: BitReader::new(payload),
            position: Position::new(),
            has_thread: false,
            self_ns: None,
            detail: None,
            detail_bytes: 0,
            lacks_declaration: false,
            has_left_out_frames: false,
        };
        let is_whole = block.read().is_some() && !block.has_left_out_frames;
        self.frame.clear();
        is_whole
    }
}

/// The state of decoding one block. Its methods return `None` if the block is malformed.
struct Block<'a> {
    file: &'a mut Decoder,
    catalog: &'a mut Catalog,
    take: Take<'a>,
    bits: BitReader<'a>,
    position: Position,
    has_thread: bool,
    /// These two are set by the records that come before a node's own record.
    self_ns: Option<u64>,
    detail: Option<Box<Detail>>,
    /// The memory that the frame's details and texts take.
    detail_bytes: usize,
    /// The frame names a site or a path whose declarations were lost, so it cannot be passed on.
    lacks_declaration: bool,
    has_left_out_frames: bool,
}

impl Block<'_> {
    fn read(&mut self) -> Option<()> {
        let (mut numbers, mut texts) = (Vec::new(), Vec::new());
        loop {
            self.plain_calls()?;
            self.bits.skip(CODE_BITS);
            let kind = self.bits.take(record::BITS);
            numbers.clear();
            for _ in 0..self.field_count()? {
                numbers.push(self.bits.number());
            }
            texts.clear();
            for _ in 0..self.field_count()? {
                let length = self.bits.number();
                texts.push(std::str::from_utf8(self.bits.bytes(length)?).ok()?);
            }
            self.is_within_bounds().then_some(())?;
            if kind == record::END_OF_BLOCK {
                return self.file.frame.is_empty().then_some(());
            }
            self.record(kind, &numbers, &texts)?;
        }
    }

    fn field_count(&mut self) -> Option<u64> {
        Some(self.bits.number()).filter(|count| *count <= MAX_FIELDS)
    }

    #[inline(always)]
    fn is_within_bounds(&self) -> bool {
        let Frame { nodes, values, .. } = &self.file.frame;
        let frame_bytes = size_of_val(&nodes[..]) + size_of_val(&values[..]) + self.detail_bytes;
        !self.bits.has_overrun() && frame_bytes <= MAX_FRAME_BYTES
    }

    /// Reads plain calls until the next item is a record.
    fn plain_calls(&mut self) -> Option<()> {
        while self.bits.peek() & ((1 << CODE_BITS) - 1) != RECORD {
            let Decoder { sites, frame, .. } = &mut *self.file;
            let first = frame.nodes.len();
            let is_declared =
                read_plain_calls(&mut self.bits, &mut self.position, sites, &mut frame.nodes)?;
            self.lacks_declaration |= !is_declared;
            if let Some(detail) = self.detail.take() {
                (detail.fold.is_none() && detail.future.is_none()).then_some(())?;
                frame.nodes[first].detail = Some(detail);
            }
            self.is_within_bounds().then_some(())?;
            if self.position.depth == 1 {
                self.end_frame()?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn site(&mut self, number: u64) -> SiteId {
        let site = self.file.sites.get(number as usize).copied().flatten();
        self.lacks_declaration |= site.is_none();
        site.unwrap_or(SiteId::FIRST)
    }

    fn path(&mut self, number: u64) -> PathId {
        let path = self.file.paths.get(&number).copied();
        self.lacks_declaration |= path.is_none() && number != 0;
        path.unwrap_or(PathId::EMPTY)
    }

    /// Later versions of the writer may add kinds of record, and fields at the end of one.
    fn record(&mut self, kind: u64, numbers: &[u64], texts: &[&str]) -> Option<()> {
        let number = || numbers.first().copied();
        // Older logs lack the third number of a thread and of a site.
        let third = numbers.get(2).copied().unwrap_or(0);
        match kind {
            record::HEADER => (self.take)(Item::Header(texts.first()?.as_bytes()), self.catalog),
            record::WALL_OFFSET => {
                (self.take)(Item::WallOffset(unzigzag(number()?) as i64), self.catalog);
            }
            record::THREAD => {
                let &[key, id] = numbers.first_chunk()?;
                self.file.frame.thread = Thread::new(key, 0, id, texts.first()?);
                self.file.frame.thread.measures = Measures::from_bits(third);
                self.has_thread = true;
            }
            record::SITE => {
                self.declare_site(*numbers.first_chunk()?, *texts.first_chunk()?, third != 0)?
            }
            record::PATH => {
                let path = texts.iter().fold(PathId::EMPTY, |path, name| {
                    let name = self.catalog.add_name(name);
                    self.catalog.add_path(Some(path), name)
                });
                self.file.paths.insert(number()?, path);
            }
            record::LOSS => {
                let &[scopes, values] = numbers.first_chunk()?;
                (self.take)(Item::Note(Note::Loss(Loss::new(scopes, values)), 0), self.catalog);
            }
            record::SETTINGS => {
                let note = Note::Settings((*texts.first()?).to_owned());
                (self.take)(Item::Note(note, number()?), self.catalog);
            }
            record::OVERHEAD => {
                let note = Note::Overhead(Overhead::from_numbers(*numbers.first_chunk()?));
                (self.take)(Item::Note(note, 0), self.catalog);
            }
            record::STOLEN => {
                let &[ns, since_ns, at_ns] = numbers.first_chunk()?;
                (self.take)(Item::Note(Note::Stolen(Stolen { ns, since_ns }), at_ns), self.catalog);
            }
            record::VALUE => self.value(*numbers.first_chunk()?, texts)?,
            record::GLIMPSE => {
                self.detail_bytes += size_of::<Glimpse>() + texts.first()?.len();
                self.file.frame.glimpses.push(Glimpse::parse(texts.first()?)?);
            }
            record::END_OF_FRAME => self.end_frame()?,
            record::NODE => self.node(*numbers.first_chunk()?)?,
            record::SELF_TIME => self.self_ns = Some(number()?),
            record::ID => self.detail().id = Some(number()?),
            record::LINK => {
                let &[parent_id, path] = numbers.first_chunk()?;
                self.detail().link = Some(Link::new(parent_id, self.path(path)));
            }
            record::FUTURE => {
                let &[id, polls, busy_ns, last_poll_ns] = numbers.first_chunk()?;
                self.detail().future = Some(FutureCall { id, polls, busy_ns, last_poll_ns });
            }
            record::FOLD => {
                let fold = Fold::from_numbers(numbers)?;
                self.detail_bytes += fold.histogram.heap_bytes();
                self.detail().fold = Some(fold);
            }
            record::WALL_TIMES => {
                let wall = WallTimes::from_numbers(numbers)?;
                self.detail_bytes += size_of::<WallTimes>() + wall.histogram.heap_bytes();
                self.detail().fold.as_mut()?.wall_times = Some(Box::new(wall));
            }
            record::UNTIMED => self.detail().fold.as_mut()?.is_untimed = true,
            record::SUMMARY => self.summary(numbers)?,
            record::PASSED_OVER => self.detail().passed_over = number()?,
            record::WAITED => self.detail().waited_ns = number()?,
            record::USAGE => self.detail().usage = Usage::from_numbers(numbers),
            record::EARLIER_USAGE => {
                self.detail_bytes += size_of::<Usage>();
                self.detail().earlier_usage = Some(Usage::from_numbers(numbers).into());
            }
            record::HOLDER => {
                let &[thread_id, path, taken_ns] = numbers.first_chunk()?;
                let holder = Holder::new(thread_id, texts.first()?, self.path(path), taken_ns);
                self.detail_bytes += size_of::<Holder>() + holder.thread_name.len();
                self.detail().holder = Some(holder.into());
            }
            _ => {}
        }
        Some(())
    }

    fn detail(&mut self) -> &mut Detail {
        self.detail_bytes += if self.detail.is_none() { size_of::<Detail>() } else { 0 };
        self.detail.get_or_insert_default()
    }

    fn declare_site(
        &mut self,
        [number, line]: [u64; 2],
        texts: [&str; 4],
        is_lock: bool,
    ) -> Option<()> {
        let [name, category, module, file] = texts;
        let index = Some(number).filter(|number| *number < MAX_SITES)? as usize;
        let mut site = Site::new(self.catalog.add_name(name), file, line.try_into().ok()?);
        (site.category, site.module) = (category.to_owned(), module.to_owned());
        site.is_lock = is_lock;
        self.file.sites.resize(self.file.sites.len().max(index + 1), None);
        self.file.sites[index] = Some(self.catalog.add_site(site));
        Some(())
    }

    fn value(&mut self, [site, at, node, kind, low, high]: [u64; 6], texts: &[&str]) -> Option<()> {
        let bits = u128::from(low) | u128::from(high) << 64;
        let datum = match kind.try_into().ok()? {
            Datum::TEXT_CODE => Datum::from(*texts.first()?),
            code => Number::from_bits(code, bits)?.into(),
        };
        self.detail_bytes += datum.text().map_or(0, str::len);
        let at_ns = self.position.end_ns.wrapping_add(unzigzag(at));
        let mut value = Value::new(self.site(site), at_ns, datum);
        value.node = u32::try_from(node).ok()?.checked_sub(1);
        self.file.frame.values.push(value);
        Some(())
    }

    fn summary(&mut self, fields: &[u64]) -> Option<()> {
        let (&[site, start_ns, end_ns, count, numbers, sum], range) = fields.split_first_chunk()?;
        let mut range = range.chunks_exact(3).map(|number| {
            let bits = u128::from(number[1]) | u128::from(number[2]) << 64;
            Number::from_bits(number[0].try_into().ok()?, bits)
        });
        let range = range.next().flatten().zip(range.next().flatten()).map(Into::into);
        let (site, sum) = (self.site(site), f64::from_bits(sum));
        self.detail_bytes += size_of::<ValueSummary>();
        let summary = ValueSummary { site, start_ns, end_ns, count, numbers, range, sum };
        (start_ns <= end_ns).then(|| self.file.frame.summaries.push(summary))
    }

    fn node(&mut self, [site, depth, kind, flags, end, duration]: [u64; 6]) -> Option<()> {
        let depths = (self.position.depth - 1).max(1)..=MAX_DEPTH;
        let depth = u32::try_from(depth).ok().filter(|depth| depths.contains(depth))?;
        let kind = *KINDS.get(usize::try_from(kind).ok()?)?;
        let site = Some(site).filter(|site| *site < MAX_SITES)?;
        let end_ns = self.position.end_ns.wrapping_add(unzigzag(end));
        let mut node =
            Node::new(kind, self.site(site), depth, end_ns.checked_sub(duration)?, end_ns);
        [node.resumed, node.panicked, node.cancelled, node.cut_short] =
            [0, 1, 2, 3].map(|bit| flags >> bit & 1 != 0);
        node.detail = self.detail.take();
        (node.fold().is_some() == (kind == Kind::Fold)).then_some(())?;
        let children_ns = self.position.children(depth).local_ns;
        node.self_ns = self.self_ns.take().unwrap_or(node.busy_ns().saturating_sub(children_ns));
        self.position.widen_for_site(site as u32);
        self.position.pass(site as u32, depth, [node.start_ns, end_ns, node.local_ns()]);
        self.file.frame.nodes.push(node);
        if depth == 1 && kind != Kind::Fold { self.end_frame() } else { Some(()) }
    }

    fn end_frame(&mut self) -> Option<()> {
        (self.has_thread && self.position.depth == 1).then_some(())?;
        match std::mem::take(&mut self.lacks_declaration) {
            true => self.has_left_out_frames = true,
            false => (self.take)(Item::Frame(&mut self.file.frame), self.catalog),
        }
        self.file.frame.clear();
        self.detail_bytes = 0;
        Some(())
    }
}
