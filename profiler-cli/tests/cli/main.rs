//! Runs the built `perfinfo` as a user does.
#![allow(dead_code)]

mod export;
mod filters;
mod input;
mod opencv;
mod pictures;
mod report;
mod summary;
mod support;
mod tree;
