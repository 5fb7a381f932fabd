//! The library behind `profiler.h`, which has Apollo's macros for C and C++. It is also an ITT
//! collector. `docs/cpp.md` is the guide.
//!
//! A Rust program that has C or C++ compiled into it links these functions with
//! `use profiler_c as _;`.
#![cfg(all(feature = "profiler", target_os = "linux"))]
#![allow(unsafe_code)]

mod itt;
mod recorder;

use std::ffi::c_char;

use profiler::__private::{Datum, ForeignScope, Place, Text};
use recorder::recorder;

/// Begins a scope in the calling function's frame, under a name that need not be constant.
///
/// # Safety
///
/// The texts must be valid.
#[inline(always)]
unsafe fn begin_here(place: &Place, name: *const c_char) -> ForeignScope {
    let mut scope = ForeignScope::default();
    let frame = (&raw const scope).addr();
    // SAFETY: the caller's promise.
    unsafe { (recorder().begin)(&mut scope, place, Text::until_nul(name), frame) };
    scope
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_begin(name: *const c_char) -> ForeignScope {
    static PLACE: Place = Place::of_category(c"global".as_ptr());
    // SAFETY: the header asks for null or a C string.
    unsafe { begin_here(&PLACE, name) }
}

#[unsafe(no_mangle)]
extern "C" fn profiler_end(scope: Option<&mut ForeignScope>) {
    if let Some(scope) = scope {
        (recorder().end)(scope);
    }
}

#[unsafe(no_mangle)]
extern "C" fn profiler_keep() {
    (recorder().keep)();
}

#[unsafe(no_mangle)]
extern "C" fn profiler_flush() -> bool {
    (recorder().flush)()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_private_begin(
    scope: &mut ForeignScope,
    place: &Place,
    name: Text,
    frame: usize,
) {
    // SAFETY: the header's macros pass valid texts.
    unsafe { (recorder().begin)(scope, place, name, frame) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_private_end_block(place: &Place, frame: usize) {
    // SAFETY: the header's macros pass valid texts.
    unsafe { (recorder().end_block)(place, frame) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profiler_private_value(place: &Place, name: Text, datum: Datum) {
    // SAFETY: the header's macros pass valid texts.
    unsafe { (recorder().value)(place, name, &datum) }
}
