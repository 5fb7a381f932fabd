//! The user's items may have the names that generated code would like for itself.
#![allow(dead_code, non_camel_case_types, non_upper_case_globals)]

use ::std::future::ready;

use profiler::perf;

use crate::{assert_calls, block_on};

macro_rules! define {
    ($($constant:ident)*; $($static:ident)*; $($unit:ident)*) => {
        $(const $constant: u8 = 1;)*
        $(static $static: u8 = 1;)*
        $(struct $unit;)*
    };
}

define! {
    site value _scope scope call future pinned inner text name;
    output whole trips argument0 argument1 arguments handover hook;
    Option Some None Pin FutureRecorder Future IntoFuture core std str category
}

#[perf(loops, name = "all", category = LABEL, sync = || ())]
fn plain() -> u8 {
    loop {
        break site + trips;
    }
}

const LABEL: &::std::primitive::str = "label";

#[perf(loops, name = "all")]
async fn awaits(FutureRecorder: FutureRecorder, _: u8) -> u8 {
    loop {
        break ready(call + future).await;
    }
}

#[perf(name = "all")]
async fn in_inner_future(FutureRecorder: FutureRecorder, (n, _): (u8, u8)) -> u8 {
    wait!(ready(n + output))
}

#[perf(name = "all")]
fn returned() -> impl ::std::future::Future<Output = u8> {
    async { site + value }
}

#[perf(name = "all", when = limit > 0)]
fn shadows_an_argument(limit: u8) -> u8 {
    fn limit() -> u8 {
        2
    }
    limit()
}

#[test]
fn none_of_them_collides() {
    assert_calls(&[("all", 5)], || {
        assert_eq!([plain(), shadows_an_argument(1)], [2, 2]);
        assert_eq!(block_on(awaits(FutureRecorder, 0)), 2);
        assert_eq!(block_on(in_inner_future(FutureRecorder, (1, 0))), 2);
        assert_eq!(block_on(returned()), 2);
    });
}
