//! Compact logs that are cut, damaged or made up.

use std::collections::HashSet;

use profiler_log::read::{Problem, Reader, compact_header, is_compact};
use profiler_log::{
    Catalog, FileState, Format, Frame, Header, Kind, Link, LocalTime, Node, Number, Site, Thread,
    Value,
};

use crate::usage::COMPACT_USAGE;
use crate::{FORMAT_1, Read, read, read_files};

/// Made from `format-1.log`. It has to read the same for ever.
const COMPACT_1: &[u8] = include_bytes!("compact-1.log");
const PREAMBLE_BYTES: usize = 20;
const HEAD_BYTES: usize = 20;

pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}

/// A closed file of `blocks`, which are already encoded.
pub(crate) fn file_of(format: Format, header: &Header, blocks: &[u8]) -> Vec<u8> {
    let start = format.file_start(header, LocalTime::from_seconds(0));
    let mut file = [&start, blocks].concat();
    let (at, bytes) = format.closing(FileState::Done, start.len() as u64, file.len() as u64);
    file[at as usize..][..bytes.len()].copy_from_slice(&bytes);
    file
}

/// A file of `blocks` blocks with ten frames each. Every fifth block brings a new name.
fn sample(blocks: u64) -> Vec<u8> {
    let (mut catalog, mut batch) = (Catalog::default(), Format::Compact.batch());
    for number in 0..blocks * 10 {
        let [root, child] = ["root".to_owned(), format!("child {}", number / 50)].map(|name| {
            let site = Site::new(catalog.add_name(&name), "a.rs", 1);
            catalog.add_site(site)
        });
        let (mut frame, start) = (Frame::default(), 1_000_000 + number * 1000);
        frame.thread = Thread::new(number % 2, 0, 7 + number % 2, "worker");
        frame.nodes.push(Node::new(Kind::Call, child, 2, start + 10, start + 20 + number));
        frame.nodes.push(Node::new(Kind::Call, root, 1, start, start + 900));
        frame.nodes[1].self_ns -= 10 + number;
        if number % 3 == 0 {
            let path = catalog.add_path(None, catalog.name_of(root));
            frame.nodes[1].detail_mut().link = Some(Link::new(number, path));
            frame.values.push(Value::new(root, start, Number::Int(number.into())));
        }
        batch.frame(&frame, &catalog);
        if number % 10 == 9 {
            batch.seal();
        }
    }
    file_of(Format::Compact, &Header::default(), batch.seal())
}

/// The start and the length of each block, the header's first.
fn blocks_of(file: &[u8]) -> Vec<(usize, usize)> {
    let block = |at: usize| {
        let length = u32::from_le_bytes(*file.get(at + 4..)?.first_chunk()?);
        Some((at, HEAD_BYTES + length as usize))
    };
    std::iter::successors(block(PREAMBLE_BYTES), |(at, length)| block(at + length)).collect()
}

pub(crate) fn read_compact(file: &[u8]) -> Read {
    assert!(is_compact(file));
    crate::read_with(&[file], 61, Reader::expect_compact).unwrap()
}

/// `damaged` must give only frames of `whole`, each at most once, and say that it lacks something.
/// Returns how many it lacks.
#[track_caller]
fn frames_lost(whole: &Read, damaged: &[u8]) -> usize {
    let (log, mut known) = (read_compact(damaged), HashSet::<_>::from_iter(whole.outline()));
    assert!(log.outline().iter().all(|frame| known.remove(frame)), "a frame is wrong or repeated");
    assert!(!log.gaps.is_complete());
    known.len()
}

#[test]
fn the_first_version_reads_as_the_text_that_it_was_made_from() {
    let (compact, text) = (read_compact(COMPACT_1), read(FORMAT_1));
    assert_eq!(compact.spelled_out(), text.spelled_out());
    assert_eq!(compact.gaps, text.gaps);
    assert_eq!(compact_header(COMPACT_1), Header::find(FORMAT_1.as_bytes()));
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_blocks() {
    let file = sample(6);
    let (whole, blocks) = (read_compact(&file), blocks_of(&file));
    assert!(whole.gaps.is_complete() && whole.frames.len() == 60);
    for length in 8..file.len() {
        let cut_blocks = blocks[1..].iter().filter(|(at, size)| at + size > length).count();
        assert_eq!(frames_lost(&whole, &file[..length]), 10 * cut_blocks, "at {length}");
    }
}

#[test]
fn any_changed_byte_costs_only_its_block() {
    let file = sample(12);
    let (whole, first_frames) = (read_compact(&file), blocks_of(&file)[1].0);
    for at in 0..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 1 << (at % 8);
        assert_eq!(
            frames_lost(&whole, &damaged),
            if at < first_frames { 0 } else { 10 },
            "at {at}"
        );
    }
}

#[test]
fn bytes_that_are_missing_repeated_or_zeroed_are_noticed() {
    let file = sample(40);
    let (whole, blocks, mut random) = (read_compact(&file), blocks_of(&file), Random(1));
    let (at, length) = blocks[8];
    assert_eq!(frames_lost(&whole, &[&file[..at], &file[at + length..]].concat()), 10);
    assert_eq!(frames_lost(&whole, &[&file[..at + length], &file[at..]].concat()), 0);
    assert_eq!(frames_lost(&whole, &[&file[..], &[0; 100_000]].concat()), 0);
    for _ in 0..200 {
        let (at, length) = (random.below(file.len() - 30), 1 + random.below(30));
        let removed = [&file[..at], &file[at + length..]].concat();
        let inserted = [&file[..at], &vec![0xf5; length], &file[at..]].concat();
        assert!(frames_lost(&whole, &inserted) <= 10);
        // A hole in two blocks can take both declarations of a name, and so the frames that use it.
        let (first, second) = (blocks[1], blocks[2]);
        let may_take_the_root = at < second.0 + second.1 && at + length > first.0;
        assert!(frames_lost(&whole, &removed) <= 50 || may_take_the_root);
    }
}

#[test]
fn names_whose_declarations_are_lost_come_back() {
    let file = sample(3);
    let (mut catalog, mut batch) = (Catalog::default(), Format::Compact.batch());
    let site = Site::new(catalog.add_name("tick"), "a.rs", 1);
    let mut frame = Frame::default();
    frame.nodes.push(Node::new(Kind::Call, catalog.add_site(site), 1, 0, 5));
    for _ in 0..1000 {
        batch.frame(&frame, &catalog);
        batch.seal();
    }
    let mut damaged = [&file[..blocks_of(&file)[1].0], batch.seal()].concat();
    let blocks = blocks_of(&damaged);
    damaged[blocks[1].0..blocks[3].0].fill(0);
    let log = read_compact(&damaged);
    assert!((800..998).contains(&log.frames.len()), "{}", log.frames.len());
    assert!(log.outline().iter().all(|frame| frame == "1 tick Call 5 5"));
}

#[test]
fn joined_files_are_read_one_after_the_other() {
    let log = read_compact(&[&sample(2), COMPACT_1].concat());
    assert_eq!(log.frames.len(), 20 + read(FORMAT_1).frames.len());
    assert!(log.gaps.damaged_blocks == 0 && !log.gaps.end_missing, "{:?}", log.gaps);
}

/// Puts the checksums of the block at `at` right.
pub(crate) fn sign(file: &mut [u8], (at, length): (usize, usize)) {
    let checksum = crc32fast::hash(&file[at + HEAD_BYTES..at + length]);
    file[at + 12..at + 16].copy_from_slice(&checksum.to_le_bytes());
    let checksum = crc32fast::hash(&file[at..at + 16]);
    file[at + 16..at + 20].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn a_newer_version_is_refused() {
    let mut file = COMPACT_1.to_vec();
    file[PREAMBLE_BYTES + 3] = 3;
    sign(&mut file, blocks_of(COMPACT_1)[0]);
    assert_eq!(read_files(&[&file], 100).unwrap_err(), Problem::NewerCompactFormat(3));
    assert_eq!(compact_header(&file), Err(Problem::NewerCompactFormat(3)));
}

/// The checksums are put right, so that the changes reach the decoder. `FUZZ_CASES` runs more.
#[test]
fn made_up_blocks_give_well_formed_frames_in_bounded_memory() {
    let cases = std::env::var("FUZZ_CASES").map_or(20_000, |cases| cases.parse().unwrap());
    let (seeds, mut random) =
        ([&sample(2), COMPACT_1, COMPACT_USAGE].map(<[u8]>::to_vec), Random(2));
    let (mut frames, mut refused) = (0, 0);
    for case in 0..cases {
        let mut file = seeds[case % seeds.len()].clone();
        let blocks = blocks_of(&file);
        let (at, length) = blocks[1 + random.below(blocks.len() - 1)];
        let payload = &mut file[at + HEAD_BYTES..at + length];
        for _ in 0..1 + random.below(4) {
            let (from, to) = (random.below(payload.len()), random.below(payload.len()));
            let count = random.below(payload.len() - from.max(to)).min(random.below(40));
            match random.below(4) {
                0 => payload.copy_within(from..from + count, to),
                1 => payload[to..to + count].fill_with(|| random.below(256) as u8),
                2 => payload[to..to + count].fill(0xff),
                _ => payload[to] ^= 1 << random.below(8),
            }
        }
        sign(&mut file, (at, length));
        let mut log = None;
        let memory = allocation_counter::measure(|| log = Some(read_compact(&file)));
        assert!(memory.bytes_max < 48 << 20, "case {case} took {} bytes", memory.bytes_max);
        frames += log.as_ref().unwrap().frames.len();
        refused += log.unwrap().gaps.damaged_blocks as usize;
    }
    assert!(frames > cases && refused > cases / 4, "{frames} frames, {refused} refused");
}
