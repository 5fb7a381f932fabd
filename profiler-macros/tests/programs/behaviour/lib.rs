//! These tests are run on one thread, in two editions, with the feature off and on.
#![cfg(test)]
#![deny(warnings)]

/// An `.await` that `#[perf]` cannot see.
macro_rules! wait {
    ($future:expr) => {
        $future.await
    };
}

mod asynchronous;
mod collisions;
mod fragments;
mod loops;
mod macro_collisions;
mod names;
mod returned;
mod size;
mod syntax;

use std::future::Future;
use std::task::{Context, Poll, Waker};

const RECORDING: bool = cfg!(feature = "on");

/// Checks that `work` makes these calls and no others. `@` stands for the crate's name.
#[track_caller]
fn assert_calls(expected: &[(&str, u64)], work: impl FnOnce()) {
    profiler::reset();
    work();
    let snapshot = profiler::snapshot();
    let mut calls: Vec<_> = snapshot.iter().map(|it| (short(it.name()), it.count())).collect();
    let expected = expected.iter().filter(|_| RECORDING);
    let mut expected: Vec<_> = expected.map(|&(name, count)| (name.to_owned(), count)).collect();
    calls.sort();
    expected.sort();
    assert_eq!(calls, expected);
}

fn short(name: &str) -> String {
    name.replace(env!("CARGO_CRATE_NAME"), "@")
}

/// The log so far.
fn log() -> String {
    profiler::flush().unwrap();
    profiler::log_path().map_or_else(String::new, |it| short(&std::fs::read_to_string(it).unwrap()))
}

fn poll_once<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = poll_once(future.as_mut()) {
            return output;
        }
    }
}

/// A future that is pending at its first poll, and ready at its second.
fn pause() -> impl Future<Output = ()> {
    let mut paused = false;
    std::future::poll_fn(move |_| match std::mem::replace(&mut paused, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
}
