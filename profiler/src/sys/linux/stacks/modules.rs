//! Finds the loaded file that an address lies in, from `/proc` and the file's headers in memory.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use object::LittleEndian as Little;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use profiler_log::Binary;

use super::memory::Memory;
use crate::sys::monotonic_ns;

/// With thousands of threads the list of mappings takes milliseconds to read. So after it has not
/// helped, as for generated code, it is not read again for this long.
const PATIENCE_NS: u64 = 200_000_000;
const HEAD_BYTES: usize = 4096;

/// The code of one loaded file.
pub(super) struct Module {
    code: Range<u64>,
    /// Where the file's start is, and what stood there. That holds the build id, so it shows when
    /// another file has taken this one's place.
    head: (u64, Box<[u8; HEAD_BYTES]>),
    /// What the loader has added to the file's addresses.
    pub(super) bias: u64,
    /// Where its `.eh_frame_hdr` is.
    pub(super) unwind_index: Option<u64>,
    pub(super) binary: Binary,
}

#[derive(Default)]
pub(super) struct Modules {
    known: Vec<Module>,
    retry_ns: u64,
}

impl Modules {
    pub(super) fn find(&mut self, address: u64, memory: &Memory) -> Option<&Module> {
        let is_unchanged = |it: &Module| memory.array(it.head.0).as_ref() == Some(&it.head.1);
        let index = self.known.iter().position(|it| it.code.contains(&address));
        if let Some(index) = index.filter(|index| is_unchanged(&self.known[*index])) {
            return self.known.get(index);
        }
        (monotonic_ns() >= self.retry_ns).then_some(())?;
        let Some(module) = search_mappings(address, memory) else {
            self.retry_ns = monotonic_ns() + PATIENCE_NS;
            return None;
        };
        self.known
            .retain(|it| it.code.end <= module.code.start || module.code.end <= it.code.start);
        self.known.retain(is_unchanged);
        self.known.push(module);
        self.known.last()
    }
}

fn search_mappings(address: u64, memory: &Memory) -> Option<Module> {
    let file = File::open("/proc/thread-self/maps").ok()?;
    // The host may have mapped a file once more as data, so several starts are kept.
    let mut starts: Vec<(String, u64)> = Vec::new();
    let found = BufReader::new(&file).split(b'\n').map_while(Result::ok).find_map(|line| {
        let line = String::from_utf8_lossy(&line);
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let ((start, end), access) = (fields.next()?.split_once('-')?, fields.next()?);
        let (range, offset) = (hex(start)?..hex(end)?, hex(fields.next()?)?);
        let path = fields.nth(2).unwrap_or_default().trim_start();
        if offset == 0 && !path.is_empty() {
            starts.retain(|(other, _)| other == path);
            starts.push((path.to_owned(), range.start));
        }
        range.contains(&address).then(|| {
            let mut own = starts.iter().rev().filter(|it| it.0 == path && access.contains('x'));
            own.find_map(|(_, start)| Module::read(path, *start, &range, offset, memory))
        })
    });
    crate::sys::close(file);
    found?
}

impl Module {
    /// `None` unless the file that starts at `start` has `code` at this `offset`.
    fn read(
        path: &str,
        start: u64,
        code: &Range<u64>,
        offset: u64,
        memory: &Memory,
    ) -> Option<Self> {
        let head = Box::new(memory.array::<HEAD_BYTES>(start)?);
        let header = FileHeader64::<Little>::parse(&head[..]).ok()?;
        let segments = header.program_headers(Little, &head[..]).ok()?;
        let of_kind = |kind| segments.iter().filter(move |it| it.p_type(Little) == kind);
        let shift =
            |it: &elf::ProgramHeader64<_>| it.p_vaddr(Little).wrapping_sub(it.p_offset(Little));
        let bias = start.wrapping_sub(shift(of_kind(elf::PT_LOAD).next()?));
        of_kind(elf::PT_LOAD).find(|it| {
            it.p_flags(Little) & elf::PF_X != 0
                && bias.wrapping_add(shift(it)) == code.start.wrapping_sub(offset)
        })?;
        let build_id = of_kind(elf::PT_NOTE).find_map(|segment| {
            let mut bytes = vec![0; HEAD_BYTES.min(segment.p_filesz(Little) as usize)];
            memory.read(bias.wrapping_add(segment.p_vaddr(Little)), &mut bytes)?;
            let notes =
                NoteIterator::<FileHeader64<_>>::new(Little, segment.p_align(Little), &bytes);
            let is_id = |kind, name| (kind, name) == (elf::NT_GNU_BUILD_ID, elf::ELF_NOTE_GNU);
            let note =
                notes.ok()?.map_while(Result::ok).find(|it| is_id(it.n_type(Little), it.name()))?;
            Some(note.desc().iter().map(|byte| format!("{byte:02x}")).collect())
        });
        let path = path.trim_end_matches(" (deleted)").to_owned();
        let index = of_kind(elf::PT_GNU_EH_FRAME).next();
        Some(Self {
            code: code.clone(),
            bias,
            unwind_index: index.map(|it| bias.wrapping_add(it.p_vaddr(Little))),
            binary: Binary { path, build_id: build_id.unwrap_or_default() },
            head: (start, head),
        })
    }
}
