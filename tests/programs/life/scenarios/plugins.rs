//! Hosts of `guests/plugin.rs`.

use std::ffi::{CStr, CString, c_void};
use std::sync::Barrier;
use std::{process, thread};

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use super::frames;

#[cfg(unix)]
mod unix {
    use std::ffi::{CStr, c_void};

    pub(super) use libc::dlsym as find;

    pub(super) fn load(path: &CStr) -> *mut c_void {
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }
    }

    pub(super) fn unload(handle: *mut c_void) -> bool {
        unsafe { libc::dlclose(handle) == 0 }
    }

    pub(super) fn is_mapped(path: &str) -> bool {
        std::fs::read_to_string("/proc/self/maps").unwrap().contains(path)
    }
}

#[cfg(windows)]
mod windows {
    use std::ffi::{CStr, c_char, c_void};

    unsafe extern "system" {
        fn LoadLibraryA(path: *const c_char) -> *mut c_void;
        fn FreeLibrary(handle: *mut c_void) -> i32;
        fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
        #[link_name = "GetProcAddress"]
        pub(super) fn find(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    }

    pub(super) fn load(path: &CStr) -> *mut c_void {
        unsafe { LoadLibraryA(path.as_ptr()) }
    }

    pub(super) fn unload(handle: *mut c_void) -> bool {
        unsafe { FreeLibrary(handle) != 0 }
    }

    pub(super) fn is_mapped(_path: &str) -> bool {
        !unsafe { GetModuleHandleA(c"plugin.dll".as_ptr()) }.is_null()
    }
}

struct Plugin(*mut c_void);

impl Plugin {
    fn load(path: &str) -> Self {
        let handle = system::load(&CString::new(path).unwrap());
        assert!(!handle.is_null() && system::is_mapped(path));
        Self(handle)
    }

    fn function(&self, name: &CStr) -> extern "C" fn() {
        let function: Option<_> =
            unsafe { std::mem::transmute(system::find(self.0, name.as_ptr())) };
        function.unwrap()
    }

    fn unload(self) {
        assert!(system::unload(self.0));
    }
}

fn print_whether_mapped(path: &str) {
    println!("{}", if system::is_mapped(path) { "mapped" } else { "unmapped" });
}

/// Calls the plugin twice, with a flush in between if `pause` says so. Then at once unloads it,
/// exits or returns, as `how` says.
pub(super) fn use_briefly(path: &str, how: &str, pause: &str) {
    let plugin = Plugin::load(path);
    plugin.function(c"work")();
    if pause == "flush" {
        plugin.function(c"flush")();
    }
    plugin.function(c"work")();
    match how {
        "unload" => {
            plugin.unload();
            print_whether_mapped(path);
        }
        "exit" => process::exit(0),
        _ => {}
    }
}

/// Loads and unloads the plugin five times. Each time it is called by the main thread, by a thread
/// that ends before the unloading, and by one that ends after it.
pub(super) fn reload(path: &str) {
    for _ in 0..5 {
        frames(1);
        let plugin = Plugin::load(path);
        let work = plugin.function(c"work");
        let (worked, unloaded) = (Barrier::new(2), Barrier::new(2));
        thread::scope(|threads| {
            let named = thread::Builder::new().name("a-thread-with-a-long-name".into());
            let outlive = || {
                work();
                worked.wait();
                unloaded.wait();
            };
            let outliving = named.spawn_scoped(threads, outlive).unwrap();
            threads.spawn(move || work()).join().unwrap();
            work();
            worked.wait();
            plugin.unload();
            print_whether_mapped(path);
            unloaded.wait();
            outliving.join().unwrap();
        });
    }
    // The plugin's fork hooks must have been removed with it.
    #[cfg(unix)]
    if super::forks::fork_and_wait() {
        process::exit(0);
    }
    Plugin::load(path).function(c"work")();
}

/// Unloads the plugin, or exits with it loaded, while its writer is stalled.
pub(super) fn stall(path: &str, how: &str) {
    let plugin = Plugin::load(path);
    plugin.function(c"install_slow_logger")();
    plugin.function(c"work")();
    plugin.function(c"wait_until_stalled")();
    if how == "unload" {
        plugin.unload();
        print_whether_mapped(path);
    }
}
