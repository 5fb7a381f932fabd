//! How `#[perf]` passes the return type of an `async fn` to the async block inside it.

use std::marker::PhantomData;

/// Lets generated code use a type that it cannot name, and that the compiler infers. It is `Send`
/// and `Sync` whatever `T` is, so holding it does not change those traits of the user's future.
pub struct Output<T>(PhantomData<fn() -> T>);

impl<T> Output<T> {
    pub const UNKNOWN: Self = Self(PhantomData);

    /// `if let Some(value) = output.none() { return value; }` never returns, but it makes `T` the
    /// return type of the function or async block that it is in.
    #[inline(always)]
    pub fn none(&self) -> Option<T> {
        None
    }
}
