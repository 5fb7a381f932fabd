//! Puts an attribute on every function in a source file, in macros too.

use proc_macro2::{Delimiter, LineColumn, TokenStream, TokenTree};

const QUALIFIERS: &[&str] = &["pub", "default", "const", "async", "unsafe", "extern"];

/// Inserts `attribute` before each function that has a body, on the same line. Returns the new
/// source and the number of those functions.
pub(crate) fn annotate(source: &str, attribute: &str) -> (String, usize) {
    let mut places = Vec::new();
    find_functions(source.parse().unwrap_or_default(), &mut places);
    places.sort();
    let mut lines: Vec<String> = source.split_inclusive('\n').map(String::from).collect();
    for place in places.iter().rev() {
        let line = &mut lines[place.line - 1];
        let offset = line.chars().take(place.column).map(char::len_utf8).sum();
        line.insert_str(offset, attribute);
    }
    (lines.concat(), places.len())
}

fn find_functions(stream: TokenStream, places: &mut Vec<LineColumn>) {
    let tokens = Vec::from_iter(stream);
    for (index, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        match token {
            TokenTree::Group(group) if !has_own_syntax(before, after) => {
                find_functions(group.stream(), places);
            }
            TokenTree::Ident(word) if word == "fn" && is_definition(after) => {
                places.extend(start_of_function(&tokens[..=index]));
            }
            _ => {}
        }
    }
}

/// Whether the group between these tokens is the pattern of a macro, or the input of a macro that
/// takes no attributes.
fn has_own_syntax(before: &[TokenTree], after: &[TokenTree]) -> bool {
    matches!(after, [equals, arrow, ..] if is(equals, "=") && is(arrow, ">"))
        || matches!(before, [.., name, sign] if is(name, "pin_project") && is(sign, "!"))
}

/// Whether a name follows `fn`, and then a body.
fn is_definition(after: &[TokenTree]) -> bool {
    let is_body = |token: &TokenTree| is_group(token, Delimiter::Brace);
    after.first().is_some_and(|name| !is_group(name, Delimiter::Parenthesis))
        && after.iter().find(|token| is_body(token) || is(token, ";")).is_some_and(is_body)
}

/// Where the function starts whose `fn` is the last of `tokens`, counting its qualifiers. `None` if
/// the function may be `const`.
fn start_of_function(tokens: &[TokenTree]) -> Option<LineColumn> {
    let mut start = tokens.len() - 1;
    loop {
        start -= match &tokens[..start] {
            [.., last] if is(last, "const") || is(last, "?") => return None,
            [.., dollar, _] if is(dollar, "$") => 2,
            [.., word, TokenTree::Group(_)] if is(word, "pub") => 2,
            [.., TokenTree::Literal(_)] => 1,
            [.., last] if QUALIFIERS.iter().any(|word| is(last, word)) => 1,
            _ => return Some(tokens[start].span().start()),
        };
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)
}
