//! Loads the collector that `INTEL_LIBITTNOTIFY64` names. A forked child inherits it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::{exit, takes_tasks};

const VARIABLE: &str = match cfg!(target_pointer_width = "64") {
    true => "INTEL_LIBITTNOTIFY64",
    false => "INTEL_LIBITTNOTIFY32",
};
/// The `__itt_collection_state` of a library that has loaded.
const LOADED: c_int = 4;

/// An error handler of ITT, which takes an `__itt_error_code` and a `va_list`.
type ErrorHandler = Option<extern "C" fn(c_int, *mut c_void)>;

// `ittapi-sys` links these but has no bindings for them.
unsafe extern "C" {
    safe fn __itt_get_collection_state() -> c_int;
    safe fn __itt_set_error_handler(handler: ErrorHandler) -> ErrorHandler;
    static mut __itt_api_version_ptr__3_0: Option<unsafe extern "C" fn() -> *const c_char>;
}

/// Whether there is a collector, or a warning if the one that is named cannot be used.
///
/// The caller must hold the fork lock.
pub(super) fn outcome() -> &'static Result<bool, String> {
    static OUTCOME: OnceBox<Result<bool, String>> = OnceBox::new();
    OUTCOME.get_or_init(|| Box::new(load()))
}

fn load() -> Result<bool, String> {
    static COMPLAINED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_complaint(_code: c_int, _details: *mut c_void) {
        COMPLAINED.store(true, Relaxed);
    }
    let hosts_handler = __itt_set_error_handler(Some(note_complaint));
    let loaded = __itt_get_collection_state() == LOADED;
    __itt_set_error_handler(hosts_handler);

    if loaded && is_our_own() {
        return Ok(false);
    }
    // A collector may offer its functions only once a tool attaches. It can still be told from a
    // library that is no collector, because ITT reports no missing functions when it loads one.
    if loaded && (takes_tasks() || !COMPLAINED.load(Relaxed)) {
        exit::stop_at_exit();
        return Ok(true);
    }
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(false);
    };
    let cause = match (loaded, Path::new(&path).exists()) {
        (true, _) => "is not an ITT collector",
        (false, true) => "cannot be loaded as a shared library",
        (false, false) => "does not exist",
    };
    Err(format!("{VARIABLE}={path:?} {cause}; VTune gets no tasks"))
}

/// Whether the collector is `profiler-c`, which would record each forwarded scope a second time.
fn is_our_own() -> bool {
    let version = call!(__itt_api_version_ptr__3_0,).filter(|it| !it.is_null());
    // SAFETY: a collector's version is a C string that lasts.
    version.is_some_and(|it| unsafe { CStr::from_ptr(it) } == crate::collector::OUR_VERSION)
}
