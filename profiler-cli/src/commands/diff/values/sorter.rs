//! Sorts any number of recorded values in bounded memory, through a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

/// Records are plain words that sort as they stand.
pub(super) type Record = [u64; 9];

const RECORD_BYTES: usize = size_of::<Record>();
/// Sorted in memory at once: 9 MiB.
const BATCH: usize = 1 << 17;
/// Read ahead while merging, over all batches.
const READ_AHEAD: usize = 1 << 15;

#[derive(Debug, Default)]
pub(super) struct Sorter {
    pending: Vec<Record>,
    file: Option<File>,
    batches: Vec<Batch>,
    written: u64,
}

/// A sorted stretch of the file, by record number, and what has been read of it, last first.
#[derive(Debug)]
struct Batch {
    unread: std::ops::Range<u64>,
    ahead: Vec<Record>,
}

impl Sorter {
    pub(super) fn push(&mut self, record: Record) -> io::Result<()> {
        self.pending.push(record);
        if self.pending.len() == BATCH { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        self.pending.sort_unstable();
        let unread = self.written..self.written + self.pending.len() as u64;
        self.written = unread.end;
        self.batches.push(Batch { unread, ahead: Vec::new() });
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for record in self.pending.drain(..) {
            out.write_all(record.map(u64::to_ne_bytes).as_flattened())?;
        }
        out.flush()
    }

    pub(super) fn finish(mut self) -> io::Result<Sorted> {
        self.pending.sort_unstable_by(|a, b| b.cmp(a));
        self.batches.push(Batch { unread: 0..0, ahead: self.pending });
        let mut sorted =
            Sorted { file: self.file, batches: self.batches, heads: BinaryHeap::new() };
        (0..sorted.batches.len()).try_for_each(|batch| sorted.advance(batch))?;
        Ok(sorted)
    }
}

/// The records, ascending.
#[derive(Debug)]
pub(super) struct Sorted {
    file: Option<File>,
    batches: Vec<Batch>,
    heads: BinaryHeap<Reverse<(Record, usize)>>,
}

impl Sorted {
    pub(super) fn peek(&self) -> Option<&Record> {
        self.heads.peek().map(|Reverse((record, _))| record)
    }

    /// Drops the record that `peek` shows.
    pub(super) fn skip(&mut self) -> io::Result<()> {
        self.heads.pop().map_or(Ok(()), |Reverse((_, batch))| self.advance(batch))
    }

    fn advance(&mut self, index: usize) -> io::Result<()> {
        let share = (READ_AHEAD / self.batches.len()).max(16) as u64;
        let Batch { unread, ahead } = &mut self.batches[index];
        if let Some(file) = self.file.as_mut().filter(|_| ahead.is_empty() && !unread.is_empty()) {
            let count = share.min(unread.end - unread.start);
            let mut bytes = vec![0; count as usize * RECORD_BYTES];
            file.seek(SeekFrom::Start(unread.start * RECORD_BYTES as u64))?;
            file.read_exact(&mut bytes)?;
            unread.start += count;
            ahead.extend(bytes.as_chunks::<RECORD_BYTES>().0.iter().rev().map(|record| {
                std::array::from_fn(|word| u64::from_ne_bytes(record.as_chunks().0[word]))
            }));
        }
        self.heads.extend(ahead.pop().map(|record| Reverse((record, index))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_order_from_the_file_and_from_memory() {
        let mut sorter = Sorter::default();
        for n in 0..1000 {
            sorter.push([n * 37 % 1000; 9]).unwrap();
            if n % 300 == 299 {
                sorter.spill().unwrap();
            }
        }
        let mut sorted = sorter.finish().unwrap();
        for n in 0..1000 {
            assert_eq!(sorted.peek(), Some(&[n; 9]));
            sorted.skip().unwrap();
        }
        assert_eq!(sorted.peek(), None);
    }
}
