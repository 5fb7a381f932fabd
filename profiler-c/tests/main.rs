//! Compiles programs in C and C++, runs them, and reads their logs.
#![cfg(target_os = "linux")]

mod coroutines;
mod itt;
mod macros;
mod opencv;
mod support;
