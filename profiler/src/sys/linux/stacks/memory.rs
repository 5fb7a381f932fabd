//! Reads this process's memory through `/proc`, where a bad address is an error and no crash.
//!
//! `process_vm_readv` would do too, but a seccomp filter may kill for it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use gimli::{Error, LittleEndian, ReaderOffsetId, Result};

const PAGE_BYTES: usize = 4096;
const MOST_PAGES: usize = 128;

/// It remembers the pages that it has read, so it serves for one stack only.
#[derive(Debug)]
pub(super) struct Memory {
    file: Option<File>,
    pages: RefCell<BTreeMap<u64, Vec<u8>>>,
}

impl Memory {
    pub(super) fn open() -> Option<Self> {
        // `/proc/self` has no memory once the main thread has ended.
        let file = Some(File::open("/proc/thread-self/mem").ok()?);
        Some(Self { file, pages: RefCell::default() })
    }

    pub(super) fn read(&self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        let mut pages = self.pages.borrow_mut();
        while !bytes.is_empty() {
            let within = address as usize % PAGE_BYTES;
            let start = address - within as u64;
            if pages.len() > MOST_PAGES {
                pages.clear();
            }
            let page = pages.entry(start).or_insert_with(|| {
                let mut page = vec![0; PAGE_BYTES];
                let read =
                    self.file.as_ref().and_then(|it| it.read_exact_at(&mut page, start).ok());
                read.map_or(Vec::new(), |()| page)
            });
            let (part, rest) = bytes.split_at_mut(bytes.len().min(PAGE_BYTES - within));
            part.copy_from_slice(page.get(within..within + part.len())?);
            (address, bytes) = (address + part.len() as u64, rest);
        }
        Some(())
    }

    pub(super) fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    pub(super) fn range(&self, start: u64, length: u64) -> MemoryRange<'_> {
        MemoryRange { memory: self, start, length: length.min(u64::MAX - start) as usize }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(file) = self.file.take() {
            crate::sys::close(file);
        }
    }
}

/// Lets gimli read unwinding tables in place. Copies would take megabytes of the host's memory.
#[derive(Clone, Debug)]
pub(super) struct MemoryRange<'a> {
    memory: &'a Memory,
    start: u64,
    length: usize,
}

impl MemoryRange<'_> {
    fn failure(&self) -> Error {
        Error::UnexpectedEof(ReaderOffsetId(self.start))
    }
}

impl gimli::Reader for MemoryRange<'_> {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.length
    }

    fn empty(&mut self) {
        self.length = 0;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.split(length).map(|front| *self = front)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start.wrapping_sub(base.start) as usize
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start)
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        Some(id.0.checked_sub(self.start)? as usize).filter(|offset| *offset <= self.length)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let bytes = (0..self.length as u64).map_while(|at| self.memory.array(self.start + at));
        bytes.take(PAGE_BYTES).position(|it| it == [byte]).ok_or(self.failure())
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.split(length).map(drop)
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let front = Self { length, ..*self };
        self.length = self.length.checked_sub(length).ok_or(self.failure())?;
        self.start += length as u64;
        Ok(front)
    }

    fn read_slice(&mut self, bytes: &mut [u8]) -> Result<()> {
        let start = self.split(bytes.len())?.start;
        self.memory.read(start, bytes).ok_or(self.failure())
    }

    // Unwinding needs none of these three.
    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        Err(self.failure())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        Err(self.failure())
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Err(self.failure())
    }
}
