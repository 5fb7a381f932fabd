//! The arguments of an `async fn` whose body moves into an inner future.
//!
//! The function packs the arguments into nested pairs, `(first, (second, ()))`, and passes those to
//! the inner future. There, each is bound to the user's pattern, as the compiler does for an
//! `async fn`. So the inner future owns all arguments, used or not, and drops them in the usual
//! order.

use proc_macro2::TokenTree;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Attribute, FnArg, Ident, Meta, Pat, PatType, Token};

use super::syntax::{self, Ungroup};
use super::{Tokens, local};

#[derive(Default)]
pub(super) struct Arguments {
    /// The parameter list for the signature, with a plain name in place of each pattern.
    pub(super) signature: Tokens,
    /// `self` cannot be bound again with `let`, so the inner future captures it.
    pub(super) receiver: Option<Token![self]>,
    /// The statements that put the arguments into the local `arguments`.
    pub(super) packing: Tokens,
    /// The statements that take them out again.
    pub(super) unpacking: Tokens,
}

impl Arguments {
    pub(super) fn parse(list: &proc_macro::Group) -> syn::Result<Self> {
        let list = syntax::parse(list.stream(), Punctuated::<FnArg, Token![,]>::parse_terminated)?;
        let mut arguments = Self::default();
        for (position, mut argument) in list.into_iter().enumerate() {
            Ungroup.visit_fn_arg_mut(&mut argument);
            match argument {
                FnArg::Typed(argument) => arguments.add(position, &argument),
                FnArg::Receiver(receiver) => {
                    arguments.signature.extend(quote!(#receiver,));
                    arguments.receiver = Some(receiver.self_token);
                }
            }
        }
        Ok(arguments)
    }

    fn add(&mut self, position: usize, PatType { attrs, pat, colon_token, ty }: &PatType) {
        let (packed, mut whole) = (local("arguments"), local("whole"));
        // With a span of the user's, the compiler still reports an argument that is never read. It
        // does not for a value that comes from a macro.
        whole.set_span(colon_token.span);
        let mutability = borrows_mutably(pat.to_token_stream()).then(<Token![mut]>::default);
        // Other attributes of the function may refer to an argument by its name.
        let name = variable(pat).cloned().unwrap_or_else(|| local(&format!("argument{position}")));

        // An `#[expect]` is fulfilled at the inner binding, so in the signature it becomes an
        // `#[allow]`.
        let for_signature = convert(attrs, &|meta| match meta {
            Meta::List(list) if list.path.is_ident("expect") => {
                let lints = &list.tokens;
                Some(quote!(allow(#lints)))
            }
            _ => Some(meta.to_token_stream()),
        });
        let only = |names: &[&str]| {
            let is_wanted = |meta: &Meta| names.iter().any(|name| meta.path().is_ident(name));
            convert(attrs, &|meta| is_wanted(meta).then(|| meta.to_token_stream()))
        };
        let conditions = only(&["cfg"]);
        let lints = only(&["allow", "expect", "warn", "deny", "forbid"]);

        self.signature.extend(quote!(#for_signature #name #colon_token #ty,));
        let later = &self.packing;
        self.packing = quote!(#conditions let #packed = (#name, #packed); #later);
        self.unpacking.extend(quote!(#conditions let (#mutability #whole, #packed) = #packed;));
        let binding = quote_spanned!(colon_token.span=> let #pat = #whole;);
        self.unpacking.extend(quote!(#conditions #lints #binding));
    }
}

/// The pattern's variable, if the pattern is nothing but a variable. A name with a capital letter
/// is taken for a unit struct or a constant.
fn variable(pattern: &Pat) -> Option<&Ident> {
    let Pat::Ident(pattern) = pattern else { return None };
    let is_capitalised = pattern.ident.to_string().starts_with(char::is_uppercase);
    (pattern.subpat.is_none() && !is_capitalised).then_some(&pattern.ident)
}

/// Whether a pattern has a `ref mut` in it.
fn borrows_mutably(pattern: Tokens) -> bool {
    let tokens = Vec::from_iter(pattern);
    (0..tokens.len()).any(|index| match &tokens[index..] {
        [TokenTree::Ident(first), TokenTree::Ident(second), ..] => {
            first == "ref" && second == "mut"
        }
        [TokenTree::Group(inner), ..] => borrows_mutably(inner.stream()),
        _ => false,
    })
}

/// Replaces each attribute with the result of `replace`, or drops it if that is `None`. This also
/// applies to the attributes inside `cfg_attr`.
fn convert(attributes: &[Attribute], replace: &dyn Fn(&Meta) -> Option<Tokens>) -> Tokens {
    let converted = attributes.iter().filter_map(|attribute| convert_one(&attribute.meta, replace));
    quote!(#(#[#converted])*)
}

fn convert_one(meta: &Meta, replace: &dyn Fn(&Meta) -> Option<Tokens>) -> Option<Tokens> {
    let list = match meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => list,
        _ => return replace(meta),
    };
    let is_comma = |token: &TokenTree| token.to_string() == ",";
    let mut tokens = list.tokens.clone().into_iter();
    let condition: Tokens = tokens.by_ref().take_while(|token| !is_comma(token)).collect();
    let inner = syn::parse::Parser::parse2(
        Punctuated::<Meta, Token![,]>::parse_terminated,
        tokens.collect(),
    );
    let inner: Vec<_> = inner.ok()?.iter().filter_map(|meta| convert_one(meta, replace)).collect();
    (!inner.is_empty()).then(|| quote!(cfg_attr(#condition, #(#inner),*)))
}
