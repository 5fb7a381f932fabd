//! `#[perf]` on a function.

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

use crate::arguments::Arguments;
use crate::item::Item;
use crate::loops;
use crate::options::{Library, Options};
use crate::tokens::{
    Error, Look, before, contents, find_outside_generics, group, hidden, nest, refill,
    split_inner_attributes,
};

/// Counters in loops and a future around a body change the machine code even if they do nothing.
const RECORDING: bool = cfg!(feature = "recording");
const TICKET_SLOTS: [&str; 5] = ["name", "dynamic", "category", "when", "parent"];

struct Function<'a> {
    options: &'a Options,
    library: Library,
    /// Of the name.
    place: Span,
}

pub(crate) fn instrument(
    item: &Item,
    body: &Group,
    options: &Options,
) -> Result<TokenStream, Error> {
    let place = item.tokens[item.keyword_index() + 1].span();
    let function = Function { options, library: options.library(), place };
    let body = match options.key("loops") {
        Some(_) if RECORDING => loops::count_trips(body, options, &function.library),
        _ => body.clone(),
    };
    let future = match item.qualifier("async") {
        Some(_) if RECORDING => function.asynchronous(item, &body),
        Some(_) => Some(function.asynchronous_in_place(item, &body)),
        None => function.returning_future(item, &body),
    };
    match (future, options.key("sync")) {
        (Some(_), Some(sync)) => Err(Error::new(sync, "`sync` does not apply to a future")),
        (Some(item), None) => Ok(item.to_tokens()),
        (None, _) => Ok(function.plain(item, &body).to_tokens()),
    }
}

impl Function<'_> {
    fn plain(&self, item: &Item, body: &Group) -> Item {
        let slots = [self.options.slots(&TICKET_SLOTS), self.options.slots(&["sync"])].concat();
        let scope = self.library.call(self.place, "function_scope", slots);
        item.clone().with_body(nest(body, |block| scope.into_iter().chain([block]).collect()))
    }

    /// Evaluates the options into the local `ticket`.
    fn ticket(&self) -> TokenStream {
        let slots = self.options.slots(&TICKET_SLOTS);
        self.library.call(self.place, "let_ticket", [hidden("ticket")].into_iter().chain(slots))
    }

    fn asynchronous(&self, item: &Item, body: &Group) -> Option<Item> {
        let mut item = item.clone();
        let signature = item.keyword_index();
        let parentheses = |index| item.tokens.get(signature + index).group(Delimiter::Parenthesis);
        let index =
            find_outside_generics(&item.tokens[signature..], |it| parentheses(it).is_some())?;
        let list = parentheses(index)?;
        let arguments = Arguments::parse(&contents(&list), self.options, &self.library);
        item.tokens[signature + index] = refill(&list, arguments.list);

        // Code that handles a `!` is unreachable, and the compiler would say so.
        let never_returns = item.tokens.get(signature + index + 3).is_punct('!');
        let output = (!never_returns).then(|| hidden("output"));
        Some(item.with_body(nest(body, |block| {
            let parts = [
                hidden("ticket"),
                group(Delimiter::Bracket, output),
                group(Delimiter::Bracket, arguments.receiver),
                group(Delimiter::Brace, arguments.bindings),
                block,
            ];
            [self.ticket(), self.library.call(self.place, "async_body", parts)]
                .into_iter()
                .collect()
        })))
    }

    /// Checks the options, and leaves the function's state machine as it was.
    fn asynchronous_in_place(&self, item: &Item, body: &Group) -> Item {
        item.clone().with_body(nest(body, |block| {
            let body =
                self.library.call(self.place, "async_body_in_place", [hidden("ticket"), block]);
            [self.ticket(), body].into_iter().collect()
        }))
    }

    /// A function that ends in `async {}` or `Box::pin(async {})`, as `async_trait` writes them,
    /// does its work in that future.
    fn returning_future(&self, item: &Item, body: &Group) -> Option<Item> {
        let mut tokens = contents(body);
        let attributes = split_inner_attributes(&tokens).0.len();
        let ends_statement = |token| Some(token).is_punct(';') || Some(token).is_block();
        let earlier = tokens[..tokens.len().checked_sub(1)?].iter().rposition(ends_statement);
        let tail = tokens.split_off(earlier.map_or(attributes, |end| end + 1));
        match boxed(&tail) {
            Some(argument) => {
                tokens.extend_from_slice(&tail[..tail.len() - 1]);
                tokens.push(refill(&argument, self.wrap_async_block(contents(&argument))?));
            }
            None => tokens.extend(self.wrap_async_block(tail)?),
        }
        let body = Some(&refill(body, tokens)).group(Delimiter::Brace)?;
        let body = nest(&body, |block| self.ticket().into_iter().chain([block]).collect());
        Some(item.clone().with_body(body))
    }

    fn wrap_async_block(&self, tokens: Vec<TokenTree>) -> Option<TokenStream> {
        let length = if tokens.get(1).is("move") { 3 } else { 2 };
        let is_block =
            tokens.first().is("async") && tokens.len() == length && tokens.last().is_block();
        let parts = [hidden("ticket")].into_iter().chain(tokens);
        is_block.then(|| self.library.call(self.place, "async_block", parts))
    }
}

/// The parentheses of `Box::pin(...)`, if that is all of `tokens`.
fn boxed(tokens: &[TokenTree]) -> Option<Group> {
    let (parentheses, path) = tokens.split_last()?;
    let in_path = |token| Some(token).is_punct(':') || Some(token).word().is_some();
    let is_pin = path.last().is("pin") && before(path, path.len(), 4).is("Box");
    Some(parentheses).group(Delimiter::Parenthesis).filter(|_| is_pin && path.iter().all(in_path))
}
