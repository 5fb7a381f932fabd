//! An old crate without `std`, with strict lints and the dependency under another name.
#![no_std]
#![forbid(unsafe_code, unused_braces, unused_mut, unreachable_code)]
#![deny(warnings, missing_docs, unused_qualifications, unused_results, clippy::pedantic)]

extern crate prof;

#[cfg(feature = "async")]
pub mod asynchronous;
mod shapes;

use prof::{perf, perf_block, perf_block_end, perf_function, perf_guard, perf_loop, perf_value};

/// Every macro, twice in one block, for a Rust older than all that they call.
#[clippy::msrv = "1.31"]
pub fn macros(name: &str, device: fn()) {
    perf_function!();
    perf_function!(category = "twice");
    perf_block!("a", sync = device);
    perf_block!(dynamic = name, sync = device,);
    perf_block_end!();
    perf_block_end!();
    let _guards = (perf_guard!("b"), perf_guard!("c", when = name.is_empty()));
    for number in perf_loop!("d", perf_loop!("e", 0..3)) {
        match number {
            0 => perf_value!("f", number),
            1 => perf_block_end!(),
            _ => perf_value!("g", 0.5),
        }
    }
}

/// Items come first, as clippy likes it.
#[perf(loops, when = only_here > 0)]
#[must_use]
pub fn items_first(numbers: &[u32], only_here: u8) -> u32 {
    const START: u32 = 1;
    let mut product = START;
    for number in numbers {
        const OFFSET: u32 = 1;
        product *= number + OFFSET;
    }
    while product > 9 { product /= 2; }
    product
}

/// A body on one line.
#[perf]
#[must_use]
pub fn short() -> u8 { 1 }

/// A body that does not end.
#[perf(loops)]
pub fn endless(step: fn()) -> ! {
    loop {
        step();
    }
}

/// No prelude, and a module that has the library's name.
#[no_implicit_prelude]
#[perf(loops)]
pub mod bare {
    #![allow(dead_code)]
    mod prof {}

    /// Empty.
    pub fn nothing() {}
}

/// Another way to the library.
pub mod facade {
    pub extern crate prof as inner;
}

/// Told where the library is.
#[perf(crate = facade::inner)]
pub fn told() {}
