//! `#[perf]` on a function: the parts that are the same with the feature off and on.

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use crate::item::Item;
use crate::options::{Library, Options};
use crate::tokens::{Error, TokenTests, at, code, contents, invisible_contents, refill};

pub(crate) struct Function<'a> {
    pub(crate) item: &'a Item,
    pub(crate) body: Group,
    pub(crate) options: &'a Options,
}

impl<'a> Function<'a> {
    pub(crate) fn new(item: &'a Item, body: Group, options: &'a Options) -> Result<Self, Error> {
        let function = Self { item, body, options };
        match options.key("sync") {
            Some(sync) if function.is_async() || ends_in_async_block(&contents(&function.body)) => {
                Err(Error::new(sync, "`sync` does not apply to a future"))
            }
            _ => Ok(function),
        }
    }

    pub(crate) fn is_async(&self) -> bool {
        self.item.qualifier("async").is_some()
    }

    /// The function as it was written. If an option is an expression, one statement is added, which
    /// lets the compiler check the expression but never evaluates it.
    pub(crate) fn without_recording(&self) -> TokenStream {
        if !self.options.has_expressions() {
            return self.item.to_tokens();
        }
        let start = match self.is_async() {
            true => self.with_options("check_options"),
            false => self.scope(),
        };
        let mut body = self.prepend(start, &self.body);
        // Clippy requires the bodies of these two methods to be one particular expression, unless a
        // macro wrote the body.
        if Some(self.name()).is_any(&["clone", "partial_cmp"]) {
            body.set_span(Span::call_site());
        }
        self.item.clone().with_body(body).to_tokens()
    }

    pub(crate) fn name(&self) -> &TokenTree {
        &self.item.tokens[self.item.keyword_index() + 1]
    }

    /// The statement that makes the rest of the function a scope.
    pub(crate) fn scope(&self) -> TokenStream {
        let slots = self.options.site_slots().into_iter().chain(self.options.slots(&["sync"]));
        self.options.library().call(self.name().span(), "function_scope", slots)
    }

    /// A call of one of the rules of `__perf_attribute!` that take all the options except `sync`.
    pub(crate) fn with_options(&self, rule: &str) -> TokenStream {
        self.options.library().call(self.name().span(), rule, self.options.site_slots())
    }

    /// `body` with `start` before its statements.
    pub(crate) fn prepend(&self, start: TokenStream, body: &Group) -> TokenTree {
        self.nest(body, |block| start.into_iter().chain([block]).collect())
    }

    /// Moves the statements of `body` into an inner block, and lets `surround` add statements
    /// around that block.
    ///
    /// The inner block keeps the items that the user declares in the body from shadowing names in
    /// the options. Both blocks have the user's span, because the span's edition decides when
    /// temporaries are dropped.
    pub(crate) fn nest(
        &self,
        body: &Group,
        surround: impl FnOnce(TokenTree) -> TokenStream,
    ) -> TokenTree {
        let (attributes, statements) = split_inner_attributes(body, self.options.library());
        // Without this item, a block that holds a single expression would get the warning
        // `unused_braces`.
        let inner = [code("const _: () = ();"), statements].into_iter().collect();
        let inner = at(body.span(), Group::new(Delimiter::Brace, inner).into());
        refill(body, attributes.into_iter().chain(surround(inner)))
    }
}

/// The leading `#![...]` of a block, and its statements.
fn split_inner_attributes(block: &Group, library: &Library) -> (Vec<TokenTree>, TokenStream) {
    let tokens = contents(block);
    let (attributes, statements) = crate::tokens::split_inner_attributes(&tokens);
    let statements = if attributes.is_empty() {
        block.stream()
    } else if statements.iter().any(|token| invisible_contents(token).is_some()) {
        // A `macro_rules!` macro does the splitting here, because only it can leave the fragments
        // whole.
        let whole = Group::new(Delimiter::Brace, block.stream());
        library.call(block.span(), "without_inner_attributes", [whole.into()])
    } else {
        statements.iter().cloned().collect()
    };
    (attributes.to_vec(), statements)
}

/// Whether the last tokens are `async {}` or `pin(async {})`, with or without `move`.
fn ends_in_async_block(tokens: &[TokenTree]) -> bool {
    let mut backwards = tokens.iter().rev().filter(|&token| !Some(token).is("move"));
    let (last, previous) = (backwards.next(), backwards.next());
    match last.group(Delimiter::Parenthesis) {
        Some(argument) => previous.is("pin") && ends_in_async_block(&contents(&argument)),
        None => last.is_block() && previous.is("async"),
    }
}
