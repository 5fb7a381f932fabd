//! The sums over the calls on one path, while more are being added.

use crate::{Detail, Fold, Kind, Measures, Node, Usage, bucket_of};

/// A path gets a [`Tray`] once it has had this many calls.
const CALLS_FOR_A_TRAY: u64 = 8;
/// A tray has this many buckets, in which the longest time is at least 64 times the shortest. It
/// begins this many below its shortest call.
const TRAY_BUCKETS: usize = 512;
const BUCKETS_BELOW: usize = 64;

/// Collects plain calls of a frequent path. A [`Fold`] has to search for each call's bucket, and a
/// tray does not.
#[repr(C)]
struct Tray {
    first_bucket: usize,
    total_ns: u64,
    self_ns: u64,
    allocations: u64,
    allocated_bytes: u64,
    /// The least and the greatest time, and the same of the self time.
    extremes_ns: [u32; 4],
    counts: [u8; TRAY_BUCKETS],
    /// The counts that were taken out of `counts` because they had become too large.
    overflow: Fold,
}

impl Tray {
    fn new(first_bucket: usize) -> Self {
        let (total_ns, self_ns, allocations, allocated_bytes, overflow) = Default::default();
        let (extremes_ns, counts) = ([u32::MAX, 0, u32::MAX, 0], [0; TRAY_BUCKETS]);
        Self {
            first_bucket,
            total_ns,
            self_ns,
            allocations,
            allocated_bytes,
            extremes_ns,
            counts,
            overflow,
        }
    }

    /// Adds a plain call, if it has a bucket for it.
    #[inline(always)]
    fn add(&mut self, call: &Node) -> bool {
        let Ok(ns) = u32::try_from(call.end_ns - call.start_ns) else { return false };
        let bucket = bucket_of(ns.into());
        let Some(count) = self.counts.get_mut(bucket.wrapping_sub(self.first_bucket)) else {
            return false;
        };
        *count = count.wrapping_add(1);
        if *count == 0 {
            self.overflow.histogram.add_to_bucket(bucket as u16, 1 << u8::BITS);
        }
        let ([min_ns, max_ns, self_min_ns, self_max_ns], self_ns) =
            (self.extremes_ns, call.self_ns as u32);
        // New extremes soon become rare.
        if ns < min_ns || ns > max_ns || self_ns < self_min_ns || self_ns > self_max_ns {
            self.widen(ns, self_ns);
        }
        self.total_ns += u64::from(ns);
        self.self_ns += call.self_ns;
        self.allocations += u64::from(call.allocations);
        self.allocated_bytes += u64::from(call.allocated_bytes);
        true
    }

    #[cold]
    fn widen(&mut self, ns: u32, self_ns: u32) {
        let [min_ns, max_ns, self_min_ns, self_max_ns] = self.extremes_ns;
        self.extremes_ns =
            [min_ns.min(ns), max_ns.max(ns), self_min_ns.min(self_ns), self_max_ns.max(self_ns)];
    }
}

#[derive(Default)]
pub(super) struct Sums {
    /// It stays when the sums are taken.
    tray: Option<Box<Tray>>,
    /// The calls that are not in the tray, and their self time.
    detail: Option<Box<Detail>>,
    self_ns: u64,
    /// A node that is not plain, or that has values, has been added.
    pub(super) is_unusual: bool,
}

impl Sums {
    /// The memory that it holds.
    pub(super) fn heap_bytes(&self) -> usize {
        let of_fold = |detail: &Detail| detail.fold.as_ref().map_or(0, Fold::heap_bytes);
        self.tray.as_ref().map_or(0, |_| size_of::<Tray>())
            + self.detail.as_deref().map_or(0, |detail| size_of::<Detail>() + of_fold(detail))
    }

    /// Adds a plain call, if that is quick and takes no more memory.
    #[inline(always)]
    pub(super) fn try_add(&mut self, call: &Node) -> bool {
        self.tray.as_mut().is_some_and(|tray| tray.add(call))
    }

    /// Adds the calls of any node.
    pub(super) fn add(&mut self, node: &Node) {
        let own = self.detail.get_or_insert_default();
        if let Some(detail) = &node.detail {
            own.waited_ns += detail.waited_ns;
            own.passed_over += detail.passed_over;
        }
        let fold = own.fold.get_or_insert_default();
        match (node.kind, node.fold()) {
            (_, Some(other)) => fold.merge(other),
            (Kind::Call, _) => fold.add(node),
            // A poll's time and usage are counted with its future's call.
            _ => return,
        }
        own.usage += node.usage(Measures::ALL);
        self.self_ns += node.self_ns;
        let lowest = bucket_of(fold.min_ns);
        let wants_tray = match &self.tray {
            Some(tray) => lowest < tray.first_bucket,
            None => fold.count >= CALLS_FOR_A_TRAY,
        };
        if wants_tray && node.is_plain() {
            self.empty_tray();
            self.tray = Some(Box::new(Tray::new(lowest.saturating_sub(BUCKETS_BELOW))));
        }
    }

    /// Moves the tray's calls to the detail.
    fn empty_tray(&mut self) {
        let Some(tray) =
            self.tray.as_deref_mut().filter(|it| it.extremes_ns[0] <= it.extremes_ns[1])
        else {
            return;
        };
        let Tray {
            first_bucket,
            total_ns,
            self_ns,
            allocations,
            allocated_bytes,
            extremes_ns,
            counts,
            overflow: mut fold,
        } = std::mem::replace(tray, Tray::new(tray.first_bucket));
        let [min_ns, max_ns, self_min_ns, self_max_ns] = extremes_ns.map(u64::from);
        let used = bucket_of(min_ns) - first_bucket..=bucket_of(max_ns) - first_bucket;
        for (at, &count) in used.clone().zip(&counts[used]).filter(|(_, count)| **count > 0) {
            fold.histogram.add_to_bucket((first_bucket + at) as u16, count.into());
        }
        let count = fold.histogram.buckets().map(|(_, count)| count).sum();
        let fold = Fold {
            count,
            total_ns,
            wall_ns: total_ns,
            min_ns,
            max_ns,
            self_min_ns,
            self_max_ns,
            ..fold
        };
        let own = self.detail.get_or_insert_default();
        match &mut own.fold {
            Some(earlier) => earlier.merge(&fold),
            None => own.fold = Some(fold),
        }
        own.usage += Usage { allocations, allocated_bytes, ..Usage::default() };
        self.self_ns += self_ns;
    }

    /// Moves the sums into `node`, which is a fold. With `as_call`, it becomes a call if they are
    /// those of one plain call.
    pub(super) fn take_into(&mut self, node: &mut Node, as_call: bool) {
        self.empty_tray();
        let mut detail = self.detail.take().unwrap_or_default();
        let is_one = detail.fold.get_or_insert_default().count == 1;
        node.self_ns = std::mem::take(&mut self.self_ns);
        if !std::mem::take(&mut self.is_unusual) && is_one && as_call {
            let Usage { allocations, allocated_bytes, .. } = detail.usage;
            (node.allocations, node.allocated_bytes) = (allocations as u16, allocated_bytes as u32);
            node.kind = Kind::Call;
        } else {
            node.detail = Some(detail);
        }
    }
}
