//! Forwards scopes and values to an ITT collector, such as VTune's. `absent` mirrors it.
//!
//! The safe `ittapi` crate cannot keep a string handle and has no frames, counters or ids, so all
//! but collection control goes through the function pointers of `ittapi-sys`. As in Intel's C
//! macros, each call checks the pointer and the domain's flags.
#![allow(unsafe_code)]

mod load;
mod visit;

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use ittapi_sys as itt;
#[cfg(not(windows))]
use ittapi_sys::{
    __itt_counter_create_v3_ptr__3_0 as COUNTER_CREATE,
    __itt_domain_create_ptr__3_0 as DOMAIN_CREATE,
    __itt_string_handle_create_ptr__3_0 as STRING_CREATE,
    __itt_thread_set_name_ptr__3_0 as THREAD_SET_NAME,
};
#[cfg(windows)]
use ittapi_sys::{
    __itt_counter_createA_v3_ptr__3_0 as COUNTER_CREATE,
    __itt_domain_createA_ptr__3_0 as DOMAIN_CREATE,
    __itt_string_handle_createA_ptr__3_0 as STRING_CREATE,
    __itt_thread_set_nameA_ptr__3_0 as THREAD_SET_NAME,
};
use profiler_log::Number;

use crate::runtime;
use crate::transport::registry::SiteInfo;
use visit::Visit;

/// Frames of one domain can neither nest nor overlap.
static IN_FRAME: AtomicBool = AtomicBool::new(false);

/// A site's handles, each made on first use. Making one takes a global lock and a linear search.
#[derive(Default)]
pub(crate) struct Handles {
    domain: AtomicPtr<itt::__itt_domain>,
    name: AtomicPtr<itt::__itt_string_handle>,
    frame_domain: AtomicPtr<itt::__itt_domain>,
    integer_counter: AtomicPtr<itt::___itt_counter>,
    float_counter: AtomicPtr<itt::___itt_counter>,
}

/// The collector's `$function`, if it has one now.
macro_rules! function {
    ($function:path) => {
        // SAFETY: it is an aligned pointer. The collector may replace it when a tool attaches.
        unsafe { (&raw const $function).read_volatile() }
    };
}

/// Calls the collector's `$function`, if it has one. The caller is on a [`Visit`].
macro_rules! call {
    ($function:path, $($argument:expr),*) => {
        // SAFETY: arguments are live C strings and locals, or handles that this collector made.
        function!($function).map(|function| unsafe { function($($argument),*) })
    };
}

/// Loads the collector. `Ok(false)` if there is none, and one warning if it cannot be used.
pub(crate) fn attach() -> Result<bool, String> {
    static WARNED: AtomicBool = AtomicBool::new(false);
    match prepare() {
        Err(_) if WARNED.swap(true, Relaxed) => Ok(false),
        outcome => outcome.clone(),
    }
}

fn prepare() -> &'static Result<bool, String> {
    if visit::count_this_process() {
        // In a forked child, whoever was in a frame is gone.
        IN_FRAME.store(false, Relaxed);
    }
    load::outcome()
}

#[inline]
fn takes_tasks() -> bool {
    function!(itt::__itt_task_begin_ptr__3_0).is_some()
}

pub(crate) fn set_collecting(collecting: bool) {
    if *prepare() == Ok(true)
        && let Some(_visit) = Visit::begin()
    {
        if collecting { ittapi::resume() } else { ittapi::pause() }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// The handle in `slot`, made if missing. No fork can come between, or the child would inherit
/// the collector's lock held.
#[inline]
fn handle<T>(slot: &AtomicPtr<T>, make: impl FnOnce() -> Option<*mut T>) -> Option<*mut T> {
    if slot.load(Acquire).is_null() {
        runtime::without_forks(|| {
            if slot.load(Acquire).is_null() {
                slot.store(make().unwrap_or(null_mut()), Release);
            }
        });
    }
    Some(slot.load(Acquire)).filter(|handle| !handle.is_null())
}

/// The domain in `slot`, if the collector wants its events now.
#[inline]
fn enabled(
    slot: &AtomicPtr<itt::__itt_domain>,
    name: &str,
) -> Option<(*mut itt::__itt_domain, Visit)> {
    let visit = takes_tasks().then(Visit::begin)??;
    let domain = handle(slot, || call!(DOMAIN_CREATE, c_string(name).as_ptr()))?;
    // SAFETY: a domain outlives the visit. The collector may change its flags at any time.
    (unsafe { (&raw const (*domain).flags).read_volatile() } != 0).then_some((domain, visit))
}

fn itt_id(id: u64) -> itt::__itt_id {
    itt::__itt_id { d1: id, d2: 0, d3: 0 }
}

pub(crate) fn name_thread(name: &str) {
    if !name.is_empty()
        && let Some(_visit) = Visit::begin()
    {
        runtime::without_forks(|| call!(THREAD_SET_NAME, c_string(name).as_ptr()));
    }
}

/// Begins a task in the domain of the site's category, with its own id and its parent's if given.
pub(crate) fn begin_task(site: &SiteInfo, ids: Option<(u64, u64)>) -> bool {
    let begin = || {
        let (domain, _visit) = enabled(&site.collector.domain, &site.origin.category)?;
        let make_name = || call!(STRING_CREATE, c_string(&site.origin.name).as_ptr());
        let name = handle(&site.collector.name, make_name)?;
        if let Some((id, _)) = ids {
            call!(itt::__itt_id_create_ptr__3_0, domain, itt_id(id));
        }
        let (id, parent) = ids.unwrap_or_default();
        call!(itt::__itt_task_begin_ptr__3_0, domain, itt_id(id), itt_id(parent), name)
    };
    begin().is_some()
}

pub(crate) fn end_task(site: &SiteInfo, id: Option<u64>) {
    if let Some((domain, _visit)) = enabled(&site.collector.domain, &site.origin.category) {
        call!(itt::__itt_task_end_ptr__3_0, domain);
        if let Some(id) = id {
            call!(itt::__itt_id_destroy_ptr__3_0, domain, itt_id(id));
        }
    }
}

/// Begins a frame if the site is `frame_scope`, in full or after a `::`, and none is under way.
pub(crate) fn begin_frame(site: &SiteInfo, frame_scope: Option<&str>) -> bool {
    let begin = || {
        let before = site.origin.name.strip_suffix(frame_scope?);
        before.filter(|before| before.is_empty() || before.ends_with("::"))?;
        let (domain, _visit) = enabled(&site.collector.frame_domain, &site.origin.name)?;
        IN_FRAME.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        call!(itt::__itt_frame_begin_v3_ptr__3_0, domain, null_mut());
        Some(())
    };
    begin().is_some()
}

pub(crate) fn end_frame(site: &SiteInfo) {
    if let Some((domain, _visit)) = enabled(&site.collector.frame_domain, &site.origin.name) {
        call!(itt::__itt_frame_end_v3_ptr__3_0, domain, null_mut());
    }
    IN_FRAME.store(false, Release);
}

/// Sets the site's counter: a signed one for integers that fit and for bools, else a float one.
pub(crate) fn set_counter(site: &SiteInfo, number: Number) {
    let integer = match number {
        Number::Int(value) => i64::try_from(value).ok(),
        Number::Bool(value) => Some(value.into()),
        _ => None,
    };
    let handles = &site.collector;
    let (slot, kind, mut bits) = match integer {
        Some(value) => {
            (&handles.integer_counter, itt::__itt_metadata_type___itt_metadata_s64, value as u64)
        }
        None => {
            let bits = number.to_f64().to_bits();
            (&handles.float_counter, itt::__itt_metadata_type___itt_metadata_double, bits)
        }
    };
    let Some((domain, _visit)) = enabled(&handles.domain, &site.origin.category) else { return };
    let make = || call!(COUNTER_CREATE, domain, c_string(&site.origin.name).as_ptr(), kind);
    if let Some(counter) = handle(slot, make) {
        call!(itt::__itt_counter_set_value_v3_ptr__3_0, counter, (&raw mut bits).cast::<c_void>());
    }
}
