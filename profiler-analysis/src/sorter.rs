//! Sorts any number of records in bounded memory, through a temporary file.
//!
//! A record is an array of `N` words, and records are sorted as such arrays are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::{Error, Result};

/// This many bytes are sorted in memory at a time, and then written to the file as one batch.
const BATCH_BYTES: usize = 9 << 20;
/// How many records are read ahead while merging, over all batches.
const READ_AHEAD: usize = 1 << 15;

fn no_room(error: io::Error) -> Error {
    Error::at(&std::env::temp_dir(), format!("cannot sort the values here (set TMPDIR): {error}"))
}

#[derive(Debug, Default)]
pub struct Sorter<const N: usize> {
    pending: Vec<[u64; N]>,
    file: Option<File>,
    /// The record numbers that each batch has in the file.
    batches: Vec<Range<u64>>,
}

impl<const N: usize> Sorter<N> {
    pub fn push(&mut self, record: [u64; N]) -> Result<()> {
        self.pending.push(record);
        let is_full = self.pending.len() == BATCH_BYTES / size_of_val(&record);
        if is_full { self.spill().map_err(no_room) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        self.pending.sort_unstable();
        let written = self.batches.last().map_or(0, |batch| batch.end);
        self.batches.push(written..written + self.pending.len() as u64);
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for record in self.pending.drain(..) {
            out.write_all(record.map(u64::to_ne_bytes).as_flattened())?;
        }
        out.flush()
    }

    pub fn finish(mut self) -> Result<Sorted<N>> {
        self.pending.sort_unstable();
        let batch = |whole| Batch { whole, unread: 0..0, ahead: Vec::new() };
        let mut sorted = Sorted {
            file: self.file,
            batches: self.batches.into_iter().map(batch).collect(),
            in_memory: self.pending,
            taken_from_memory: 0,
            heads: BinaryHeap::new(),
        };
        sorted.rewind()?;
        Ok(sorted)
    }
}

/// One sorted batch in the file. The ranges are of record numbers.
#[derive(Debug)]
struct Batch<const N: usize> {
    whole: Range<u64>,
    unread: Range<u64>,
    /// Records that have been read and not yet taken, in reverse order.
    ahead: Vec<[u64; N]>,
}

/// The records, ascending.
#[derive(Debug)]
pub struct Sorted<const N: usize> {
    file: Option<File>,
    batches: Vec<Batch<N>>,
    /// The batch that was never written. Its index follows those of `batches`.
    in_memory: Vec<[u64; N]>,
    taken_from_memory: usize,
    /// The next record of each batch, with the batch's index.
    heads: BinaryHeap<Reverse<([u64; N], usize)>>,
}

impl<const N: usize> Sorted<N> {
    pub fn peek(&self) -> Option<&[u64; N]> {
        self.heads.peek().map(|Reverse((record, _))| record)
    }

    /// Takes the record that `peek` shows.
    pub fn pop(&mut self) -> Result<Option<[u64; N]>> {
        let Some(Reverse((record, batch))) = self.heads.pop() else { return Ok(None) };
        self.advance(batch).map_err(no_room)?;
        Ok(Some(record))
    }

    /// Goes back to the first record.
    pub fn rewind(&mut self) -> Result<()> {
        self.heads.clear();
        self.taken_from_memory = 0;
        for batch in &mut self.batches {
            batch.unread = batch.whole.clone();
            batch.ahead.clear();
        }
        (0..=self.batches.len()).try_for_each(|batch| self.advance(batch)).map_err(no_room)
    }

    fn advance(&mut self, index: usize) -> io::Result<()> {
        let next = if index < self.batches.len() {
            self.next_in_file(index)?
        } else {
            self.taken_from_memory += 1;
            self.in_memory.get(self.taken_from_memory - 1).copied()
        };
        self.heads.extend(next.map(|record| Reverse((record, index))));
        Ok(())
    }

    fn next_in_file(&mut self, index: usize) -> io::Result<Option<[u64; N]>> {
        let share = (READ_AHEAD / self.batches.len()).max(16) as u64;
        let Batch { unread, ahead, .. } = &mut self.batches[index];
        if let Some(file) = self.file.as_mut().filter(|_| ahead.is_empty() && !unread.is_empty()) {
            let (count, size) = (share.min(unread.end - unread.start), size_of::<[u64; N]>());
            let mut bytes = vec![0; count as usize * size];
            file.seek(SeekFrom::Start(unread.start * size as u64))?;
            file.read_exact(&mut bytes)?;
            unread.start += count;
            ahead.extend(bytes.chunks_exact(size).rev().map(|record| {
                std::array::from_fn(|word| u64::from_ne_bytes(record.as_chunks().0[word]))
            }));
        }
        Ok(ahead.pop())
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
        for taken in [10, 1000, 1000] {
            sorted.rewind().unwrap();
            for n in 0..taken {
                assert_eq!(sorted.peek(), Some(&[n; 9]));
                assert_eq!(sorted.pop(), Ok(Some([n; 9])));
            }
        }
        assert_eq!(sorted.pop(), Ok(None));
    }
}
