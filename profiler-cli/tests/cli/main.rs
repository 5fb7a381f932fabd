//! Runs the built `perfinfo` as a user does.
#![allow(dead_code)]

mod summary;
mod support;
