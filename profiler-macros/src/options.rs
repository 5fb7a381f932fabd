//! What stands between the parentheses of `#[perf(...)]`.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::tokens::{Error, Look, at, before, code, find_outside_generics, group};
use crate::{manifest, precedence};

/// The first argument of an attribute that an enclosing `#[perf]` added.
pub(crate) const INHERITED: &str = "__profiler_inherited";

const FLAGS: [&str; 3] = ["skip", "loops", INHERITED];
const KEYS: [&str; 7] = ["name", "dynamic", "category", "when", "parent", "sync", "crate"];

/// `key = value`, or a flag, which has no value.
struct Setting {
    key: TokenTree,
    value: Vec<TokenTree>,
}

pub(crate) struct Options {
    settings: Vec<Setting>,
    pub(crate) skip: bool,
    pub(crate) is_inherited: bool,
}

impl Options {
    pub(crate) fn parse(arguments: TokenStream) -> Result<Self, Error> {
        let tokens = precedence::take_apart(arguments);
        let mut options = Self { settings: Vec::new(), skip: false, is_inherited: false };
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            let end = end_of_expression(rest);
            options.add(&rest[0], rest.get(1..end).unwrap_or_default())?;
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        options.skip = options.key("skip").is_some();
        options.is_inherited = options.key(INHERITED).is_some();
        match (options.key("skip"), options.key("name").and(options.key("dynamic"))) {
            (Some(skip), _) if options.settings.len() > 1 => {
                Err(Error::new(skip, "`skip` takes no other options"))
            }
            (_, Some(dynamic)) => Err(Error::new(dynamic, "give `name` or `dynamic`, not both")),
            _ => Ok(options),
        }
    }

    fn add(&mut self, key: &TokenTree, rest: &[TokenTree]) -> Result<(), Error> {
        let name = Some(key).word().unwrap_or_default();
        let problem = if self.key(&name).is_some() {
            format!("`{name}` is given twice")
        } else if FLAGS.contains(&name.as_str()) && !rest.is_empty() {
            format!("`{name}` takes no value")
        } else if KEYS.contains(&name.as_str()) && !(rest.first().is_punct('=') && rest.len() > 1) {
            format!("expected `{name} = ...`")
        } else if Some(key).is_any(&FLAGS) || Some(key).is_any(&KEYS) {
            let value = rest.get(1..).unwrap_or_default().to_vec();
            self.settings.push(Setting { key: key.clone(), value });
            return Ok(());
        } else if let TokenTree::Literal(literal) = key {
            format!("expected `name = {literal}`")
        } else {
            format!("unknown option; the options are `{}`, `loops` and `skip`", KEYS.join("`, `"))
        };
        Err(Error::new(key.span(), problem))
    }

    /// Takes from `outer` whatever is not set here.
    pub(crate) fn inherit(&mut self, outer: Self) {
        for setting in outer.settings {
            if self.key(&setting.key.to_string()).is_none() {
                self.settings.push(setting);
            }
        }
    }

    fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| Some(&setting.key).is(key))
    }

    /// Where an option is given, if it is.
    pub(crate) fn key(&self, key: &str) -> Option<Span> {
        self.setting(key).map(|setting| setting.key.span())
    }

    /// Whether `word` may be a variable that an option uses, in a format string too.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        let mut tokens = self.settings.iter().flat_map(|setting| &setting.value);
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
        let word = word.trim_start_matches("r#");
        tokens.any(|token| token.to_string().split(is_separator).any(|it| it == word))
    }

    /// `[value]` for each key, or `[]`.
    pub(crate) fn slots(&self, keys: &[&str]) -> Vec<TokenTree> {
        let value = |key| self.setting(key).map(|it| it.value.clone()).unwrap_or_default();
        keys.iter().map(|key| group(Delimiter::Bracket, value(key))).collect()
    }

    /// The arguments of the attribute that passes these options on to an item inside.
    pub(crate) fn bequest(&self, library: &Library) -> TokenStream {
        let mut arguments = code(&format!("{INHERITED}, crate ="));
        arguments.extend(library.path(Span::call_site()));
        for Setting { key, value } in &self.settings {
            if !Some(key).is_any(&[INHERITED, "crate"]) {
                arguments.extend(code(",").into_iter().chain([key.clone()]));
                arguments.extend(code(if value.is_empty() { "" } else { "=" }));
                arguments.extend(value.iter().cloned());
            }
        }
        arguments
    }

    pub(crate) fn library(&self) -> Library {
        Library(match self.setting("crate") {
            Some(setting) => setting.value.clone(),
            None => code(&format!("::{}", manifest::library_name())).into_iter().collect(),
        })
    }
}

/// The first comma that is not within a `::<...>`, or the end.
fn end_of_expression(tokens: &[TokenTree]) -> usize {
    let mut index = 0;
    while index < tokens.len() && !tokens.get(index).is_punct(',') {
        if tokens.get(index).is_punct('<') && before(tokens, index, 1).is_punct(':') {
            index += find_outside_generics(&tokens[index..], |_| true).unwrap_or(0);
        }
        index += 1;
    }
    index
}

/// The path of the `profiler` crate in the user's code.
pub(crate) struct Library(Vec<TokenTree>);

impl Library {
    pub(crate) fn path(&self, place: Span) -> impl Iterator<Item = TokenTree> {
        // A `$crate` means nothing without its own span.
        let relocate = move |token: &TokenTree| match Some(token).is("$crate") {
            true => token.clone(),
            false => at(place, token.clone()),
        };
        self.0.iter().map(relocate)
    }

    /// `profiler::__perf_attribute! { @rule arguments }`, as if written at `place`, which `line!()` reports.
    pub(crate) fn call(
        &self,
        place: Span,
        rule: &str,
        arguments: impl IntoIterator<Item = TokenTree>,
    ) -> TokenStream {
        let arguments = code(&format!("@{rule}")).into_iter().chain(arguments);
        let call =
            code("::__perf_attribute!").into_iter().chain([group(Delimiter::Brace, arguments)]);
        self.path(place).chain(call.map(|token| at(place, token))).collect()
    }
}
