//! Every test that runs one of `programs/`. One binary, because linking is slow.
#![cfg(target_os = "linux")]

mod life;
mod pairing;
