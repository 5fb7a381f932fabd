//! A Rust program that calls libraries. It does not link `profiler-c`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};

use profiler::perf_block;

/// # Safety
///
/// The library must have a function of this name, and `F` must be its type.
unsafe fn function<F>(library: &CStr, name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        assert!(!library.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr()))
    }
}

extern "C" fn called_back() {
    perf_block!("called_back");
}

fn main() {
    profiler::init(profiler::Config::new()).unwrap();
    let arguments: Vec<_> = std::env::args().map(|it| CString::new(it).unwrap()).collect();
    match &arguments[1..] {
        [library] => {
            // SAFETY: the tests' libraries have this function.
            let call_back: extern "C" fn(extern "C" fn()) =
                unsafe { function(library, c"call_back") };
            perf_block!("rust");
            call_back(called_back);
        }
        // PyPI's OpenCV can be called only through Python.
        // SAFETY: these are functions of Python's, and the texts are C strings.
        [python, script] => unsafe {
            function::<extern "C" fn()>(python, c"Py_Initialize")();
            let run: extern "C" fn(*const c_char) -> i32 = function(python, c"PyRun_SimpleString");
            assert_eq!(run(script.as_ptr()), 0);
            for frame in 0..20 {
                perf_block!("detect");
                let call = if frame == 10 { c"find_edges(3000)" } else { c"find_edges(400)" };
                assert_eq!(run(call.as_ptr()), 0);
            }
        },
        _ => panic!("wrong arguments"),
    }
}
