//! `#[perf]` on a function, with the feature on.

mod arguments;
mod awaits;
mod loops;
mod macro_calls;
mod returned;
mod syntax;

use proc_macro::{Delimiter, Group, TokenStream};
use proc_macro2::{Ident, Span};
use quote::quote;

use crate::function::Function;
use crate::tokens::{TokenTests, code, find_outside_generics, has_word, refill};
use arguments::Arguments;
use returned::Returned;
use syntax::Body;

/// Expands `#[perf]` on a function.
///
/// Clippy and rustdoc run no code, so they get the function as it is with the feature off. Many
/// lints look at the shape of a whole body, and any statement of ours could make them appear or
/// disappear.
pub(crate) fn instrument(function: &Function) -> TokenStream {
    // Even a `#[cfg]` on the function itself silences some lints, so the second one goes on a macro
    // call that expands to the function.
    let plain = Group::new(Delimiter::Brace, function.without_recording()).into();
    let parts = [
        code("#[cfg(not(any(clippy, doc)))]"),
        recorded(function),
        code("#[cfg(any(clippy, doc))]"),
        function.options.library().call(function.name().span(), "unchanged", [plain]),
    ];
    parts.into_iter().collect()
}

/// The function as it is compiled when recording. Its body is parsed only if it has to be
/// rewritten.
fn recorded(function: &Function) -> TokenStream {
    let counts_loops = function.options.key("loops").is_some();
    let may_return_future = function.options.key("sync").is_none()
        && has_word(&function.item.tokens, &|word| word == "async" || word.ends_with("Future"));
    if !counts_loops && !may_return_future {
        return starting_with(function, function.scope(), &function.body);
    }

    let Ok(mut body) = Body::parse(&function.body) else { return unreadable(function) };
    if counts_loops {
        loops::count_trips(&mut body, function);
    }
    if function.is_async() && macro_calls::may_hide_await(&mut body.statements) {
        return in_inner_future(function, &body.to_group());
    }
    let start = if function.is_async() {
        awaits::suspend_at_each(&mut body, function);
        begin_call(function)
    } else if may_return_future {
        match returned::record_future(&mut body, function) {
            Returned::NoFuture => function.scope(),
            Returned::AsyncBlocks => let_site(function),
            Returned::OtherFuture => begin_call(function),
        }
    } else {
        function.scope()
    };
    starting_with(function, start, &body.to_group())
}

fn starting_with(function: &Function, start: TokenStream, body: &Group) -> TokenStream {
    function.item.clone().with_body(function.prepend(start, body)).to_tokens()
}

/// Records a function whose body `syn` cannot parse, such as one of edition 2015 that uses `async`
/// as a name. Its loops cannot be counted.
fn unreadable(function: &Function) -> TokenStream {
    let mut body = function.body.clone();
    let loses_counts = function.options.key("loops").is_some()
        && has_word(&function.item.tokens, &|word| ["for", "while", "loop"].contains(&word));
    if loses_counts {
        let warning =
            function.options.library().call(function.name().span(), "warn_unreadable", []);
        let warned = function.prepend(warning, &body);
        body = Some(&warned).group(Delimiter::Brace).unwrap_or(body);
    }
    match function.is_async() {
        true => in_inner_future(function, &body),
        false => starting_with(function, function.scope(), &body),
    }
}

/// Moves the body of an `async fn` into an async block, and records that block's polls. This also
/// catches an `.await` that a macro hides.
fn in_inner_future(function: &Function, body: &Group) -> TokenStream {
    let tokens = &function.item.tokens[function.item.keyword_index()..];
    let parentheses = |index: usize| tokens.get(index).group(Delimiter::Parenthesis);
    let found = find_outside_generics(tokens, |index| parentheses(index).is_some());
    let Some((index, list, arguments)) = found.and_then(|index| {
        let list = parentheses(index)?;
        Some((index, list.clone(), Arguments::parse(&list).ok()?))
    }) else {
        return function.without_recording();
    };
    let Arguments { signature, receiver, packing, unpacking } = arguments;
    // The return type is passed on so that results are coerced to it. Nothing is coerced to `!` or
    // to `impl Trait`. Passing those on would only cause a warning about unreachable code, or make
    // older compilers turn a closure into a function pointer.
    let return_type = tokens.get(index + 3);
    let output = (!return_type.is_punct('!') && !return_type.is("impl")).then(|| local("output"));
    let (packed, site) = (local("arguments"), Tokens::from(function.with_options("enabled_site")));

    let body = function.nest(body, |block| {
        let block = Tokens::from(TokenStream::from(block));
        let parts =
            quote!([#output] [#receiver] #packed { #packing } { #unpacking } { #site } #block);
        let parts = TokenStream::from(parts);
        function.options.library().call(function.name().span(), "inner_future", parts)
    });
    let list = refill(&list, TokenStream::from(signature));
    let item = function.item.clone().with_token(function.item.keyword_index() + index, list);
    item.with_body(body).to_tokens()
}

/// The statement that begins the first poll of the local `call`.
fn begin_call(function: &Function) -> TokenStream {
    let (call, private) = (local("call"), private(function));
    let site = Tokens::from(function.with_options("enabled_site"));
    quote!(let mut #call = #private::FutureRecorder::begin(#site);).into()
}

/// The statement that evaluates the options into the local `site`.
fn let_site(function: &Function) -> TokenStream {
    let (name, site) = (local("site"), Tokens::from(function.with_options("enabled_site")));
    quote!(let #name = #site;).into()
}

type Tokens = proc_macro2::TokenStream;

/// The name of one of our variables. Hygiene keeps it apart from the user's variables, but not from
/// their constants, statics and unit structs, so it also has a prefix.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__profiler_{name}"), Span::mixed_site())
}

/// The path of `profiler::__private`.
fn private(function: &Function) -> Tokens {
    let library = function.options.library().path(proc_macro::Span::call_site());
    let library = Tokens::from(library.collect::<TokenStream>());
    quote!(#library::__private)
}
