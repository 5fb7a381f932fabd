//! The user's items and methods may have the names that the `perf_*!` macros would like to use.
#![allow(dead_code, non_camel_case_types, non_upper_case_globals)]

use profiler::{
    perf_block, perf_block_end, perf_function, perf_future, perf_guard, perf_loop, perf_value,
};

use crate::{assert_calls, block_on};

const site: u8 = 1;
const _scope: u8 = 1;
const place: u8 = 1;
static text: &::std::primitive::str = "all";
static loan: u8 = 1;
struct hook;
struct str;
struct Some;
struct None;

/// Methods that take `self` are found before those of a type that take `&self`.
trait Everywhere: Sized {
    fn if_enabled(self) {}
    fn end_block(self) {}
    fn lending_token(self) {}
}

impl<T> Everywhere for T {}

#[test]
fn none_of_them_collides() {
    assert_calls(&[("all", 4), ("@::macro_collisions::none_of_them_collides", 1)], || {
        perf_function!(category = "label");
        perf_block!("all", when = site > 0, sync = || hook);
        perf_block!(dynamic = text, parent = profiler::current());
        perf_block_end!();
        drop(perf_guard!("all", sync = || loan));
        for number in perf_loop!("trips", 0..place) {
            perf_value!("number", number + _scope);
        }
        block_on(perf_future!("all", async {}));
    });
}
