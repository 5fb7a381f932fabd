//! What `perf_value!` accepts.
#![allow(missing_docs, reason = "public only for the macros")]

/// A number on its way to the recorder.
#[derive(Clone, Copy, Debug)]
pub enum Bits {
    Signed(i128),
    Unsigned(u128),
    F32(f32),
    F64(f64),
    Bool(bool),
}

#[diagnostic::on_unimplemented(
    message = "`perf_value!` records an integer, a float or a bool, not `{Self}`"
)]
pub trait Recordable {
    fn to_bits(&self) -> Bits;
}

macro_rules! recordable {
    ($variant:ident($wide:ty): $($number:ty),*) => {$(
        impl Recordable for $number {
            #[inline(always)]
            fn to_bits(&self) -> Bits {
                Bits::$variant(*self as $wide)
            }
        }
    )*};
}

recordable!(Signed(i128): i8, i16, i32, i64, i128, isize);
recordable!(Unsigned(u128): u8, u16, u32, u64, u128, usize);
recordable!(F32(f32): f32);
recordable!(F64(f64): f64);
recordable!(Bool(bool): bool);

impl<T: Recordable> Recordable for &T {
    #[inline(always)]
    fn to_bits(&self) -> Bits {
        T::to_bits(self)
    }
}

impl<T: Recordable> Recordable for &mut T {
    #[inline(always)]
    fn to_bits(&self) -> Bits {
        T::to_bits(self)
    }
}
