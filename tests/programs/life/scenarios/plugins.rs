//! Hosts of `guests/plugin.rs`.

use std::ffi::{CStr, CString, c_void};
use std::sync::Barrier;
use std::{fs, process, thread};

use super::{forks, frames};

struct Plugin(*mut c_void);

impl Plugin {
    fn load(path: &str) -> Self {
        let handle = unsafe { libc::dlopen(CString::new(path).unwrap().as_ptr(), libc::RTLD_NOW) };
        assert!(!handle.is_null());
        Self(handle)
    }

    fn function(&self, name: &CStr) -> extern "C" fn() {
        let function: Option<_> =
            unsafe { std::mem::transmute(libc::dlsym(self.0, name.as_ptr())) };
        function.unwrap()
    }

    fn unload(self) {
        assert_eq!(unsafe { libc::dlclose(self.0) }, 0);
    }
}

fn print_whether_mapped(path: &str) {
    let is_mapped = fs::read_to_string("/proc/self/maps").unwrap().contains(path);
    println!("{}", if is_mapped { "mapped" } else { "unmapped" });
}

/// Five times: the main thread, one that ends first and one that outlives the plugin each call it.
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
    // The plugin's fork hooks must have gone with it.
    if forks::fork_and_wait() {
        process::exit(0);
    }
    Plugin::load(path).function(c"work")();
}

/// Unloads the plugin, or exits with it, while its writer stands still.
pub(super) fn stall(path: &str, how: &str) {
    let plugin = Plugin::load(path);
    plugin.function(c"install_slow_logger")();
    plugin.function(c"work")();
    if how == "unload" {
        plugin.unload();
        print_whether_mapped(path);
    }
}
