//! Finds the undamaged blocks of a compact file, and emits their frames.

use super::block::{self, HEAD_BYTES, Head, MARKER, PREAMBLE_BYTES, SIGNATURE};
use super::decode::{Decoder, Item, Take};
use crate::model::gaps::Gaps;
use crate::model::problem::Problem;
use crate::{Catalog, FileState};

/// The longest block that is read, in bytes.
const MAX_BLOCK_BYTES: u32 = 64 << 20;

/// Whether the file that begins with `start` is a compact log, even if its first bytes are damaged.
pub fn is_compact(start: &[u8]) -> bool {
    let mut markers = memchr::memmem::find_iter(start, &MARKER);
    start.starts_with(&SIGNATURE) || markers.any(|at| Head::read(&start[at..]).is_some())
}

/// Passes on what the first block holds, if the file that begins with `start` has it whole.
pub(crate) fn read_first_block(start: &[u8], take: Take) -> Result<FileState, Problem> {
    let Some((preamble, rest)) = start.split_first_chunk() else { return Ok(FileState::Open) };
    if let Some(head) = Head::read(rest) {
        check_version(head)?;
        let payload = rest[HEAD_BYTES..].get(..head.payload_bytes as usize);
        if let Some(payload) = payload.filter(|payload| head.matches_checksum(payload)) {
            Decoder::default().block(payload, &mut Catalog::default(), take);
        }
    }
    Ok(block::read_status(preamble).0)
}

fn check_version(head: Head) -> Result<(), Problem> {
    match head.version {
        1..=block::VERSION => Ok(()),
        other => Err(Problem::NewerCompactFormat(other)),
    }
}

/// The state of reading one compact file.
#[derive(Debug, Default)]
pub(crate) struct Blocks {
    /// Bytes that have been fed and not yet consumed: the start of a block, or of the preamble.
    held: Vec<u8>,
    /// How many bytes of the file have been consumed.
    consumed: u64,
    /// The state and length in the preamble, once that has been read.
    status: Option<(FileState, u64)>,
    has_header: bool,
    last_sequence: Option<u32>,
    /// How often the blocks' numbers have jumped without other signs of damage.
    jumps: u64,
    /// The latest bytes were damaged, and that has been counted.
    is_in_damage: bool,
    /// The offset at which the latest block with a wrong checksum said that it ends.
    suspect_until: u64,
    decoder: Decoder,
}

/// Where the contents of a file go.
pub(crate) struct Receiver<'a> {
    pub(crate) catalog: &'a mut Catalog,
    pub(crate) gaps: &'a mut Gaps,
    /// Whether a header is that of the first file of its run.
    pub(crate) is_first_part: fn(&[u8]) -> bool,
    /// Is given each item but the notes, and the state of its file.
    pub(crate) take: &'a mut dyn FnMut(Item<'_>, FileState, &mut Catalog),
}

impl Blocks {
    /// Reads more of the file. `is_last` says that nothing follows `bytes`.
    pub(crate) fn feed(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        to: &mut Receiver,
    ) -> Result<(), Problem> {
        let mut held = std::mem::take(&mut self.held);
        held.extend_from_slice(bytes);
        let mut at = 0;
        while let Some(count) = self.step(&held[at..], is_last, to)? {
            (at, self.consumed) = (at + count, self.consumed + count as u64);
        }
        held.drain(..at);
        self.held = held;
        if is_last {
            self.end(to.gaps);
        }
        Ok(())
    }

    /// Goes on with the block that lies `bytes` further on.
    pub(crate) fn skip(&mut self, bytes: u64) {
        self.consumed += std::mem::take(&mut self.held).len() as u64 + bytes;
        self.last_sequence = None;
    }

    /// Consumes the preamble, a block or some damaged bytes, and returns their length. `None` if it
    /// needs more bytes.
    fn step(
        &mut self,
        rest: &[u8],
        is_last: bool,
        to: &mut Receiver,
    ) -> Result<Option<usize>, Problem> {
        // A block's head is as long as the preamble.
        let Some(start) = rest.first_chunk::<PREAMBLE_BYTES>() else { return Ok(None) };
        if start.starts_with(&SIGNATURE) {
            // Files may have been joined, as by `cat`.
            if self.consumed > 0 {
                std::mem::take(self).end(to.gaps);
            }
            self.status = Some(block::read_status(start));
            return Ok(Some(PREAMBLE_BYTES));
        }
        if let Some(head) = Head::read(start).filter(|it| it.payload_bytes <= MAX_BLOCK_BYTES) {
            check_version(head)?;
            let length = HEAD_BYTES + head.payload_bytes as usize;
            match rest.get(HEAD_BYTES..length) {
                Some(payload) if head.matches_checksum(payload) => {
                    self.read_block(head, payload, to);
                    return Ok(Some(length));
                }
                // If this block has lost bytes, good blocks begin inside the length that it claims,
                // so that range is searched. A bad block found in that search is skipped whole.
                // Otherwise the checksum could be computed over each byte many times.
                Some(_) if self.consumed < self.suspect_until => return Ok(Some(length)),
                Some(_) => self.suspect_until = self.consumed + length as u64,
                None if is_last && is_compact(&rest[1..]) => {}
                None => return Ok(None),
            }
        }
        self.note_damage(to.gaps);
        Ok(Some(
            memchr::memchr2(MARKER[0], SIGNATURE[0], &rest[1..]).map_or(rest.len(), |at| at + 1),
        ))
    }

    /// Damaged bytes in a row count as one block.
    fn note_damage(&mut self, gaps: &mut Gaps) {
        gaps.damaged_blocks += u64::from(!std::mem::replace(&mut self.is_in_damage, true));
    }

    fn read_block(&mut self, head: Head, payload: &[u8], to: &mut Receiver) {
        // A block that appears twice must not count twice.
        let step = self.last_sequence.map_or(1, |last| head.sequence.wrapping_sub(last) as i32);
        if step <= 0 {
            return self.note_damage(to.gaps);
        }
        self.jumps += u64::from(step > 1 && !self.is_in_damage);
        // The header's block has the number 0 in every file. The other blocks are numbered through
        // the whole run.
        self.last_sequence =
            Some(head.sequence).filter(|&it| it != 0 || self.last_sequence.is_some());
        self.is_in_damage = false;
        let (state, _) = self.status.unwrap_or_default();
        let is_whole = self.decoder.block(payload, to.catalog, &mut |item, catalog| {
            match &item {
                Item::Header(text) => {
                    self.has_header = true;
                    let is_first_part = (to.is_first_part)(text);
                    self.last_sequence = self.last_sequence.or(is_first_part.then_some(0));
                }
                Item::WallOffset(_) => {}
                Item::Frame(frame) => to.gaps.note_frame(frame, catalog),
                Item::Note(note, at_ns) => return to.gaps.add(note, *at_ns),
            }
            (to.take)(item, state, catalog);
        });
        if !is_whole {
            self.note_damage(to.gaps);
        }
    }

    /// Compares the file's length with the one in its preamble. A file that was never closed has
    /// none there, so only the blocks' numbers can show that one is missing.
    fn end(&self, gaps: &mut Gaps) {
        let size = self.consumed + self.held.len() as u64;
        match self.status {
            Some((FileState::Open, _)) => {
                gaps.end_missing |= !self.held.is_empty();
                // The numbers also jump after a write that failed, whose scopes are counted as lost.
                gaps.damaged_blocks += if gaps.dropped.is_empty() { self.jumps } else { 0 };
            }
            Some((_, length)) if size < length => gaps.end_missing = true,
            Some((_, length)) if size > length || !self.held.is_empty() => {
                gaps.damaged_blocks += u64::from(!self.is_in_damage);
            }
            _ => {}
        }
        gaps.end_missing |= !self.has_header;
    }
}
