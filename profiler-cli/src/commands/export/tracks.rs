//! Gives each thread and process its id in a Perfetto trace, and writes their names.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use profiler_analysis::Result;
use profiler_analysis::input::{Piece, Process};
use serde::Serialize;

use super::{Named, thread_title};

/// Perfetto cannot take a process or thread id that is 0, reused or over 31 bits. Such an id is
/// replaced by one from here on. Linux gives out none so high.
const FIRST_SPARE_ID: u32 = 1 << 24;

/// An event that names a process or a thread.
#[derive(Serialize)]
struct Metadata<'a> {
    ph: char,
    name: &'a str,
    pid: u32,
    tid: u32,
    args: Named<'a>,
}

#[derive(Default)]
pub(super) struct Tracks<'a> {
    processes: Vec<Process>,
    /// The name of a process whose log has none.
    label: &'a str,
    /// The `pid` and `tid` that each thread has in the trace, by the thread's key.
    by_thread: HashMap<u64, (u32, u32)>,
    /// Each process's `pid`, by its index in `processes` and its real id. The real id alone is not
    /// enough, because a container gives the same one to every run.
    pids: HashMap<(usize, u32), u32>,
    used_pids: HashSet<u32>,
    used_tids: HashSet<u32>,
}

impl<'a> Tracks<'a> {
    pub(super) fn new(processes: Vec<Process>, label: &'a str) -> Self {
        Self { processes, label, ..Self::default() }
    }

    /// The `pid` and `tid` of the thread with this key, if it has been added.
    pub(super) fn get(&self, thread: u64) -> Option<(u32, u32)> {
        self.by_thread.get(&thread).copied()
    }

    /// The `pid` and `tid` of the frame's thread. For a new thread, it also writes the events that
    /// name the thread and its process.
    pub(super) fn add(&mut self, piece: Piece<'_>, out: &mut dyn Write) -> Result<(u32, u32)> {
        let thread = &piece.frame.thread;
        if let Some(track) = self.get(thread.key) {
            return Ok(track);
        }
        let spare = FIRST_SPARE_ID + self.by_thread.len() as u32;
        let unused = |id: u64, used: &mut HashSet<u32>| {
            let id = u32::try_from(id).ok().filter(|id| (1..FIRST_SPARE_ID).contains(id));
            id.filter(|id| used.insert(*id)).unwrap_or(spare)
        };
        let tid = unused(thread.id, &mut self.used_tids);
        let known = self.pids.get(&(piece.process, thread.process)).copied();
        let pid = known.unwrap_or_else(|| unused(thread.process.into(), &mut self.used_pids));
        // The trace's first event is one of these, so only they can lack a comma before them.
        let mut separator = if self.by_thread.is_empty() { "" } else { "," };
        let Process { program, test, .. } = &self.processes[piece.process];
        let title = [test.as_str(), program].into_iter().find(|name| !name.is_empty());
        let thread_title = thread_title(thread);
        let names = known.is_none().then_some(("process_name", title.unwrap_or(self.label)));
        for (name, text) in names.into_iter().chain([("thread_name", thread_title.as_str())]) {
            let event = Metadata { ph: 'M', name, pid, tid, args: Named { name: text } };
            write!(out, "{separator}\n{}", serde_json::to_string(&event)?)?;
            separator = ",";
        }
        self.pids.insert((piece.process, thread.process), pid);
        self.by_thread.insert(thread.key, (pid, tid));
        Ok((pid, tid))
    }
}
