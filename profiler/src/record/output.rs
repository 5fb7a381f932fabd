//! How `#[perf]` passes the return type of an `async fn` to the async block inside it.

use std::marker::PhantomData;

/// Stands for a type that is left to inference, without taking on its auto traits.
pub struct Output<T>(PhantomData<fn() -> T>);

impl<T> Output<T> {
    pub const UNKNOWN: Self = Self(PhantomData);

    #[inline(always)]
    pub fn none(&self) -> Option<T> {
        None
    }
}
