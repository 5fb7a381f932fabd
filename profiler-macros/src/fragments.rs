//! Keeps the fragments of `macro_rules!` whole in an item's signature and in options.
//!
//! The compiler wraps a fragment such as `$sum` in an invisible group, so that `$sum * 2` is never
//! read as `1 + 2 * 2`. But it ignores that group once a procedural macro has split the stream that
//! holds it. So streams are passed on whole wherever possible. Where one has to be split,
//! parentheses replace the group. Tokens inside brackets of any kind are not affected, because
//! their stream stays whole.

use proc_macro::{Delimiter, TokenTree};

use crate::tokens::{TokenTests, find_outside_generics, group, invisible_contents, is_arrow};

/// Protects the tokens of an expression, such as an option or the value of a constant.
pub(crate) fn in_expression(tokens: &[TokenTree]) -> Vec<TokenTree> {
    parenthesise(tokens, |fragment, next| match fragment {
        // `-1.abs()` needs parentheses, but `Size::<-1>` must not have them.
        [_, TokenTree::Literal(_)] if fragment.first().is_punct('-') => next.is_punct('.'),
        [_, _] if fragment.first().is_punct('\'') => false,
        _ => !is_path(fragment),
    })
}

/// Protects the tokens of a signature or of the header of an impl block. There the only operator
/// is the `+` between bounds, as in `&dyn Read + Send`.
pub(crate) fn in_signature(tokens: &[TokenTree]) -> Vec<TokenTree> {
    parenthesise(tokens, |fragment, _| {
        find_outside_generics(fragment, |index| fragment.get(index).is_punct('+')).is_some()
    })
}

/// Puts parentheses around each fragment for which `needs_them` returns true. That function gets
/// the fragment's tokens and the token after it.
fn parenthesise(
    tokens: &[TokenTree],
    needs_them: impl Fn(&[TokenTree], Option<&TokenTree>) -> bool,
) -> Vec<TokenTree> {
    let protect = |(index, token): (usize, &TokenTree)| match compound(token) {
        Some(fragment) if needs_them(&fragment, tokens.get(index + 1)) => {
            group(Delimiter::Parenthesis, [token.clone()])
        }
        _ => token.clone(),
    };
    tokens.iter().enumerate().map(protect).collect()
}

/// The tokens of `token`, if it is a fragment of more than one token.
fn compound(token: &TokenTree) -> Option<Vec<TokenTree>> {
    invisible_contents(&Some(token).visible()?).filter(|fragment| fragment.len() > 1)
}

/// Whether the fragment is a path such as `a::B<C>::d`, which needs no parentheses.
fn is_path(fragment: &[TokenTree]) -> bool {
    let count = |sign| fragment.iter().filter(|&token| Some(token).is_punct(sign)).count();
    let arrows = (0..fragment.len()).filter(|&index| is_arrow(fragment, index)).count();
    let is_not_of_path = |index: usize| {
        let (token, next) = (fragment.get(index), fragment.get(index + 1));
        let ends_segment = token.word().is_some() || token.is_punct('>');
        !(ends_segment && next.word().is_none() || token.is_punct(':'))
    };
    count('<') + arrows == count('>') && find_outside_generics(fragment, is_not_of_path).is_none()
}
