//! Turns the bytes of either format into frames.

use crate::compact::block::SIGNATURE;
pub use crate::compact::blocks::is_compact;
use crate::compact::blocks::{Blocks, Receiver, read_first_block};
use crate::compact::decode::Item;
pub use crate::model::gaps::Gaps;
pub use crate::model::problem::{MAX_DEPTH, MAX_LINE_BYTES, Problem};
pub use crate::text::read::{Context, MISSING_SCOPE, Sink, begins_mid_frame};
use crate::text::read::{LineReader, MakeFile};
use crate::{Catalog, Header};

/// The header of the compact file that begins with `start`. `None` if it is cut or damaged.
pub fn compact_header(start: &[u8]) -> Result<Option<Header>, Problem> {
    let mut header = Ok(None);
    let state = read_first_block(start, &mut |item, _| {
        if let Item::Header(text) = item {
            header = Header::find(text);
        }
    })?;
    Ok(header?.map(|header| Header { state, ..header }))
}

/// Reads files in pieces of any size. A compact file is recognised only if its first piece holds
/// its whole signature, or after [`Self::expect_compact`].
///
/// ```
/// use profiler_log::read::Reader;
///
/// let mut calls = 0;
/// let mut reader = Reader::default();
/// let log = "I1030 16:22:31.753248 7 frame.cc:53] 1,main,20,100,120\n";
/// reader.feed(log.as_bytes(), &mut |frame, _, _| calls += frame.calls())?;
/// assert_eq!(calls, 1);
/// # Ok::<(), profiler_log::read::Problem>(())
/// ```
#[derive(Debug, Default)]
pub struct Reader {
    /// It also keeps track of the runs and threads of compact files, so that the formats can be
    /// mixed.
    text: LineReader,
    /// Set while a compact file is read.
    blocks: Option<Box<Blocks>>,
}

impl Reader {
    /// A reader that keeps a huge frame of Apollo's in a temporary file, and emits it in slices.
    pub fn with_spill(make_file: MakeFile) -> Self {
        let mut reader = Self::default();
        reader.text.make_file = Some(make_file);
        reader
    }

    /// A reader for another pass over the same files. Names, sites, paths and threads keep their ids.
    pub fn restarted(self) -> Self {
        let LineReader { catalog, threads, make_file, .. } = self.text;
        let mut reader = Self::default();
        (reader.text.catalog, reader.text.make_file) = (catalog, make_file);
        reader.text.threads = threads.restarted();
        reader
    }

    /// Says that the `bytes` of a [stretch](crate::Signpost) are left out here.
    pub fn skip(&mut self, bytes: u64) {
        self.text.threads.forget_open_scopes();
        if let Some(blocks) = &mut self.blocks {
            blocks.skip(bytes);
        }
    }

    /// Says that the next file is compact. That is needed if its first bytes are damaged.
    pub fn expect_compact(&mut self) {
        self.blocks.get_or_insert_default();
    }

    /// Reads more of the current file. After a [`Problem`], [`Reader::line`] says where it is.
    pub fn feed(&mut self, bytes: &[u8], sink: Sink) -> Result<(), Problem> {
        if self.text.is_at_start() && bytes.starts_with(&SIGNATURE) {
            self.expect_compact();
        }
        match &mut self.blocks {
            Some(blocks) => feed_blocks(blocks, bytes, false, &mut self.text, sink),
            None => self.text.feed(bytes, sink),
        }
    }

    /// Ends a file, whose last line may lack its newline or be cut. A frame may go on in the next.
    pub fn end_file(&mut self, sink: Sink) -> Result<(), Problem> {
        match self.blocks.take() {
            Some(mut blocks) => feed_blocks(&mut blocks, &[], true, &mut self.text, sink),
            None => self.text.end_file(sink),
        }
    }

    /// Says that another run follows. `process` is its process id, or 0 if that is unknown. A log
    /// with our header needs no such call.
    pub fn begin_run(&mut self, process: u32, sink: Sink) {
        self.text.threads.begin_run(process, 0, &mut self.text.catalog, sink);
    }

    /// Emits the frames that never ended.
    pub fn finish(&mut self, sink: Sink) -> Result<(), Problem> {
        self.text.threads.end_all(&mut self.text.catalog, sink);
        self.text.check_spill()
    }

    /// The number of the line being read, from 1.
    pub fn line(&self) -> u64 {
        self.text.lines_ended + 1
    }

    /// What is missing from all that has been read.
    pub fn gaps(&self) -> Gaps {
        let mut gaps = self.text.gaps.clone();
        self.text.threads.report(&mut gaps);
        self.text.parts.report(&mut gaps);
        gaps
    }

    /// Updates the state of a file whose writer has changed its header since that was read.
    pub fn update_header(&mut self, header: &Header) {
        self.text.parts.add(header);
    }

    /// What the frames' ids refer to.
    pub fn catalog(&self) -> &Catalog {
        &self.text.catalog
    }

    /// The catalog, for frames of another format that are read along with these.
    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.text.catalog
    }

    /// A thread of the current run, for frames of another format that are read along with these.
    pub fn new_thread(&mut self, id: u64) -> crate::Thread {
        self.text.threads.new_thread(id)
    }
}

fn feed_blocks(
    blocks: &mut Blocks,
    bytes: &[u8],
    is_last: bool,
    LineReader { catalog, threads, parts, gaps, .. }: &mut LineReader,
    sink: Sink,
) -> Result<(), Problem> {
    let mut problem = None;
    let take = &mut |item: Item<'_>, state, catalog: &mut Catalog| match item {
        _ if problem.is_some() => {}
        Item::Header(text) => match Header::find(text) {
            Ok(Some(header)) => {
                threads.begin_run(header.process, header.run, catalog, sink);
                parts.add(&Header { state, ..header });
            }
            other => problem = other.err(),
        },
        Item::WallOffset(offset_ns) => threads.wall_offset_ns = Some(offset_ns),
        Item::Frame(frame) => threads.take_whole_frame(frame, catalog, sink),
        Item::Note(..) => {}
    };
    blocks.feed(
        bytes,
        is_last,
        &mut Receiver {
            is_first_part: |text| matches!(Header::find(text), Ok(Some(it)) if it.part == 0),
            catalog,
            gaps,
            take,
        },
    )?;
    problem.map_or(Ok(()), Err)
}
