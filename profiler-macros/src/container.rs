//! `#[perf]` on an impl block, a trait or a module.
//!
//! Each member gets a `#[perf]` of its own, after its other attributes. If the user has written one
//! on the member too, under any name or inside `cfg_attr`, theirs is expanded first. It then
//! removes ours, and inherits its options.

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use crate::item::{self, Attribute, Item, Kind};
use crate::options::{Library, Options};
use crate::tokens::{
    Error, TokenTests, code, contents, group, has_word, refill, split_inner_attributes,
};

/// Returns the container with an attribute on each member that passes `options` on to it.
pub(crate) fn pass_options_down(
    item: &Item,
    body: &Group,
    options: &Options,
    is_recording: bool,
) -> Result<TokenStream, Error> {
    if let Some(key) = options.key("name").or(options.key("dynamic")) {
        return Err(Error::new(key, "a name is for one function; put it there"));
    }
    let tokens = contents(body);
    let members_need_options =
        is_recording || options.has_expressions() || options.key("crate").is_some();
    if !members_need_options && !names_perf(&tokens) {
        return Ok(item.to_tokens());
    }

    let library = options.library();
    let (attributes, mut rest) = split_inner_attributes(&tokens);
    let mut members = TokenStream::from_iter(attributes.iter().cloned());
    while !rest.is_empty() {
        let (first, others) = rest.split_at(item::length_of_first(rest));
        let mut member = Item::from_tokens(first.to_vec());
        if member.kind() != Kind::Other {
            let arguments = group(Delimiter::Parenthesis, options.for_members());
            member.attributes.push(perf_attribute(library, Span::call_site(), [arguments]));
        }
        qualify_perf_attributes(&mut member, library);
        members.extend(member.to_tokens());
        rest = others;
    }
    Ok(item.clone().with_body(refill(body, members)).to_tokens())
}

fn perf_attribute(
    library: &Library,
    place: Span,
    arguments: impl IntoIterator<Item = TokenTree>,
) -> Attribute {
    Attribute::new(library.path(place).chain(code("::perf")).chain(arguments))
}

/// Gives each `#[perf]` on `member` its full path, so that code in a module can write
/// `#[perf(skip)]` without importing `perf`. An import that it does have may then be unused.
fn qualify_perf_attributes(member: &mut Item, library: &Library) {
    for attribute in member.attributes.iter_mut().filter(|it| it.is_any(&["perf"])) {
        let arguments = attribute.contents().split_off(1);
        *attribute = perf_attribute(library, attribute.brackets.span(), arguments);
    }
    if member.keyword().is("use") && names_perf(&member.tokens) {
        member.attributes.push(Attribute::new(code("allow(unused_imports)")));
    }
}

fn names_perf(tokens: &[TokenTree]) -> bool {
    has_word(tokens, &|word| word == "perf")
}
