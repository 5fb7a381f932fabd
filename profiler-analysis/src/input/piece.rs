//! A frame as the analysis gets it, and its way there from the thread that reads.

use std::sync::Arc;

use profiler_log::read::Context;
use profiler_log::{Additions, Catalog, Frame, NameId, Node, PathId};

use super::run_facts::RunFacts;
use crate::Result;

/// A frame that has passed the filters, with what is needed to interpret it.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub frame: &'a Frame,
    pub catalog: &'a Catalog,
    /// Tells the frame from all others of the input. It is the same in every pass.
    pub number: u64,
    /// The path of each node, if the pass has asked for that. A scope with `parent =` is below that
    /// parent, and not below its caller on its own thread.
    pub paths: &'a [PathId],
    pub context: Context,
    /// The moment of `--to` on the frame's clock, or `u64::MAX` without that flag.
    pub to_ns: u64,
    pub inline: &'a [InlineTime],
    /// The index of the frame's process in [`Input::processes`](super::Input::processes).
    pub process: usize,
}

/// A part of a node's self time that OpenCV attributes to a category, such as IPP, without
/// recording a scope for it.
#[derive(Clone, Copy, Debug)]
pub struct InlineTime {
    /// The node's index in its frame.
    pub node: usize,
    pub category: &'static str,
    pub ns: u64,
}

impl Piece<'_> {
    /// Whether `name` is the name of `node` or, for a root, the name of its Apollo frame.
    pub fn is_named(&self, node: &Node, name: NameId) -> bool {
        self.catalog.name_of(node.site) == name
            || (node.depth == 1 && self.context.frame_name == Some(name))
    }
}

/// What a pass hands to its caller.
pub enum Arrival<'a> {
    Frame(Piece<'a>),
    /// While a log is followed: it is time to show the result so far.
    Pause(&'a RunFacts),
}

/// A [`Piece`] that owns its parts.
#[derive(Debug, Default)]
pub(super) struct Parcel {
    pub(super) frame: Frame,
    pub(super) number: u64,
    pub(super) paths: Vec<PathId>,
    pub(super) context: Context,
    pub(super) to_ns: u64,
    pub(super) inline: Vec<InlineTime>,
    pub(super) process: usize,
}

/// Frames that go from the reading thread to the analysis together. It then goes back, so that its
/// memory is used again.
#[derive(Debug, Default)]
pub(super) struct Delivery {
    pub(super) additions: Additions,
    /// Only the first `count` are in use.
    parcels: Vec<Parcel>,
    count: usize,
    /// How many nodes, values and frames it holds.
    pub(super) size: usize,
    /// Its catalog is filled in on arrival.
    pub(super) pause: Option<RunFacts>,
}

impl Delivery {
    /// Large enough to spread the cost of waking a thread, and small enough for the cache.
    pub(super) const FULL_SIZE: usize = 8192;

    /// Takes the contents of `frame`.
    #[inline]
    pub(super) fn add(&mut self, frame: &mut Frame) -> &mut Parcel {
        self.size += 1 + frame.nodes.len() + frame.values.len() + frame.summaries.len();
        self.size += 32 * frame.glimpses.len();
        let parcel = crate::dense::slot(&mut self.parcels, self.count);
        self.count += 1;
        let own = &mut parcel.frame;
        if own.thread.key != frame.thread.key || !Arc::ptr_eq(&own.thread.name, &frame.thread.name)
        {
            own.thread = frame.thread.clone();
        }
        // Swapping the vectors would be slower. The decoder would then write, node by node, to memory
        // that the other core's cache holds, and wait for each line.
        own.nodes.append(&mut frame.nodes);
        own.values.append(&mut frame.values);
        own.summaries.append(&mut frame.summaries);
        own.glimpses.append(&mut frame.glimpses);
        parcel
    }

    /// Hands everything to `receive`, and is then ready to be filled again.
    pub(super) fn unpack(
        &mut self,
        catalog: &mut Arc<Catalog>,
        receive: &mut impl FnMut(Arrival<'_>) -> Result<()>,
    ) -> Result<()> {
        std::mem::take(&mut self.additions).add_to(catalog);
        for parcel in &mut self.parcels[..std::mem::take(&mut self.count)] {
            let Parcel { ref frame, number, ref paths, context, to_ns, ref inline, process } =
                *parcel;
            receive(Arrival::Frame(Piece {
                frame,
                catalog,
                number,
                paths,
                context,
                to_ns,
                inline,
                process,
            }))?;
            parcel.frame.clear();
        }
        // Without this each vector could in time grow as large as the largest frame.
        let room = |it: &Parcel| it.frame.nodes.capacity() + it.frame.values.capacity();
        let most = 8 * Self::FULL_SIZE + 2 * std::mem::take(&mut self.size);
        if self.parcels.iter().map(room).sum::<usize>() > most {
            self.parcels.clear();
        }
        self.pause.take().map_or(Ok(()), |run| {
            receive(Arrival::Pause(&RunFacts { catalog: catalog.clone(), ..run }))
        })
    }
}
