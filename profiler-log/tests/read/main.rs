//! The reader, from bytes to frames.

mod apollo;
mod compact;
mod damage;
mod format_1;
mod glimpses;
mod round_trip;
mod stored_notes;
mod usage;

use profiler_log::read::{Context, Gaps, Problem, Reader};
use profiler_log::{Catalog, Frame, PathId, Site, Thread};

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

    fn spelled_out(&self) -> Vec<Vec<String>> {
        self.frames.iter().map(|frame| spelled_out(frame, &self.catalog)).collect()
    }
}

/// A frame with its ids spelled out, because two catalogs number things differently.
fn spelled_out(frame: &Frame, catalog: &Catalog) -> Vec<String> {
    let mut other = Catalog::default();
    let name = other.add_name("");
    let any_site = other.add_site(Site::new(name, "", 0));
    let site = |id| {
        let Site { name, category, module, file, line, is_lock, .. } = catalog.site(id);
        (catalog.name(*name), category, module, file, line, is_lock)
    };
    let nodes = frame.nodes.iter().cloned().map(|mut node| {
        let link = node.detail.as_mut().and_then(|detail| detail.link.take()).map(|link| {
            let names = catalog.path(link.path).into_iter().map(|name| catalog.name(name));
            (link.parent_id, names.collect::<Vec<_>>())
        });
        let holder_path = node.detail.as_mut().and_then(|it| it.holder.as_mut()).map(|holder| {
            let names = catalog.path(std::mem::replace(&mut holder.path, PathId::EMPTY));
            names.into_iter().map(|name| catalog.name(name)).collect::<Vec<_>>()
        });
        format!(
            "{:?} {link:?} {holder_path:?} {node:?}",
            site(std::mem::replace(&mut node.site, any_site))
        )
    });
    let values =
        frame.values.iter().map(|v| format!("{:?}", (site(v.site), v.at_ns, &v.datum, v.node)));
    let summaries = frame.summaries.iter().cloned().map(|mut summary| {
        format!("{:?} {summary:?}", site(std::mem::replace(&mut summary.site, any_site)))
    });
    let Thread { process, id, name, measures, .. } = &frame.thread;
    nodes
        .chain(values)
        .chain(summaries)
        .chain([format!("{process} {id} {name} {measures:?}")])
        .collect()
}

/// Reads `files` as one run, `step` bytes at a time, and checks that each frame is well-formed.
fn read_files(files: &[&[u8]], step: usize) -> Result<Read, Problem> {
    read_with(files, step, |_| ())
}

fn read_with(files: &[&[u8]], step: usize, before_file: fn(&mut Reader)) -> Result<Read, Problem> {
    let (mut frames, mut contexts) = (Vec::new(), Vec::new());
    let mut reader = Reader::default();
    let sink = &mut |frame: &mut Frame, context, _: &mut Catalog| {
        assert!(frame.nodes.last().is_none_or(|root| root.depth == 1), "{frame:?}");
        assert!(frame.nodes.windows(2).all(|two| two[1].depth + 1 >= two[0].depth), "{frame:?}");
        assert!(frame.nodes.iter().all(|node| node.depth > 0 && node.start_ns <= node.end_ns));
        assert!(frame.values.iter().flat_map(|v| v.node).all(|at| at < frame.nodes.len() as u32));
        frames.push(frame.clone());
        contexts.push(context);
    };
    for file in files {
        before_file(&mut reader);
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
