//! Keeps `$sum * 2` from becoming `1 + 2 * 2`.
//!
//! The compiler ignores the invisible group around a `macro_rules!` fragment once a procedural macro
//! has taken the tokens around it apart. Where that could matter, real parentheses take its place.

use proc_macro::{Delimiter, TokenStream, TokenTree};

use crate::tokens::{Look, before, find_outside_generics, group, invisible_contents, is_operator};

/// Words that start an item or a statement, which parentheses would break.
const DECLARATIONS: [&str; 9] =
    ["async", "const", "extern", "fn", "impl", "let", "pub", "trait", "unsafe"];

pub(crate) fn take_apart(stream: TokenStream) -> Vec<TokenTree> {
    let tokens: Vec<_> = stream.into_iter().collect();
    let protect = |(index, token): (usize, &TokenTree)| match invisible_contents(token) {
        Some(fragment) if is_compound(&fragment) && is_operand(&tokens, index, &fragment) => {
            group(Delimiter::Parenthesis, [token.clone()])
        }
        _ => token.clone(),
    };
    tokens.iter().enumerate().map(protect).collect()
}

fn is_any_sign(token: Option<&TokenTree>, signs: &str) -> bool {
    signs.chars().any(|sign| token.is_punct(sign))
}

/// Whether an expression, type or pattern has an operator of its own.
fn is_compound(fragment: &[TokenTree]) -> bool {
    if let [only] = fragment {
        return invisible_contents(only).is_some_and(|inner| is_compound(&inner));
    }
    let (first, last) = (fragment.first(), fragment.last());
    let is_declaration = (first.is_any(&DECLARATIONS) || first.is_punct('#')) && last.is_block();
    let is_rest_pattern = fragment.iter().all(|token| Some(token).is_punct('.'));
    if is_declaration || is_rest_pattern || first.is("let") || last.is_punct(';') {
        return false;
    }
    let is_arrow = |index| is_operator(fragment, index, ['-', '>']);
    let arrows = (0..fragment.len()).filter(|&index| is_arrow(index)).count();
    let count = |sign| fragment.iter().filter(|&token| Some(token).is_punct(sign)).count();
    let is_own_operator = |index: usize| {
        let token = fragment.get(index);
        is_any_sign(token, "+-*/%^&|=") && !is_arrow(index)
            || is_operator(fragment, index, ['.', '.'])
            || token.is_any(&["as", "break", "if", "match", "return"])
    };
    // Generic arguments are balanced, and hold none of these.
    let is_double =
        |index| ['<', '&', '|'].iter().any(|&it| is_operator(fragment, index, [it, it]));
    first.is_punct('!')
        || count('<') + arrows != count('>')
        || (0..fragment.len()).any(is_double)
        || find_outside_generics(fragment, is_own_operator).is_some()
}

/// Whether an operator, a call or an index touches the fragment at `index`.
fn is_operand(tokens: &[TokenTree], index: usize, fragment: &[TokenTree]) -> bool {
    const OPERATORS: &str = "+-*/%^&|=<>!.?@";
    let (previous, next) = (before(tokens, index, 1), tokens.get(index + 1));
    if let [minus, TokenTree::Literal(_)] = fragment
        && Some(minus).is_punct('-')
    {
        // It may be a pattern's bound or a generic argument, where parentheses are not allowed.
        return next.is_punct('.') && !is_operator(tokens, index + 1, ['.', '.']);
    }
    is_any_sign(previous, OPERATORS)
        || previous.is("mut")
        || is_any_sign(next, OPERATORS)
        || next.is("as")
        || next.group(Delimiter::Parenthesis).or(next.group(Delimiter::Bracket)).is_some()
}
