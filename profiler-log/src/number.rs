//! A recorded value, with its exact bits.

use std::fmt;

/// An integer, float or bool. Equality is that of the bits, so a NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Number {
    /// Any integer that fits, whatever its type was.
    Int(i128),
    /// A `u128` above `i128::MAX`.
    Huge(u128),
    /// The bits of an `f32`.
    F32(u32),
    /// The bits of an `f64`.
    F64(u64),
    /// A bool.
    Bool(bool),
}

impl Number {
    /// The nearest `f64`; a bool is 0 or 1.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Huge(value) => value as f64,
            Self::F32(bits) => f32::from_bits(bits).into(),
            Self::F64(bits) => f64::from_bits(bits),
            Self::Bool(value) => value.into(),
        }
    }

    /// The key of its field in the log.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Int(_) | Self::Huge(_) => "int",
            Self::F32(_) => "f32",
            Self::F64(_) => "f64",
            Self::Bool(_) => "bool",
        }
    }
}

#[cfg(feature = "read")]
impl Number {
    /// The number that [`Number::key`] and `Display` wrote.
    pub(crate) fn parse(key: &[u8], text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let nan_bits = text.strip_prefix("NaN(").and_then(|rest| rest.strip_suffix(')'));
        match (key, nan_bits) {
            (b"int", _) => text.parse().map(Self::Int).or(text.parse().map(Self::Huge)).ok(),
            (b"bool", _) => text.parse().map(Self::Bool).ok(),
            (b"f32", Some(bits)) => u32::from_str_radix(bits, 16).map(Self::F32).ok(),
            (b"f64", Some(bits)) => u64::from_str_radix(bits, 16).map(Self::F64).ok(),
            (b"f32", None) => text.parse().map(f32::to_bits).map(Self::F32).ok(),
            (b"f64", None) => text.parse().map(f64::to_bits).map(Self::F64).ok(),
            _ => None,
        }
    }
}

/// The shortest text that gives the same bits back. A NaN shows them in hexadecimal.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Huge(value) => write!(f, "{value}"),
            Self::F32(bits) if f32::from_bits(bits).is_nan() => write!(f, "NaN({bits:x})"),
            Self::F64(bits) if f64::from_bits(bits).is_nan() => write!(f, "NaN({bits:x})"),
            Self::F32(bits) => write!(f, "{:?}", f32::from_bits(bits)),
            Self::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Self::Bool(value) => write!(f, "{value}"),
        }
    }
}
