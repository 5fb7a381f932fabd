//! Programs for the settings that choose what is recorded.

use profiler::{Config, Error, perf_block, perf_function, perf_guard, perf_value};

use crate::plain::{Programs, spin};

pub(crate) const ALL: Programs = &[
    ("layers", layers),
    ("named", named),
    ("configured", configured),
    ("children", children),
    ("conditions", conditions),
    ("dormant", dormant),
    ("toggle", toggle),
];

mod net {
    pub(super) fn send() {
        profiler::perf_block!("send");
        poll::wait();
    }

    mod poll {
        pub(super) fn wait() {
            profiler::perf_block!("wait");
        }
    }
}

fn layers() {
    perf_block!("top");
    net::send();
    perf_block!("read", category = "io");
    perf_block!("decode", category = "io");
    perf_block!("callback");
    perf_block!("reread", category = "io");
}

struct Tree<T>(T);

impl Tree<u8> {
    fn index(&self) {
        perf_function!();
    }
}

fn named() {
    perf_function!();
    Tree(0).index();
    for job in 0..3 {
        perf_block!(dynamic = format!("job {job}"));
    }
}

fn configured() {
    let config = Config::new().dir("elsewhere").only("-features::choice::net");
    profiler::init(config.category_depth("io", 1)).unwrap();
    layers();
    assert!(matches!(profiler::init(Config::new()), Err(Error::AlreadyStarted)));
    println!("{}", profiler::log_path().unwrap().display());
}

fn children() {
    perf_block!("parent");
    for _ in 0..3000 {
        drop(perf_guard!("plain"));
        perf_block!("read", category = "io");
        perf_block!("below");
    }
    perf_block!("slow");
    spin(1500);
}

fn conditions() {
    perf_function!();
    for size in 0..10 {
        perf_block!("large", when = size >= 7);
        perf_value!("size", size, when = size % 5 == 0);
        perf_block!("inside");
    }
    perf_block!(dynamic = never_evaluated(), when = false);
    perf_value!("filtered", never_evaluated().len(), category = "hidden");
}

fn never_evaluated() -> String {
    unreachable!()
}

/// Prints its number of threads and whether it has a folder, switched off and then on.
fn dormant() {
    let report = || {
        layers();
        perf_value!("value", 1);
        profiler::reset();
        profiler::flush().unwrap();
        let _ = (profiler::snapshot(), profiler::current());
        // The thread that prepared the run has been joined, but may still be listed for a moment.
        let count = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let threads = std::iter::repeat_with(count).find(|&threads| threads <= 3).unwrap();
        println!("{} {threads} {}", profiler::is_enabled(), std::fs::exists("perf-logs").unwrap());
    };
    report();
    profiler::set_enabled(true);
    report();
}

/// Leaves the profiler switched off.
pub(crate) fn switch_in_mid_scope() {
    perf_block!("began on");
    profiler::set_enabled(false);
    perf_block!("began off");
    profiler::set_enabled(true);
    perf_block!("inner");
    profiler::set_enabled(false);
}

/// Flips the switch in mid-scope, and then while another thread records.
fn toggle() {
    switch_in_mid_scope();
    let worker = std::thread::spawn(|| {
        let recorded = |name| profiler::snapshot().get(name).map_or(0, |scope| scope.count());
        while recorded("b") < 2000 {
            for _ in 0..1000 {
                perf_block!("a");
                perf_block!("b");
            }
        }
    });
    while !worker.is_finished() {
        profiler::set_enabled(!profiler::is_enabled());
        std::thread::yield_now();
    }
}
