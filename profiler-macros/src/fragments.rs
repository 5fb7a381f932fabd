//! Keeps the fragments of `macro_rules!` whole in the outline of an item and in options.
//!
//! The compiler wraps a fragment such as `$sum` in an invisible group, so that `$sum * 2` is never
//! read as `1 + 2 * 2`. It ignores that group once a procedural macro has split the stream that
//! holds it. So streams are passed on whole wherever possible. Where one has to be split,
//! parentheses take the group's place. What stands inside brackets of any kind is not affected.

use proc_macro::{Delimiter, TokenTree};

use crate::tokens::{Look, find_outside_generics, group, invisible_contents, is_arrow};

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

/// Puts parentheses round each fragment that needs them, judged by it and the token after it.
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

/// The tokens of a fragment that has more than one.
fn compound(token: &TokenTree) -> Option<Vec<TokenTree>> {
    invisible_contents(&Some(token).visible()?).filter(|fragment| fragment.len() > 1)
}

fn is_path(fragment: &[TokenTree]) -> bool {
    let count = |sign| fragment.iter().filter(|&token| Some(token).is_punct(sign)).count();
    let arrows = (0..fragment.len()).filter(|&index| is_arrow(fragment, index)).count();
    let is_foreign = |index: usize| {
        let (token, next) = (fragment.get(index), fragment.get(index + 1));
        let ends_segment = token.word().is_some() || token.is_punct('>');
        !(ends_segment && next.word().is_none() || token.is_punct(':'))
    };
    count('<') + arrows == count('>') && find_outside_generics(fragment, is_foreign).is_none()
}
