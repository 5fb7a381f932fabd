//! Any log as perf.INFO text, written by the encoder that the recorder uses.

use std::collections::HashMap;
use std::io::Write;

use log::warn;
use profiler_analysis::Result;
use profiler_analysis::input::{Input, RunFacts};
use profiler_log::{Encoder, FileState, LocalTime, Note, Text, Thread};

const BATCH_BYTES: usize = 128 << 10;

/// `input` is read twice, because the header has to say what the log lacks.
pub(super) fn write(out: &mut dyn Write, input: &Input) -> Result<RunFacts> {
    let mut first_offset_ns = None;
    let mut first_run_of_process = HashMap::new();
    let mut shared_process = None;
    let run = input.read(|piece| {
        first_offset_ns = first_offset_ns.or(piece.context.wall_offset_ns);
        let Thread { process, run_key, .. } = piece.frame.thread;
        if *first_run_of_process.entry(process).or_insert(run_key) != run_key {
            shared_process = Some(process);
        }
        Ok(())
    })?;
    run.need_start_times("perf-info")?;
    // Within one file, only the process id tells runs apart.
    if let Some(process) = shared_process.filter(|process| *process != 0) {
        warn!(
            "{}: several runs have the process id {process}, so the result may mix up their futures \
             and workers; export each run on its own",
            run.label
        );
    }

    // A single file can only say that its start or its end is missing. So any other gap is reported
    // as a missing end.
    let (gaps, mut header) = (&run.gaps, input.header().cloned().unwrap_or_default());
    let has_holes = gaps.damaged_lines > 0 || gaps.damaged_blocks > 0 || gaps.missing_parts > 0;
    header.part = gaps.start_missing.into();
    header.state = if gaps.end_missing || has_holes { FileState::Open } else { FileState::Done };
    let start_ns = first_offset_ns.unwrap_or(0).wrapping_add_unsigned(run.origin_ns);
    out.write_all(header.to_text(LocalTime::from_seconds(start_ns / 1_000_000_000)).as_bytes())?;

    let (mut encoder, mut text) = (Encoder::default(), Text::default());
    encoder.name_processes_other_than(header.process);
    let mut end_ns = run.origin_ns;
    input.read(|piece| {
        encoder.set_wall_offset(piece.context.wall_offset_ns.or(first_offset_ns).unwrap_or(0));
        match piece.context.frame_name {
            Some(name) => {
                let new_name = (!piece.context.continues_frame).then_some(name);
                encoder.apollo_frame(&mut text, piece.frame, new_name, piece.catalog);
            }
            None => encoder.frame(&mut text, piece.frame, piece.catalog),
        }
        end_ns = end_ns.max(piece.frame.nodes.last().map_or(0, |root| root.end_ns));
        if text.as_bytes().len() >= BATCH_BYTES {
            out.write_all(text.as_bytes())?;
            text.clear(2 * BATCH_BYTES);
        }
        Ok(())
    })?;
    input.read_glimpses(&run, vec![run.window.clone()], |piece, _| {
        encoder.frame(&mut text, piece.frame, piece.catalog);
        out.write_all(text.as_bytes())?;
        text.clear(2 * BATCH_BYTES);
        Ok(())
    })?;
    let changes = gaps.changes.iter().map(|(at_ns, text)| (Note::Settings(text.clone()), *at_ns));
    let stolen = gaps.stolen.iter().map(|(at_ns, stolen)| (Note::Stolen(*stolen), *at_ns));
    let loss = (!gaps.dropped.is_empty()).then_some((Note::Loss(gaps.dropped), end_ns));
    let overhead = (gaps.overhead.own_ns > 0).then_some((Note::Overhead(gaps.overhead), end_ns));
    for (note, at_ns) in changes.chain(stolen).chain(loss).chain(overhead) {
        encoder.note(&mut text, &note, header.process.into(), at_ns);
    }
    out.write_all(text.as_bytes())?;
    Ok(run)
}
