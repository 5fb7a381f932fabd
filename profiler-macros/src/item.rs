//! Parses just enough of an item to tell what kind it is.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

use crate::fragments;
use crate::options::INHERITED;
use crate::tokens::{
    Error, TokenTests, code, contents, find_outside_generics, group, invisible_contents,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Function,
    /// An impl block, a trait or a module.
    Container,
    Other,
}

/// An outer attribute, `#[...]`.
#[derive(Clone)]
pub(crate) struct Attribute {
    pound: TokenTree,
    pub(crate) brackets: Group,
}

impl Attribute {
    pub(crate) fn new(inner: impl IntoIterator<Item = TokenTree>) -> Self {
        let tokens: Vec<_> =
            code("#").into_iter().chain([group(Delimiter::Bracket, inner)]).collect();
        Self::split_off(&tokens).0.remove(0)
    }

    /// Returns the attributes that `tokens` start with, and the remaining tokens.
    pub(crate) fn split_off(mut tokens: &[TokenTree]) -> (Vec<Self>, &[TokenTree]) {
        let mut attributes = Vec::new();
        while let (true, Some(brackets)) =
            (tokens.first().is_punct('#'), tokens.get(1).group(Delimiter::Bracket))
        {
            attributes.push(Self { pound: tokens[0].clone(), brackets });
            tokens = &tokens[2..];
        }
        (attributes, tokens)
    }

    pub(crate) fn contents(&self) -> Vec<TokenTree> {
        let tokens = contents(&self.brackets);
        tokens.first().and_then(invisible_contents).filter(|_| tokens.len() == 1).unwrap_or(tokens)
    }

    pub(crate) fn is_any(&self, names: &[&str]) -> bool {
        let tokens = self.contents();
        tokens.first().is_any(names) && !tokens.get(1).is_punct(':')
    }

    fn arguments(&self) -> Vec<TokenTree> {
        let parentheses = self.contents().last().group(Delimiter::Parenthesis);
        parentheses.as_ref().map(contents).unwrap_or_default()
    }

    pub(crate) fn to_tokens(&self) -> [TokenTree; 2] {
        [self.pound.clone(), self.brackets.clone().into()]
    }
}

#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) attributes: Vec<Attribute>,
    /// The tokens after the attributes, from the visibility to the end.
    pub(crate) tokens: Vec<TokenTree>,
    /// The stream that the compiler gave us, for as long as the item has not been changed.
    original: Option<TokenStream>,
}

impl Item {
    pub(crate) fn parse(stream: TokenStream) -> Self {
        let item = Self::from_tokens(stream.clone().into_iter().collect());
        Self { original: Some(stream), ..item }
    }

    pub(crate) fn from_tokens(tokens: Vec<TokenTree>) -> Self {
        let mut item = Self { attributes: Vec::new(), tokens, original: None };
        loop {
            let (attributes, rest) = Attribute::split_off(&item.tokens);
            item.attributes.extend(attributes);
            item.tokens = rest.to_vec();
            // A `$vis`, or a whole `$item`, comes in an invisible group, which is opened here.
            let Some(fragment) = item.tokens.first().and_then(invisible_contents) else {
                return item;
            };
            item.tokens.splice(..1, fragment);
        }
    }

    /// Removes the attribute that an enclosing `#[perf]` added, and returns its arguments.
    pub(crate) fn take_inherited_arguments(&mut self) -> Option<TokenStream> {
        let index = self.attributes.iter().position(|it| it.arguments().first().is(INHERITED))?;
        self.original = None;
        Some(self.attributes.remove(index).arguments().into_iter().collect())
    }

    /// The index in `tokens` of the keyword that says what the item is, such as `fn` or `impl`.
    pub(crate) fn keyword_index(&self) -> usize {
        let is_qualifier = |index: &usize| {
            let token = self.tokens.get(*index);
            let is_constant = token.is("const") && self.tokens.get(index + 2).is_punct(':');
            token.is_any(&["pub", "default", "const", "async", "unsafe", "extern"]) && !is_constant
                || token.group(Delimiter::Parenthesis).is_some()
                || matches!(token.visible(), Some(TokenTree::Literal(_)))
        };
        (0..self.tokens.len()).take_while(is_qualifier).count()
    }

    pub(crate) fn keyword(&self) -> Option<&TokenTree> {
        self.tokens.get(self.keyword_index())
    }

    pub(crate) fn qualifier(&self, word: &str) -> Option<&TokenTree> {
        self.tokens[..self.keyword_index()].iter().find(|&token| Some(token).is(word))
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.keyword().word().as_deref() {
            Some("fn") => Kind::Function,
            Some("impl" | "trait" | "mod") => Kind::Container,
            _ => Kind::Other,
        }
    }

    pub(crate) fn body(&self) -> Option<Group> {
        self.tokens.last().group(Delimiter::Brace)
    }

    /// The error to report if this is a function in which no scope can run.
    pub(crate) fn why_unprofilable(&self) -> Option<Error> {
        if let Some(token) = self.qualifier("const") {
            return Some(Error::new(token.span(), "a `const fn` cannot be profiled"));
        }
        let is_naked =
            |it: &&Attribute| it.is_any(&["unsafe"]) && it.arguments().first().is("naked");
        let naked = self.attributes.iter().find(is_naked)?;
        Some(Error::new(naked.brackets.span(), "a naked function cannot be profiled"))
    }

    /// The item with another body.
    pub(crate) fn with_body(self, body: TokenTree) -> Self {
        let last = self.tokens.len() - 1;
        self.with_token(last, body)
    }

    pub(crate) fn with_token(mut self, index: usize, token: TokenTree) -> Self {
        self.tokens[index] = token;
        Self { original: None, ..self }
    }

    pub(crate) fn to_tokens(&self) -> TokenStream {
        self.original.clone().unwrap_or_else(|| {
            let has_value = self.keyword().is_any(&["const", "static"]);
            let value = start_of_value(&self.tokens).filter(|_| has_value);
            let (signature, value) = self.tokens.split_at(value.unwrap_or(self.tokens.len()));
            let attributes = self.attributes.iter().flat_map(Attribute::to_tokens);
            attributes
                .chain(fragments::in_signature(signature))
                .chain(fragments::in_expression(value))
                .collect()
        })
    }
}

/// The index of the `=` in a constant or a type alias.
fn start_of_value(tokens: &[TokenTree]) -> Option<usize> {
    find_outside_generics(tokens, |index| tokens.get(index).is_punct('='))
}

/// The number of tokens of the first item in `tokens`.
pub(crate) fn length_of_first(tokens: &[TokenTree]) -> usize {
    let may_end = |index: usize| may_end_item(&tokens[index]) || tokens.get(index).is_punct('=');
    let end = find_outside_generics(tokens, may_end).and_then(|index| match tokens.get(index) {
        // After an `=`, braces belong to the value, and only a semicolon ends the item.
        sign if sign.is_punct('=') => {
            (index..tokens.len()).find(|&at| tokens.get(at).is_punct(';'))
        }
        _ => Some(index),
    });
    end.map_or(tokens.len(), |end| end + 1)
}

fn may_end_item(token: &TokenTree) -> bool {
    match invisible_contents(token) {
        Some(fragment) => fragment.last().is_some_and(may_end_item),
        None => Some(token).is_punct(';') || Some(token).is_block(),
    }
}
