//! Values in a form that can be sorted, and the tolerance within which two of them agree.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use profiler_log::{Datum, Number};

const SIGN: u64 = 1 << 63;
const NEGATIVE: u64 = 0;
const NATURAL: u64 = 1;
const FLOAT: u64 = 2;
const NAN: u64 = 3;
const BOOL: u64 = 4;
const TEXT: u64 = 5;

/// A value's class, such as [`FLOAT`], followed by 128 bits. An `f32` has the key of the `f64` that
/// equals it. All NaNs share one key, because Rust lets the optimiser choose a NaN's bits. A text's
/// bits are its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ValueKey(pub(super) [u64; 3]);

impl ValueKey {
    pub(super) fn of(datum: &Datum) -> Self {
        let number = match datum {
            Datum::Number(number) => *number,
            Datum::Text(text) => return Self([TEXT, hash((0, text)), hash((1, text))]),
        };
        let wide = |class, bits: u128| Self([class, (bits >> 64) as u64, bits as u64]);
        match number {
            Number::Int(value) => wide(if value < 0 { NEGATIVE } else { NATURAL }, value as u128),
            Number::Huge(value) => wide(NATURAL, value),
            Number::Bool(value) => wide(BOOL, value.into()),
            float if float.to_f64().is_nan() => wide(NAN, 0),
            float => {
                let bits = float.to_f64().to_bits();
                // This makes the bits sort in the order of the numbers.
                Self([FLOAT, 0, if bits & SIGN == 0 { bits | SIGN } else { !bits }])
            }
        }
    }

    pub(super) fn float(self) -> Option<f64> {
        let [class, _, bits] = self.0;
        (class == FLOAT).then(|| f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN }))
    }
}

pub(super) fn hash(what: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(what)
}

/// How far two floats may be apart. It is enough that they are within one of the bounds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub relative: Option<f64>,
    pub absolute: Option<f64>,
}

impl Tolerance {
    /// Whether only an equal key agrees with this one.
    pub(super) fn is_exact_for(self, key: ValueKey) -> bool {
        self.relative.or(self.absolute).is_none() || !key.float().is_some_and(f64::is_finite)
    }

    pub(super) fn agree(self, a: ValueKey, b: ValueKey) -> bool {
        match (a.float(), b.float()) {
            (Some(x), Some(y)) if !self.is_exact_for(a) && !self.is_exact_for(b) => {
                let relative = self.relative.unwrap_or(0.0) * x.abs().max(y.abs());
                (x - y).abs() <= relative.max(self.absolute.unwrap_or(0.0))
            }
            _ => a == b,
        }
    }
}
