//! The arguments of an `async fn`, whose body moves into an inner future.
//!
//! The inner future binds each argument anew, as the compiler does for the outer one. It thus owns
//! them all, used or not, and drops them in the usual order.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::item::Attribute;
use crate::options::{Library, Options};
use crate::tokens::{Look, contents, find_outside_generics, group, hidden, is_operator};

#[derive(Default)]
pub(crate) struct Arguments {
    /// For the signature, with a plain name for each pattern.
    pub(crate) list: TokenStream,
    /// `self`, which cannot be bound anew.
    pub(crate) receiver: Option<TokenTree>,
    /// The statements that bind the user's patterns.
    pub(crate) bindings: TokenStream,
}

impl Arguments {
    pub(crate) fn parse(mut tokens: &[TokenTree], options: &Options, library: &Library) -> Self {
        let mut arguments = Self::default();
        let mut position = 0;
        while !tokens.is_empty() {
            let comma = find_outside_generics(tokens, |index| tokens.get(index).is_punct(','));
            let (argument, rest) = tokens.split_at(comma.map_or(tokens.len(), |comma| comma + 1));
            arguments.add(position, argument, options, library);
            (tokens, position) = (rest, position + 1);
        }
        arguments
    }

    fn add(&mut self, position: usize, tokens: &[TokenTree], options: &Options, library: &Library) {
        let (attributes, argument) = Attribute::split_off(tokens);
        let (pattern, typed) = argument.split_at(end_of_pattern(argument));
        if pattern.last().is("self") {
            self.receiver = pattern.last().cloned();
            self.list.extend(tokens.iter().cloned());
            return;
        }
        let is_name = pattern.len() == 1 + usize::from(pattern.first().is("mut"));
        let name = pattern.last().word().filter(|name| is_name && name != "_");
        let is_in_options = variables(pattern).iter().any(|name| options.mentions(name));
        let (rule, outer) = match name {
            Some(_) if is_in_options => ("bind_used", pattern[pattern.len() - 1].clone()),
            // Clippy would blame the user for our use of it.
            Some(name) if name.starts_with('_') => ("bind_name", hidden(&name)),
            Some(_) => ("bind_name", pattern[pattern.len() - 1].clone()),
            // The options come first, so the outer function must take it apart. The inner future
            // captures the pieces that it uses.
            None if is_in_options => return self.list.extend(tokens.iter().cloned()),
            None => ("bind_pattern", hidden(&format!("argument{position}"))),
        };

        let select = |keep: &dyn Fn(&Attribute) -> bool| -> Vec<_> {
            attributes.iter().filter(|it| keep(it)).flat_map(Attribute::to_tokens).collect()
        };
        let is_lint = |it: &Attribute| it.is_any(&["allow", "expect", "warn", "deny", "forbid"]);
        self.list.extend(select(&|it| !it.is_any(&["expect"])));
        self.list.extend([outer.clone()].into_iter().chain(typed.iter().cloned()));
        let parts = [
            group(Delimiter::Bracket, select(&is_lint)),
            group(Delimiter::Bracket, pattern.iter().cloned()),
            outer,
        ];
        self.bindings.extend(select(&|it| it.is_any(&["cfg"])));
        self.bindings.extend(library.call(Span::call_site(), rule, parts));
    }
}

/// The words of a pattern that may be variables.
fn variables(pattern: &[TokenTree]) -> Vec<String> {
    let in_token = |token: &TokenTree| match token {
        TokenTree::Group(inner) => variables(&contents(inner)),
        _ if Some(token).is_any(&["_", "mut", "ref"]) => Vec::new(),
        _ => Vec::from_iter(Some(token).word().filter(|it| !it.starts_with(char::is_uppercase))),
    };
    pattern.iter().flat_map(in_token).collect()
}

/// The `:` before the type, or for `self` without a type the `,` or the end.
fn end_of_pattern(tokens: &[TokenTree]) -> usize {
    let is_path = |index: usize| is_operator(tokens, index, [':', ':']);
    let is_end = |index: usize| {
        let in_path = is_path(index) || index > 0 && is_path(index - 1);
        tokens.get(index).is_punct(',') || tokens.get(index).is_punct(':') && !in_path
    };
    find_outside_generics(tokens, is_end).unwrap_or(tokens.len())
}
