//! `#[perf]` on an impl block, a trait or a module.
//!
//! Each member gets a `#[perf]` of its own, after its other attributes. One that the user wrote,
//! under whatever name or `cfg_attr`, therefore runs first and absorbs it.

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use crate::item::{Attribute, Item, Kind};
use crate::options::{Library, Options};
use crate::tokens::{
    Error, Look, code, contents, group, invisible_contents, refill, split_inner_attributes,
};

pub(crate) fn instrument(
    item: &Item,
    body: &Group,
    options: &Options,
) -> Result<TokenStream, Error> {
    if let Some(key) = options.key("name").or(options.key("dynamic")) {
        return Err(Error::new(key, "a name is for one function; put it there"));
    }
    let library = options.library();
    let tokens = contents(body);
    let (attributes, members) = split_inner_attributes(&tokens);
    let members = members.split_inclusive(ends_member).flat_map(|tokens| {
        let mut member = Item::parse(tokens.iter().cloned());
        if member.kind() != Kind::Other {
            let bequest = group(Delimiter::Parenthesis, options.bequest(&library));
            member.attributes.push(perf_attribute(&library, Span::call_site(), [bequest]));
        }
        spare_the_import(&mut member, &library);
        member.to_tokens()
    });
    let body = refill(body, attributes.iter().cloned().chain(members));
    Ok(item.clone().with_body(body).to_tokens())
}

/// This also cuts after the braces of a constant or a const generic argument. That does no harm,
/// as what follows there cannot look like the start of an item.
fn ends_member(token: &TokenTree) -> bool {
    match invisible_contents(token) {
        Some(fragment) => fragment.last().is_some_and(ends_member),
        None => Some(token).is_punct(';') || Some(token).is_block(),
    }
}

fn perf_attribute(
    library: &Library,
    place: Span,
    arguments: impl IntoIterator<Item = TokenTree>,
) -> Attribute {
    Attribute::new(library.path(place).chain(code("::perf")).chain(arguments))
}

/// Lets a module say `#[perf(skip)]` whether or not it imports `perf`.
fn spare_the_import(member: &mut Item, library: &Library) {
    for attribute in member.attributes.iter_mut().filter(|it| it.is_any(&["perf"])) {
        let arguments = attribute.contents().split_off(1);
        *attribute = perf_attribute(library, attribute.brackets.span(), arguments);
    }
    if member.keyword().is("use") && names_perf(&member.tokens) {
        member.attributes.push(Attribute::new(code("allow(unused_imports)")));
    }
}

fn names_perf(tokens: &[TokenTree]) -> bool {
    tokens.iter().any(|token| match token {
        TokenTree::Group(list) => names_perf(&contents(list)),
        _ => Some(token).is("perf"),
    })
}
