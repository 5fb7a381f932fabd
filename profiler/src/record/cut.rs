//! Text that is cut to a limit, and says so.

use std::fmt;

/// Ends a text that was cut.
pub(super) const MARK: &str = "…";

/// As many whole characters from the start of `text` as fit in `max_bytes`.
#[inline]
pub(super) fn prefix_within(text: &str, max_bytes: usize) -> &str {
    (0..=max_bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// A text within a limit. It allocates nothing, and is displayed with its mark.
#[derive(Clone, Copy)]
pub(super) struct Cut<'a> {
    pub(super) kept: &'a str,
    /// [`MARK`], or empty if the text is whole.
    pub(super) mark: &'static str,
}

impl<'a> Cut<'a> {
    /// `max_bytes` includes the mark, and must have room for it.
    #[inline]
    pub(super) fn new(text: &'a str, max_bytes: usize) -> Self {
        if text.len() <= max_bytes {
            return Self { kept: text, mark: "" };
        }
        Self { kept: prefix_within(text, max_bytes - MARK.len()), mark: MARK }
    }

    /// Whether it is displayed as `text`.
    #[inline]
    pub(super) fn is(self, text: &str) -> bool {
        // Comparing with an empty mark would hand its dangling address to `memcmp`. With AVX-512
        // that takes as long as several scopes.
        match self.mark {
            MARK => text.strip_suffix(MARK) == Some(self.kept),
            _ => text == self.kept,
        }
    }
}

impl fmt::Display for Cut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kept, self.mark)
    }
}

#[cfg(test)]
mod tests {
    use super::Cut;

    #[test]
    fn only_text_beyond_the_limit_is_cut_and_marked() {
        for (text, shown) in [("12345678", "12345678"), ("123456789", "12345…"), ("字字字", "字…")]
        {
            let cut = Cut::new(text, 8);
            assert_eq!(cut.to_string(), shown);
            assert!(cut.is(shown) && cut.is(text) == (text == shown));
        }
    }
}
