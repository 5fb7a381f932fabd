//! Replaces the counter with the monotonic clock, on processors whose counter we do not support.

pub(super) use super::family::monotonic_resolution_ns as resolution_ns;
pub(crate) use super::monotonic_ns as counter;

pub(super) const NAME: &str = super::clock::MONOTONIC_NAME;

#[inline(always)]
pub(crate) fn fence() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

pub(super) fn is_trusted() -> bool {
    false
}
