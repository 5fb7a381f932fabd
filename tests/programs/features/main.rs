//! Programs that use each feature of the library. The first argument picks one.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod answers;
mod apollo;
mod blocks;
mod choice;
mod control;
mod futures;
mod itt;
mod keep;
mod locks;
mod plain;
mod sandbox;
mod statistics;
mod threads;
mod usage;
mod values;

fn main() {
    plain::run(|name| {
        let groups = [answers::ALL, apollo::ALL, choice::ALL, futures::ALL, itt::ALL];
        let groups = groups.into_iter().chain([
            control::ALL,
            keep::ALL,
            statistics::ALL,
            locks::ALL,
            sandbox::ALL,
            threads::ALL,
            usage::ALL,
            values::ALL,
        ]);
        groups.flatten().find(|program| program.0 == name).map(|program| program.1)
    });
}
