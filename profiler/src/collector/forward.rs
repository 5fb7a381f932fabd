//! Forwards scopes and values to an ITT collector, such as VTune's. `absent` has the same
//! functions.
//!
//! ITT calls a scope a *task*, and groups tasks in *domains*. In this module a *frame* is ITT's,
//! one iteration of the host's main loop, and not a frame of the log.
//!
//! The safe `ittapi` crate cannot keep a string handle, and has no frames, counters or ids. So
//! everything but pausing and resuming goes through the function pointers of `ittapi-sys`. As in
//! Intel's C macros, each call checks the pointer and the domain's flags.
#![allow(unsafe_code)]

/// The collector's `$function`, if it has one now.
macro_rules! function {
    ($function:path) => {
        // SAFETY: it is an aligned pointer. The collector may replace it when a tool attaches.
        unsafe { (&raw const $function).read_volatile() }
    };
}

/// Calls the collector's `$function`, if it has one. The caller must hold a [`KeepAlive`].
macro_rules! call {
    ($function:path, $($argument:expr),*) => {
        // SAFETY: arguments are live C strings and locals, or handles that this collector made.
        function!($function).map(|function| unsafe { function($($argument),*) })
    };
}

mod counters;
mod exit;
mod handles;
mod load;
mod shared_ids;

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ittapi_sys as itt;
#[cfg(not(windows))]
use ittapi_sys::__itt_thread_set_name_ptr__3_0 as THREAD_SET_NAME;
#[cfg(windows)]
use ittapi_sys::__itt_thread_set_nameA_ptr__3_0 as THREAD_SET_NAME;

use super::Parent;
use profiler_log::names::{Fit, fit};

use crate::runtime;
use crate::transport::registry::{SITES, SiteKey};
pub(crate) use counters::set_counter;
use exit::KeepAlive;
use handles::Domain;
pub(crate) use shared_ids::share_id;

/// Whether a frame has begun and not ended. Frames of one domain can neither nest nor overlap.
static IN_FRAME: AtomicBool = AtomicBool::new(false);

/// Loads the collector, and returns whether there is one. If it cannot be used, the first call
/// returns a warning as its error, and later calls return `Ok(false)`.
pub(crate) fn attach() -> Result<bool, String> {
    static WARNED: AtomicBool = AtomicBool::new(false);
    match prepare() {
        Err(_) if WARNED.swap(true, Relaxed) => Ok(false),
        outcome => outcome.clone(),
    }
}

fn prepare() -> &'static Result<bool, String> {
    if exit::count_this_process() {
        // In a forked child, the open frame and the shared ids belong to the parent process.
        IN_FRAME.store(false, Relaxed);
        shared_ids::forget_all();
    }
    load::outcome()
}

#[inline]
fn takes_tasks() -> bool {
    function!(itt::__itt_task_begin_ptr__3_0).is_some()
}

pub(crate) fn set_collecting(collecting: bool) {
    if *prepare() != Ok(true) {
        return;
    }
    if let Some(_alive) = KeepAlive::new() {
        if collecting { ittapi::resume() } else { ittapi::pause() }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

fn itt_id(id: u64) -> itt::__itt_id {
    itt::__itt_id { d1: id, d2: 0, d3: 0 }
}

pub(crate) fn name_thread(name: &str) {
    if let Some(_alive) = KeepAlive::new().filter(|_| !name.is_empty()) {
        runtime::without_forks(|| call!(THREAD_SET_NAME, c_string(name).as_ptr()));
    }
}

/// Begins a task in the domain of the site's category. `ids` holds the task's id and its parent's.
/// Returns false if the collector does not want the task.
pub(crate) fn begin_task(site: SiteKey, ids: Option<(u64, Parent)>) -> bool {
    let try_begin = || {
        let domain = Domain::of_category(site)?;
        let name = domain.task_name()?;
        let begin = |id, parent| {
            call!(itt::__itt_task_begin_ptr__3_0, domain.raw, itt_id(id), itt_id(parent), name)
        };
        let Some((id, parent)) = ids else { return begin(0, 0) };
        call!(itt::__itt_id_create_ptr__3_0, domain.raw, itt_id(id));
        match parent {
            Parent::Enclosing(parent) => begin(id, parent),
            Parent::Shared(parent) => shared_ids::while_valid(parent, || begin(id, parent))
                .unwrap_or_else(|| begin(id, 0)),
        }
    };
    try_begin().is_some()
}

/// Ends the innermost task. `is_shared` says that its id was passed to [`share_id`].
pub(crate) fn end_task(site: SiteKey, id: Option<u64>, is_shared: bool) {
    if let Some(domain) = Domain::of_category(site) {
        call!(itt::__itt_task_end_ptr__3_0, domain.raw);
    }
    match id {
        Some(id) if is_shared => shared_ids::destroy_later(site, id),
        Some(id) => destroy_id(site, id),
        None => {}
    }
}

fn destroy_id(site: SiteKey, id: u64) {
    if let Some(domain) = Domain::of_category(site) {
        call!(itt::__itt_id_destroy_ptr__3_0, domain.raw, itt_id(id));
    }
}

/// Begins a frame if the site's name matches `frame_scope`, and no other frame is open. Returns
/// whether it has begun one.
pub(crate) fn begin_frame(site: SiteKey, frame_scope: Option<&str>) -> bool {
    let try_begin = || {
        fit(frame_scope?, &SITES.get(site)?.description.name)
            .filter(|fit| *fit <= Fit::LastPart)?;
        let domain = Domain::of_frames(site)?;
        IN_FRAME.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        call!(itt::__itt_frame_begin_v3_ptr__3_0, domain.raw, null_mut());
        Some(())
    };
    try_begin().is_some()
}

pub(crate) fn end_frame(site: SiteKey) {
    if let Some(domain) = Domain::of_frames(site) {
        call!(itt::__itt_frame_end_v3_ptr__3_0, domain.raw, null_mut());
    }
    IN_FRAME.store(false, Release);
}
