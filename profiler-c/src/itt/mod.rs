//! An ITT collector. Each library that uses ITT has its own table of function pointers, loads this
//! library and has it fill that table. Tasks then become scopes, and counters values.
//!
//! ITT's rules make these functions safe: a handle is null or came from ITT, and a name is null or
//! a C string.

mod counters;
mod handles;
mod ignored;
mod tasks;

use std::ffi::{CStr, c_char, c_int, c_long, c_void};

use handles::Domain;
use profiler::__private::Recorder;

/// The start of `__itt_global`, which is the same in all versions of ITT.
#[repr(C)]
struct Global {
    _magic: [u8; 8],
    _versions_and_states: [c_long; 6],
    _mutex: libc::pthread_mutex_t,
    _library_error_handler_and_path: [*const c_void; 3],
    /// An entry without a name ends them.
    functions: *const Function,
    _next_and_threads: [*const c_void; 2],
    domains: *mut Domain,
}

/// `__itt_api_info`.
#[repr(C)]
struct Function {
    name: *const c_char,
    pointer: *mut *const (),
    _stubs: [*const (); 2],
    _group: c_int,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __itt_api_init(global: *const Global, _groups: c_int) {
    ignored::report_at_exit();
    // SAFETY: ITT passes its own state, and holds its lock.
    unsafe {
        let mut function = (*global).functions;
        while !(*function).name.is_null() {
            let name = CStr::from_ptr((*function).name).to_str().unwrap_or_default();
            (*function).pointer.write_volatile(implementation(name));
            function = function.add(1);
        }
        // Some versions leave the domains switched off that they made before they loaded us.
        let mut domain = (*global).domains;
        while !domain.is_null() {
            (&raw mut (*domain).flags).write_volatile(1);
            domain = (*domain).next;
        }
    }
}

/// What ITT is to call for the function with this name. C allows it to take fewer arguments.
fn implementation(name: &str) -> *const () {
    match name.trim_start_matches("__itt_") {
        "api_version" => version as _,
        "domain_create" => handles::create_domain as _,
        "string_handle_create" => handles::create_string as _,
        "task_begin" => tasks::begin as _,
        "task_begin_fn" => tasks::begin_unnamed as _,
        "task_begin_ex" | "task_begin_fn_ex" => tasks::begin_ignored as _,
        "task_end" | "task_end_ex" => tasks::end as _,
        "counter_create" => counters::create as _,
        "counter_create_typed" => counters::create_typed as _,
        "counter_create_v3" => counters::create_in_domain as _,
        "counter_set_value" | "counter_set_value_v3" => counters::set as _,
        "counter_inc" => counters::step::<1> as _,
        "counter_dec" => counters::step::<-1> as _,
        "counter_inc_delta" => counters::add::<1> as _,
        "counter_dec_delta" => counters::add::<-1> as _,
        "counter_inc_v3" => counters::step_named::<1> as _,
        "counter_dec_v3" => counters::step_named::<-1> as _,
        "counter_inc_delta_v3" => counters::add_named::<1> as _,
        "counter_dec_delta_v3" => counters::add_named::<-1> as _,
        "id_create" | "id_destroy" | "counter_destroy" => nothing_to_record as _,
        other => ignored::stand_in(other) as _,
    }
}

/// OpenCV marks nothing unless this gives a text.
extern "C" fn version() -> *const c_char {
    Recorder::ITT_VERSION.as_ptr()
}

extern "C" fn nothing_to_record() {}
