//! Reads one file, and skips those of its [stretches](Signpost) that are not needed.

use std::io::{self, Read};
use std::ops::Range;

use profiler_log::Signpost;

use super::decode::{decoded, peek};
use super::intake::Needed;
use super::opencv;
use super::pass::Pass;
use super::progress::{Progress, Watched};
use super::source::{Content, SNIFFED_BYTES, Source};
use crate::{Error, Result};

/// The last signpost is looked for this far from the end. A log of an older release has none.
const SEARCHED_BYTES: u64 = 32 << 20;
const SEARCH_STEP_BYTES: u64 = 128 << 10;
/// A scope that has not ended is written at least this often.
const SLICE_EVERY_NS: u64 = 1_000_000_000;
/// A text log has times of day only to the microsecond, and offsets that waver.
const WALL_ERROR_NS: u64 = 1_000_000;

/// The signposts of a file, in order. Their stretches follow each other without a gap.
pub(super) fn find_signposts(source: &Source) -> io::Result<Vec<Signpost>> {
    let last_in = |range: Range<u64>| -> io::Result<Option<Signpost>> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        source.open_part(range.clone())?.read_to_end(&mut bytes)?;
        Ok(Signpost::all_in(&bytes, range.start).next())
    };
    let size = source.size.filter(|_| source.header().is_some()).unwrap_or(0);
    let (mut signposts, mut found) = (Vec::new(), None);
    let starts = (size.saturating_sub(SEARCHED_BYTES)..size).step_by(SEARCH_STEP_BYTES as usize);
    for start in Vec::from_iter(starts).into_iter().rev() {
        found = last_in(start..size.min(start + SEARCH_STEP_BYTES + Signpost::REACH))?;
        if found.is_some() {
            break;
        }
    }
    while let Some(signpost) = found {
        let start = signpost.bytes.start;
        found = last_in(start..start + Signpost::REACH)?.filter(|it| it.bytes.end == start);
        signposts.push(signpost);
    }
    signposts.reverse();
    Ok(signposts)
}

/// `lacks_end` says that the file's run is still going on, or was killed.
pub(super) fn read_source(pass: &mut Pass, source: &Source, lacks_end: bool) -> Result<()> {
    let (name, progress) = (&source.name, pass.intake.sieve.args.progress());
    let failed = |error| Error::at(name, error);
    // The first stretch has the header, and so is always read.
    let first_end = source.signposts.first().map_or(u64::MAX, |first| first.bytes.end);
    let first = Watched(source.open_part(0..first_end).map_err(failed)?, progress);
    let text = decoded(Box::new(first)).map_err(failed)?;
    let (start, mut text) = peek(text, SNIFFED_BYTES).map_err(failed)?;
    match Content::of(&start, name)? {
        Content::OpenCv => return opencv::read(pass, text, name),
        Content::OpenCvThread => {
            let cause =
                "one thread of an OpenCV trace has no names; give the main file, OpenCVTrace.txt";
            return Err(Error::at(name, cause));
        }
        Content::Compact(_) => pass.reader.expect_compact(),
        _ => {}
    }
    read_stretch(pass, Some(&mut text), source)?;
    let open = |bytes| source.open_part(bytes).map(|it| Watched(it, progress)).map_err(failed);
    for [previous, signpost] in source.signposts.windows(2).filter_map(<[_]>::first_chunk) {
        let Signpost { bytes, extent, wall_offset_ns, .. } = signpost.clone();
        // Of a scope that never ends, only a later slice shows that it was still open.
        let before_ns = if lacks_end { SLICE_EVERY_NS } else { 0 };
        // The clock may have been set within the stretch.
        let is_in_window = [previous.wall_offset_ns, wall_offset_ns].into_iter().any(|offset_ns| {
            let (from_ns, to_ns) = pass.intake.sieve.window.range(Some(offset_ns)).into_inner();
            let window =
                from_ns.saturating_sub(WALL_ERROR_NS)..=to_ns.saturating_add(WALL_ERROR_NS);
            Needed::During(&[window]).meets(extent, before_ns)
        });
        if is_in_window && pass.intake.needed.meets(extent, 0) {
            read_stretch(pass, Some(&mut open(bytes)?), source)?;
        } else {
            progress(Progress::Read { bytes: bytes.end - bytes.start });
            pass.intake.coverage.add(extent, Some(wall_offset_ns));
            pass.reader.skip(bytes.end - bytes.start);
            read_stretch(pass, None, source)?;
        }
    }
    if let Some(last) = source.signposts.last() {
        read_stretch(pass, Some(&mut open(last.bytes.end..u64::MAX)?), source)?;
    }
    pass.end_file(name)
}

/// Each stretch numbers its frames from a number of its own, so that skipping it changes no other's.
fn read_stretch(pass: &mut Pass, text: Option<&mut dyn Read>, source: &Source) -> Result<()> {
    const FRAME_BITS: u32 = 36;
    pass.intake.number = ((pass.intake.number >> FRAME_BITS) + 1) << FRAME_BITS;
    let Some(text) = text else { return Ok(()) };
    while pass.read_chunk(text, &source.name)? {}
    Ok(())
}
