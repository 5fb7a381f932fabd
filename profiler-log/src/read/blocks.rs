//! Finds the undamaged blocks of a compact file, and emits their frames.

use super::{Problem, Reader, Sink};
use crate::compact::block::{self, HEAD_BYTES, Head, MARKER, PREAMBLE_BYTES, SIGNATURE};
use crate::compact::decode::{Decoder, Item};
use crate::{Catalog, FileState, Header};

/// The longest block that is read, in bytes.
const MAX_BLOCK_BYTES: u32 = 64 << 20;

/// Whether the file that begins with `start` is a compact log, even if its first bytes are damaged.
pub fn is_compact(start: &[u8]) -> bool {
    let mut markers = memchr::memmem::find_iter(start, &MARKER);
    start.starts_with(&SIGNATURE) || markers.any(|at| Head::read(&start[at..]).is_some())
}

/// The header of the compact file that begins with `start`. `None` if it is cut or damaged.
pub fn compact_header(start: &[u8]) -> Result<Option<Header>, Problem> {
    let Some((preamble, rest)) = start.split_first_chunk() else { return Ok(None) };
    let Some(head) = Head::read(rest) else { return Ok(None) };
    check_version(head)?;
    let payload = rest[HEAD_BYTES..].get(..head.payload_bytes as usize);
    let mut header = Ok(None);
    if let Some(payload) = payload.filter(|payload| head.matches_checksum(payload)) {
        Decoder::default().block(payload, &mut Catalog::default(), &mut |item, _| {
            if let Item::Header(text) = item {
                header = Header::find(text);
            }
        });
    }
    let (state, _) = block::read_status(preamble);
    Ok(header?.map(|header| Header { state, ..header }))
}

fn check_version(head: Head) -> Result<(), Problem> {
    match head.version {
        block::VERSION => Ok(()),
        other => Err(Problem::NewerCompactFormat(other)),
    }
}

/// The state of reading one compact file.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// Bytes that have been fed and not yet consumed: the start of a block, or of the preamble.
    held: Vec<u8>,
    /// How many bytes of the file have been consumed.
    consumed: u64,
    /// The state and length in the preamble, once that has been read.
    status: Option<(FileState, u64)>,
    has_header: bool,
    last_sequence: Option<u32>,
    /// The latest bytes were damaged, and that has been counted.
    is_in_damage: bool,
    /// The offset at which the latest block with a wrong checksum said that it ends.
    suspect_until: u64,
    decoder: Decoder,
}

impl Reader {
    /// Reads more of a compact file. `is_last` says that nothing follows `bytes`.
    pub(super) fn feed_blocks(
        &mut self,
        file: &mut Blocks,
        bytes: &[u8],
        is_last: bool,
        sink: Sink,
    ) -> Result<(), Problem> {
        let mut held = std::mem::take(&mut file.held);
        held.extend_from_slice(bytes);
        let mut at = 0;
        while let Some(count) = self.step(file, &held[at..], is_last, sink)? {
            (at, file.consumed) = (at + count, file.consumed + count as u64);
        }
        held.drain(..at);
        file.held = held;
        if is_last {
            self.end_blocks(file);
        }
        Ok(())
    }

    /// Consumes the preamble, a block or some damaged bytes, and returns their length. `None` if it
    /// needs more bytes.
    fn step(
        &mut self,
        file: &mut Blocks,
        rest: &[u8],
        is_last: bool,
        sink: Sink,
    ) -> Result<Option<usize>, Problem> {
        // A block's head is as long as the preamble.
        let Some(start) = rest.first_chunk::<PREAMBLE_BYTES>() else { return Ok(None) };
        if start.starts_with(&SIGNATURE) {
            // Files may have been joined, as by `cat`.
            if file.consumed > 0 {
                self.end_blocks(&std::mem::take(file));
            }
            file.status = Some(block::read_status(start));
            return Ok(Some(PREAMBLE_BYTES));
        }
        if let Some(head) = Head::read(start).filter(|it| it.payload_bytes <= MAX_BLOCK_BYTES) {
            check_version(head)?;
            let length = HEAD_BYTES + head.payload_bytes as usize;
            match rest.get(HEAD_BYTES..length) {
                Some(payload) if head.matches_checksum(payload) => {
                    self.read_block(file, head, payload, sink)?;
                    return Ok(Some(length));
                }
                // If this block has lost bytes, good blocks begin inside the length that it claims,
                // so that range is searched. A bad block found in that search is skipped whole.
                // Otherwise the checksum could be computed over each byte many times.
                Some(_) if file.consumed < file.suspect_until => return Ok(Some(length)),
                Some(_) => file.suspect_until = file.consumed + length as u64,
                None if is_last && is_compact(&rest[1..]) => {}
                None => return Ok(None),
            }
        }
        self.note_damage(file);
        Ok(Some(
            memchr::memchr2(MARKER[0], SIGNATURE[0], &rest[1..]).map_or(rest.len(), |at| at + 1),
        ))
    }

    /// Damaged bytes in a row count as one block.
    fn note_damage(&mut self, file: &mut Blocks) {
        self.gaps.damaged_blocks += u64::from(!std::mem::replace(&mut file.is_in_damage, true));
    }

    fn read_block(
        &mut self,
        file: &mut Blocks,
        head: Head,
        payload: &[u8],
        sink: Sink,
    ) -> Result<(), Problem> {
        // A block that appears twice must not count twice.
        if file.last_sequence.is_some_and(|last| head.sequence.wrapping_sub(last) as i32 <= 0) {
            self.note_damage(file);
            return Ok(());
        }
        // The header's block has the number 0 in every file. The other blocks are numbered through
        // the whole run.
        file.last_sequence =
            Some(head.sequence).filter(|&it| it != 0 || file.last_sequence.is_some());
        file.is_in_damage = false;
        let mut problem = None;
        let is_whole =
            file.decoder.block(payload, &mut self.catalog, &mut |item, catalog| match item {
                Item::Header(text) => match Header::find(text) {
                    Ok(Some(mut header)) => {
                        header.state = file.status.unwrap_or_default().0;
                        file.has_header = true;
                        self.parts.add(&header);
                        self.threads.begin_run(header.process, header.run, catalog, sink);
                    }
                    other => problem = other.err(),
                },
                Item::WallOffset(offset_ns) => self.threads.wall_offset_ns = Some(offset_ns),
                Item::Frame(frame) => {
                    let unusual = frame.nodes.iter().filter(|node| !node.is_plain());
                    unusual.for_each(|node| self.gaps.note(node, catalog));
                    frame.summaries.iter().for_each(|summary| self.gaps.note_summary(summary));
                    self.threads.take_whole_frame(frame, catalog, sink);
                }
                Item::Loss(loss) => self.gaps.dropped += loss,
            });
        if !is_whole {
            self.note_damage(file);
        }
        problem.map_or(Ok(()), Err)
    }

    /// Compares the file's length with the one in its preamble. Nothing else shows that a file was
    /// cut between two blocks.
    fn end_blocks(&mut self, file: &Blocks) {
        let size = file.consumed + file.held.len() as u64;
        match file.status {
            Some((FileState::Open, _)) => self.gaps.end_missing |= !file.held.is_empty(),
            Some((_, length)) if size < length => self.gaps.end_missing = true,
            Some((_, length)) if size > length || !file.held.is_empty() => {
                self.gaps.damaged_blocks += u64::from(!file.is_in_damage);
            }
            _ => {}
        }
        self.gaps.end_missing |= !file.has_header;
    }
}
