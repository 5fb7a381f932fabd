//! Recognising and making tokens.

use proc_macro::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};

/// A compile error at a token.
pub(crate) struct Error {
    span: Span,
    message: String,
}

impl Error {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    pub(crate) fn into_tokens(self) -> TokenStream {
        let message = group(Delimiter::Brace, [Literal::string(&self.message).into()]);
        code("compile_error!").into_iter().chain([message]).map(|it| at(self.span, it)).collect()
    }
}

/// Tests on a token that may be missing. They see through the invisible groups that `macro_rules!`
/// puts around its fragments.
pub(crate) trait TokenTests: Copy {
    /// The token, without any invisible groups around it alone.
    fn visible(self) -> Option<TokenTree>;

    fn word(self) -> Option<String> {
        match self.visible()? {
            TokenTree::Ident(word) => Some(word.to_string()),
            _ => None,
        }
    }

    fn is_any(self, words: &[&str]) -> bool {
        self.word().is_some_and(|word| words.contains(&word.as_str()))
    }

    fn is(self, word: &str) -> bool {
        self.is_any(&[word])
    }

    fn is_punct(self, sign: char) -> bool {
        matches!(self.visible(), Some(TokenTree::Punct(punct)) if punct == sign)
    }

    fn group(self, delimiter: Delimiter) -> Option<Group> {
        match self.visible()? {
            TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
            _ => None,
        }
    }

    fn is_block(self) -> bool {
        self.group(Delimiter::Brace).is_some()
    }
}

impl TokenTests for Option<&TokenTree> {
    fn visible(self) -> Option<TokenTree> {
        match invisible_contents(self?).as_deref() {
            Some([only]) => Some(only).visible(),
            _ => self.cloned(),
        }
    }
}

/// The contents of `token`, if it is an invisible group.
pub(crate) fn invisible_contents(token: &TokenTree) -> Option<Vec<TokenTree>> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => Some(contents(group)),
        _ => None,
    }
}

pub(crate) fn contents(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// Whether `tokens` contain a word that is `wanted`, at any depth.
pub(crate) fn has_word(tokens: &[TokenTree], wanted: &dyn Fn(&str) -> bool) -> bool {
    tokens.iter().any(|token| match token {
        TokenTree::Group(inner) => has_word(&contents(inner), wanted),
        TokenTree::Ident(word) => wanted(&word.to_string()),
        _ => false,
    })
}

/// The token `distance` places before `index`.
pub(crate) fn before(tokens: &[TokenTree], index: usize, distance: usize) -> Option<&TokenTree> {
    tokens.get(index.checked_sub(distance)?)
}

/// Whether `->` starts at `index`.
pub(crate) fn is_arrow(tokens: &[TokenTree], index: usize) -> bool {
    tokens.get(index).is_punct('-') && tokens.get(index + 1).is_punct('>')
}

/// The index of the first token of a type or signature that is `wanted` and not between `<` and
/// `>`.
pub(crate) fn find_outside_generics(
    tokens: &[TokenTree],
    wanted: impl Fn(usize) -> bool,
) -> Option<usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).find(|&index| {
        if tokens.get(index).is_punct('<') {
            depth += 1;
        } else if tokens.get(index).is_punct('>') && !before(tokens, index, 1).is_punct('-') {
            depth = depth.saturating_sub(1);
        }
        depth == 0 && wanted(index)
    })
}

/// Splits the leading `#![...]` off the contents of a block.
pub(crate) fn split_inner_attributes(tokens: &[TokenTree]) -> (&[TokenTree], &[TokenTree]) {
    let is_attribute = |it: &&[TokenTree]| it.first().is_punct('#') && it.get(1).is_punct('!');
    tokens.split_at(3 * tokens.chunks_exact(3).take_while(is_attribute).count())
}

pub(crate) fn code(text: &str) -> TokenStream {
    text.parse().expect("this crate's own snippets are valid tokens")
}

pub(crate) fn group(delimiter: Delimiter, inner: impl IntoIterator<Item = TokenTree>) -> TokenTree {
    Group::new(delimiter, inner.into_iter().collect()).into()
}

pub(crate) fn at(span: Span, mut token: TokenTree) -> TokenTree {
    token.set_span(span);
    token
}

/// A group with the delimiter and the span of `original`, and other contents.
pub(crate) fn refill(original: &Group, inner: impl IntoIterator<Item = TokenTree>) -> TokenTree {
    at(original.span(), group(original.delimiter(), inner))
}
