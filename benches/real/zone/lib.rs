//! Tracy's counterpart of `#[perf]`, so that both can be put on the same functions.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Opens a zone, named after the function, at the start of its body.
#[proc_macro_attribute]
pub fn zone(_options: TokenStream, function: TokenStream) -> TokenStream {
    let mut tokens = Vec::from_iter(function);
    let Some(TokenTree::Group(body)) = tokens.pop() else { panic!("the function has no body") };
    let mut statements: TokenStream = "let _zone = ::tracy_client::span!();".parse().unwrap();
    statements.extend(body.stream());
    tokens.push(Group::new(Delimiter::Brace, statements).into());
    tokens.into_iter().collect()
}
