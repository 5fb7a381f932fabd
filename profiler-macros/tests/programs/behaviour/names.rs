//! What functions are called, and which of them an attribute reaches.

use std::fmt;

use profiler::{perf, perf_block, perf_block_end, perf_function};

use crate::{RECORDING, assert_calls, block_on, log};

struct Map<K, V>(K, V);

#[perf]
impl<K, V> Map<K, V> {
    const LIMIT: Map<u8, u8> = Map { 0: 1, 1: 2 };

    const fn new(key: K, value: V) -> Self {
        Self(key, value)
    }

    fn convert<T: Default>(&self) -> T {
        T::default()
    }

    #[perf(name = "fetch")]
    async fn get(&self) {}

    #[cfg_attr(all(), perf(skip))]
    fn skipped(&self) {}
}

#[perf]
impl<K, V> fmt::Display for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("map")
    }
}

#[perf]
trait Job {
    fn required(&self);

    fn provided(&self) {}
}

impl Job for [u8] {
    fn required(&self) {
        perf_function!();
    }
}

#[test]
fn methods_read_as_a_person_writes_them() {
    let expected = [
        ("@::names::Map::convert", 2),
        ("@::names::Map::fmt", 1),
        ("@::names::Job::provided", 1),
        ("[u8]::required", 1),
        ("fetch", 1),
    ];
    assert_calls(&expected, || {
        let map = Map::new("key", Map::<(), ()>::LIMIT.1);
        let _: (u8, String) = (map.convert(), map.convert());
        assert_eq!(map.to_string(), "map");
        block_on(map.get());
        map.skipped();
        [0_u8][..].required();
        [0_u8][..].provided();
    });
}

#[test]
fn closures_and_async_blocks_take_their_function_s_name() {
    fn outer<T>() {
        fn inner() {
            perf_function!();
        }
        (0..2).for_each(|_| {
            perf_function!();
        });
        block_on(async {
            perf_function!();
            inner();
        });
    }
    let outer_name = "@::names::closures_and_async_blocks_take_their_function_s_name::outer";
    assert_calls(&[(outer_name, 3), (&format!("{outer_name}::inner"), 1)], outer::<u8>);
}

#[perf(category = "storage")]
mod disk {
    pub fn read() {}

    #[perf(skip)]
    pub mod quiet {
        pub fn unseen() {}
    }

    pub mod cache {
        use profiler::perf;

        pub struct Cache;

        impl Cache {
            #[perf(name = "evict", when = count > 1)]
            pub fn evict(count: u8) {}

            #[perf(category = "memory")]
            pub fn clear() {}
        }
    }
}

#[test]
fn a_module_passes_its_options_down() {
    let clear = "@::names::disk::cache::Cache::clear";
    assert_calls(&[("@::names::disk::read", 1), ("evict", 2), (clear, 1)], || {
        disk::read();
        disk::quiet::unseen();
        (0..4).for_each(disk::cache::Cache::evict);
        disk::cache::Cache::clear();
    });
    assert_site("@::names::disk::read", "storage", "pub fn read()");
    assert_site("evict", "storage", "pub fn evict(");
    assert_site(clear, "memory", "pub fn clear(");
}

/// Checks the log's category and line for `name`, which is defined where `code` first stands.
#[track_caller]
fn assert_site(name: &str, category: &str, code: &str) {
    let number = 1 + include_str!("names.rs").lines().position(|it| it.contains(code)).unwrap();
    let parts = [format!("names.rs:{number}] 0,@site,"), format!("name={name},category={category},")];
    let log = log();
    let found = log.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert_eq!(found, RECORDING, "{parts:?} in\n{log}");
}

trait Stage {
    const NAME: &'static str;
    const GROUP: &'static str;
}

struct Scan;
struct Sort;
struct Runner<S>(S);

impl Stage for Scan {
    const NAME: &'static str = "scan";
    const GROUP: &'static str = "input";
}

impl Stage for Sort {
    const NAME: &'static str = "sort";
    const GROUP: &'static str = "work";
}

#[perf(category = S::GROUP)]
impl<S: Stage> Runner<S> {
    const NAME: &'static str = S::NAME;

    #[perf(name = Self::NAME, when = wanted)]
    fn run_stage(wanted: bool) {}

    #[perf(name = <S as Stage>::NAME)]
    async fn run_later() {}
}

#[test]
fn labels_may_differ_by_instance() {
    assert_calls(&[("scan", 2), ("sort", 3)], || {
        [true, false, true].into_iter().for_each(Runner::<Scan>::run_stage);
        (0..2).for_each(|_| Runner::<Sort>::run_stage(true));
        block_on(Runner::<Sort>::run_later());
    });
    assert_site("scan", "input", "fn run_stage(");
    assert_site("sort", "work", "fn run_stage(");
}

#[test]
fn block_end_cannot_close_a_function() {
    #[perf(name = "function")]
    fn function() {
        perf_block!("block");
        perf_block_end!();
        perf_block_end!();
        assert!(profiler::snapshot().get("function").is_none());
        assert_eq!(profiler::snapshot().get("block").is_some(), RECORDING);
    }
    assert_calls(&[("function", 1), ("block", 1)], function);
}

#[perf]
#[test]
fn before_test() {}

#[test]
#[perf]
fn after_test() {
    assert_calls(&[("@::names::before_test", 1)], before_test);
}
