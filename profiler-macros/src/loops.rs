//! `#[perf(loops)]`: gives every loop of a function a trip counter.

use proc_macro::{Delimiter, Group, Literal, TokenTree};

use crate::options::{Library, Options};
use crate::tokens::{
    Look, before, contents, find_outside_generics, group, hidden, is_operator, nest, refill,
};

/// Words after which an expression is still to come.
const PREFIXES: [&str; 14] = [
    "async", "break", "const", "else", "if", "in", "loop", "match", "move", "mut", "return",
    "unsafe", "while", "yield",
];

pub(crate) fn count_trips(body: &Group, options: &Options, library: &Library) -> Group {
    Rewriter { options, library, loops: 0 }.group(body)
}

struct Rewriter<'a> {
    options: &'a Options,
    library: &'a Library,
    loops: usize,
}

impl Rewriter<'_> {
    fn group(&mut self, original: &Group) -> Group {
        let tokens = contents(original);
        // The length of an array is a constant.
        let length = tokens.iter().position(|token| Some(token).is_punct(';'));
        let end = length.filter(|_| original.delimiter() == Delimiter::Bracket);
        let (code, constant) = tokens.split_at(end.unwrap_or(tokens.len()));
        let loops_before = self.loops;
        let code = self.tokens(code).into_iter().chain(constant.iter().cloned());
        match refill(original, code) {
            TokenTree::Group(rewritten) if self.loops > loops_before => rewritten,
            // Only the compiler's own invisible groups keep their precedence.
            _ => original.clone(),
        }
    }

    fn tokens(&mut self, tokens: &[TokenTree]) -> Vec<TokenTree> {
        let mut output = Vec::new();
        let mut index = 0;
        while let Some(token) = tokens.get(index) {
            let label = label_length(&tokens[index..]);
            if let Some(body) = loop_body(tokens, index + label) {
                let block = self.counted(&tokens[index..=body], label);
                // In a loop's header, a block after `..` would be taken for the body.
                let ends_range = before(tokens, index, 1).is_punct('.');
                output.push(if ends_range {
                    group(Delimiter::Parenthesis, [block])
                } else {
                    block
                });
                index = body;
            } else if let Some(end) = end_of_foreign_code(tokens, index) {
                output.extend_from_slice(&tokens[index..=end]);
                index = end;
            } else if let TokenTree::Group(inner) = token {
                output.push(self.group(inner).into());
            } else {
                output.push(token.clone());
            }
            index += 1;
        }
        output
    }

    /// Takes a whole loop, whose label is `label` tokens long.
    fn counted(&mut self, tokens: &[TokenTree], label: usize) -> TokenTree {
        self.loops += 1;
        let keyword = &tokens[label];
        // No line number, so that `diff --values` still pairs the loops of an edited program.
        let suffix = match tokens[..label].split_last() {
            Some((_, name)) => {
                format!("::{}", name.iter().map(|it| it.to_string()).collect::<String>())
            }
            None => format!("::{keyword}#{}", self.loops),
        };
        let mut arguments = vec![hidden("trips"), Literal::string(&suffix).into()];
        arguments.extend(self.options.slots(&["name", "category"]));
        let mut block = self.library.call(keyword.span(), "let_trips", arguments);

        block.extend(tokens[..=label].iter().cloned());
        block.extend(self.tokens(&tokens[label + 1..tokens.len() - 1]));
        let count = self.library.call(keyword.span(), "trip", [hidden("trips")]);
        let body = tokens.last().group(Delimiter::Brace).map(|body| self.group(&body));
        block.extend(body.map(|it| nest(&it, |body| count.into_iter().chain([body]).collect())));
        group(Delimiter::Brace, block)
    }
}

/// How many tokens the `'label:` at the start has, if there is one.
fn label_length(tokens: &[TokenTree]) -> usize {
    let lifetime = match tokens.first() {
        Some(TokenTree::Group(fragment)) if fragment.delimiter() == Delimiter::None => {
            usize::from(contents(fragment).first().is_punct('\''))
        }
        first => 2 * usize::from(first.is_punct('\'')),
    };
    if lifetime > 0 && tokens.get(lifetime).is_punct(':') { lifetime + 1 } else { 0 }
}

/// Where the body is, if a loop starts at `index`.
fn loop_body(tokens: &[TokenTree], index: usize) -> Option<usize> {
    match tokens.get(index).word()?.as_str() {
        "loop" => Some(index + 1).filter(|&body| tokens.get(body).is_block()),
        "while" => block_after_expression(tokens, index + 1),
        // `for<'a>` is part of a type.
        "for" if !tokens.get(index + 1).is_punct('<') => {
            let pattern = tokens[index..].iter().position(|token| Some(token).is("in"))?;
            block_after_expression(tokens, index + pattern + 1)
        }
        _ => None,
    }
}

/// The block that follows the condition, iterator or scrutinee that starts at `index`.
///
/// Such an expression has no struct literal, so a block is part of it only where an operand is due.
fn block_after_expression(tokens: &[TokenTree], mut index: usize) -> Option<usize> {
    let mut operand_due = true;
    loop {
        let token = Some(tokens.get(index)?);
        if token.is_block() && !operand_due {
            return Some(index);
        }
        operand_due = if let Some(body) = loop_body(tokens, index) {
            index = body;
            false
        } else if token.is_any(&["if", "match"]) {
            index = block_after_expression(tokens, index + 1)?;
            false
        } else if token.is("let") {
            let is_range = |at: usize| is_operator(tokens, at - 1, ['.', '=']);
            index =
                (index..tokens.len()).find(|&at| tokens.get(at).is_punct('=') && !is_range(at))?;
            true
        } else if token.is_punct('>') {
            // It ends a type, unless it compares with a block.
            tokens.get(index + 2).is_block()
        } else if let Some(TokenTree::Punct(sign)) = token {
            // `0..` is complete.
            !matches!(sign.as_char(), '?' | '.')
        } else {
            token.is_any(&PREFIXES)
        };
        index += 1;
    }
}

/// If a nested item, a constant, an attribute or a macro call starts at `index`: its last token.
fn end_of_foreign_code(tokens: &[TokenTree], index: usize) -> Option<usize> {
    let rest = &tokens[index..];
    let (token, next, previous) = (rest.first(), rest.get(1), before(tokens, index, 1));
    let is_group = |at: usize| matches!(rest.get(at), Some(TokenTree::Group(_)));
    let length = if token.is_punct('#') || token.is("macro_rules") && next.is_punct('!') {
        (1..rest.len()).find(|&at| is_group(at))?
    } else if token.is("const") && next.is_block() {
        1
    } else if token.is_any(&["const", "static"]) {
        let in_type = previous.is_punct('*') || previous.is_punct('\'') || previous.is("raw");
        let is_function = next.is_any(&["fn", "unsafe", "extern"]);
        rest.iter().position(|it| Some(it).is_punct(';')).filter(|_| !in_type && !is_function)?
    } else if token.is_any(&["impl", "trait", "mod", "enum"])
        || token.is("fn") && next.word().is_some()
    {
        find_outside_generics(rest, |at| rest.get(at).is_block() || rest.get(at).is_punct(';'))?
    } else {
        let is_name = token.word().is_some() && !token.is_any(&PREFIXES);
        (is_name && next.is_punct('!') && is_group(2)).then_some(2)?
    };
    Some(index + length)
}
