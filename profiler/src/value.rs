//! What `perf_value!` accepts.
#![allow(missing_docs, reason = "public only for the macros")]

use core::fmt::{Arguments, Display};
use core::ops::Deref;

/// A value that is about to be recorded. A text is only borrowed.
#[derive(Clone, Copy)]
pub enum ValueRef<'a> {
    Signed(i128),
    Unsigned(u128),
    F32(f32),
    F64(f64),
    Bool(bool),
    Text(&'a str),
    /// A text that has yet to be formatted.
    Shown(&'a dyn Display),
}

#[diagnostic::on_unimplemented(
    message = "`perf_value!` records an integer, a float, a bool or a text, not `{Self}`",
    note = "`format_args!(\"{{value:?}}\")` records anything as text, without allocating"
)]
pub trait Recordable {
    fn to_value_ref(&self) -> ValueRef<'_>;
}

macro_rules! recordable {
    ($variant:ident($wide:ty): $($number:ty),*) => {$(
        impl Recordable for $number {
            #[inline(always)]
            fn to_value_ref(&self) -> ValueRef<'_> {
                ValueRef::$variant(*self as $wide)
            }
        }
    )*};
}

recordable!(Signed(i128): i8, i16, i32, i64, i128, isize);
recordable!(Unsigned(u128): u8, u16, u32, u64, u128, usize);
recordable!(F32(f32): f32);
recordable!(F64(f64): f64);
recordable!(Bool(bool): bool);

impl Recordable for char {
    #[inline(always)]
    fn to_value_ref(&self) -> ValueRef<'_> {
        ValueRef::Shown(self)
    }
}

impl Recordable for Arguments<'_> {
    #[inline(always)]
    fn to_value_ref(&self) -> ValueRef<'_> {
        ValueRef::Shown(self)
    }
}

impl<T: Recordable> Recordable for &T {
    #[inline(always)]
    fn to_value_ref(&self) -> ValueRef<'_> {
        T::to_value_ref(self)
    }
}

impl<T: Recordable> Recordable for &mut T {
    #[inline(always)]
    fn to_value_ref(&self) -> ValueRef<'_> {
        T::to_value_ref(self)
    }
}

/// The operand of `perf_value!`, which is either a `Recordable` number or `AsRef<str>`.
///
/// One trait cannot cover both, and naming `String` would need an allocator on bare metal. So method
/// lookup chooses: it follows `Deref` to the first of three types whose bounds hold. Numbers come
/// first, which is also where an operand goes whose type has not been inferred yet.
pub struct Operand<'a, T: ?Sized>(TextOperand<'a, T>);
pub struct TextOperand<'a, T: ?Sized>(OtherOperand<'a, T>);
/// Always chosen if reached, so that the error is that of [`Recordable`].
pub struct OtherOperand<'a, T: ?Sized>(&'a T);

impl<'a, T: ?Sized> Operand<'a, T> {
    #[inline(always)]
    pub fn new(value: &'a T) -> Self {
        Self(TextOperand(OtherOperand(value)))
    }
}

impl<'a, T: Recordable + ?Sized> Operand<'a, T> {
    #[inline(always)]
    pub fn __profiler_value_ref(&self) -> ValueRef<'a> {
        self.0.0.__profiler_value_ref()
    }
}

impl<'a, T: AsRef<str> + ?Sized> TextOperand<'a, T> {
    #[inline(always)]
    pub fn __profiler_value_ref(&self) -> ValueRef<'a> {
        ValueRef::Text(T::as_ref(self.0.0))
    }
}

impl<'a, T: ?Sized> OtherOperand<'a, T> {
    #[inline(always)]
    pub fn __profiler_value_ref(&self) -> ValueRef<'a>
    where
        T: Recordable,
    {
        T::to_value_ref(self.0)
    }
}

impl<'a, T: ?Sized> Deref for Operand<'a, T> {
    type Target = TextOperand<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a, T: ?Sized> Deref for TextOperand<'a, T> {
    type Target = OtherOperand<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
