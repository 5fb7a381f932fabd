//! Parses just enough TOML to find a dependency in a manifest that cargo has accepted.

use std::iter::Peekable;
use std::vec::IntoIter;

/// A value and its full key, however that was split among headers, dotted keys and inline tables.
pub(crate) struct Entry {
    pub(crate) key: Vec<String>,
    pub(crate) value: String,
}

#[derive(PartialEq)]
enum Token {
    /// A bare word, or a string without its quotes.
    Text(String),
    Sign(char),
}

type Tokens = Peekable<IntoIter<Token>>;

/// Every value that is not inside an array. A table's header counts as an entry with an empty
/// value.
pub(crate) fn entries(text: &str) -> Vec<Entry> {
    let mut tokens = tokenize(text).into_iter().peekable();
    let mut entries = Vec::new();
    let mut table = Vec::new();
    while let Some(token) = tokens.peek() {
        match token {
            Token::Text(_) => assignment(&mut tokens, &table, &mut entries),
            Token::Sign(sign) => {
                let is_header = *sign == '[';
                tokens.next();
                if is_header {
                    table = dotted(&mut tokens);
                    entries.push(Entry { key: table.clone(), value: String::new() });
                }
            }
        }
    }
    entries
}

fn dotted(tokens: &mut Tokens) -> Vec<String> {
    let mut parts = Vec::new();
    while let Some(Token::Text(part)) = tokens.next_if(|token| matches!(token, Token::Text(_))) {
        parts.push(part);
        if tokens.next_if_eq(&Token::Sign('.')).is_none() {
            break;
        }
    }
    parts
}

fn assignment(tokens: &mut Tokens, table: &[String], entries: &mut Vec<Entry>) {
    let key = [table, &dotted(tokens)].concat();
    if tokens.next_if_eq(&Token::Sign('=')).is_none() {
        return;
    }
    match tokens.next() {
        Some(Token::Text(value)) => entries.push(Entry { key, value }),
        Some(Token::Sign('{')) => loop {
            if matches!(tokens.peek(), Some(Token::Text(_))) {
                assignment(tokens, &key, entries);
            } else if tokens.next().is_none_or(|token| token == Token::Sign('}')) {
                break;
            }
        },
        Some(Token::Sign('[')) => {
            let mut depth = 1;
            while depth > 0 {
                let Some(token) = tokens.next() else { break };
                depth +=
                    i32::from(token == Token::Sign('[')) - i32::from(token == Token::Sign(']'));
            }
        }
        _ => {}
    }
}

fn tokenize(mut text: &str) -> Vec<Token> {
    let is_bare = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text.starts_with(quote));
        let length = if let Some(quote) = quote {
            let inner = &text[quote.len()..];
            let end = end_of_string(inner, quote);
            tokens.push(Token::Text(inner[..end].into()));
            text.len().min(end + 2 * quote.len())
        } else if is_bare(first) {
            let end = text.find(|c| !is_bare(c)).unwrap_or(text.len());
            tokens.push(Token::Text(text[..end].into()));
            end
        } else if first == '#' {
            text.find('\n').unwrap_or(text.len())
        } else {
            tokens.extend((!first.is_whitespace()).then_some(Token::Sign(first)));
            first.len_utf8()
        };
        text = &text[length..];
    }
    tokens
}

fn end_of_string(text: &str, quote: &str) -> usize {
    let mut escaped = false;
    let end = text.char_indices().find(|&(at, c)| {
        // The contents of a multi-line string may end in a quote, so the last three quotes close
        // it.
        let is_last = quote.len() == 1 || !text[at + c.len_utf8()..].starts_with(quote);
        let ends = !escaped && text[at..].starts_with(quote) && is_last;
        escaped = !escaped && c == '\\' && quote.starts_with('"');
        ends
    });
    end.map_or(text.len(), |(at, _)| at)
}
