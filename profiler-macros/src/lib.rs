//! The `#[perf]` attribute. Use it through `profiler`, which documents it.
//!
//! Every user compiles this crate, so without the feature `recording` it has no dependencies. It
//! then reads only the options and an item's signature, and does not parse a function's body. Only the
//! module `recording` parses expressions and types, with `syn`.

mod container;
mod fragments;
mod function;
mod item;
mod manifest;
mod options;
#[cfg(feature = "recording")]
mod recording;
mod tokens;
mod toml;

use proc_macro::{Span, TokenStream};

use function::Function;
use item::{Item, Kind};
use options::Options;
use tokens::Error;

#[allow(missing_docs, reason = "the text would be appended to that of the re-export")]
#[proc_macro_attribute]
pub fn perf(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, None)
}

// Recording has its own entry point, because cargo builds this crate only once for a program and
// its build script. The feature may then be on although one of the two does not record.
#[cfg(feature = "recording")]
#[allow(missing_docs, reason = "the text would be appended to that of the re-export")]
#[proc_macro_attribute]
pub fn perf_recording(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, Some(recording::instrument))
}

/// The function that adds recording to a function. `None` with the feature off.
type Instrument = Option<fn(&Function) -> TokenStream>;

fn expand(arguments: TokenStream, item: TokenStream, instrument: Instrument) -> TokenStream {
    let mut item = Item::parse(item);
    let inherited = item.take_inherited_arguments();
    // The item is kept after an error, so that the user gets no further errors about its absence.
    try_expand(arguments, inherited, &item, instrument)
        .unwrap_or_else(|error| [error.into_tokens(), item.to_tokens()].into_iter().collect())
}

fn try_expand(
    arguments: TokenStream,
    inherited: Option<TokenStream>,
    item: &Item,
    instrument: Instrument,
) -> Result<TokenStream, Error> {
    let mut options = Options::parse(arguments)?;
    if let Some(inherited) = inherited {
        options.inherit(Options::parse(inherited)?);
    }
    if options.skip {
        return Ok(item.to_tokens());
    }
    match (item.why_unprofilable(), item.kind(), item.body()) {
        (None, Kind::Function, Some(body)) => {
            let function = Function::new(item, body, &options)?;
            Ok(instrument.unwrap_or(|it| it.without_recording())(&function))
        }
        (None, Kind::Container, Some(body)) => {
            container::pass_options_down(item, &body, &options, instrument.is_some())
        }
        _ if options.is_inherited => Ok(item.to_tokens()),
        (Some(error), ..) => Err(error),
        (None, kind, _) => Err(Error::new(
            item.keyword().map_or_else(Span::call_site, |keyword| keyword.span()),
            match kind {
                Kind::Other => "`#[perf]` goes on a function, an impl block, a trait or a module",
                _ => "`#[perf]` needs a body to instrument",
            },
        )),
    }
}
