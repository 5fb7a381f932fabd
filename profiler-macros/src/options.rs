//! Parses the options between the parentheses of `#[perf(...)]`.

use std::cell::OnceCell;

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::tokens::{Error, TokenTests, at, before, code, find_outside_generics, group};
use crate::{fragments, manifest};

/// The first argument of an attribute that an enclosing `#[perf]` added.
pub(crate) const INHERITED: &str = "__profiler_inherited";

const FLAGS: [&str; 3] = ["skip", "loops", INHERITED];
const KEYS: [&str; 7] = ["name", "dynamic", "category", "when", "parent", "sync", "crate"];

/// `key = value`, or a flag, which has no value.
struct Setting {
    key: TokenTree,
    value: Vec<TokenTree>,
}

#[derive(Default)]
pub(crate) struct Options {
    settings: Vec<Setting>,
    pub(crate) skip: bool,
    pub(crate) is_inherited: bool,
    /// The path is worked out only when it is needed, because that reads `Cargo.toml`.
    library: OnceCell<Library>,
}

impl Options {
    pub(crate) fn parse(arguments: TokenStream) -> Result<Self, Error> {
        let tokens = Vec::from_iter(arguments);
        let mut options = Self::default();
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
            let value = match rest.get(1..).unwrap_or_default() {
                whole @ [_] => whole.to_vec(),
                parts => fragments::in_expression(parts),
            };
            self.settings.push(Setting { key: key.clone(), value });
            return Ok(());
        } else if let TokenTree::Literal(literal) = key {
            format!("expected `name = {literal}`")
        } else {
            format!("unknown option; the options are `{}`, `loops` and `skip`", KEYS.join("`, `"))
        };
        Err(Error::new(key.span(), problem))
    }

    /// Adds the options of `outer` that are not set here.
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

    /// The span of the option's key, if the option is given.
    pub(crate) fn key(&self, key: &str) -> Option<Span> {
        self.setting(key).map(|setting| setting.key.span())
    }

    /// Whether an option holds code that the compiler has to check.
    pub(crate) fn has_expressions(&self) -> bool {
        ["dynamic", "when", "parent", "sync"].iter().any(|key| self.key(key).is_some())
            || self.has_computed_label()
    }

    /// Whether the name or the category is anything but a string literal.
    fn has_computed_label(&self) -> bool {
        let is_string = |value: &[TokenTree]| match (value.len(), value.first().visible()) {
            (1, Some(TokenTree::Literal(text))) => text.to_string().starts_with(['"', 'r']),
            _ => false,
        };
        ["name", "category"]
            .iter()
            .filter_map(|key| self.setting(key))
            .any(|it| !is_string(&it.value))
    }

    /// The arguments for the rule `@enabled_site` of `__perf_attribute!`, which decides whether a call is
    /// recorded.
    pub(crate) fn site_slots(&self) -> Vec<TokenTree> {
        self.after_name(self.slots(&["dynamic", "category", "when", "parent"]))
    }

    /// As [`Self::site_slots`], for a loop's count, which takes only the name and the category.
    #[cfg(feature = "recording")]
    pub(crate) fn loop_slots(&self) -> Vec<TokenTree> {
        let empty = group(Delimiter::Bracket, []);
        let category = self.slots(&["category"]);
        self.after_name([vec![empty.clone()], category, vec![empty; 2]].concat())
    }

    fn after_name(&self, others: Vec<TokenTree>) -> Vec<TokenTree> {
        let name = self.slots(&["name"]);
        // Braces around the name tell the library that the name or the category may differ between
        // the instances of a generic function.
        let name =
            if self.has_computed_label() { vec![group(Delimiter::Brace, name)] } else { name };
        [name, others].concat()
    }

    /// A *slot* for each key: `[value]` if the option is given, and `[]` if not. The rules of
    /// `__perf_attribute!` take their options in this form.
    pub(crate) fn slots(&self, keys: &[&str]) -> Vec<TokenTree> {
        let value = |key| self.setting(key).map(|it| it.value.clone()).unwrap_or_default();
        keys.iter().map(|key| group(Delimiter::Bracket, value(key))).collect()
    }

    /// The arguments of the attribute that passes these options on to an item inside.
    pub(crate) fn for_members(&self) -> TokenStream {
        let mut arguments = code(&format!("{INHERITED}, crate ="));
        arguments.extend(self.library().path(Span::call_site()));
        for Setting { key, value } in &self.settings {
            if !Some(key).is_any(&[INHERITED, "crate"]) {
                arguments.extend(code(",").into_iter().chain([key.clone()]));
                arguments.extend(code(if value.is_empty() { "" } else { "=" }));
                arguments.extend(value.iter().cloned());
            }
        }
        arguments
    }

    pub(crate) fn library(&self) -> &Library {
        self.library.get_or_init(|| {
            Library(match self.setting("crate") {
                Some(setting) => setting.value.clone(),
                None => code(&format!("::{}", manifest::library_name())).into_iter().collect(),
            })
        })
    }
}

/// The index of the first comma that is not within the `<...>` of a path, or the length of `tokens`
/// if there is none.
fn end_of_expression(tokens: &[TokenTree]) -> usize {
    let mut index = 0;
    while index < tokens.len() && !tokens.get(index).is_punct(',') {
        // In `key = <T as Trait>::NAME`, the value starts at index 2.
        let in_path = index == 2 || before(tokens, index, 1).is_punct(':');
        if in_path && tokens.get(index).is_punct('<') {
            index += find_outside_generics(&tokens[index..], |_| true).unwrap_or(0);
        }
        index += 1;
    }
    index
}

/// The path of the `profiler` crate in the user's code.
pub(crate) struct Library(Vec<TokenTree>);

impl Library {
    /// The path's tokens, with the span `place`.
    pub(crate) fn path(&self, place: Span) -> impl Iterator<Item = TokenTree> {
        // A `$crate` keeps its span, because the span says which crate it means.
        let relocate = move |token: &TokenTree| match Some(token).is("$crate") {
            true => token.clone(),
            false => at(place, token.clone()),
        };
        self.0.iter().map(relocate)
    }

    /// Makes the call `profiler::__perf_attribute! { @rule arguments }`. It gets the span `place`,
    /// which is what `line!()` in it reports.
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
