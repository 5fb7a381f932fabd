//! The ids that `current()` has handed out. A child task may name one as its parent even after the
//! parent has ended.
//!
//! ITT forbids naming an id that was destroyed. So these ids outlive their tasks for a while, and a
//! child that comes even later gets no parent.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;

use super::destroy_id;
use crate::runtime;
use crate::transport::registry::SiteKey;

/// How many ids of ended tasks are kept.
const MAX_ENDED: usize = 4096;

struct SharedIds {
    /// The ids that may be named. None of them has been destroyed.
    valid: BTreeSet<u64>,
    /// The valid ids whose task has ended, oldest first, each with its site. There are at most
    /// [`MAX_ENDED`].
    ended: VecDeque<(SiteKey, u64)>,
}

impl SharedIds {
    const EMPTY: Self = Self { valid: BTreeSet::new(), ended: VecDeque::new() };
}

/// Only the holder of the fork lock locks this, so no thread ever waits for it.
static IDS: Mutex<SharedIds> = Mutex::new(SharedIds::EMPTY);

fn with_ids<R>(work: impl FnOnce(&mut SharedIds) -> R) -> Option<R> {
    runtime::without_forks(|| Some(work(&mut *IDS.try_lock().ok()?)))?
}

/// Lets tasks on any thread name the open task `id` as their parent.
pub(crate) fn share_id(id: u64) {
    with_ids(|ids| ids.valid.insert(id));
}

/// Runs `work` if `id` may be named, and keeps it from being destroyed meanwhile.
pub(super) fn while_valid<R>(id: u64, work: impl FnOnce() -> R) -> Option<R> {
    with_ids(|ids| ids.valid.contains(&id).then(work))?
}

/// Keeps the id of a task that has ended, and destroys the oldest if there are too many.
pub(super) fn destroy_later(site: SiteKey, id: u64) {
    let expired = with_ids(|ids| {
        ids.ended.push_back((site, id));
        let (site, id) = (ids.ended.len() > MAX_ENDED).then(|| ids.ended.pop_front())??;
        ids.valid.remove(&id);
        Some((site, id))
    });
    if let Some((site, id)) = expired.flatten() {
        destroy_id(site, id);
    }
}

/// At exit, destroys the ids of all ended tasks.
pub(super) fn destroy_ended() {
    if let Some(ids) = with_ids(|ids| std::mem::replace(ids, SharedIds::EMPTY)) {
        ids.ended.into_iter().for_each(|(site, id)| destroy_id(site, id));
    }
}

/// In a forked child, forgets the parent process's ids. The caller must hold the fork lock.
pub(super) fn forget_all() {
    if let Ok(mut ids) = IDS.try_lock() {
        *ids = SharedIds::EMPTY;
    }
}
