//! What the library records, seen from outside: by our reader, `perfinfo`, aperf, ITT and gdb.
#![cfg(target_os = "linux")]

mod answers;
mod apollo;
mod blocks;
mod choice;
mod compact;
mod examples;
mod futures;
#[cfg(feature = "itt")]
mod itt;
mod keep;
mod locks;
mod overhead;
mod sandbox;
mod set;
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
mod stacks;
mod statistics;
mod stolen;
mod support;
mod threads;
mod usage;
mod values;
