//! A recorded value, with its exact bits.

use std::cmp::Ordering;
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

    /// Compares numbers of any types by their value. A NaN sorts beyond the infinity of its sign.
    #[inline]
    pub fn cmp_size(self, other: Self) -> Ordering {
        if let (Self::Int(left), Self::Int(right)) = (self, other) {
            return left.cmp(&right);
        }
        // Large integers that differ can convert to the same float.
        let exactly = |number: Self| match number {
            Self::Int(value) => (value, 0),
            Self::Huge(value) => (i128::MAX, value),
            other => (other.to_f64() as i128, 0),
        };
        self.to_f64().total_cmp(&other.to_f64()).then_with(|| exactly(self).cmp(&exactly(other)))
    }

    /// A code for its type, and its bits. Integers near 0 have few bits, whatever their sign.
    #[inline]
    pub(crate) fn to_bits(self) -> (u16, u128) {
        match self {
            Self::Int(value) => (0, ((value << 1) ^ (value >> 127)) as u128),
            Self::Huge(value) => (1, value),
            Self::F32(bits) => (2, bits.into()),
            Self::F64(bits) => (3, bits.into()),
            Self::Bool(value) => (4, value.into()),
        }
    }

    /// Undoes [`Self::to_bits`]. `None` for an unknown code.
    pub(crate) fn from_bits(code: u16, bits: u128) -> Option<Self> {
        Some(match code {
            0 => Self::Int((bits >> 1) as i128 ^ -((bits & 1) as i128)),
            1 => Self::Huge(bits),
            2 => Self::F32(bits as u32),
            3 => Self::F64(bits as u64),
            4 => Self::Bool(bits != 0),
            _ => return None,
        })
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
        let text = std::str::from_utf8(text).ok()?;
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

/// The shortest text that parses to the same bits. A NaN shows its bits in hexadecimal.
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
