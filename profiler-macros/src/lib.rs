//! The `#[perf]` attribute. Use it through `profiler`, which documents it.
//!
//! Every user compiles this crate, with recording off too, so it has no dependencies and works on
//! plain tokens. It only emits calls to `profiler`'s own macros.

mod arguments;
mod container;
mod function;
mod item;
mod loops;
mod manifest;
mod options;
mod precedence;
mod tokens;
mod toml;

use proc_macro::{Span, TokenStream};

use item::{Item, Kind};
use options::Options;
use tokens::Error;

#[allow(missing_docs, reason = "the text would be appended to that of the re-export")]
#[proc_macro_attribute]
pub fn perf(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = Item::parse(precedence::take_apart(item));
    let inherited = item.take_inherited_arguments();
    // Keeping the item after an error spares the user the errors that its absence would cause.
    expand(arguments, inherited, &item)
        .unwrap_or_else(|error| error.into_tokens().into_iter().chain(item.to_tokens()).collect())
}

fn expand(
    arguments: TokenStream,
    inherited: Option<TokenStream>,
    item: &Item,
) -> Result<TokenStream, Error> {
    let mut options = Options::parse(arguments)?;
    if let Some(inherited) = inherited {
        options.inherit(Options::parse(inherited)?);
    }
    if options.skip {
        return Ok(item.to_tokens());
    }
    match (item.obstacle(), item.kind(), item.body()) {
        (None, Kind::Function, Some(body)) => function::instrument(item, &body, &options),
        (None, Kind::Container, Some(body)) => container::instrument(item, &body, &options),
        _ if options.is_inherited => Ok(item.to_tokens()),
        (Some(obstacle), ..) => Err(obstacle),
        (None, kind, _) => Err(Error::new(
            item.keyword().map_or_else(Span::call_site, |keyword| keyword.span()),
            match kind {
                Kind::Other => "`#[perf]` goes on a function, an impl block, a trait or a module",
                _ => "`#[perf]` needs a body to instrument",
            },
        )),
    }
}
