//! The statistics of `profiler::measure`, which are kept apart from those of the whole process.
//!
//! A thread says which *measurement* its next scopes belong to. Such scopes stay out of the loop in
//! [`plain`](super::plain), so that all others pay nothing for this.

use foldhash::{HashMap, HashSet};

use crate::events::MeasurementKey;
use crate::{Counted, Kind, Measures, NameId, Node, Totals};

/// What has ended in one measurement so far.
#[derive(Debug, Default)]
pub struct Measurement {
    /// The one that it was begun in, which gets all its calls too.
    outer: MeasurementKey,
    pub(super) by_name: HashMap<NameId, Totals>,
    /// How many scopes the process has lost meanwhile. It is not known whose they were.
    pub dropped: u64,
}

/// The measurements that have begun and not ended.
#[derive(Debug, Default)]
pub struct Measurements(HashMap<MeasurementKey, Measurement>);

impl Measurements {
    /// Call it before any event has this `key`.
    pub fn begin(&mut self, key: MeasurementKey, outer: MeasurementKey) {
        self.0.insert(key, Measurement { outer, ..Measurement::default() });
    }

    /// Later calls with this key count for nothing.
    pub fn end(&mut self, key: MeasurementKey) -> Option<Measurement> {
        self.0.remove(&key)
    }

    /// Notes that some thread has lost `scopes`.
    pub fn lose(&mut self, scopes: u64) {
        self.0.values_mut().for_each(|measurement| measurement.dropped += scopes);
    }
}

/// One thread's part in the measurements.
#[derive(Default)]
pub(super) struct MeasuredScopes {
    /// The measurements that a scope belongs to if it begins now.
    current: Vec<MeasurementKey>,
    /// One entry for each open scope and each of its measurements, outermost first.
    open: Vec<MeasuredScope>,
    /// The names in `open`.
    open_names: HashSet<(MeasurementKey, NameId)>,
}

struct MeasuredScope {
    key: MeasurementKey,
    depth: usize,
    /// No scope of its name is open around it. Only then does it add to the total.
    is_outermost: bool,
}

impl MeasuredScopes {
    #[inline]
    pub(super) fn is_active(&self) -> bool {
        !(self.current.is_empty() && self.open.is_empty())
    }

    pub(super) fn switch_to(&mut self, mut key: MeasurementKey, measurements: &Measurements) {
        self.current.clear();
        while let Some(measurement) = measurements.0.get(&key) {
            self.current.push(key);
            key = measurement.outer;
        }
    }

    pub(super) fn begin(&mut self, name: NameId, depth: usize) {
        for &key in &self.current {
            let is_outermost = self.open_names.insert((key, name));
            self.open.push(MeasuredScope { key, depth, is_outermost });
        }
    }

    pub(super) fn end(&mut self, name: NameId, node: &Node, measurements: &mut Measurements) {
        let outer = self.open.partition_point(|scope| scope.depth < node.depth as usize);
        for scope in self.open.drain(outer..) {
            let mut counted = Counted::default();
            if scope.is_outermost {
                self.open_names.remove(&(scope.key, name));
                counted = Counted::whole(node, Measures::ALL);
            }
            if let (Kind::Call, Some(measurement)) = (node.kind, measurements.0.get_mut(&scope.key))
            {
                measurement.by_name.entry(name).or_default().add(node, counted);
            }
        }
    }
}
