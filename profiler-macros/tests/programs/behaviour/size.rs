//! How large and how deep the future of an `async fn` becomes.

use std::future::Future;
use std::hint::black_box;

use profiler::perf;

use crate::{RECORDING, block_on, pause};

macro_rules! subjects {
    ($module:ident, $macro:ident $(, #[$attribute:meta])?) => {
        $(#[$attribute])?
        mod $module {
            use super::*;

            async fn borrows<const N: usize>(bytes: [u8; N], (more, _): ([u8; N], u8)) {
                $macro!("");
                pause().await;
                black_box((&bytes, &more));
            }

            async fn awaits(future: impl Future) {
                $macro!("");
                future.await;
            }

            pub fn sizes<const N: usize>() -> [usize; 2] {
                let bytes = [0_u8; N];
                let large = async move { black_box(&bytes); };
                [size_of_val(&borrows(bytes, (bytes, 0))), size_of_val(&awaits(large))]
            }
        }
    };
}

macro_rules! unknown {
    ($text:literal) => {};
}

subjects!(bare, print);
subjects!(in_place, print, #[perf]);
subjects!(in_inner_future, unknown, #[perf]);

#[test]
fn the_overhead_does_not_grow_with_the_arguments() {
    let limit = if RECORDING { 160 } else { 0 };
    let bare = bare::sizes::<8192>();
    for sizes in [in_place::sizes::<8192>(), in_inner_future::sizes::<8192>()] {
        assert!((0..2).all(|it| sizes[it] <= bare[it] + limit), "{sizes:?} against {bare:?}");
    }
}

/// Each function awaits the next.
macro_rules! chain {
    ($module:ident, $macro:ident, $($caller:ident $callee:ident,)*) => {
        #[perf]
        mod $module {
            $(pub async fn $caller() { $macro!(""); $callee().await })*
            async fn last() {}
        }
    };
}

chain! {
    deep, print,
    f1 f2, f2 f3, f3 f4, f4 f5, f5 f6, f6 f7, f7 f8, f8 f9, f9 f10, f10 f11,
    f11 f12, f12 f13, f13 f14, f14 f15, f15 f16, f16 f17, f17 f18, f18 f19, f19 f20, f20 f21,
    f21 f22, f22 f23, f23 f24, f24 f25, f25 f26, f26 f27, f27 f28, f28 f29, f29 f30, f30 f31, f31 last,
}

chain! {
    deep_with_macros, unknown,
    f1 f2, f2 f3, f3 f4, f4 f5, f5 f6, f6 f7, f7 f8, f8 f9, f9 f10, f10 f11,
    f11 f12, f12 f13, f13 f14, f14 f15, f15 last,
}

#[test]
fn functions_nest_as_deep_as_documented() {
    fn spawn(future: impl Future + Send) {
        block_on(future);
    }
    spawn(deep::f1());
    spawn(deep_with_macros::f1());
}
