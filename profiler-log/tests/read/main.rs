//! The reader, from text to frames.

mod apollo;
mod damage;
mod format_1;
mod round_trip;

use profiler_log::read::{Context, Gaps, Problem, Reader};
use profiler_log::{Catalog, Frame};

const FORMAT_1: &str = include_str!("format-1.log");

#[derive(Debug)]
struct Read {
    frames: Vec<Frame>,
    contexts: Vec<Context>,
    catalog: Catalog,
    gaps: Gaps,
}

impl Read {
    /// Each frame as `depth name kind busy self; ...`.
    fn outline(&self) -> Vec<String> {
        let outline = |frame: &Frame| {
            let nodes = frame.nodes.iter().map(|node| {
                let name = self.catalog.name(self.catalog.name_of(node.site));
                format!("{} {name} {:?} {} {}", node.depth, node.kind, node.busy_ns(), node.self_ns)
            });
            nodes.collect::<Vec<_>>().join("; ")
        };
        self.frames.iter().map(outline).collect()
    }
}

/// Reads `files` as one run, `step` bytes at a time, and checks that each frame is well-formed.
fn read_files(files: &[&[u8]], step: usize) -> Result<Read, Problem> {
    let (mut frames, mut contexts) = (Vec::new(), Vec::new());
    let mut reader = Reader::default();
    let sink = &mut |frame: &mut Frame, context, _: &Catalog| {
        assert!(frame.nodes.last().is_none_or(|root| root.depth == 1), "{frame:?}");
        assert!(frame.nodes.windows(2).all(|two| two[1].depth + 1 >= two[0].depth), "{frame:?}");
        assert!(frame.nodes.iter().all(|node| node.depth > 0 && node.start_ns <= node.end_ns));
        assert!(frame.values.iter().flat_map(|v| v.node).all(|at| at < frame.nodes.len() as u32));
        frames.push(frame.clone());
        contexts.push(context);
    };
    for file in files {
        file.chunks(step).try_for_each(|chunk| reader.feed(chunk, sink))?;
        reader.end_file(sink)?;
    }
    reader.finish(sink)?;
    Ok(Read { frames, contexts, catalog: reader.catalog().clone(), gaps: reader.gaps() })
}

fn read(text: &str) -> Read {
    read_files(&[text.as_bytes()], usize::MAX).unwrap()
}

/// Messages as lines of Apollo's thread 7, unless they start with another's id and a `|`.
fn apollo(messages: &[&str]) -> String {
    let line = |message: &&str| {
        let (thread, message) = message.split_once('|').unwrap_or(("7", message));
        format!("I1030 16:22:31.753248 {thread:>5} frame.cc:53] {message}\n")
    };
    messages.iter().map(line).collect()
}
