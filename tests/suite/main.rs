//! The tests of a process's life, of pairing and of imports. They share one binary, because linking
//! is slow.
#![cfg(target_os = "linux")]

mod imports;
mod life;
mod pairing;
