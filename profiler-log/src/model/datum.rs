//! What a value holds: a number or a text.

use std::fmt;
use std::sync::Arc;

use crate::{Number, printable};

/// What one `perf_value!` recorded. A text never equals a number, even if it is all digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    /// An integer, float or bool.
    Number(Number),
    /// A text. It is not in the catalog, because a run can have any number of distinct ones.
    Text(Arc<str>),
}

impl Datum {
    /// How much of a text is recorded.
    pub const MAX_TEXT_BYTES: usize = 256;
    /// Follows what was kept of a longer text.
    pub const CUT_MARK: &str = "…";
    /// The code of a text in the compact log, after those of [`Number::to_bits`].
    pub(crate) const TEXT_CODE: u16 = 5;

    /// The number, if it is one.
    #[inline]
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    /// The text, if it is one.
    #[inline]
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text),
        }
    }

    /// Whether it is only the start of a longer text. Two such texts can be equal although the
    /// originals differed.
    pub fn is_cut(&self) -> bool {
        // Cutting at a character's boundary drops at most three more bytes, and the mark adds
        // three.
        self.text()
            .is_some_and(|it| it.len() >= Self::MAX_TEXT_BYTES && it.ends_with(Self::CUT_MARK))
    }
}

impl From<Number> for Datum {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// A text is shown in quotes, with its control characters escaped.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "\"{}\"", printable(text)),
        }
    }
}
