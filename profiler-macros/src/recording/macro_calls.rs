//! Finds out whether a macro call in a body could contain an `.await` or a `return` that we cannot
//! see.

use proc_macro2::TokenTree;
use syn::Stmt;
use syn::visit_mut::VisitMut;

use super::{Tokens, syntax};

/// Macros of the standard library and of `profiler` that add no `.await` and no `return`.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "assert", "assert_eq", "assert_ne", "cfg", "column", "concat", "dbg", "debug_assert",
    "debug_assert_eq", "debug_assert_ne", "env", "eprint", "eprintln", "file", "format",
    "format_args", "include_bytes", "include_str", "line", "matches", "module_path", "option_env",
    "panic", "pin", "print", "println", "stringify", "todo", "unimplemented", "unreachable", "vec",
    "write", "writeln",
    "perf_block", "perf_block_end", "perf_function", "perf_future", "perf_guard", "perf_lock",
    "perf_loop", "perf_value",
];

pub(super) fn may_hide_await(statements: &mut [Stmt]) -> bool {
    may_hide("await", statements)
}

pub(super) fn may_hide_return(statements: &mut [Stmt]) -> bool {
    may_hide("return", statements)
}

fn may_hide(keyword: &'static str, statements: &mut [Stmt]) -> bool {
    let mut search = Search { keyword, found: false };
    statements.iter_mut().for_each(|statement| search.visit_stmt_mut(statement));
    search.found
}

struct Search {
    keyword: &'static str,
    found: bool,
}

impl Search {
    fn in_tokens(&self, tokens: Tokens) -> bool {
        let tokens = Vec::from_iter(tokens);
        (0..tokens.len()).any(|index| match &tokens[index..] {
            [TokenTree::Ident(word), ..] if word == self.keyword => true,
            [name, TokenTree::Punct(sign), TokenTree::Group(_), ..] if sign.as_char() == '!' => {
                !matches!(name, TokenTree::Punct(_)) && !KNOWN.contains(&name.to_string().as_str())
            }
            [TokenTree::Group(group), ..] => self.in_tokens(group.stream()),
            _ => false,
        })
    }
}

impl VisitMut for Search {
    syntax::visit_only_own_code!();

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        // A macro that is defined in the body could shadow a known one, so its definition is
        // searched too.
        if let Stmt::Item(syn::Item::Macro(definition)) = statement {
            self.found |= self.in_tokens(definition.mac.tokens.clone());
        }
        syn::visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let is_known =
            call.path.segments.last().is_some_and(|it| KNOWN.iter().any(|name| it.ident == name));
        self.found |= !is_known || self.in_tokens(call.tokens.clone());
    }
}
