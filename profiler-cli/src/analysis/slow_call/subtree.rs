//! Later passes: everything below one call, summed by call path.

use std::collections::HashMap;

use profiler_log::{Catalog, Datum, Frame, Kind, NameId, Node, Value};

use super::ranking::Call;
use crate::analysis::ancestors::Ancestors;
use crate::analysis::path_table::PathTable;

/// Scopes below one call whose workers are looked for.
const MAX_PARENTS: usize = 100_000;
/// Values kept per name and call.
const FIRST_VALUES: usize = 8;

/// One step of a call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) name: NameId,
    /// Linked with `parent =`, so its time is no part of its parent's.
    pub(crate) worker: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub(crate) calls: u64,
    pub(crate) ns: u64,
    /// The part of `ns` spent waiting for the writer, not in a child.
    pub(crate) waited_ns: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) step: Step,
    pub(crate) sums: Sums,
    pub(crate) children: Vec<usize>,
}

/// What one name recorded during the call.
#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    pub(crate) name: NameId,
    pub(crate) count: u64,
    pub(crate) first: Vec<Datum>,
    /// Not recorded in the call, but the latest before it in one of its callers.
    pub(crate) in_caller: bool,
}

#[derive(Debug)]
pub(crate) struct Subtree {
    pub(crate) call: Call,
    /// The call itself is row 0, and a row comes after its parent.
    pub(crate) rows: Vec<Row>,
    pub(crate) values: Vec<Recorded>,
    /// More scopes took `current()` than are followed.
    pub(crate) too_many_parents: bool,
    /// Numbers its paths as `rows` does.
    paths: PathTable<Step>,
    row_of_id: HashMap<u64, usize>,
    found_parents: bool,
    /// By name, the latest value in the callers, with its caller's depth and start.
    around: Vec<(NameId, Datum, (u32, u64))>,
}

impl Subtree {
    pub(crate) fn new(call: Call, catalog: &Catalog) -> Self {
        let step = Step { name: catalog.name_of(call.node.site), worker: false };
        let id = call.node.detail.as_ref().and_then(|detail| detail.id);
        let mut paths = PathTable::default();
        paths.add(None, step);
        Self {
            rows: vec![Row { step, sums: Sums::default(), children: Vec::new() }],
            values: Vec::new(),
            too_many_parents: false,
            paths,
            row_of_id: id.map(|id| (id, 0)).into_iter().collect(),
            found_parents: false,
            around: Vec::new(),
            call,
        }
    }

    /// Forgets the sums, but not which scopes have workers.
    pub(crate) fn begin_pass(&mut self) {
        self.rows.iter_mut().for_each(|row| row.sums = Sums::default());
        self.rows[0].sums = Sums { calls: 1, ns: self.call.node.busy_ns(), waited_ns: 0 };
        self.values.clear();
        self.around.clear();
        self.found_parents = false;
    }

    /// Whether this pass met new scopes that may have workers earlier in the log.
    pub(crate) fn found_parents(&self) -> bool {
        self.found_parents
    }

    pub(crate) fn child(&self, row: usize, step: Step) -> Option<usize> {
        self.paths.find(Some(row as u32), step).map(|row| row as usize)
    }

    pub(crate) fn add(&mut self, frame: &Frame, number: u64, catalog: &Catalog) {
        let mut rows = vec![None; frame.nodes.len()];
        Ancestors::<Option<usize>>::default().walk(&frame.nodes, |index, node, above| {
            rows[index] = match self.call.has_part(frame, (number, index), node) {
                true => Some(0),
                false => self.add_below(above.flatten(), frame, node, catalog),
            };
            if let Some(row) = rows[index] {
                let sums = &mut self.rows[row].sums;
                sums.waited_ns = sums.waited_ns.saturating_add(node.waited_ns());
            }
            let id = node.detail.as_ref().and_then(|detail| detail.id);
            if let Some((id, row)) = id.zip(rows[index]) {
                self.remember_parent(id, row);
            }
            rows[index]
        });
        for value in &frame.values {
            let Some(index) = value.node.map(|index| index as usize) else { continue };
            let name = catalog.name_of(value.site);
            match rows.get(index) {
                Some(Some(_)) => self.add_value(name, value.datum.clone(), false),
                Some(None) => self.note_nearby(name, value, &frame.nodes[index], frame),
                None => {}
            }
        }
        if number == self.call.place.0 {
            self.keep_values_of_callers(frame);
        }
    }

    /// A scope on the call's own stack counts there, whichever parent it names: it took that time.
    fn add_below(
        &mut self,
        parent: Option<usize>,
        frame: &Frame,
        node: &Node,
        catalog: &Catalog,
    ) -> Option<usize> {
        let linked = || {
            let link = node.link().filter(|_| frame.thread.process == self.call.thread.process)?;
            self.row_of_id.get(&link.parent_id).copied().filter(|_| node.kind != Kind::Fold)
        };
        let step = Step { name: catalog.name_of(node.site), worker: parent.is_none() };
        let parent = parent.or_else(linked)?;
        // Direct recursion shares a row, whose time the outermost call has already given.
        let recursive = !step.worker && self.rows[parent].step.name == step.name;
        let row = if recursive { parent } else { self.row(parent, step) };
        let sums = &mut self.rows[row].sums;
        sums.calls = sums.calls.saturating_add(node.calls());
        if !recursive && node.kind != Kind::Open {
            sums.ns = sums.ns.saturating_add(node.local_ns());
        }
        Some(row)
    }

    fn row(&mut self, parent: usize, step: Step) -> usize {
        let row = self.paths.add(Some(parent as u32), step) as usize;
        if row == self.rows.len() {
            self.rows.push(Row { step, sums: Sums::default(), children: Vec::new() });
            self.rows[parent].children.push(row);
        }
        row
    }

    fn remember_parent(&mut self, id: u64, row: usize) {
        if self.row_of_id.len() < MAX_PARENTS {
            self.found_parents |= self.row_of_id.insert(id, row) != Some(row);
        } else {
            self.too_many_parents = true;
        }
    }

    fn add_value(&mut self, name: NameId, datum: Datum, in_caller: bool) {
        match self
            .values
            .iter_mut()
            .find(|known| (known.name, known.in_caller) == (name, in_caller))
        {
            Some(known) => {
                known.count += 1;
                known.first.extend(Some(datum).filter(|_| known.count <= FIRST_VALUES as u64));
            }
            None => self.values.push(Recorded { name, count: 1, first: vec![datum], in_caller }),
        }
    }

    /// Keeps a value from a scope that was running when the call began, perhaps slices ago.
    fn note_nearby(&mut self, name: NameId, value: &Value, scope: &Node, frame: &Frame) {
        let own = &self.call.node;
        let may_be_caller = scope.kind == Kind::Open || scope.end_ns >= own.end_ns;
        if frame.thread.key == self.call.thread.key
            && may_be_caller
            && scope.depth < own.depth
            && value.at_ns <= own.start_ns
        {
            let caller = (scope.depth, scope.start_ns);
            self.around.retain(|known| (known.0, known.2.0) != (name, caller.0));
            self.around.push((name, value.datum.clone(), caller));
        }
    }

    fn keep_values_of_callers(&mut self, frame: &Frame) {
        let mut depth = self.call.node.depth;
        for node in frame.nodes.iter().skip(self.call.place.1) {
            if node.depth < depth {
                depth = node.depth;
                for (name, datum, caller) in self.around.clone() {
                    let known = self.values.iter().any(|known| known.name == name);
                    if caller == (depth, node.start_ns) && !known {
                        self.add_value(name, datum, true);
                    }
                }
            }
        }
    }
}
